#include "daemon/keeper.h"

#include "daemon/announce.h"

#include <math.h>
#include <string.h>

#define MINUTE 60.0
#define HOUR 3600.0
#define HEAP_STATE_RARITY                                                                          \
	10		     /* censuses make a state large, and each new one has it saved anyway  \
			      */
#define QUIET_LEAST_WRITES 8 /* in a survey */
#define QUIET_ROUND 1000.0   /* seconds in which every quiet subject can be rewritten */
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

/* Opens the store, logs what a reboot interrupted, and gives the records their past. */
static int restore_open(struct records *records, struct store **store, struct error *error)
{
	const struct settings *settings = records->settings;
	AUTO(store_close) struct store *opened = NULL;
	CLEARED(report) struct report interrupted = { 0 };
	int result = store_open_writer(settings->state_folder, NULL, &opened, &interrupted, error);

	for (size_t i = 0; result >= 0 && i < interrupted.finding_count; i++) {
		if (!settings->show_command_lines)
			free(TAKE(interrupted.findings[i].subject.command_line));
		announce(OCCASION_ENDED, &interrupted.findings[i], settings->log_format);
	}
	if (result >= 0 && records->surveys == 0)
		result = store_visit_lives(opened, restore_lives, records->monitor, error);
	if (result >= 0)
		result = store_visit_living(opened, restore_subject, records, error);
	if (result >= 0)
		*store = TAKE(opened);
	return result;
}

/* Or the JSON log would leave it running, beside whatever replaced it. */
static void announce_unseen_end(const struct settings *settings, struct finding finding)
{
	if (settings->log_format != FORMAT_JSON ||
	    (finding.verdict != VERDICT_LEAK && !finding.growing))
		return;
	finding.subject.ended = ENDING_EXIT;
	finding.subject.ended_at = finding.time;
	if (!settings->show_command_lines)
		finding.subject.command_line = NULL;
	announce(OCCASION_ENDED, &finding, FORMAT_JSON);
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
	if (stored->type == SUBJECT_PROCESS && process_read(stored->pid, &counters) == 0 &&
	    fabs(process_started_at(&counters) - stored->started_at) < SAME_START_SECONDS)
		return true;
	announce_unseen_end(records->settings, living->finding);
	return false;
}

static bool is_usable(const struct keeper *keeper)
{
	return keeper->store && survey_clock() >= keeper->retry_at;
}

static void fail(struct keeper *keeper, int code, const struct error *error)
{
	struct records *records = keeper->records;
	struct record *record;

	if (strcmp(keeper->trouble.text, error->text) != 0)
		log_line("%s; still watching, but nothing is being saved", error->text);
	remarks_remove(&records->troubles, "store_failing");
	REMARK(&records->troubles, "store_failing", error->text);
	keeper->trouble = *error;
	keeper->retry_at = survey_clock() + fmin(5 * records->settings->interval, MINUTE);
	keeper->reconciled_at = 0;
	keeper->pending = false;
	for (size_t cursor = 0; (record = table_next(&records->table, &cursor, NULL));)
		if (record->batch == keeper->batch || code == -EUCLEAN)
			record->batch = 0, record->state_written_at = 0;
	if (code == -EUCLEAN)
		store_close(TAKE(keeper->store));
}

/* Takes the result of a write, and returns whether it worked. */
static bool wrote(struct keeper *keeper, int result, const struct error *error)
{
	if (result < 0)
		fail(keeper, result, error);
	else
		keeper->pending = true;
	return result >= 0;
}

/* Leaks go first, since there may not be room for all that grew. */
static void keep_unsaved(struct keeper *keeper)
{
	struct records *records = keeper->records;
	AUTO(free) uint64_t *keys = calloc(records->table.count + 1, sizeof(*keys));
	CLEARED(report) struct report report = { 0 };
	struct finding *finding;
	struct record *record;

	records_summarise(records, &report);
	for (int leaks = 1; keys && leaks >= 0; leaks--) {
		for (size_t cursor = 0; (record = table_next(&records->table, &cursor, NULL));) {
			if (!record->grew || record->survey == 0 ||
			    (record->verdict == VERDICT_LEAK) != leaks ||
			    !(finding = report_add_finding(&report)))
				continue;
			keys[report.finding_count - 1] = record->entry.key;
			if (record_finding(records, record, finding) < 0)
				finding_clear(&report.findings[--report.finding_count]);
		}
	}
	store_keep_unsaved(keeper->folder, NULL, &report, keys);
}

static void commit(struct keeper *keeper, bool finished)
{
	CLEARED(report) struct report summary = { 0 };
	struct error error;

	if (is_usable(keeper)) {
		remarks_remove(&keeper->records->troubles, "store_failing");
		records_summarise(keeper->records, &summary);
		wrote(keeper, store_commit(keeper->store, &summary, finished, &error), &error);
		report_clear(&summary);
	}
	if (!is_usable(keeper)) {
		keep_unsaved(keeper);
		return;
	}
	if (keeper->trouble.text[0] || keeper->committed_at == 0)
		store_reserve(keeper->folder);
	if (TAKE_AND_SET(keeper->trouble.text[0], '\0'))
		log_line("the store works again");
	keeper->batch++;
	keeper->pending = false;
	keeper->committed_at = survey_clock();
}

static void save_state(struct keeper *keeper, struct record *record)
{
	AUTO(free) void *state = NULL;
	struct error error;
	size_t size;

	if (monitor_save(keeper->records->monitor, record->entry.key, &state, &size) >= 0 &&
	    wrote(keeper, store_put_state(keeper->store, record->entry.key, state, size, &error),
		  &error))
		record->state_written_at = keeper->records->surveyed_at;
}

