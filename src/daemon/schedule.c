#include "daemon/schedule.h"

#include "judge/monitor/heaps.h"

#define STOP_GRACE 20.0
#define ROOM_NEEDED (128 * MIB)
#define UNFAIR_BUDGET 1.3 /* times what it would be given now */
#define DOUBT_SURVEYS 5	  /* a verdict may waver; a trace that is stopped starts from nothing */

static bool is_due(const struct records *records, const struct record *record, double now)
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
	       turn_is_due(&dossier->turns, record->entry.bytes_per_second,
			   record->entry.near_limit, records->settings->min_span, now);
}

static bool is_explained(const struct record *record)
{
	return record && record->dossier &&
	       traced_explains(&record->dossier->evidence, record->entry.bytes_per_second) >=
		       EXPLAINED_ENOUGH;
}

/* The suspect that should go next, other than the one that is being investigated; or NULL. */
static struct record *choose(const struct schedule *schedule, struct claim *best, double now)
{
	const struct inquiry *inquiry = &schedule->inquiry;
	const struct records *records = inquiry->records;
	const struct monitor_entry *entries;
	struct record *chosen = NULL;
	CLEARED(table) struct table known;
	size_t count;

	monitor_entries(records->monitor, &entries, &count);
	table_init(&known, 1, count);
	for (size_t i = 0; i < count && entries[i].suspect; i++)
		if (is_explained(table_find(&records->table, entries[i].key)))
			table_insert(&known, entries[i].service);
	for (size_t i = 0; i < count && entries[i].suspect; i++) {
		struct record *record = table_find(&records->table, entries[i].key);
		struct claim claim;

		if (!record || !record->dossier || record->entry.key == inquiry->key ||
		    !is_due(records, record, now) ||
		    heaps_claim(&schedule->heaps, record->entry.key))
			continue;
		if (record->dossier->turns.waiting_since == 0)
			record->dossier->turns.waiting_since = now;
		claim = (struct claim){ &record->dossier->turns, entries[i].near_limit,
					table_find(&known, entries[i].service) != NULL };
		if (!chosen || claim_goes_first(&claim, best, records->settings->min_span, now)) {
			chosen = record;
			*best = claim;
		}
	}
	return chosen;
}

/* Why the running investigation should end now; or NULL. `rival` may be NULL. */
static const char *reason_to_stop(struct schedule *schedule, const struct claim *rival, double now)
{
	const struct inquiry *inquiry = &schedule->inquiry;
	const struct records *records = inquiry->records;
	const struct record *record = table_find(&records->table, inquiry->key);
	double doubted, turn;

	if (record && record->last)
		return "it has ended";
	if (!record || !record->dossier)
		return "it is no longer watched";
	if (record->entry.suspect)
		schedule->suspect_at = now;
	doubted = (now - schedule->suspect_at) / records->settings->interval;
	if (doubted >= (rival ? 1 : DOUBT_SURVEYS))
		return "it is no longer a suspect";
	if (rival && claim_is_urgent(rival) && !record->entry.near_limit)
		return "another suspect is near its limit";
	if (monitor_heap_brief(records->monitor, inquiry->key).explains)
		return "its growth is in its managed heap";
	turn = turn_length(&record->dossier->turns, records->settings->min_span);
	/* A first answer for another is worth more than a sharper figure for this one. */
	if (rival && rival->turns->taken == 0 && !inquiry->owners && is_explained(record))
		turn /= 2;
	if (rival && now - inquiry->started_at >= turn)
		return "it is another suspect's turn";
	if (now - inquiry->started_at >= turn &&
	    inquiry->budget > UNFAIR_BUDGET * heaps_trace_budget(&schedule->heaps))
		return "censuses need their share of the budget";
	return NULL;
}

static void start_if_room(struct inquiry *inquiry, struct record *record, double budget)
{
	const struct records *records = inquiry->records;
	struct remarks *obstacle = &record->dossier->obstacle;
	bool known = remarks_find(obstacle, "not_probed_without_room");
	struct error reason;

	remarks_remove(obstacle, "not_probed_without_room");
	if (surveyor_has_room(records->surveyor,
			      MIN(ROOM_NEEDED, records->settings->investigation_memory), &reason)) {
		inquiry_start(inquiry, record, budget);
		return;
	}
	if (!known)
		log_line("not probing pid %d for now: %s", record->entry.pid, reason.text);
	REMARK(obstacle, "not_probed_without_room", reason.text);
}

void schedule_review(struct schedule *schedule)
{
	struct inquiry *inquiry = &schedule->inquiry;
	struct record *next;
	double now = survey_clock();
	const char *reason;
	struct claim claim;

	heaps_review(&schedule->heaps);
	if (!records_may_probe(inquiry->records, NULL) || (inquiry->running && !inquiry->key))
		return;
	if (!inquiry->kernel_tried) {
		inquiry_try_kernel(inquiry);
		return;
	}
	next = choose(schedule, &claim, now);
	if (inquiry->running) {
		reason = reason_to_stop(schedule, next ? &claim : NULL, now);
		if (reason)
			inquiry_stop(inquiry, reason, STOP_GRACE);
	} else if (next && allowance_permits(&inquiry->allowance, now) &&
		   inquiry->records->surveys > schedule->held_at_survey) {
		schedule->suspect_at = now;
		start_if_room(inquiry, next, heaps_trace_budget(&schedule->heaps));
	}
}
