/* Starts and stops investigations, by the rules in turns.c. */
#include "daemon/manager.h"

#include <string.h>

#define STOP_GRACE 20.0
#define ROOM_NEEDED (128 * MIB)
#define DOUBT_SURVEYS 5 /* a verdict may waver; a trace that is stopped starts from nothing */

const char *schedule_obstacle(const struct manager *manager)
{
	if (manager->settings.mode == MODE_SURVEY)
		return "the mode is survey; --mode probe would name the code that allocates";
	if (manager->schedule.cannot_probe.text[0])
		return manager->schedule.cannot_probe.text;
	if (manager->consent.paused)
		return "probing is paused until 'leakd resume'";
	return NULL;
}

void schedule_stop(struct manager *manager, const char *reason, double grace)
{
	if (manager->schedule.running)
		investigation_stop(manager->schedule.running, reason, grace);
}

void schedule_clear(struct schedule *schedule)
{
	investigation_free(TAKE(schedule->running));
	free(TAKE(schedule->subject));
	free(TAKE(schedule->name));
	schedule->key = 0;
}

static bool is_due(const struct manager *manager, const struct monitor_entry *entry,
		   const struct dossier *dossier, double now)
{
	bool owners_due = manager->settings.mode == MODE_SCAN && entry->verdict == VERDICT_LEAK &&
			  !dossier->scanned && dossier->turns.failures == 0;

	if (consent_barred_name(&manager->consent, dossier->program))
		return false;
	/* With no evidence, it is the whole process that the operator has accepted. */
	if (dossier->suppressed && !dossier->evidence.present)
		return false;
	return (owners_due && !dossier->suppressed) ||
	       turn_is_due(&dossier->turns, entry->bytes_per_second, entry->near_limit,
			   manager->settings.min_span, now);
}

static void find_known_services(struct manager *manager, const struct monitor_entry *entries,
				size_t count, struct table *known)
{
	table_init(known, 1, count);
	for (const struct monitor_entry *entry = entries; entry < entries + count && entry->suspect;
	     entry++) {
		const struct dossier *dossier = dossier_find(manager, entry->key);

		if (dossier && traced_explains(&dossier->evidence, entry->bytes_per_second) >=
				       EXPLAINED_ENOUGH)
			table_insert(known, entry->service);
	}
}

/* The suspect that should go next, other than the one that is being investigated; or NULL. */
static const struct monitor_entry *choose(struct manager *manager, struct claim *best, double now)
{
	const struct monitor_entry *entries, *chosen = NULL;
	struct table known;
	size_t count;

	monitor_entries(manager->monitor, &entries, &count);
	find_known_services(manager, entries, count, &known);
	for (const struct monitor_entry *entry = entries; entry < entries + count && entry->suspect;
	     entry++) {
		struct dossier *dossier = dossier_find(manager, entry->key);
		struct claim claim;

		if (!dossier || entry->key == manager->schedule.key ||
		    !is_due(manager, entry, dossier, now))
			continue;
		if (dossier->turns.waiting_since == 0)
			dossier->turns.waiting_since = now;
		claim = (struct claim){ &dossier->turns, entry->near_limit,
					table_find(&known, entry->service) != NULL };
		if (!chosen || claim_goes_first(&claim, best, manager->settings.min_span, now)) {
			chosen = entry;
			*best = claim;
		}
	}
	table_clear(&known);
	return chosen;
}

static const struct monitor_entry *entry_of(const struct manager *manager, uint64_t key)
{
	const struct monitor_entry *entries;
	size_t count;

	monitor_entries(manager->monitor, &entries, &count);
	for (size_t i = 0; i < count; i++)
		if (entries[i].key == key)
			return &entries[i];
	return NULL;
}

/* Why the running investigation should end now; or NULL. `rival` may be NULL. */
static const char *reason_to_stop(struct manager *manager, const struct claim *rival, double now)
{
	struct schedule *schedule = &manager->schedule;
	const struct monitor_entry *entry = entry_of(manager, schedule->key);
	const struct dossier *dossier = dossier_find(manager, schedule->key);
	double doubted, turn;

	if (departed_find(manager, schedule->key))
		return "it has ended";
	if (!entry || !dossier)
		return "it is no longer watched";
	if (entry->suspect)
		schedule->suspect_at = now;
	doubted = (now - schedule->suspect_at) / manager->settings.interval;
	if (doubted >= (rival ? 1 : DOUBT_SURVEYS))
		return "it is no longer a suspect";
	if (rival && claim_is_urgent(rival) && !entry->near_limit)
		return "another suspect is near its limit";
	turn = turn_length(&dossier->turns, manager->settings.min_span);
	/* A first answer for another is worth more than a sharper figure for this one. */
	if (rival && rival->turns->taken == 0 && !schedule->owners &&
	    traced_explains(&dossier->evidence, entry->bytes_per_second) >= EXPLAINED_ENOUGH)
		turn /= 2;
	if (rival && now - schedule->started_at >= turn)
		return "it is another suspect's turn";
	return NULL;
}

static void start_if_room(struct manager *manager, const struct monitor_entry *entry)
{
	struct dossier *dossier = dossier_find(manager, entry->key);
	struct error reason;

	if (monitor_has_room(manager->monitor,
			     MIN(ROOM_NEEDED, manager->settings.investigation_memory), &reason)) {
		inquiry_start(manager, entry);
		return;
	}
	if (!dossier->obstacle.text[0])
		log_line("not probing pid %d for now: %s", entry->pid, reason.text);
	dossier->obstacle = reason;
}

void schedule_review(struct manager *manager)
{
	struct schedule *schedule = &manager->schedule;
	const struct monitor_entry *next;
	double now = survey_clock();
	const char *reason;
	struct claim claim;

	if (manager->stopping || schedule_obstacle(manager) ||
	    (schedule->running && !schedule->key))
		return;
	if (!schedule->kernel_tried) {
		inquiry_try_kernel(manager);
		return;
	}
	next = choose(manager, &claim, now);
	if (schedule->running) {
		reason = reason_to_stop(manager, next ? &claim : NULL, now);
		if (reason)
			schedule_stop(manager, reason, STOP_GRACE);
	} else if (next && now >= schedule->not_before &&
		   manager->surveys > schedule->held_at_survey) {
		start_if_room(manager, next);
	}
}
