#include "daemon/restore.h"

#include "daemon/announce.h"
#include "proc/process.h"

#include <math.h>

#define SAME_START_SECONDS 2.0

static bool restore_subject(struct store_living *living, void *context)
{
	struct records *records = context;
	struct record *record = table_insert(&records->table, living->key);

	if (living->state && records->surveys == 0)
		monitor_restore(records->monitor, living->state, living->state_size);
	if (!record)
		return true;
	record->grew |= living->grew;
	if (living->grew && living->finding.verdict != VERDICT_STABLE && records->surveys == 0) {
		record->logged = living->finding.verdict;
		record->leaked_at = survey_clock();
	}
	record_restore(record, &living->finding);
	return true;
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

/* A subject that the survey does not list may only be outside this run's scope. */
static bool may_live(struct store_living *living, void *context)
{
	const struct records *records = context;
	const struct record *record = table_find(&records->table, living->key);
	const struct subject *stored = &living->finding.subject;
	struct process_counters counters;

	if ((record && record->survey != 0) || stored->type == SUBJECT_HOST)
		return true;
	return stored->type == SUBJECT_PROCESS && process_read(stored->pid, &counters) == 0 &&
	       fabs(process_started_at(&counters) - stored->started_at) < SAME_START_SECONDS;
}

int restore_end_missing(struct records *records, struct store *store, struct error *error)
{
	return store_visit_living(store, may_live, records, error);
}
