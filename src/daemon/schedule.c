#include "daemon/schedule.h"

#define STOP_GRACE 20.0
#define ROOM_NEEDED (128 * MIB)
#define DOUBT_SURVEYS 5 /* a verdict may waver; a trace that is stopped starts from nothing */

static bool is_due(const struct records *records, const struct monitor_entry *entry,
		   const struct record *record, double now)
{
	const struct dossier *dossier = record->dossier;
	bool owners_due = records->settings->mode == MODE_SCAN && record->verdict == VERDICT_LEAK &&
			  !dossier->scanned && dossier->turns.failures == 0;

	if (consent_barred_name(records->consent, dossier->program, dossier->name.text))
		return false;
	/* With no evidence, it is the whole process that the operator has accepted. */
	if (dossier->suppressed && !dossier->evidence.present)
		return false;
	return (owners_due && !dossier->suppressed) ||
	       turn_is_due(&dossier->turns, entry->bytes_per_second, entry->near_limit,
			   records->settings->min_span, now);
}

static void find_known_services(const struct records *records, const struct monitor_entry *entries,
				size_t count, struct table *known)
{
	table_init(known, 1, count);
	for (const struct monitor_entry *entry = entries; entry < entries + count && entry->suspect;
	     entry++) {
		const struct dossier *dossier = records_find_dossier(records, entry->key);

		if (dossier && traced_explains(&dossier->evidence, entry->bytes_per_second) >=
				       EXPLAINED_ENOUGH)
			table_insert(known, entry->service);
	}
}

/* The suspect that should go next, other than the one that is being investigated; or NULL. */
static const struct monitor_entry *choose(const struct inquiry *inquiry, struct claim *best,
					  double now)
{
	const struct records *records = inquiry->records;
	const struct monitor_entry *entries, *chosen = NULL;
	struct table known;
	size_t count;

	monitor_entries(records->monitor, &entries, &count);
	find_known_services(records, entries, count, &known);
	for (const struct monitor_entry *entry = entries; entry < entries + count && entry->suspect;
	     entry++) {
		const struct record *record = table_find(&records->table, entry->key);
		struct dossier *dossier = record ? record->dossier : NULL;
		struct claim claim;

		if (!dossier || entry->key == inquiry->key || !is_due(records, entry, record, now))
			continue;
		if (dossier->turns.waiting_since == 0)
			dossier->turns.waiting_since = now;
		claim = (struct claim){ &dossier->turns, entry->near_limit,
					table_find(&known, entry->service) != NULL };
		if (!chosen || claim_goes_first(&claim, best, records->settings->min_span, now)) {
			chosen = entry;
			*best = claim;
		}
	}
	table_clear(&known);
	return chosen;
}

static const struct monitor_entry *entry_of(const struct records *records, uint64_t key)
{
	const struct monitor_entry *entries;
	size_t count;

	monitor_entries(records->monitor, &entries, &count);
	for (size_t i = 0; i < count; i++)
		if (entries[i].key == key)
			return &entries[i];
	return NULL;
}

/* Why the running investigation should end now; or NULL. `rival` may be NULL. */
static const char *reason_to_stop(struct schedule *schedule, const struct claim *rival, double now)
{
	const struct inquiry *inquiry = &schedule->inquiry;
	const struct records *records = inquiry->records;
	const struct monitor_entry *entry = entry_of(records, inquiry->key);
	const struct record *record = table_find(&records->table, inquiry->key);
	const struct dossier *dossier = record ? record->dossier : NULL;
	double doubted, turn;

	if (record && record->last)
		return "it has ended";
	if (!entry || !dossier)
		return "it is no longer watched";
	if (entry->suspect)
		schedule->suspect_at = now;
	doubted = (now - schedule->suspect_at) / records->settings->interval;
	if (doubted >= (rival ? 1 : DOUBT_SURVEYS))
		return "it is no longer a suspect";
	if (rival && claim_is_urgent(rival) && !entry->near_limit)
		return "another suspect is near its limit";
	turn = turn_length(&dossier->turns, records->settings->min_span);
	/* A first answer for another is worth more than a sharper figure for this one. */
	if (rival && rival->turns->taken == 0 && !inquiry->owners &&
	    traced_explains(&dossier->evidence, entry->bytes_per_second) >= EXPLAINED_ENOUGH)
		turn /= 2;
	if (rival && now - inquiry->started_at >= turn)
		return "it is another suspect's turn";
	return NULL;
}

static void start_if_room(struct inquiry *inquiry, const struct monitor_entry *entry)
{
	const struct records *records = inquiry->records;
	struct remarks *obstacle = &records_find_dossier(records, entry->key)->obstacle;
	bool known = remarks_find(obstacle, "not_probed_without_room");
	struct error reason;

	remarks_remove(obstacle, "not_probed_without_room");
	if (surveyor_has_room(records->surveyor,
			      MIN(ROOM_NEEDED, records->settings->investigation_memory), &reason)) {
		inquiry_start(inquiry, entry);
		return;
	}
	if (!known)
		log_line("not probing pid %d for now: %s", entry->pid, reason.text);
	REMARK(obstacle, "not_probed_without_room", reason.text);
}

void schedule_review(struct schedule *schedule)
{
	struct inquiry *inquiry = &schedule->inquiry;
	const struct monitor_entry *next;
	double now = survey_clock();
	const char *reason;
	struct claim claim;

	if (!records_may_probe(inquiry->records, NULL) || (inquiry->running && !inquiry->key))
		return;
	if (!inquiry->kernel_tried) {
		inquiry_try_kernel(inquiry);
		return;
	}
	next = choose(inquiry, &claim, now);
	if (inquiry->running) {
		reason = reason_to_stop(schedule, next ? &claim : NULL, now);
		if (reason)
			inquiry_stop(inquiry, reason, STOP_GRACE);
	} else if (next && allowance_permits(&inquiry->allowance, now) &&
		   inquiry->records->surveys > schedule->held_at_survey) {
		schedule->suspect_at = now;
		start_if_room(inquiry, next);
	}
}
