/* The subjects that an earlier run left alive. They may have gone since, or with a reboot. */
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

/* The subjects of this boot, or of the others. NOT INDEXED keeps the order while they change. */
static sqlite3_stmt *query_living(struct store *store, bool this_boot)
{
	return database_query(
		store,
		"SELECT finding, subjects.id, " LAST_SEEN ", key, grew, state"
		" FROM subjects NOT INDEXED CROSS JOIN versions ON versions.id = latest"
		" LEFT JOIN states ON states.subject = subjects.id"
		" WHERE NOT ended AND (boot = ?) = ?",
		WITH(TEXT(store->boot), INTEGER(this_boot)));
}

/* A damaged finding stays as it is, for readers to count. */
static void save_ending(struct store *store, int64_t subject, const struct finding *finding,
			bool sound)
{
	database_begin(store);
	if (sound)
		version_save(store, subject, finding, was_growing(finding));
	else
		database_run(store, "UPDATE subjects SET ended = 1 WHERE id = ?",
			     WITH(INTEGER(subject)));
}

void ending_of_earlier_boots(struct store *store, struct report *interrupted)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *rows = query_living(store, false);

	while (database_next(store, rows)) {
		CLEARED(finding) struct finding finding = { 0 };
		bool sound = database_finding(rows, &finding) == 0;
		struct finding *listed;

		ending_by_reboot(&finding, sqlite3_column_double(rows, 2));
		save_ending(store, sqlite3_column_int64(rows, 1), &finding, sound);
		if (sound && interrupted && was_growing(&finding) &&
		    (listed = report_add_finding(interrupted)))
			finding_copy(&finding, listed);
	}
}

int store_visit_living(struct store *store,
		       bool (*visit)(struct store_living *living, void *context), void *context,
		       struct error *error)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *rows = query_living(store, true);

	while (database_next(store, rows)) {
		struct store_living living = { .key = (uint64_t)sqlite3_column_int64(rows, 3),
					       .grew = sqlite3_column_int(rows, 4),
					       .state = sqlite3_column_blob(rows, 5) };
		struct finding *finding = &living.finding;
		bool sound = database_finding(rows, finding) == 0;

		living.state_size = (size_t)sqlite3_column_bytes(rows, 5);
		if (!visit(&living, context)) {
			finding->subject.ended = ENDING_EXIT;
			finding->subject.ended_at = finding->time;
			REMARK(&finding->notes, "ended_unwatched");
			save_ending(store, sqlite3_column_int64(rows, 1), finding, sound);
		}
		finding_clear(finding);
	}
	return database_finish(store, error);
}
