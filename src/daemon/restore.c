#include "daemon/restore.h"

#include "daemon/announce.h"
#include "proc/process.h"

#include <math.h>

#define SAME_START_SECONDS 2.0

static void restore_subject(struct store_living *living, void *context)
{
	struct records *records = context;
	struct record *record = table_insert(&records->table, living->key);

	if (living->state && records->surveys == 0)
		monitor_restore(records->monitor, living->state, living->state_size);
	if (!record)
		return;
	record->grew |= living->grew;
	if (living->grew && living->finding.verdict != VERDICT_STABLE && records->surveys == 0) {
		record->logged = living->finding.verdict;
		record->leaked_at = survey_clock();
	}
	record_restore(record, &living->finding);
}

static void restore_lives(uint64_t workload, const void *lives, size_t size, void *monitor)
{
	monitor_restore_lives(monitor, workload, lives, size);
}

int restore_open(struct records *records, struct store **store, struct error *error)
{
	const struct settings *settings = records->settings;
	AUTO(store_close) struct store *opened = NULL;
	CLEARED(report) struct report interrupted = { 0 };
	int result = store_open_writer(settings->state_folder, NULL, &opened, &interrupted, error);

	for (size_t i = 0; result >= 0 && i < interrupted.finding_count; i++) {
		if (!settings->show_command_lines)
			free(TAKE(interrupted.findings[i].subject.command_line));
		announce(OCCASION_ENDED, &interrupted.findings[i], settings->json_log);
	}
	if (result >= 0 && records->surveys == 0)
		result = store_visit_lives(opened, restore_lives, records->monitor, error);
	if (result >= 0)
		result = store_visit_living(opened, restore_subject, records, error);
	if (result >= 0)
		*store = TAKE(opened);
	return result;
}

struct missing {
	const struct records *records;
	uint64_t *keys;
	size_t count;
};

/* A subject that the survey does not list may only be outside this run's scope. */
static bool still_exists(const struct subject *stored)
{
	struct process_counters counters;
	struct subject present = { 0 };
	bool same;

	if (stored->type != SUBJECT_PROCESS)
		return stored->type == SUBJECT_HOST;
	same = process_read(stored->pid, &counters) == 0 &&
	       survey_name_process(stored->pid, &present) >= 0 &&
	       fabs(present.started_at - stored->started_at) < SAME_START_SECONDS;
	subject_clear(&present);
	return same;
}

static void note_if_missing(struct store_living *living, void *context)
{
	struct missing *missing = context;
	const struct record *record = table_find(&missing->records->table, living->key);
	uint64_t *key;

	if ((!record || record->survey == 0) && !still_exists(&living->finding.subject) &&
	    (key = ARRAY_APPEND(missing->keys, missing->count)))
		*key = living->key;
}

int restore_end_missing(const struct records *records, struct store *store, struct error *error)
{
	struct missing missing = { records };
	int result = store_visit_living(store, note_if_missing, &missing, error);

	for (size_t i = 0; result >= 0 && i < missing.count; i++)
		result = store_end(store, missing.keys[i], error);
	free(missing.keys);
	return result;
}
