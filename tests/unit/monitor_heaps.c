/* Managed heaps under watch: what the monitor makes of signals and censuses beside sizes. */
#include "judge/monitor/heaps.h"
#include "judge/traced.h"
#include "world.h"

#define HEAP_LIMIT (256 * MIB)
#define CENSUS_SPACING 100

static enum census_cut cut;
static bool in_buffers;

TestSuite(heaps, .init = world_begin, .fini = world_end);

static void look_at(int number, uint64_t kept)
{
	struct heap_signals signals = { { { 0, 200 * MIB, HEAP_LIMIT } } };
	struct heap_look look = { CLOCK_START + world.time, "Java 21", "hotspot", &signals,
				  .keeps_garbage = true };
	CLEARED(census) struct census census;

	census_init(&census);
	if ((int)world.time % CENSUS_SPACING == INTERVAL) {
		struct branch *branch = census_add_branch(&census);

		branch->name = strdup("Shop.orders");
		branch->type = strdup("HashMap");
		branch->count = 1;
		branch->bytes = kept;
		census.runtime = strdup("hotspot");
		census.live_bytes = kept + 10 * MIB;
		census.outside_bytes = in_buffers ? kept : 0;
		census.partial = cut;
		look.census = &census;
		look.was_census = true;
	}
	if (world.time > 0)
		monitor_hear_heap(world.monitor, PROCESS(number)->key, &look);
}

static struct finding finding_of(int number)
{
	struct finding finding;

	finding_init(&finding);
	cr_assert_eq(monitor_finding(world.monitor, PROCESS(number)->key, &finding), 0);
	return finding;
}

static void leak_in_fixed_heap(double until)
{
	UNTIL (until) {
		actor(0, "java")->counters.anonymous = 300 * MIB;
		look_at(0, MIB + grown(RATE));
	}
}

static void expect_holder(void)
{
	CLEARED(finding) struct finding finding = finding_of(0);

	cr_assert(finding.verdict == VERDICT_LEAK && finding.holder_count > 0);
	cr_assert_str_eq(finding.holders[0].path, "Shop.orders");
	cr_assert_str_eq(finding.runtime, "Java 21");
	cr_assert(finding.subject.ended || finding.limit_bytes == HEAP_LIMIT);
	EXPECT_NEAR(finding.growth_bytes_per_second, RATE);
	cr_assert_float_eq(finding.heap.time, finding.time, CENSUS_SPACING + INTERVAL);
	cr_assert_float_eq(finding.history[0].time, WALL_START, 2 * INTERVAL);
	cr_assert_float_eq(finding.growing_since, WALL_START, 2 * INTERVAL);
}

Test(heaps, a_leak_that_the_size_hides_is_named_and_comes_near_the_runtimes_limit)
{
	leak_in_fixed_heap(MIN_SPAN);
	cr_assert_neq(PROCESS(0)->verdict, VERDICT_LEAK);
	leak_in_fixed_heap(MIN_SPAN + 2 * INTERVAL);
	expect_holder();
	cr_assert(monitor_heap_brief(world.monitor, PROCESS(0)->key).names_holder);
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, (245 * MIB - grown(RATE)) / RATE);
	cr_assert(!(world.changes[0] & CHANGE_NEAR_LIMIT));
	leak_in_fixed_heap(2200);
	cr_assert(PROCESS(0)->near_limit && world.changes[0] & CHANGE_NEAR_LIMIT);
}

Test(heaps, a_leak_in_a_heap_is_not_its_cgroups_too)
{
	UNTIL (6 * MIN_SPAN) {
		actor(0, "node")->counters.anonymous =
			20 * MIB + grown(RATE) / (16 * MIB) * 16 * MIB;
		look_at(0, MIB + grown(RATE / 2));
		cr_assert(world.time == 0 || GROUP(SERVICE)->verdict != VERDICT_LEAK);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_HEAP);
	cr_assert_eq(count_blamed(), 1);
}

Test(heaps, garbage_over_a_flat_heap_is_no_leak)
{
	UNTIL (2 * MIN_SPAN) {
		grow(0, "java");
		look_at(0, MIB);
		if (world.time > MIN_SPAN / 2.0 && !is_growth(PROCESS(0)))
			cr_assert(isnan(PROCESS(0)->seconds_to_limit));
	}
	cr_assert_eq(count_blamed(), 0);
	cr_assert(!monitor_heap_brief(world.monitor, PROCESS(0)->key).explains);
}