static void save_record(struct keeper *keeper, struct record *record)
{
	const struct records *records = keeper->records;
	bool first = record->written_at == 0, changed = record->changed;
	CLEARED(finding) struct finding finding = { 0 };
	struct error error;

	if (!is_usable(keeper) || record_finding(records, record, &finding) < 0 ||
	    !wrote(keeper,
		   store_put(keeper->store, record->entry.key, &finding, record->grew, &error),
		   &error))
		return;
	record->batch = keeper->batch;
	record->written_at = records->surveyed_at;
	record->written_bytes = finding.bytes;
	record->changed = false;
	if (!record->last &&
	    (changed || (!first && records->surveyed_at - record->state_written_at >=
					   fmin(MINUTE, 6 * records->settings->interval) *
						   (finding.heap.runtime ? HEAP_STATE_RARITY : 1))))
		save_state(keeper, record);
}

void keeper_save_now(struct keeper *keeper, uint64_t key)
{
	struct record *record = table_find(&keeper->records->table, key);

	if (record) {
		record->batch = 0;
		save_record(keeper, record);
	}
	commit(keeper, false);
}

static bool is_pressing(const struct records *records, const struct record *record)
{
	const struct monitor_entry *entry = &record->entry;
	double age = records->surveyed_at - record->written_at;

	if (record->batch == 0 || entry->near_limit || (record->changed && record->grew))
		return true;
	return (entry->suspect || record->verdict >= VERDICT_RECLAIMABLE) &&
	       age >= fmin((records->surveyed_at - record->changed_at) / 20, MINUTE);
}

static bool is_stale(const struct records *records, const struct monitor_entry *entry,
		     const struct record *record)
{
	double age = records->surveyed_at - record->written_at;
	double moved = fabs((double)entry->bytes - (double)record->written_bytes);

	if (moved > fmax(256 * KIB, (double)entry->bytes / 50))
		return age >= fmin(2.5 * records->settings->interval, MINUTE);
	return record->changed || age >= (moved > 0 ? HOUR : 12 * HOUR);
}

static void save_subjects(struct keeper *keeper, bool everything)
{
	const struct records *records = keeper->records;
	const struct monitor_entry *entries;
	size_t count, start = keeper->cursor, allowance;
	struct record *record;

	/* First, since a living cgroup may have the key of one that has ended. */
	for (size_t cursor = 0; (record = table_next(&records->table, &cursor, NULL));)
		if (record->last && record->batch == 0)
			save_record(keeper, record);
	monitor_entries(records->monitor, &entries, &count);
	allowance = MAX(QUIET_LEAST_WRITES,
			(size_t)((double)count * records->settings->interval / QUIET_ROUND));
	for (size_t i = 0; i < count; i++) {
		const struct monitor_entry *entry = &entries[(start + i) % count];

		record = table_find(&records->table, entry->key);
		if (!record || entry->ended)
			continue;
		if (everything)
			record->changed = true;
		if (everything || is_pressing(records, record)) {
			save_record(keeper, record);
		} else if (allowance > 0 && is_stale(records, entry, record)) {
			save_record(keeper, record);
			keeper->cursor = (start + i + 1) % count;
			allowance--;
		}
	}
}

static void save_lives(struct keeper *keeper)
{
	const struct monitor_entry *entries;
	struct error error;
	size_t count, size;

	monitor_entries(keeper->records->monitor, &entries, &count);
	for (const struct monitor_entry *entry = entries; entry < entries + count; entry++) {
		AUTO(free) void *lives = NULL;

		if (entry->ended && entry->workload != 0 && is_usable(keeper) &&
		    monitor_save_lives(keeper->records->monitor, entry->workload, &lives, &size) >=
			    0)
			wrote(keeper,
			      store_put_lives(keeper->store, entry->workload, lives, size, &error),
			      &error);
	}
}

static void prune(struct keeper *keeper)
{
	const struct settings *settings = keeper->records->settings;
	double now = keeper->records->surveyed_at;
	struct error error;
	int result;

	if (!is_usable(keeper) || (keeper->pruned_at != 0 &&
				   now - keeper->pruned_at < fmin(settings->retention / 10, HOUR) &&
				   !store_is_crowded(keeper->store, settings->store_size)))
		return;
	keeper->pruned_at = now;
	result = store_prune(keeper->store, settings->store_size, settings->retention,
			     clock_wall_seconds(), &error);
	if (result < 0)
		fail(keeper, result, &error);
}

int keeper_open(struct keeper *keeper, struct error *error)
{
	int result = restore_open(keeper->records, &keeper->store, error);

	keeper->batch = 1;
	if (result != -ENOSPC)
		return result;
	fail(keeper, result, error);
	return 0;
}

void keeper_after_survey(struct keeper *keeper)
{
	double now = keeper->records->surveyed_at;
	struct error error;

	if (!keeper->store && now >= keeper->retry_at)
		wrote(keeper, restore_open(keeper->records, &keeper->store, &error), &error);
	save_subjects(keeper, false);
	save_lives(keeper);
	if (is_usable(keeper) &&
	    (keeper->reconciled_at == 0 || now - keeper->reconciled_at > 6 * HOUR)) {
		keeper->reconciled_at = now;
		wrote(keeper, store_visit_living(keeper->store, may_live, keeper->records, &error),
		      &error);
	}
	/* Even with no news, so that the store tells when the host was last alive. */
	if (keeper->pending || keeper->trouble.text[0] || now - keeper->committed_at >= MINUTE)
		commit(keeper, false);
	prune(keeper);
}

void keeper_finish(struct keeper *keeper)
{
	keeper->retry_at = 0;
	save_subjects(keeper, true);
	commit(keeper, true);
	prune(keeper);
	store_close(TAKE(keeper->store));
}
