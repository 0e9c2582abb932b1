/* The rules for descriptors, in a trace and under watch; and reading them. */
#include "proc/descriptors.h"
#include "replays.h"
#include "world.h"

#include <sys/eventfd.h>

TestSuite(watch, .init = world_begin, .fini = world_end);

#define ALWAYS_OPENING 0x3f
#define IN_BURSTS 0x100 /* with the moments: only a few were seen */

/* 20 s of counts that rise by `rate` up to `most`, with one stack that opened them. */
static struct finding trace(double rate, double most, struct descriptor_look look, uint32_t moments,
			    double heap_rate)
{
	CLEARED(stage) struct stage stage;
	struct trace_evidence *seen = &stage.trace;

	stage_init(&stage);
	stage_ramp(&stage, 20, 10 * MIB, heap_rate);
	for (int i = 0; i <= 80; i++)
		trace_evidence_sample(seen, MEASURE_DESCRIPTORS, 0,
				      (struct sample){ i / 4.0, fmin(10 + rate * i / 4, most) });
	look.time = 18;
	look.open.of[DESCRIPTOR_SOCKET] = 100;
	seen->last_look = look;
	*ARRAY_APPEND(seen->openers, seen->opener_count) =
		(struct opener){ 2, DESCRIPTOR_SOCKET, moments, .count = 900, .rate = rate };
	if (moments & IN_BURSTS)
		seen->openers[0] = (struct opener){ 2,
						    DESCRIPTOR_SOCKET,
						    moments - IN_BURSTS,
						    true,
						    900,
						    .rate = 0.6 * rate,
						    .seen = 9 };
	return replay_evidence(seen);
}

Test(trace, sockets_leak_while_the_size_is_flat)
{
	CLEARED(finding)
	struct finding found =
		trace(50, 1e6, (struct descriptor_look){ .limit = 4010 }, ALWAYS_OPENING, 0);

	EXPECT(&found, VERDICT_LEAK, KIND_DESCRIPTORS);
	EXPECT_NEAR(found.seconds_to_limit, 60);
	cr_assert_str_eq(found.limit_name, "RLIMIT_NOFILE");
	cr_assert(found.sites[0].source == SOURCE_DESCRIPTOR && found.sites[0].role == ROLE_LEAK);
	cr_assert(strstr(phrase_headline(&found).text,
			 "/h (socket); 1,010 open of a limit of 4,010"));
	cr_assert(strstr(phrase_descriptors_beside(&found).text, "an estimated 3"));
}

Test(trace, a_few_bursts_name_the_opener_if_they_are_far_apart)
{
	const struct descriptor_look look = { .limit = 4010 };
	CLEARED(finding) struct finding apart = trace(50, 1e6, look, IN_BURSTS | 0x24, 0);
	CLEARED(finding) struct finding together = trace(50, 1e6, look, IN_BURSTS | 0x3, 0);

	cr_assert(apart.sites[0].role == ROLE_LEAK && together.sites[0].role == ROLE_HINT);
	EXPECT_NEAR(apart.explained, 1);
	EXPECT_NEAR(apart.sites[0].count_per_second, 50);
}

Test(trace, a_pool_that_has_filled_is_no_leak)
{
	CLEARED(finding)
	struct finding found = trace(50, 500, (struct descriptor_look){ .limit = 4010 }, 0x7, 0);

	cr_assert(found.verdict == VERDICT_STABLE && found.site_count == 0);
}

Test(trace, one_that_stops_at_its_limit_still_leaks)
{
	CLEARED(finding)
	struct finding found = trace(50, 500, (struct descriptor_look){ .limit = 500 }, 0x7, 0);

	EXPECT(&found, VERDICT_LEAK, KIND_DESCRIPTORS);
	cr_assert_eq(found.seconds_to_limit, 0);
}

Test(trace, connections_that_follow_load_are_no_leak)
{
	const struct descriptor_look look = { .limit = 65536, .since = 12, .closed = 600 };
	CLEARED(finding) struct finding found = trace(50, 1e6, look, 0x20, 0);

	cr_assert(found.verdict == VERDICT_UNDECIDED && found.sites[0].role == ROLE_HINT);
	cr_assert(remarks_find(&found.notes, "descriptors_turn_over"));
}

