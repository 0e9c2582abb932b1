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
static int end_subject(struct store *store, int64_t subject, struct report *interrupted)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	CLEARED(finding) struct finding finding = { 0 };
	struct finding *listed;
	int result = database_prepare(store,
				      "SELECT finding, " LAST_SEEN
				      " FROM subjects JOIN versions ON versions.id = latest"
				      " WHERE subjects.id = ? AND NOT ended",
				      WITH(INTEGER(subject)), &row);

	if (result >= 0)
		result = database_step(row);
	if (result <= 0)
		return result;
	if (database_finding(row, 0, &finding) < 0)
		return database_run(store, "UPDATE subjects SET ended = 1 WHERE id = ?",
				    WITH(INTEGER(subject)));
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
	return version_save(store, subject, &finding, was_growing(&finding));
}

int ending_of_earlier_boots(struct store *store, struct report *interrupted)
{
	CLEARED(report) struct report unwanted = { 0 };

	for (int64_t subject = 0;;) {
		int result = database_integer(store,
					      "SELECT id FROM subjects NOT INDEXED WHERE id > ?"
					      " AND NOT ended AND boot != ? ORDER BY id LIMIT 1",
					      WITH(INTEGER(subject), TEXT(store->boot)), &subject);

		if (result >= 0 && subject != 0)
			result = end_subject(store, subject, interrupted ? interrupted : &unwanted);
		if (result < 0 || subject == 0)
			return result;
	}
}

int store_end(struct store *store, uint64_t key, struct error *error)
{
	int64_t subject = 0;
	int result = database_begin(store);

	if (result >= 0)
		result = database_integer(store, SUBJECT_OF_KEY,
					  WITH(INTEGER(key), TEXT(store->boot)), &subject);
	return database_explain(store, result < 0 ? result : end_subject(store, subject, NULL),
				error);
}