Test(heaps, evidence_outlives_the_daemon_and_the_process)
{
	AUTO(free) void *state = NULL;
	size_t size;

	leak_in_fixed_heap(MIN_SPAN - INTERVAL);
	cr_assert_eq(monitor_save(world.monitor, PROCESS(0)->key, &state, &size), 0);
	monitor_free(TAKE_AND_SET(world.monitor, world_monitor(SCOPE_HOST, 1)));
	cr_assert_eq(monitor_restore(world.monitor, state, size), 0);
	survey_once();
	leak_in_fixed_heap(MIN_SPAN + 2 * INTERVAL);
	expect_holder();
	actor(0, "java")->gone = true;
	survey_once();
	cr_assert(PROCESS(0)->ended);
	expect_holder();
}

Test(heaps, one_that_will_be_full_before_min_span_is_judged_in_haste)
{
	UNTIL (0.7 * MIN_SPAN) {
		actor(0, "java")->counters.anonymous = 300 * MIB;
		look_at(0, grown(500e3));
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_HEAP);
	cr_assert(PROCESS(0)->near_limit);
	UNTIL (0.9 * MIN_SPAN)
		look_at(0, 200 * MIB);
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_HEAP);
}

Test(heaps, a_leak_keeps_its_holder_when_it_is_too_large_to_count)
{
	CLEARED(finding) struct finding finding = { 0 };

	UNTIL (3 * MIN_SPAN) {
		cut = world.time > 2 * MIN_SPAN ? CUT_MEMORY : CUT_NONE;
		grow(0, "java");
		look_at(0, MIB + grown(RATE));
	}
	finding = finding_of(0);
	cr_assert(finding.verdict == VERDICT_LEAK && finding.holders[0].bytes_per_second > 0);
	cr_assert(remarks_find(&finding.blind_spots, "heap_outgrown"));
}

Test(heaps, old_censuses_do_not_keep_a_leak_alive_for_ever)
{
	leak_in_fixed_heap(2 * MIN_SPAN);
	UNTIL (30 * MIN_SPAN)
		continue;
	cr_assert_neq(PROCESS(0)->verdict, VERDICT_LEAK);
}

Test(heaps, a_forecast_counts_down_between_censuses)
{
	leak_in_fixed_heap(2 * MIN_SPAN);
	UNTIL (3 * MIN_SPAN)
		continue;
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, (245 * MIB - grown(RATE)) / RATE);
	cr_assert(says(PROCESS(0), "from a census made"));
}

Test(heaps, a_leak_of_buffers_is_still_worth_probing)
{
	struct heap_brief brief;

	in_buffers = true;
	leak_in_fixed_heap(2 * MIN_SPAN);
	brief = monitor_heap_brief(world.monitor, PROCESS(0)->key);
	cr_assert(brief.names_holder && !brief.explains && PROCESS(0)->suspect);
}

Test(heaps, a_failed_census_is_said_until_one_succeeds)
{
	leak_in_fixed_heap(INTERVAL);
	monitor_hear_heap(world.monitor, PROCESS(0)->key,
			  &(struct heap_look){ .trouble = "it crashed", .was_census = true });
	leak_in_fixed_heap(CENSUS_SPACING);
	cr_assert(says(PROCESS(0), "it crashed"));
	leak_in_fixed_heap(CENSUS_SPACING + INTERVAL);
	cr_assert(!says(PROCESS(0), "it crashed"));
}

Test(heaps, an_earlier_trace_does_not_displace_the_holders)
{
	CLEARED(traced) struct traced traced = { 0 };
	CLEARED(finding) struct finding finding = { 0 }, seen;

	leak_in_fixed_heap(2 * MIN_SPAN);
	finding = finding_of(0);
	finding_init(&seen);
	ARRAY_APPEND(seen.sites, seen.site_count)->role = ROLE_HINT;
	traced_offer(&traced, &seen, 1, true, RATE);
	cr_assert_eq(traced_merge(&traced, &finding), 0);
	cr_assert(finding.holder_count == 1 && finding.site_count == 0);
}
