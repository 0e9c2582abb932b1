/* Replays hosts of managed processes through the rota, under the default settings. The costs are
 * like those of small Node, Java, Python and Go services. */
#include "daemon/heaps/rota.h"

#include <criterion/criterion.h>
#include <math.h>

#define START 1000.0
#define INTERVAL 10.0
#define MIN_SPAN 600.0
#define HOUR 3600.0
#define BUDGET 0.01
#define SETUP_COST 0.05
#define SIGNALS_COST 0.0003

static struct heap {
	struct place place;
	double cost, cost_growth; /* of a census, and what each second adds to it */
	double signals_cost;
	double verdict_at;
	unsigned samples, tries;
	bool fails, is_partial;
} heaps[50];

static struct place *places[COUNT(heaps)];
static struct rota rota = { BUDGET, INTERVAL, MIN_SPAN, places };
static double now = START, spent, traced_share;

static struct heap *add(enum concern concern, double cost)
{
	struct heap *heap = &heaps[rota.count];

	heap->cost = cost;
	heap->signals_cost = SIGNALS_COST;
	place_set_concern(&heap->place, concern, now);
	places[rota.count++] = &heap->place;
	return heap;
}

static void run(struct heap *heap, enum errand errand)
{
	struct place *place = &heap->place;
	bool counts = errand == ERRAND_CENSUS;
	const struct errand_result result = {
		errand,
		place->has_reader ? 0 : SETUP_COST,
		counts ? heap->cost + heap->cost_growth * (now - START) : heap->signals_cost,
		.failed = counts && heap->fails,
		.has_signals = true,
		.walkable = true,
		.partial = counts && heap->is_partial,
	};

	spent += result.setup_cost + result.cost;
	heap->samples++;
	heap->tries += counts;
	place->has_reader = true;
	rota_done(&rota, place, &result, now);
	/* What the judge needs before it may say "leak". */
	if (!heap->verdict_at && place->censuses >= 4 &&
	    place->counted_at - place->first_counted_at >= MIN_SPAN)
		heap->verdict_at = now - START;
}

static void pass(double seconds)
{
	struct place *place;

	for (int surveys = (int)(seconds / INTERVAL); surveys > 0; surveys--) {
		for (enum errand errand; (errand = rota_next(&rota, false, now, &place));)
			run((struct heap *)place, errand);
		now += INTERVAL;
		rota_pay(&rota, (BUDGET - traced_share) * INTERVAL);
	}
}

Test(rota, seven_that_rise_can_all_be_judged_at_about_min_span)
{
	static const double costs[] = { 0.12, 0.11, 0.08, 0.04, 0.05, 0.12, 0.4 };

	for (size_t i = 0; i < COUNT(costs); i++)
		add(CONCERN_RISING, costs[i])->cost_growth = costs[i] / MIN_SPAN;
	pass(1.3 * MIN_SPAN);
	for (size_t i = 0; i < COUNT(costs); i++) {
		cr_expect(heaps[i].verdict_at > 0 && heaps[i].verdict_at <= 1.1 * MIN_SPAN,
			  "%zu at %.0f s", i, heaps[i].verdict_at);
		cr_expect_geq(heaps[i].samples, 70);
	}
}

Test(rota, keeps_to_the_budget_however_many_rise)
{
	for (size_t i = 0; i < COUNT(heaps); i++)
		add(CONCERN_RISING, 0.1 + 0.01 * (double)i);
	pass(60);
	cr_expect_leq(spent, 4, "it began with %.0f s", spent);
	pass(6 * HOUR);
	/* Each may still owe its last census. */
	cr_expect_leq(spent, BUDGET * 6 * HOUR + 2 + 0.35 * (double)rota.count, "%.0f s", spent);
	for (size_t i = 0; i < COUNT(heaps); i++)
		cr_expect_geq(heaps[i].place.censuses, 1, "%zu", i);
}

Test(rota, large_heaps_and_a_trace_do_not_starve_a_small_one)
{
	struct heap *small;

	for (int i = 0; i < 3; i++)
		add(CONCERN_RISING, 8);
	pass(60);
	traced_share = rota_trace_budget(&rota, now);
	cr_assert_float_eq(traced_share, BUDGET / 2, 1e-9);
	small = add(CONCERN_RISING, 0.05);
	pass(2 * MIN_SPAN);
	cr_expect(small->verdict_at > 0 && small->verdict_at <= 60 + 1.1 * MIN_SPAN);
	cr_expect_eq(heaps[0].place.censuses, 1);
}

