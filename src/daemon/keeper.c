/* Decides what goes into the store, and when. What grows is written at once and kept fresh; the
 * rest is written when it appears, ends or changes, a few at a time. Each survey is one
 * transaction, and a failed one is written again once the store works. */
#include "daemon/manager.h"

#include <math.h>
#include <string.h>

#define MINUTE 60.0
#define HOUR 3600.0
#define QUIET_LEAST_WRITES 8 /* in a survey */
#define QUIET_ROUND 1000.0   /* seconds in which every quiet subject can be rewritten */

static bool is_usable(const struct keeper *keeper)
{
	return keeper->store && survey_clock() >= keeper->retry_at;
}

static void fail(struct manager *manager, int code, const struct error *error)
{
	struct keeper *keeper = &manager->keeper;
	struct record *record;

	if (strcmp(keeper->trouble.text, error->text) != 0)
		log_line("%s; still watching, but nothing is being saved", error->text);
	keeper->trouble = *error;
	keeper->retry_at = survey_clock() + fmin(5 * manager->settings.interval, MINUTE);
	keeper->reconciled_at = 0;
	keeper->pending = false;
	for (size_t cursor = 0; (record = table_next(&manager->records, &cursor, NULL));)
		if (record->batch == keeper->batch)
			record->batch = 0, record->state_written_at = 0;
	for (size_t i = 0; i < manager->departed_count; i++)
		if (manager->departed[i].batch == keeper->batch)
			manager->departed[i].batch = 0;
	if (code == -EUCLEAN)
		store_close(TAKE(keeper->store));
}

/* Takes the result of a write, and returns whether it worked. */
static bool wrote(struct manager *manager, int result, const struct error *error)
{
	if (result < 0)
		fail(manager, result, error);
	else
		manager->keeper.pending = true;
	return result >= 0;
}

static bool put(struct manager *manager, uint64_t key, const struct finding *finding, bool grew)
{
	struct error error;

	return is_usable(&manager->keeper) &&
	       wrote(manager, store_put(manager->keeper.store, key, finding, grew, &error), &error);
}

static void commit(struct manager *manager, bool finished)
{
	struct keeper *keeper = &manager->keeper;
	struct error trouble = keeper->trouble, error;
	struct report summary = { 0 };
	int result;

	if (!is_usable(keeper))
		return;
	keeper->trouble.text[0] = '\0';
	announce_summary(manager, &summary);
	result = store_commit(keeper->store, &summary, finished, &error);
	report_clear(&summary);
	if (result < 0) {
		keeper->trouble = trouble;
		fail(manager, result, &error);
		return;
	}
	if (trouble.text[0])
		log_line("the store works again");
	keeper->batch++;
	keeper->pending = false;
	keeper->committed_at = survey_clock();
}

static void save_state(struct manager *manager, uint64_t key, struct record *record)
{
	AUTO(free) void *state = NULL;
	struct error error;
	size_t size;

	if (is_usable(&manager->keeper) &&
	    monitor_save(manager->monitor, key, &state, &size) >= 0 &&
	    wrote(manager, store_put_state(manager->keeper.store, key, state, size, &error),
		  &error))
		record->state_written_at = manager->surveyed_at;
}

static void save_record(struct manager *manager, uint64_t key, struct record *record)
{
	bool first = record->written_at == 0, changed = record->changed;
	struct finding finding;

	if (!is_usable(&manager->keeper))
		return;
	if (record_finding(manager, key, &finding) >= 0 &&
	    put(manager, key, &finding, record->grew)) {
		record->batch = manager->keeper.batch;
		record->written_at = manager->surveyed_at;
		record->written_bytes = finding.bytes;
		record->changed = false;
		if (changed || (!first && manager->surveyed_at - record->state_written_at >=
						  fmin(MINUTE, 6 * manager->settings.interval)))
			save_state(manager, key, record);
	}
	finding_clear(&finding);
}

void keeper_save_departed(struct manager *manager, struct departed *departed)
{
	struct finding finding;

	if (departed->batch != 0 || !is_usable(&manager->keeper))
		return;
	if (departed_finding(manager, departed, &finding) >= 0 &&
	    put(manager, departed->key, &finding, departed->grew))
		departed->batch = manager->keeper.batch;
	finding_clear(&finding);
}

void keeper_save_ending(struct manager *manager, uint64_t key, const struct finding *finding)
{
	put(manager, key, finding, false);
}

