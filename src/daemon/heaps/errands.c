#include "daemon/heaps/errands.h"

#include <string.h>

#define MOST_READERS 24
#define LEAST_MEMORY (32 * MIB)
#define BYTES_PER_OBJECT 96 /* with room for the heap to have grown */
/* A confined reader cannot see mappings that are newer than itself, so it is replaced as often as
 * this share of the budget pays for. */
#define RENEWAL_SHARE 0.02

void member_close_reader(struct member *member)
{
	pid_t pid = member->link ? link_pid(member->link) : 0;
	double *charged = pid ? table_insert(&member->heaps->closed, (uint64_t)pid) : NULL;

	if (charged)
		*charged = link_charged_seconds(member->link);
	link_free(TAKE(member->link));
	member->place.has_reader = false;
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
		member_close_reader(cheapest);
	}
}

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

	if (look->census) {
		member->objects = look->census->objects;
		member->resting_bytes = link_memory(member->link);
	}
	if (result->overflowed)
		member->resting_bytes = heaps->inquiry->records->settings->investigation_memory;
	/* The next may have room, and a partial census would hide those before it. */
	if ((result->partial || result->overflowed) && member->cramped) {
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
		member_close_reader(member);
	errands_run(heaps);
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

static uint64_t memory_wanted(const struct member *member, enum errand errand)
{
	if (errand == ERRAND_SIGNALS)
		return LEAST_MEMORY;
	/* Until its first census, the size of the process is all there is to go by. */
	return LEAST_MEMORY + member->resting_bytes +
	       (member->objects ? member->objects * BYTES_PER_OBJECT : member->entry.bytes / 4);
}

static int start_errand(struct heaps *heaps, struct member *member, enum errand errand,
			struct error *error)
{
	const struct records *records = heaps->inquiry->records;
	uint64_t limit = records->settings->investigation_memory, memory = limit;
	uint64_t wanted = MIN(memory_wanted(member, errand), limit);
	int result = 0;

	if (errand == ERRAND_CENSUS && member->reader_has_counted &&
	    (survey_clock() - member->opened_at) * heaps->rota.budget * RENEWAL_SHARE >
		    member->investment)
		member_close_reader(member);
	if (errand == ERRAND_CENSUS || !member->link) {
		if (!surveyor_has_room(records->surveyor, wanted, error))
			return -ENOMEM;
		memory = MAX(make_room(heaps, member, wanted), MIN(LEAST_MEMORY, limit));
	}
	member->cramped = memory < limit - limit / 4;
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

void errands_run(struct heaps *heaps)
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
		/* Another process of its program has answered for it since it joined. */
		if (!place->seen && !member->doubted &&
		    table_find(&heaps->natives, member->program))
			continue;
		if (start_errand(heaps, member, errand, &error) == 0)
			continue;
		rota_done(&heaps->rota, place, &(struct errand_result){ errand, .failed = true },
			  look.time);
		monitor_hear_heap(heaps->inquiry->records->monitor, member->entry.key, &look);
	}
}

void errands_make_room(struct heaps *heaps)
{
	make_room(heaps, NULL, 0);
}
