/* What a reboot means for the subjects that were alive before it. */
#include "store/database.h"

#include <string.h>

char *boot_read_id(void)
{
	char *id = NULL;

	if (file_read(&id, 128, "/proc/sys/kernel/random/boot_id") < 0)
		return strdup("unknown");
	id[strcspn(id, "\n")] = '\0';
	return id;
}

static bool was_growing(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK ||
	       (finding->verdict == VERDICT_UNDECIDED && finding->seconds_to_limit >= 0);
}

void boot_end_finding(struct finding *finding, double last_seen)
{
	finding->subject.ended = ENDING_HOST_REBOOT;
	finding->subject.ended_at = MAX(finding->time, last_seen);
	if (was_growing(finding))
		texts_add(&finding->notes,
			  "It held %s and grew %s when last seen, before the host restarted.",
			  format_bytes((double)finding->bytes).text,
			  format_rate(finding->growth_bytes_per_second).text);
}

static int end_subject(struct store *store, int64_t subject, struct report *interrupted)
{
	AUTO(sqlite3_finalize) sqlite3_stmt *row = NULL;
	struct finding finding, *listed;
	int result = database_prepare(store,
				      "SELECT finding, (SELECT max(seen_at) FROM runs"
				      "  WHERE runs.boot = subjects.boot)"
				      " FROM subjects JOIN versions ON versions.id = latest"
				      " WHERE subjects.id = ?",
				      WITH(INTEGER(subject)), &row);

	if (result >= 0)
		result = database_step(row);
	if (result <= 0)
		return result < 0 ? result : -EUCLEAN;
	finding_init(&finding);
	result = database_finding(row, 0, &finding);
	if (result >= 0) {
		boot_end_finding(&finding, sqlite3_column_double(row, 1));
		sqlite3_reset(row);
		result = version_save(store, subject, &finding, was_growing(&finding));
	}
	if (result >= 0 && interrupted && was_growing(&finding) &&
	    (listed = report_add_finding(interrupted)))
		result = finding_copy(&finding, listed);
	finding_clear(&finding);
	return result;
}

int boot_end_earlier(struct store *store, struct report *interrupted)
{
	for (int64_t subject = 0;;) {
		int result = database_integer(store,
					      "SELECT id FROM subjects NOT INDEXED WHERE id > ?"
					      " AND NOT ended AND boot != ? ORDER BY id LIMIT 1",
					      WITH(INTEGER(subject), TEXT(store->boot)), &subject);

		if (result >= 0 && subject != 0)
			result = end_subject(store, subject, interrupted);
		if (result < 0 || subject == 0)
			return result;
	}
}