void keeper_save_now(struct manager *manager, uint64_t key)
{
	struct record *record = table_find(&manager->records, key);
	struct departed *departed = departed_find(manager, key);

	if (record) {
		record->batch = 0;
		save_record(manager, key, record);
	} else if (departed) {
		departed->batch = 0;
		keeper_save_departed(manager, departed);
	}
	commit(manager, false);
	serve_refresh(manager);
}

static bool is_pressing(const struct manager *manager, const struct monitor_entry *entry,
			const struct record *record)
{
	double age = manager->surveyed_at - record->written_at;

	if (record->batch == 0 || entry->near_limit || (record->changed && record->grew))
		return true;
	return (entry->suspect || entry->verdict >= VERDICT_RECLAIMABLE) &&
	       age >= fmin((manager->surveyed_at - record->changed_at) / 20, MINUTE);
}

static bool is_stale(const struct manager *manager, const struct monitor_entry *entry,
		     const struct record *record)
{
	double age = manager->surveyed_at - record->written_at;
	double moved = fabs((double)entry->bytes - (double)record->written_bytes);

	if (moved > fmax(256 * KIB, (double)entry->bytes / 50))
		return age >= fmin(2.5 * manager->settings.interval, MINUTE);
	return record->changed || age >= (moved > 0 ? HOUR : 12 * HOUR);
}

static void save_subjects(struct manager *manager, bool everything)
{
	struct keeper *keeper = &manager->keeper;
	const struct monitor_entry *entries;
	size_t count, start = keeper->cursor, allowance;

	for (size_t i = 0; i < manager->departed_count; i++)
		keeper_save_departed(manager, &manager->departed[i]);
	monitor_entries(manager->monitor, &entries, &count);
	allowance = MAX(QUIET_LEAST_WRITES,
			(size_t)((double)count * manager->settings.interval / QUIET_ROUND));
	for (size_t i = 0; i < count; i++) {
		const struct monitor_entry *entry = &entries[(start + i) % count];
		struct record *record = table_find(&manager->records, entry->key);

		if (!record || record->own || entry->ended)
			continue;
		if (everything)
			record->changed = true;
		if (everything || is_pressing(manager, entry, record)) {
			save_record(manager, entry->key, record);
		} else if (allowance > 0 && is_stale(manager, entry, record)) {
			save_record(manager, entry->key, record);
			keeper->cursor = (start + i + 1) % count;
			allowance--;
		}
	}
}

static void reconcile(struct manager *manager)
{
	struct error error;

	manager->keeper.reconciled_at = manager->surveyed_at;
	wrote(manager, restore_end_missing(manager, &error), &error);
}

static void prune(struct manager *manager)
{
	const struct settings *settings = &manager->settings;
	struct keeper *keeper = &manager->keeper;
	struct error error;
	int result;

	if (keeper->pruned_at != 0 &&
	    manager->surveyed_at - keeper->pruned_at < fmin(settings->retention / 10, HOUR) &&
	    !store_is_crowded(keeper->store, settings->store_size))
		return;
	keeper->pruned_at = manager->surveyed_at;
	result = store_prune(keeper->store, settings->store_size, settings->retention,
			     clock_wall_seconds(), &error);
	if (result < 0)
		fail(manager, result, &error);
}

/* A store that opens late, or anew, gets every subject. */
static void reopen(struct manager *manager)
{
	struct record *record;
	struct error error;
	int result = restore_open(manager, &error);

	if (result < 0) {
		fail(manager, result, &error);
		return;
	}
	for (size_t cursor = 0; (record = table_next(&manager->records, &cursor, NULL));)
		record->batch = 0;
}

int keeper_open(struct manager *manager, struct error *error)
{
	int result = restore_open(manager, error);

	manager->keeper.batch = 1;
	if (result != -ENOSPC)
		return result;
	fail(manager, result, error);
	return 0;
}

void keeper_after_survey(struct manager *manager)
{
	struct keeper *keeper = &manager->keeper;

	if (!keeper->store && survey_clock() >= keeper->retry_at)
		reopen(manager);
	save_subjects(manager, false);
	if (is_usable(keeper) &&
	    (keeper->reconciled_at == 0 || manager->surveyed_at - keeper->reconciled_at > 6 * HOUR))
		reconcile(manager);
	/* Even with no news, so that the store tells when the host was last alive. */
	if (keeper->pending || survey_clock() - keeper->committed_at >= MINUTE)
		commit(manager, false);
	if (is_usable(keeper))
		prune(manager);
}

void keeper_close(struct manager *manager)
{
	struct keeper *keeper = &manager->keeper;

	keeper->retry_at = 0;
	save_subjects(manager, true);
	commit(manager, true);
	if (is_usable(keeper))
		prune(manager);
	store_close(TAKE(keeper->store));
}
