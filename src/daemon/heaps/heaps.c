#include "daemon/heaps/heaps.h"

#include "daemon/heaps/link.h"

#include <math.h>
#include <string.h>

#define LEAST_BYTES (6 * MIB)	   /* an interpreter that has only started is about this large */
#define LEAST_AGE_SPANS (1.0 / 32) /* most processes have ended by then */
#define MOST_MEMBERS 256
#define MOST_STRANGERS 16 /* members that await their first look */
#define MOST_NATIVES 4096
#define MOST_READERS 24
#define LEAST_CENSUS_MEMORY (32 * MIB)
#define BYTES_PER_OBJECT 96 /* with room for the heap to have grown */
/* A confined reader cannot see mappings that are newer than itself, so it is replaced as often as
 * this share of the budget pays for. */
#define RENEWAL_SHARE 0.02
#define CENSUSES_BEFORE_PROBES 2

struct member {
	struct place place; /* first, so that a place leads to its member */
	struct heaps *heaps;
	struct monitor_entry entry;
	struct link *link;
	uint64_t program, survey;
	uint64_t objects;	      /* in its last census */
	double opened_at, investment; /* the reader's CPU time, up to the end of its first census */
	bool reader_has_counted;
	bool cramped; /* others left its last census too little memory */
	bool doubted; /* a first look has been made since it became a suspect */
};

static struct member *member_at(const struct heaps *heaps, size_t index)
{
	return (struct member *)heaps->rota.places[index];
}

static struct member *member_of(const struct heaps *heaps, uint64_t key)
{
	struct member **slot = heaps->members.count ? table_find(&heaps->members, key) : NULL;

	return slot ? *slot : NULL;
}

static void close_reader(struct member *member)
{
	link_free(TAKE(member->link));
	member->place.has_reader = false;
}

