/* Ends the subjects that went while nobody was watching, or with their host's reboot. */
#include "store/database.h"

static bool was_growing(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK ||
	       (finding->verdict == VERDICT_UNDECIDED && finding->seconds_to_limit >= 0);
}

void ending_by_reboot(struct finding *finding, double last_seen)
{
	finding->subject.ended = ENDING_HOST_REBOOT;
	finding->subject.ended_at = MAX(finding->time, last_seen);
	if (was_growing(finding))
		REMARK(&finding->notes, "growing_before_reboot", finding->bytes,
		       finding->growth_bytes_per_second);
}

/* With `interrupted`, it was a reboot. A damaged finding stays as it is, for readers to count. */
static void end_subject(struct store *store, int64_t subject, struct report *interrupted)
{
	AUTO(sqlite3_finalize)
	sqlite3_stmt *row = database_query(store,
					   "SELECT finding, " LAST_SEEN
					   " FROM subjects JOIN versions ON versions.id = latest"
					   " WHERE subjects.id = ? AND NOT ended",
					   WITH(INTEGER(subject)));
	CLEARED(finding) struct finding finding = { 0 };
	struct finding *listed;

	if (!database_next(store, row))
		return;
	if (database_finding(row, &finding) < 0) {
		database_run(store, "UPDATE subjects SET ended = 1 WHERE id = ?",
			     WITH(INTEGER(subject)));
		return;
	}
	if (interrupted) {
		ending_by_reboot(&finding, sqlite3_column_double(row, 1));
	} else {
		finding.subject.ended = ENDING_EXIT;
		finding.subject.ended_at = finding.time;
		REMARK(&finding.notes, "ended_unwatched");
	}
	sqlite3_reset(row);
	if (interrupted && was_growing(&finding) && (listed = report_add_finding(interrupted)))
		finding_copy(&finding, listed);
	version_save(store, subject, &finding, was_growing(&finding));
}

void ending_of_earlier_boots(struct store *store, struct report *interrupted)
{
	for (int64_t subject = 0;
	     (subject = database_run(store,
				     "SELECT id FROM subjects NOT INDEXED WHERE id > ?"
				     " AND NOT ended AND boot != ? ORDER BY id LIMIT 1",
				     WITH(INTEGER(subject), TEXT(store->boot))));)
		end_subject(store, subject, interrupted);
}

int store_end(struct store *store, uint64_t key, struct error *error)
{
	database_begin(store);
	end_subject(store,
		    database_run(store, SUBJECT_OF_KEY, WITH(INTEGER(key), TEXT(store->boot))),
		    NULL);
	return database_finish(store, error);
}
