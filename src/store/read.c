/* Answers queries. Each is one transaction, so it sees the store as of one commit. */
#include "model/selector.h"
#include "store/database.h"

#include <math.h>
#include <string.h>
#include <sys/utsname.h>

/* ?1: all, ?2: until, ?3: run. A run answers for the subjects that it left alive and
 * for those that ended in it. */
#define FINDINGS                                                                                   \
	"SELECT finding, subjects.boot, " LAST_SEEN ", standing LIKE 'leak %'"                     \
	" FROM subjects JOIN versions ON versions.id = CASE WHEN ?2 IS NULL AND ?3 = 0"            \
	"  THEN latest ELSE (SELECT max(id) FROM versions WHERE subject = subjects.id"             \
	"   AND (?2 IS NULL OR time <= ?2) AND ?3 IN (0, run)) END"                                \
	" WHERE ?1 OR grew"

struct reading {
	const struct store_query *query;
	const char *boot; /* this host's, if the store is this host's and has yet to learn of it */
	size_t damaged, damaged_leaks;
	struct report unsaved; /* newer than anything stored */
};

static bool is_wanted(const struct store_query *query, const struct finding *finding,
		      double last_seen)
{
	const struct subject *subject = &finding->subject;
	const struct selector selector = { query->name, query->unit, query->pod };

	if (query->pid != 0 && query->pid != subject->pid && query->pid != subject->inner_pid &&
	    query->pid != subject->host_pid)
		return false;
	if (subject->ended)
		last_seen = subject->ended_at;
	if (query->since > 0 && fmax(finding->time, last_seen) < query->since)
		return false;
	return selector_fits(&selector, subject);
}

static bool is_superseded(const struct reading *reading, const struct subject *subject)
{
	for (size_t i = 0; i < reading->unsaved.finding_count; i++) {
		const struct subject *newer = &reading->unsaved.findings[i].subject;

		if (newer->type == subject->type && newer->pid == subject->pid &&
		    (!subject->ended || fabs(newer->ended_at - subject->ended_at) < 1) &&
		    (subject->pid != 0 || !subject->cgroup ||
		     text_equal(newer->cgroup, subject->cgroup)))
			return true;
	}
	return false;
}

static int list(const struct reading *reading, const struct finding *finding, double last_seen,
		struct report *report)
{
	struct finding *listed;

	if (!is_wanted(reading->query, finding, last_seen))
		return 0;
	listed = report_add_finding(report);
	return listed ? finding_copy(finding, listed) : -ENOMEM;
}

static int read_finding(struct reading *reading, sqlite3_stmt *row, struct report *report)
{
	const char *boot = (const char *)sqlite3_column_text(row, 1);
	double last_seen = sqlite3_column_double(row, 2);
	CLEARED(finding) struct finding finding = { 0 };
	int result = database_finding(row, &finding);

	if (result == -EUCLEAN) {
		reading->damaged++;
		reading->damaged_leaks += sqlite3_column_int(row, 3) != 0;
		return 0;
	}
	if (result < 0 || is_superseded(reading, &finding.subject))
		return result;
	if (reading->boot && boot && strcmp(boot, reading->boot) != 0 && !finding.subject.ended)
		ending_by_reboot(&finding, last_seen);
	return list(reading, &finding, last_seen, report);
}

static void read_unsaved(struct store *store, struct reading *reading, struct report *report)
{
	const struct report *unsaved = &reading->unsaved;

	if (reading->query->until > 0 || reading->query->run != 0 ||
	    !unsaved_read(store, &reading->unsaved))
		return;
	report->incomplete = true;
	report->time = fmax(report->time, unsaved->time);
	REMARK(&report->notes, "findings_unsaved");
	for (size_t i = 0; i < unsaved->finding_count; i++)
		database_check(store, list(reading, &unsaved->findings[i], unsaved->time, report));
}

/* Fills the report's counts and notes from the run that the query is about, if there is one. */
static bool read_summary(struct store *store, struct reading *reading, struct report *report)
{
	const struct store_query *query = reading->query;
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	AUTO(json_decref) json_t *json = NULL;
	struct utsname system = { 0 };

	uname(&system);
	row = database_query(store,
			     "SELECT ifnull(summary, ''), seen_at, host = ?3 FROM runs"
			     " WHERE ?1 IN (0, id) AND (?2 = 0 OR started_at <= ?2)"
			     " ORDER BY id DESC LIMIT 1",
			     WITH(INTEGER(query->run), REAL(query->until), TEXT(system.nodename)));
	if (!database_next(store, row))
		return false;
	json = json_loads((const char *)sqlite3_column_text(row, 0), 0, NULL);
	report_from_json(json, report, NULL);
	report->time = sqlite3_column_double(row, 1);
	if (query->until > 0)
		report->time = fmin(report->time, query->until);
	else if (query->run == 0 && sqlite3_column_int(row, 2))
		reading->boot = store->boot;
	if (query->pid || query->name || query->unit || query->pod)
		report->subjects = report->undecided = 0; /* the run counted them all */
	return true;
}

int store_read(struct store *store, const struct store_query *query, struct report *report,
	       struct error *error)
{
	struct reading reading = { query };
	sqlite3_stmt *rows;
	bool has_run;

	database_script(store, "SAVEPOINT reading");
	has_run = read_summary(store, &reading, report);
	read_unsaved(store, &reading, report);
	rows = database_query(store, FINDINGS,
			      WITH(INTEGER(query->all), REAL(query->until > 0 ? query->until : NAN),
				   INTEGER(query->run)));
	while (database_next(store, rows))
		database_check(store, read_finding(&reading, rows, report));
	sqlite3_finalize(rows);
	database_script(store, "RELEASE reading");
	report_clear(&reading.unsaved);
	report->incomplete |= reading.damaged > 0;
	if (reading.damaged > 0)
		REMARK(&report->notes, "findings_damaged", reading.damaged, reading.damaged_leaks);
	report_sort_findings(report);
	if (!store->failure && (has_run || query->run == 0))
		return 0;
	report_clear(report);
	return store->failure ? database_finish(store, error)
			      : error_set(error, -ESRCH, "the store %s has no run %lld",
					  store->path, (long long)query->run);
}

int store_runs(struct store *store, struct store_run **runs, size_t *count, struct error *error)
{
	AUTO(sqlite3_finalize)
	sqlite3_stmt *rows = database_query(
		store, "SELECT id, started_at, seen_at, finished FROM runs ORDER BY id", NULL);

	*runs = NULL;
	*count = 0;
	while (database_next(store, rows)) {
		struct store_run *run = ARRAY_APPEND(*runs, *count);

		database_check(store, run ? 0 : -ENOMEM);
		if (run)
			*run = (struct store_run){ sqlite3_column_int64(rows, 0),
						   sqlite3_column_double(rows, 1),
						   sqlite3_column_double(rows, 2),
						   sqlite3_column_int(rows, 3) };
	}
	return database_finish(store, error);
}

int store_visit_lives(struct store *store,
		      void (*visit)(uint64_t workload, const void *lives, size_t size,
				    void *context),
		      void *context, struct error *error)
{
	AUTO(sqlite3_finalize)
	sqlite3_stmt *rows =
		database_query(store, "SELECT key, lives FROM workloads ORDER BY written_at", NULL);

	while (database_next(store, rows))
		visit((uint64_t)sqlite3_column_int64(rows, 0), sqlite3_column_blob(rows, 1),
		      (size_t)sqlite3_column_bytes(rows, 1), context);
	return database_finish(store, error);
}