Test(trace, beside_a_leak_of_memory_both_are_shown)
{
	CLEARED(finding)
	struct finding found =
		trace(50, 1e6, (struct descriptor_look){ .limit = 4010 }, ALWAYS_OPENING, 5e6);

	cr_assert(found.verdict == VERDICT_LEAK && found.kind != KIND_DESCRIPTORS);
	EXPECT_NEAR(found.growth_bytes_per_second, 5e6);
	cr_assert(found.descriptors.leaks && found.sites[0].role == ROLE_LEAK);
	cr_assert(strstr(phrase_descriptors_beside(&found).text, "reached in about"));
}

static struct actor *open_until(int number, double rate, double most)
{
	struct actor *opener = actor(number, "opener");

	opener->counters.descriptor_hint = 10 + (uint32_t)fmin(grown(rate), most);
	return opener;
}

Test(watch, only_what_stays_and_goes_on_is_a_leak)
{
	UNTIL (3 * MIN_SPAN) {
		open_until(0, 1, 1e6)->descriptor_limit = 20000;
		open_until(1, 0.1, 100);
		open_until(2, 1, 1e6)->in_flight = 1e6;
		open_until(3, 0, 0);
		world.own[SERVICE].parts[PART_KERNEL] = grown(2 * 3500);
		for (int healthy = 1; world.time > 0 && healthy <= 3; healthy++)
			cr_assert_neq(PROCESS(healthy)->verdict, VERDICT_LEAK);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_DESCRIPTORS);
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, 20000 - 3 * MIN_SPAN);
	cr_assert(PROCESS(0)->suspect && count_blamed() == 1);
	cr_assert_eq(PROCESS(1)->verdict, VERDICT_STABLE);
	cr_assert_eq(actor(3, "")->counts, 0);
}

Test(watch, a_cgroup_answers_for_one_process_until_that_nears_its_limit)
{
	UNTIL (3 * MIN_SPAN) {
		open_until(0, 2, 1e6)->descriptor_limit = 8000;
		open_until(1, 1, 1e6);
		world.own[SERVICE].parts[PART_SOCKETS] = grown(RATE);
	}
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_SOCKET_BUFFERS);
	EXPECT(PROCESS(1), VERDICT_LEAK, KIND_DESCRIPTORS);
	cr_assert(count_blamed() == 2 && says(PROCESS(0), "reported for its cgroup"));
	UNTIL (6 * MIN_SPAN) {
		open_until(0, 2, 1e6);
		world.own[SERVICE].parts[PART_SOCKETS] = grown(RATE);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_DESCRIPTORS);
	cr_assert(PROCESS(0)->near_limit);
}

Test(watch, counts_outlive_the_daemon)
{
	AUTO(free) void *state = NULL;
	size_t size;

	UNTIL (3 * MIN_SPAN)
		open_until(0, 1, 1e6)->descriptor_limit = 20000;
	cr_assert_eq(monitor_save(world.monitor, PROCESS(0)->key, &state, &size), 0);
	monitor_free(world.monitor);
	world.monitor = world_monitor(SCOPE_HOST, 1);
	cr_assert_eq(monitor_restore(world.monitor, state, size), 0);
	UNTIL (3 * MIN_SPAN + INTERVAL)
		open_until(0, 1, 1e6);
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_DESCRIPTORS);
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, 20000 - 3 * MIN_SPAN);
}

Test(reading, types_and_how_many_were_closed)
{
	struct descriptor_marks marks = { 0 };
	struct descriptor_look look = { 0 };
	int numbers[400];

	for (size_t i = 0; i < COUNT(numbers); i += 4) {
		cr_assert_eq(pipe(numbers + i), 0);
		numbers[i + 2] = eventfd(0, 0);
		numbers[i + 3] = eventfd(0, 0);
	}
	cr_assert_eq(descriptors_look(getpid(), 1, &look, &marks), 0);
	cr_assert(look.count >= 400 && look.limit >= look.count);
	cr_assert(look.open.of[DESCRIPTOR_PIPE] > 150 && look.open.of[DESCRIPTOR_EVENTFD] > 150);
	for (size_t i = 200; i < COUNT(numbers); i++)
		close(numbers[i]);
	cr_assert_eq(descriptors_look(getpid(), 2, &look, &marks), 0);
	cr_assert(look.since == 1 && look.closed > 150 && look.closed < 250, "%g", look.closed);
}