static void dismiss(struct heaps *heaps, size_t index)
{
	struct member *member = member_at(heaps, index);

	close_reader(member);
	rota_leave(&heaps->rota, &member->place);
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

static bool is_idle(const struct member *member)
{
	return member->link && link_errand(member->link) == ERRAND_NONE;
}

static uint64_t trace_memory(const struct heaps *heaps)
{
	const struct investigation *running = heaps->inquiry->running;
	struct process_counters counters;

	return running && process_read(investigation_pid(running), &counters) == 0
		       ? process_size(&counters)
		       : 0;
}

/* What closing its reader would cost later, for each byte that it would free. */
static double worth_of(const struct member *member)
{
	return (1 + member->place.concern) * member->investment /
	       (double)MAX(link_memory(member->link), MIB);
}

/* Closes idle readers until `wanted` bytes are free for `spared`, which may be NULL. Returns how
 * many are. */
static uint64_t make_room(struct heaps *heaps, const struct member *spared, uint64_t wanted)
{
	uint64_t limit = heaps->inquiry->records->settings->investigation_memory;
	uint64_t traced = trace_memory(heaps);

	for (;;) {
		struct member *cheapest = NULL;
		uint64_t held = traced;
		size_t readers = 0;

		for (size_t i = 0; i < heaps->rota.count; i++) {
			struct member *member = member_at(heaps, i);

			if (!member->link || member == spared)
				continue;
			readers++;
			held += link_memory(member->link);
			if (is_idle(member) && (!cheapest || worth_of(member) < worth_of(cheapest)))
				cheapest = member;
		}
		if (!cheapest || (held + wanted <= limit && readers <= MOST_READERS))
			return limit - MIN(held, limit);
		close_reader(cheapest);
	}
}

static void run_errands(struct heaps *heaps);

static void note_native(struct heaps *heaps, const struct member *member)
{
	if (heaps->natives.count == MOST_NATIVES)
		table_clear(&heaps->natives);
	table_insert(&heaps->natives, member->program);
}

static void on_answer(struct heap_look *look, struct errand_result *result, void *context)
{
	struct member *member = context;
	struct heaps *heaps = member->heaps;
	struct record *record = table_find(&heaps->inquiry->records->table, member->entry.key);
	double cost = result->setup_cost + result->cost;

	if (look->census)
		member->objects = look->census->objects;
	/* The next may have room, and a partial one would hide those before it. */
	if (result->partial && member->cramped) {
		result->failed = true;
		look->census = NULL;
		look->trouble = "other investigations were using the memory that it needed";
	}
	heaps->cpu_seconds += cost;
	heaps->censuses += look->census != NULL;
	heaps->failures += result->failed;
	if (!member->reader_has_counted && (look->was_census || result->setup_cost > 0))
		member->investment += cost;
	member->reader_has_counted |= look->was_census;
	if (look->census && record)
		record->changed = true;
	rota_done(&heaps->rota, &member->place, result, look->time);
	if (!look->name && !result->failed)
		note_native(heaps, member);
	else
		monitor_hear_heap(heaps->inquiry->records->monitor, member->entry.key, look);
	/* One with no signals is needed too seldom to keep, but for the census that comes next. */
	if (result->failed
		    ? !look->signals
		    : !result->has_signals && (!result->walkable || member->place.censuses > 0))
		close_reader(member);
	run_errands(heaps);
}

static int open_reader(struct heaps *heaps, struct member *member)
{
	int result = link_open(heaps->inquiry->loop, &member->entry,
			       heaps->inquiry->records->settings->investigation_memory, on_answer,
			       member, &member->link);

	member->place.has_reader = result == 0;
	member->opened_at = survey_clock();
	member->investment = 0;
	member->reader_has_counted = false;
	return result;
}

static int start_errand(struct heaps *heaps, struct member *member, enum errand errand,
			struct error *error)
{
	const struct records *records = heaps->inquiry->records;
	uint64_t limit = records->settings->investigation_memory, memory = limit;
	uint64_t wanted = MIN(LEAST_CENSUS_MEMORY + member->objects * BYTES_PER_OBJECT, limit);
	int result = 0;

	if (errand == ERRAND_CENSUS && member->reader_has_counted &&
	    (survey_clock() - member->opened_at) * heaps->rota.budget * RENEWAL_SHARE >
		    member->investment)
		close_reader(member);
	if (errand == ERRAND_CENSUS || !member->link) {
		if (!surveyor_has_room(records->surveyor, wanted, error))
			return -ENOMEM;
		/* Until its first census, the size of the process is all there is to go by. */
		if (errand == ERRAND_CENSUS && member->objects == 0)
			wanted = MIN(wanted + member->entry.bytes / 4, limit);
		memory = make_room(heaps, member,
				   wanted + (member->link ? link_memory(member->link) : 0));
		member->cramped = memory < limit - limit / 4;
		memory = MAX(memory, MIN(LEAST_CENSUS_MEMORY, limit));
	}
	if (!member->link)
		result = open_reader(heaps, member);
	if (result < 0)
		return error_set(error, result, "no reader can start: %s", strerror(-result));
	link_order(member->link, errand, memory);
	return 0;
}

/* With a census, or with setting a reader up. */
static bool is_busy(const struct heaps *heaps)
{
	for (size_t i = 0; i < heaps->rota.count; i++) {
		const struct member *member = member_at(heaps, i);

		if (member->link && !is_idle(member) &&
		    (link_errand(member->link) == ERRAND_CENSUS || member->investment == 0))
			return true;
	}
	return false;
}

static void run_errands(struct heaps *heaps)
{
	struct place *place;
	enum errand errand;
	struct error error;

	for (size_t i = 0; i < heaps->rota.count; i++)
		member_at(heaps, i)->place.away =
			member_at(heaps, i)->link && !is_idle(member_at(heaps, i));
	while ((errand = rota_next(&heaps->rota, is_busy(heaps), survey_clock(), &place))) {
		struct member *member = (struct member *)place;
		struct heap_look look = { survey_clock(), .trouble = error.text };

		place->away = true;
		if (start_errand(heaps, member, errand, &error) == 0)
			continue;
		rota_done(&heaps->rota, place, &(struct errand_result){ errand, .failed = true },
			  look.time);
		monitor_hear_heap(heaps->inquiry->records->monitor, member->entry.key, &look);
	}
}

static enum concern concern_for(const struct monitor_entry *entry, const struct heap_brief *brief,
				double min_span)
{
	if ((brief->rises || entry->suspect) &&
	    fmin(entry->seconds_to_limit, brief->seconds_to_limit) < 2 * min_span)
		return CONCERN_NEAR;
	if (brief->names_holder || (entry->verdict == VERDICT_LEAK && brief->is_level))
		return CONCERN_NAMED;
	if (brief->rises || (entry->suspect && !brief->is_level))
		return CONCERN_RISING;
	return (brief->is_level || brief->censuses > 1) && !brief->stirs ? CONCERN_NONE : CONCERN_UNKNOWN;
}

/* A program may load a runtime in one process and not in another, or long after it starts, so a
 * suspect gets a look of its own. */
static bool deserves_look(const struct heaps *heaps, const struct monitor_entry *entry,
			  const struct heap_brief *brief, size_t strangers)
{
	if (entry->suspect)
		return strangers < (size_t)2 * MOST_STRANGERS;
	return heaps->rota.count < MOST_MEMBERS && strangers < MOST_STRANGERS &&
	       brief->age >= LEAST_AGE_SPANS * heaps->rota.min_span &&
	       !table_find(&heaps->natives, brief->program);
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
	const struct monitor *monitor = heaps->inquiry->records->monitor;
	const struct monitor_entry *entries;
	size_t count, strangers = 0;

	for (size_t i = 0; i < heaps->rota.count; i++)
		strangers += !heaps->rota.places[i]->seen && heaps->rota.places[i]->failures == 0;
	monitor_entries(monitor, &entries, &count);
	for (const struct monitor_entry *entry = entries; entry < entries + count; entry++) {
		struct member *member = member_of(heaps, entry->key);
		struct heap_brief brief;

		if (entry->type != SUBJECT_PROCESS || entry->ended ||
		    (!member && !entry->suspect && entry->bytes < LEAST_BYTES))
			continue;
		brief = monitor_heap_brief(monitor, entry->key);
		if (!member && deserves_look(heaps, entry, &brief, strangers)) {
			member = admit(heaps, entry->key, &brief);
			strangers++;
		}
		if (member)
			update(member, entry, &brief);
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
	const struct records *records = heaps->inquiry->records;
	const struct settings *settings = records->settings;

	if (heaps->stopped || settings->mode != MODE_SCAN || records->consent->paused) {
		dismiss_all(heaps);
		return;
	}
	if (heaps->paid_at == 0) {
		table_init(&heaps->members, sizeof(struct member *), (size_t)4 * MOST_MEMBERS);
		table_init(&heaps->natives, 1, MOST_NATIVES);
	}
	heaps->rota.budget = settings->budget;
	heaps->rota.interval = settings->interval;
	heaps->rota.min_span = settings->min_span;
	pay(heaps, survey_clock());
	call_roll(heaps);
	if (heaps->rota.count > 0)
		make_room(heaps, NULL, 0);
	run_errands(heaps);
}

void heaps_stop(struct heaps *heaps)
{
	heaps->stopped = true;
	dismiss_all(heaps);
	free(TAKE(heaps->rota.places));
	table_clear(&heaps->members);
	table_clear(&heaps->natives);
}

bool heaps_reaped(struct heaps *heaps, pid_t pid, int status)
{
	for (size_t i = 0; i < heaps->rota.count; i++)
		if (member_at(heaps, i)->link &&
		    link_reaped(member_at(heaps, i)->link, pid, status))
			return true;
	return false;
}

bool heaps_claim(const struct heaps *heaps, uint64_t key)
{
	const struct member *member = member_of(heaps, key);
	const struct place *place = member ? &member->place : NULL;

	if (!place)
		return false;
	if (monitor_heap_brief(heaps->inquiry->records->monitor, key).explains)
		return true;
	if (place->failures > 0)
		return false;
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
