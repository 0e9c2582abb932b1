/* Carries on from what an earlier run left in the store. */
#include "daemon/manager.h"

#include <math.h>

#define SAME_START_SECONDS 2.0

/* A stored finding has the survey's sentences and the daemon's among the trace's. Those are made
 * afresh; the trace's blind spots are told apart and kept. */
static void restore_evidence(struct dossier *dossier, struct finding *stored)
{
	struct remarks spots = TAKE_AND_SET(stored->blind_spots, (struct remarks){ 0 });

	remarks_clear(&stored->notes);
	for (size_t i = 0; i < spots.count; i++)
		if (!spots.items[i].argument_count || !spots.items[i].arguments->text ||
		    !text_starts_with(spots.items[i].arguments->text, NOT_PROBED))
			remarks_add(&stored->blind_spots, spots.items[i].code,
				    spots.items[i].arguments, spots.items[i].argument_count);
	remarks_clear(&spots);
	if (stored->site_count > 0)
		texts_add(&stored->notes, "The sites were traced before leakd last started.");
	traced_offer(&dossier->evidence, stored, 0, true, 0);
}

static void restore_subject(struct store_living *living, void *context)
{
	struct manager *manager = context;
	struct record *record = table_insert(&manager->records, living->key);
	struct finding *stored = &living->finding;

	if (living->state && manager->surveys == 0)
		monitor_restore(manager->monitor, living->state, living->state_size);
	if (!record)
		return;
	record->grew |= living->grew;
	if (living->grew && stored->verdict != VERDICT_STABLE && manager->surveys == 0)
		record->logged = stored->verdict;
	if ((stored->site_count > 0 || stored->holder_count > 0) && record_dossier(record))
		restore_evidence(record->dossier, stored);
}

int restore_open(struct manager *manager, struct error *error)
{
	AUTO(store_close) struct store *store = NULL;
	struct report interrupted = { 0 };
	int result = store_open_writer(manager->settings.state_folder, NULL, &store, &interrupted,
				       error);

	for (size_t i = 0; result >= 0 && i < interrupted.finding_count; i++)
		announce_finding(manager, "ended", &interrupted.findings[i]);
	report_clear(&interrupted);
	if (result >= 0)
		result = store_visit_living(store, restore_subject, manager, error);
	if (result >= 0)
		manager->keeper.store = TAKE(store);
	return result;
}

struct missing {
	const struct manager *manager;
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
	same = survey_read_process(stored->pid, &counters) == 0 &&
	       survey_name_process(stored->pid, &present) >= 0 &&
	       fabs(present.started_at - stored->started_at) < SAME_START_SECONDS;
	subject_clear(&present);
	return same;
}

static void note_if_missing(struct store_living *living, void *context)
{
	struct missing *missing = context;
	const struct record *record = table_find(&missing->manager->records, living->key);
	uint64_t *key;

	if ((!record || record->survey == 0) && !still_exists(&living->finding.subject) &&
	    (key = ARRAY_APPEND(missing->keys, missing->count)))
		*key = living->key;
}

int restore_end_missing(struct manager *manager, struct error *error)
{
	struct missing missing = { manager };
	int result = store_visit_living(manager->keeper.store, note_if_missing, &missing, error);

	for (size_t i = 0; result >= 0 && i < missing.count; i++)
		result = store_end(manager->keeper.store, missing.keys[i], error);
	free(missing.keys);
	return result;
}
