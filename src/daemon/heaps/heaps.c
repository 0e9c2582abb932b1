#include "daemon/heaps/heaps.h"

#include "daemon/heaps/errands.h"

#include <math.h>

#define LEAST_BYTES (6 * MIB)	   /* an interpreter that has only started is about this large */
#define LEAST_AGE_SPANS (1.0 / 32) /* most processes have ended by then */
#define MOST_STRANGERS 16	   /* members that await their first look */
/* For that look. It is missed before a size can be called stable. */
#define LONGEST_WAIT_SPANS 0.5
#define PATIENT_SPANS 1.2
#define CENSUSES_BEFORE_PROBES 2

static struct member *member_of(const struct heaps *heaps, uint64_t key)
{
	struct member **slot = heaps->members.count ? table_find(&heaps->members, key) : NULL;

	return slot ? *slot : NULL;
}

static void dismiss(struct heaps *heaps, size_t index)
{
	struct member *member = member_at(heaps, index);

	member_close_reader(member);
	rota_leave(&heaps->rota, member->place.debt);
	table_remove(&heaps->members, member->entry.key);
	heaps->rota.places[index] = heaps->rota.places[--heaps->rota.count];
	free(member);
}

static struct member *admit(struct heaps *heaps, uint64_t key, const struct heap_brief *brief)
{
	AUTO(free) struct member *member = calloc(1, sizeof(*member));
	struct member **slot = member ? table_insert(&heaps->members, key) : NULL;

	if (!slot)
		return NULL;
	if (!ARRAY_APPEND(heaps->rota.places, heaps->rota.count)) {
		table_remove(&heaps->members, key);
		return NULL;
	}
	member->heaps = heaps;
	member->place.censuses = (unsigned)brief->censuses;
	member->place.first_counted_at = brief->first_counted_at;
	member->place.counted_at = brief->counted_at;
	heaps->rota.places[heaps->rota.count - 1] = &member->place;
	*slot = member;
	return TAKE(member);
}

static enum concern concern_for(const struct monitor_entry *entry, const struct heap_brief *brief,
				double min_span)
{
	/* On a host that is filling up, all share a forecast. Only a suspect is to blame for it. */
	if ((entry->suspect && entry->seconds_to_limit < 2 * min_span) ||
	    brief->seconds_to_limit < 2 * min_span)
		return CONCERN_NEAR;
	if (brief->names_holder || (entry->verdict == VERDICT_LEAK && brief->is_level))
		return CONCERN_NAMED;
	if (brief->rises || (entry->suspect && !brief->is_level))
		return CONCERN_RISING;
	return (brief->is_level || brief->censuses > 1) && !brief->stirs ? CONCERN_NONE
									 : CONCERN_UNKNOWN;
}

/* Who is in the rota. */
struct roll {
	size_t strangers;
	struct table programs;
};

static void roll_clear(struct roll *roll)
{
	table_clear(&roll->programs);
}

static void roll_add(struct roll *roll, const struct place *place, uint64_t program)
{
	roll->strangers += !place->seen && place->failures == 0;
	table_insert(&roll->programs, program);
}

/* A full rota still takes the first process of a program, whose look may clear all the others. */
static bool has_room(const struct heaps *heaps, const struct roll *roll, uint64_t program)
{
	return heaps->rota.count <
	       (size_t)(table_find(&roll->programs, program) ? 1 : 2) * MOST_QUIET_HEAPS;
}

static bool may_be_managed(const struct heaps *heaps, const struct heap_brief *brief)
{
	return brief->age >= LEAST_AGE_SPANS * heaps->rota.min_span &&
	       !table_find(&heaps->natives, brief->program);
}

/* A program may load a runtime in one process and not in another, or long after it starts, so a
 * suspect gets a look of its own. */
static bool deserves_look(const struct heaps *heaps, const struct roll *roll,
			  const struct monitor_entry *entry, const struct heap_brief *brief)
{
	if (entry->suspect)
		return roll->strangers < (size_t)2 * MOST_STRANGERS;
	return has_room(heaps, roll, brief->program) && roll->strangers < MOST_STRANGERS &&
	       may_be_managed(heaps, brief);
}

/* For want of room, or of the budget for so many first looks. `member` may be NULL. */
static bool is_missed(const struct heaps *heaps, const struct roll *roll,
		      const struct member *member, const struct heap_brief *brief)
{
	double waited = fmin(brief->age, heaps->inquiry->records->surveyed_at - heaps->began_at);

	if (!may_be_managed(heaps, brief) ||
	    (member && (member->place.seen || member->place.failures > 0)))
		return false;
	return waited >= LONGEST_WAIT_SPANS * heaps->rota.min_span ||
	       (!member && !has_room(heaps, roll, brief->program));
}

static void update(struct member *member, const struct monitor_entry *entry,
		   const struct heap_brief *brief)
{
	const struct records *records = member->heaps->inquiry->records;
	struct place *place = &member->place;

	if (entry->suspect && !TAKE_AND_SET(member->doubted, true) && !place->walkable &&
	    !place->has_signals)
		place->seen = false;
	member->entry = *entry;
	member->program = brief->program;
	member->survey = records->surveys;
	place_set_concern(place, concern_for(entry, brief, records->settings->min_span),
			  records->surveyed_at);
}

static bool stays(const struct heaps *heaps, const struct member *member)
{
	return member->survey == heaps->inquiry->records->surveys &&
	       (member->place.walkable || member->place.has_signals || member->doubted ||
		member->link || !table_find(&heaps->natives, member->program));
}

