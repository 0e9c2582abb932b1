/* Saves findings. A subject's latest version is rewritten in place until its standing changes or it
 * has been open for an eighth of the time since that last happened: versions are dense after a
 * change, when people ask what happened, and an hour apart in the long run. */
#include "store/database.h"

#include <math.h>

#define LEAST_STEP 10.0
#define MOST_STEP 3600.0
#define SUBJECT_OF_KEY "SELECT max(id) FROM subjects WHERE key = ?1 AND boot = ?2"

static double time_of(const struct finding *finding)
{
	if (finding->subject.ended && finding->subject.ended_at > finding->time)
		return finding->subject.ended_at;
	return finding->time > 0 ? finding->time : clock_wall_seconds();
}

struct latest {
	int64_t version; /* 0 unless the new one takes its place */
	double changed_at;
};

static struct latest find_latest(struct store *store, int64_t subject, const char *standing,
				 double time)
{
	AUTO(sqlite3_finalize)
	sqlite3_stmt *row = database_query(store,
					   "SELECT latest, changed_at, opened_at, run FROM subjects"
					   " JOIN versions ON versions.id = latest"
					   " WHERE subjects.id = ? AND standing = ?",
					   WITH(INTEGER(subject), TEXT(standing)));
	struct latest latest = { .changed_at = time };
	double opened_at, step;

	if (!database_next(store, row))
		return latest;
	latest.changed_at = sqlite3_column_double(row, 1);
	opened_at = sqlite3_column_double(row, 2);
	step = fmin(fmax((time - latest.changed_at) / 8, LEAST_STEP), MOST_STEP);
	/* The version that recorded the change stays, so that its time is known. */
	if (sqlite3_column_int64(row, 3) == store->run && fabs(time - opened_at) < step &&
	    opened_at != latest.changed_at)
		latest.version = sqlite3_column_int64(row, 0);
	return latest;
}

/* Takes the reference. Returns a new string. */
static char *text_of(struct store *store, json_t *json)
{
	char *text = json_dumps(json, JSON_FLAGS);

	json_decref(json);
	database_check(store, text ? 0 : -ENOMEM);
	return text;
}

void version_save(struct store *store, int64_t subject, const struct finding *finding, bool grew)
{
	AUTO(free) char *text = text_of(store, finding_to_json(finding));
	bool ended = finding->subject.ended != ENDING_NONE;
	double time = time_of(finding);
	struct label standing = format_label("%s %s%s", verdict_name(finding->verdict),
					     kind_name(finding->kind), ended ? " ended" : "");
	struct latest latest = find_latest(store, subject, standing.text, time);

	if (latest.version != 0) {
		database_run(store, "UPDATE versions SET time = ?, finding = ? WHERE id = ?",
			     WITH(REAL(time), TEXT(text), INTEGER(latest.version)));
	} else {
		database_run(
			store,
			"INSERT INTO versions (subject, run, opened_at, time, standing, finding)"
			" VALUES (?1, ?2, ?3, ?3, ?4, ?5)",
			WITH(INTEGER(subject), INTEGER(store->run), REAL(time), TEXT(standing.text),
			     TEXT(text)));
		latest.version = sqlite3_last_insert_rowid(store->database);
	}
	database_run(store,
		     "UPDATE subjects SET latest = ?, changed_at = ?, written_at = ?,"
		     " grew = grew OR ?, ended = ? WHERE id = ?",
		     WITH(INTEGER(latest.version), REAL(latest.changed_at), REAL(time),
			  INTEGER(grew), INTEGER(ended), INTEGER(subject)));
	if (ended)
		database_run(store, "DELETE FROM states WHERE subject = ?", WITH(INTEGER(subject)));
}

/* A cgroup that is made again has its old key, and is a new subject. */
int64_t subject_place(struct store *store, uint64_t key, const char *boot, enum ending ended)
{
	int64_t subject = database_run(
		store, "SELECT id FROM subjects WHERE id = (" SUBJECT_OF_KEY ") AND ended <= ?3",
		WITH(INTEGER(key), TEXT(boot), INTEGER(ended)));

	if (subject != 0)
		return subject;
	database_run(store, "INSERT INTO subjects (key, boot) VALUES (?, ?)",
		     WITH(INTEGER(key), TEXT(boot)));
	return database_run(store, "SELECT last_insert_rowid()", NULL);
}

int store_put(struct store *store, uint64_t key, const struct finding *finding, bool grew,
	      struct error *error)
{
	database_begin(store);
	version_save(store, subject_place(store, key, store->boot, finding->subject.ended), finding,
		     grew);
	return database_finish(store, error);
}

int store_put_state(struct store *store, uint64_t key, const void *state, size_t size,
		    struct error *error)
{
	database_begin(store);
	database_run(store,
		     "REPLACE INTO states SELECT id, ?3 FROM subjects"
		     " WHERE id = (" SUBJECT_OF_KEY ") AND NOT ended",
		     WITH(INTEGER(key), TEXT(store->boot), BLOB(state, size)));
	return database_finish(store, error);
}

int store_put_lives(struct store *store, uint64_t workload, const void *lives, size_t size,
		    struct error *error)
{
	database_begin(store);
	database_run(store, "REPLACE INTO workloads VALUES (?, ?, ?)",
		     WITH(INTEGER(workload), REAL(clock_wall_seconds()), BLOB(lives, size)));
	return database_finish(store, error);
}

int store_commit(struct store *store, const struct report *summary, bool finished,
		 struct error *error)
{
	AUTO(free) char *text = text_of(store, report_to_json(summary));

	database_begin(store);
	database_run(store, "UPDATE runs SET seen_at = ?, finished = ?, summary = ? WHERE id = ?",
		     WITH(REAL(summary->time), INTEGER(finished), TEXT(text), INTEGER(store->run)));
	database_script(store, "COMMIT");
	return database_finish(store, error);
}