Test(rota, a_quiet_heap_is_counted_hourly_and_sooner_once_it_rises)
{
	struct heap *heap = add(CONCERN_NONE, 0.1);
	unsigned before;

	pass(4 * HOUR);
	before = heap->place.censuses;
	pass(10 * HOUR);
	cr_expect_eq(heap->place.censuses - before, 10);
	cr_expect_gt(rota_trace_budget(&rota, now), 0.98 * BUDGET);
	before = heap->place.censuses;
	place_set_concern(&heap->place, CONCERN_RISING, now);
	pass(MIN_SPAN);
	cr_expect_geq(heap->place.censuses - before, 7);
}

Test(rota, one_near_its_limit_goes_before_a_long_queue)
{
	struct heap *urgent;

	for (int i = 0; i < 40; i++)
		add(CONCERN_UNKNOWN, 0.5);
	pass(60);
	urgent = add(CONCERN_NEAR, 0.1);
	pass(180);
	cr_expect_geq(urgent->place.censuses, 4);
	cr_expect_eq(heaps[39].place.censuses, 0);
}

Test(rota, useless_censuses_are_rare_and_signals_go_on)
{
	struct heap *spoiled = add(CONCERN_RISING, 0.01), *huge = add(CONCERN_RISING, 0.01);

	spoiled->fails = huge->is_partial = true;
	pass(HOUR / 2);
	cr_expect(spoiled->tries >= 3 && spoiled->tries <= 8, "%u", spoiled->tries);
	cr_expect_eq(huge->tries, 1);
	cr_expect_geq(MIN(spoiled->samples, huge->samples), 170);
}

Test(rota, only_open_readers_are_asked_while_another_is_busy)
{
	struct heap *old = add(CONCERN_RISING, 0.1);
	struct place *place;

	pass(INTERVAL);
	add(CONCERN_NEAR, 0.1);
	now += MIN_SPAN;
	cr_expect(rota_next(&rota, true, now, &place) == ERRAND_SIGNALS && place == &old->place);
	old->place.away = true;
	cr_expect_eq(rota_next(&rota, true, now, &place), ERRAND_NONE);
}

static void come_and_go(enum concern concern)
{
	for (int life = 0; life < 1000; life++) {
		struct heap *heap = add(concern, 3);

		pass(60);
		rota_leave(&rota, heap->place.debt);
		*heap = (struct heap){ 0 };
		rota.count = 0;
	}
}

Test(rota, processes_that_come_and_go_cannot_outrun_their_debts)
{
	come_and_go(CONCERN_UNKNOWN);
	cr_expect_leq(spent, BUDGET * (now - START) + 6);
}

Test(rota, nor_can_those_that_keep_dying_at_their_limit)
{
	come_and_go(CONCERN_NEAR);
	cr_expect_leq(spent, BUDGET * (now - START) + 8, "%.2f%%", 100 * spent / (now - START));
}

Test(rota, costly_signals_keep_to_the_budget_and_leave_room_for_censuses)
{
	for (int i = 0; i < 24; i++)
		add(CONCERN_RISING, 0.1)->signals_cost = 0.01;
	pass(6 * HOUR);
	cr_expect_leq(spent, BUDGET * 6 * HOUR + 2 + 24 * 0.1, "%.2f%%", 100 * spent / (6 * HOUR));
	for (int i = 0; i < 24; i++)
		cr_expect_geq(heaps[i].place.censuses, 24, "%u", heaps[i].place.censuses);
}

/* What is ahead of the budget is the newcomers' credit, and each heap's last census or two. */
Test(rota, sixteen_that_rise_borrow_a_fixed_sum_and_then_keep_to_the_budget)
{
	double early;

	for (int i = 0; i < 16; i++)
		add(CONCERN_RISING, 0.04 + 0.025 * i);
	pass(1.3 * MIN_SPAN);
	early = spent;
	cr_expect_leq(early, BUDGET * 1.3 * MIN_SPAN + 2 + 2 * 16 * 0.23);
	pass(6 * HOUR);
	cr_expect_leq(spent - early, 1.01 * BUDGET * 6 * HOUR);
}