static void call_roll(struct heaps *heaps)
{
	struct records *records = heaps->inquiry->records;
	struct monitor *monitor = records->monitor;
	CLEARED(roll) struct roll roll = { 0 };
	const struct monitor_entry *entries;
	size_t count;

	table_init(&roll.programs, 1, SIZE_MAX);
	for (size_t i = 0; i < heaps->rota.count; i++)
		roll_add(&roll, heaps->rota.places[i], member_at(heaps, i)->program);
	monitor_entries(monitor, &entries, &count);
	for (const struct monitor_entry *entry = entries; entry < entries + count; entry++) {
		struct member *member = member_of(heaps, entry->key);
		struct heap_brief brief;

		if (entry->type != SUBJECT_PROCESS || entry->ended ||
		    (!member && !entry->suspect && entry->bytes < LEAST_BYTES))
			continue;
		brief = monitor_heap_brief(monitor, entry->key);
		if (!member && deserves_look(heaps, &roll, entry, &brief) &&
		    (member = admit(heaps, entry->key, &brief)))
			roll_add(&roll, &member->place, brief.program);
		if (member)
			update(member, entry, &brief);
		if (!is_missed(heaps, &roll, member, &brief))
			continue;
		monitor_miss_heap(monitor, entry->key);
		records->unread_heaps++;
	}
	for (size_t i = heaps->rota.count; i-- > 0;)
		if (!stays(heaps, member_at(heaps, i)))
			dismiss(heaps, i);
}

/* Traces and heaps draw on one budget: what a trace takes is not there to pay for heaps. Its
 * reports come in lumps, which are paid off over the next surveys. */
static void pay(struct heaps *heaps, double now)
{
	double income = heaps->paid_at ? (now - heaps->paid_at) * heaps->rota.budget : 0;
	double owed = heaps->inquiry->target_seconds - heaps->paid_for_traces;
	double traced = heaps->rota.count > 0 ? fmin(owed, 0.75 * income) : owed;

	heaps->paid_for_traces += traced;
	heaps->paid_at = now;
	rota_pay(&heaps->rota, income - traced);
}

static void dismiss_all(struct heaps *heaps)
{
	while (heaps->rota.count > 0)
		dismiss(heaps, 0);
}

void heaps_review(struct heaps *heaps)
{
	struct records *records = heaps->inquiry->records;
	const struct settings *settings = records->settings;

	records->unread_heaps = 0;
	if (heaps->stopped || settings->mode != MODE_SCAN || records->consent->paused) {
		dismiss_all(heaps);
		heaps->began_at = 0;
		return;
	}
	if (heaps->paid_at == 0) {
		table_init(&heaps->members, sizeof(struct member *), (size_t)4 * MOST_QUIET_HEAPS);
		table_init(&heaps->natives, 1, MOST_NATIVES);
		table_init(&heaps->closed, sizeof(double), SIZE_MAX);
	}
	if (heaps->began_at == 0)
		heaps->began_at = records->surveyed_at;
	heaps->rota.budget = settings->budget;
	heaps->rota.interval = settings->interval;
	heaps->rota.min_span = settings->min_span;
	pay(heaps, survey_clock());
	call_roll(heaps);
	if (heaps->rota.count > 0)
		errands_make_room(heaps);
	errands_run(heaps);
}

void heaps_stop(struct heaps *heaps)
{
	heaps->stopped = true;
	dismiss_all(heaps);
	free(TAKE(heaps->rota.places));
	table_clear(&heaps->members);
	table_clear(&heaps->natives);
	table_clear(&heaps->closed);
}

/* A reader that was closed has yet to be charged for its exit, and for any errand that it was on.
 */
bool heaps_reaped(struct heaps *heaps, pid_t pid, int status, double cpu_seconds)
{
	const double *charged =
		heaps->closed.count ? table_find(&heaps->closed, (uint64_t)pid) : NULL;

	if (charged) {
		double rest = fmax(0, cpu_seconds - *charged);

		heaps->cpu_seconds += rest;
		rota_leave(&heaps->rota, rest);
		table_remove(&heaps->closed, (uint64_t)pid);
		return true;
	}
	for (size_t i = 0; i < heaps->rota.count; i++) {
		struct link *link = member_at(heaps, i)->link;

		if (link && link_pid(link) == pid) {
			link_reaped(link, status, cpu_seconds);
			return true;
		}
	}
	return false;
}

bool heaps_claim(const struct heaps *heaps, uint64_t key)
{
	const struct member *member = member_of(heaps, key);
	const struct place *place = member ? &member->place : NULL;
	struct heap_brief brief;

	if (!place)
		return false;
	brief = monitor_heap_brief(heaps->inquiry->records->monitor, key);
	if (brief.explains || place->failures > 0)
		return brief.explains;
	/* A size is judged a moment before the census that is timed to judge its heap. */
	if (brief.rises && place->concern != CONCERN_NEAR && place->censuses > 1 &&
	    !place->partial && place->counted_at < place->first_counted_at + heaps->rota.min_span &&
	    survey_clock() < place->first_counted_at + PATIENT_SPANS * heaps->rota.min_span)
		return true;
	/* Nor does a long queue for heaps hold probes up. */
	if (!place->seen)
		return place->away;
	return place->walkable && !place->partial && place->censuses < CENSUSES_BEFORE_PROBES &&
	       survey_clock() - place->concern_since < heaps->rota.min_span / 2;
}

double heaps_trace_budget(const struct heaps *heaps)
{
	return heaps->rota.count > 0 ? rota_trace_budget(&heaps->rota, survey_clock())
				     : heaps->inquiry->records->settings->budget;
}
