/* Forecasts, urgency, endings and restarts, of services and of the monitor itself. */
#include "world.h"

TestSuite(time, .init = world_begin, .fini = world_end);

static struct actor *grow_since(int number, double start, double rate)
{
	struct actor *grower = actor(number, "server");

	grower->counters.anonymous = 20 * MIB + (uint64_t)(MAX(world.time - start, 0) * rate);
	return grower;
}

static double room_in(int group)
{
	return (double)(world.own[group].limit - world.totals[group].firm);
}

Test(time, the_forecast_is_for_the_first_limit_that_all_reach_together)
{
	world.own[SERVICE].limit = GIB;
	world.own[SLICE].limit = 2 * GIB;
	world.own[SLICE].parts[PART_PAGE_CACHE] = 500 * MIB; /* which takes no room */
	UNTIL (2 * MIN_SPAN) {
		grow_since(0, 0, 100e3);
		grow_since(1, 0, 400e3)->group = OTHER;
	}
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, room_in(SLICE) / 500e3);
	cr_assert(says(PROCESS(0), "all that shares the limit"));
	FOR_ENTRIES (entry) {
		cr_assert_eq(entry->pid, 101, "the faster of the two comes first");
		break;
	}
}

Test(time, a_neighbours_burst_does_not_bring_the_limit_near)
{
	watch_a_tree();
	UNTIL (6 * MIN_SPAN) {
		grow_since(0, 0, 100e3);
		grow_since(1, 4.5 * MIN_SPAN, 15e6)->out_of_scope = true;
	}
	cr_assert_gt(PROCESS(0)->seconds_to_limit, 3600);
	cr_assert_not(world.changes[0] & CHANGE_NEAR_LIMIT);
}

Test(time, only_those_that_drive_the_growth_are_near_the_limit)
{
	world.own[SERVICE].limit = 4 * GIB;
	UNTIL (3 * MIN_SPAN) {
		for (int number = 0; number <= 20; number++)
			grow_since(number, 0, number ? 90e3 : 5e3);
	}
	cr_assert(PROCESS(0)->growing && !PROCESS(0)->near_limit);
	cr_assert(PROCESS(1)->near_limit);
}

Test(time, growth_out_of_scope_counts_too)
{
	watch_a_tree();
	world.own[SLICE].limit = 2 * GIB;
	UNTIL (3 * MIN_SPAN) {
		grow_since(0, 0, 100e3);
		grow_since(1, 0, 400e3)->out_of_scope = true;
	}
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, room_in(SLICE) / 500e3);
}

Test(time, swap_is_room_where_the_cgroup_may_use_it)
{
	world.own[HOST].swap_limit = 4 * GIB;
	world.own[SLICE].swap_limit = GIB;
	world.own[SERVICE].swap_limit = NO_LIMIT;
	world.own[SERVICE].limit = GIB;
	UNTIL (2 * MIN_SPAN)
		grow_since(0, 0, 100e3);
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, (room_in(SERVICE) + GIB) / 100e3);
}

Test(time, the_nearest_kill_is_the_most_urgent)
{
	world.own[OTHER].limit = 200 * MIB;
	UNTIL (2 * MIN_SPAN) {
		grow_since(0, 0, 1e6);
		grow_since(1, 0, 100e3)->group = OTHER;
	}
	FOR_ENTRIES (entry) {
		cr_assert_eq(entry->pid, 101);
		break;
	}
}

static void expect_caught_in_time(double start)
{
	world.own[SERVICE].limit = 2 * GIB; /* reached after 210 s */
	UNTIL (start + 50)
		grow_since(0, start, 10e6);
	cr_assert(PROCESS(0)->suspect && !PROCESS(0)->near_limit);
	cr_assert_neq(PROCESS(0)->verdict, VERDICT_LEAK);
	UNTIL (start + 150)
		grow_since(0, start, 10e6);
	cr_assert(PROCESS(0)->verdict == VERDICT_LEAK && world.changes[0] & CHANGE_NEAR_LIMIT);
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, room_in(SERVICE) / 10e6);
	cr_assert_eq(count_blamed(), 1);
}

Test(time, one_about_to_be_killed_does_not_wait)
{
	expect_caught_in_time(0);
}

Test(time, nor_does_one_that_starts_after_a_quiet_day)
{
	expect_caught_in_time(86400);
}

Test(time, a_fast_start_with_room_to_spare_is_no_leak)
{
	UNTIL (100)
		grow_since(0, 0, 50e6);
	UNTIL (3 * MIN_SPAN)
		cr_assert(count_blamed() == 0 && !(world.changes[0] & CHANGE_NEAR_LIMIT));
}

Test(time, a_collectors_sawtooth_near_its_limit_is_no_suspect)
{
	world.own[SERVICE].limit = GIB;
	UNTIL (10 * MIN_SPAN) {
		actor(0, "java")->counters.anonymous = 700 * MIB + (int)world.time % 150 * MIB;
		if (world.time > 2 * 150)
			cr_assert(!PROCESS(0)->suspect && count_blamed() == 0, "at %g", world.time);
	}
}

Test(time, a_clock_change_moves_dates_and_nothing_else)
{
	CLEARED(finding) struct finding finding;

	UNTIL (2 * MIN_SPAN) {
		grow_since(0, 0, 100e3);
		world.wall_jump = world.time > MIN_SPAN ? -86400 : 0;
	}
	finding_init(&finding);
	cr_assert_eq(monitor_finding(world.monitor, PROCESS(0)->key, &finding), 0);
	EXPECT_NEAR(finding.growth_bytes_per_second, 100e3);
	cr_assert_eq(finding.time, WALL_START + 2 * MIN_SPAN - 86400);
	cr_assert_eq(finding.history[finding.history_count - 1].time, finding.time);
}

static void kill_one_of_two(void)
{
	world.own[SERVICE].limit = 200 * MIB;
	actor(1, "bystander");
	UNTIL (1600)
		grow_since(0, 0, 100e3);
	actor_of(100)->gone = actor_of(100)->killed = actor_of(101)->gone = true;
	world.own[SERVICE].oom_kills = 1;
	survey_once();
	cr_assert_eq(PROCESS(0)->ended, ENDING_OOM_KILL);
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_LEAK);
	cr_assert_eq(PROCESS(1)->ended, ENDING_EXIT);
	cr_assert(GROUP(SERVICE)->changes & CHANGE_PRESSURE && !GROUP(SERVICE)->ended);
}

Test(time, a_kill_is_the_victims)
{
	kill_one_of_two();
	cr_assert_not(says(PROCESS(0), "inferred"));
}

static void kill_in_service(uint64_t limit)
{
	world.own[SERVICE].limit = limit;
	UNTIL (100)
		actor(0, "victim");
	actor_of(100)->gone = actor_of(100)->killed = true;
	world.own[HOST].oom_kills = world.own[SLICE].oom_kills = world.own[SERVICE].oom_kills = 1;
	survey_once();
}

Test(time, a_kill_at_a_cgroups_limit_is_no_shortage_around_it)
{
	kill_in_service(200 * MIB);
	cr_assert(GROUP(SERVICE)->changes & CHANGE_PRESSURE);
	cr_assert_not((GROUP(SLICE)->changes | GROUP(HOST)->changes) & CHANGE_PRESSURE);
}

Test(time, a_kill_far_from_a_cgroups_limit_is_the_hosts_shortage)
{
	kill_in_service(32 * GIB);
	cr_assert(GROUP(HOST)->changes & CHANGE_PRESSURE);
}

Test(time, a_kill_can_be_inferred_and_says_so)
{
	world.blind_to_kills = true;
	kill_one_of_two();
	cr_assert(says(PROCESS(0), "inferred"));
}

Test(time, an_unseen_victims_kill_is_not_pinned_on_another)
{
	world.blind_to_kills = true;
	world.own[SERVICE].limit = GIB;
	UNTIL (100)
		actor(0, "shell");
	actor_of(100)->gone = true;
	world.own[SERVICE].oom_kills = 1;
	survey_once();
	cr_assert_eq(PROCESS(0)->ended, ENDING_EXIT);
}

Test(time, leaving_the_scope_is_not_an_ending)
{
	UNTIL (100)
		actor(0, "mover");
	actor_of(100)->out_of_scope = true;
	survey_once();
	cr_assert_null(PROCESS(0));
}

Test(time, a_reused_pid_is_a_new_subject)
{
	size_t ended = 0, fresh = 0;

	UNTIL (2 * MIN_SPAN)
		grow_since(0, 0, 100e3);
	actor_of(100)->counters.start_ticks = 9999;
	strcpy(actor_of(100)->counters.comm, "other");
	survey_once();
	FOR_ENTRIES (entry) {
		ended += entry->ended && entry->verdict == VERDICT_LEAK;
		fresh += entry->changes & CHANGE_NEW && entry->verdict == VERDICT_UNDECIDED;
	}
	cr_assert(ended == 1 && fresh == 1);
}

Test(time, a_service_is_followed_across_restarts_until_it_is_fixed)
{
	uint64_t service;

	for (int life = 0; life < 2; life++) {
		UNTIL ((life + 1) * 3 * MIN_SPAN)
			grow_since(life, life * 3 * MIN_SPAN, 100e3);
		service = PROCESS(life)->service;
		actor_of(100 + life)->gone = true;
	}
	UNTIL (6.5 * MIN_SPAN)
		grow_since(2, 6 * MIN_SPAN, 100e3);
	cr_assert_eq(PROCESS(2)->service, service);
	cr_assert_eq(PROCESS(2)->verdict, VERDICT_LEAK);
	cr_assert(says(PROCESS(2), "2 earlier runs"));
	actor_of(102)->gone = true;
	UNTIL (9 * MIN_SPAN)
		actor(3, "server");
	cr_assert_eq(PROCESS(3)->verdict, VERDICT_STABLE);
}

Test(time, pressure_is_told_once)
{
	unsigned told = 0;

	UNTIL (200) {
		world.own[SERVICE].pressure = world.time < 50	     ? 0
					      : (int)world.time % 20 ? 0.3
								     : 0.05;
		told += world.time > 0 && GROUP(SERVICE)->changes & CHANGE_PRESSURE;
	}
	cr_assert_eq(told, 1);
	cr_assert(says(GROUP(SERVICE), "waiting for memory"));
}

Test(time, no_room_no_investigation)
{
	struct error reason;

	cr_assert_not(observation_has_room(&world.observation, 128 * MIB, &reason));
	survey_once();
	cr_assert(observation_has_room(&world.observation, 128 * MIB, &reason));
	actor(0, "hog")->counters.anonymous = 16 * GIB - 200 * MIB;
	survey_once();
	cr_assert_not(observation_has_room(&world.observation, 128 * MIB, &reason));
	cr_assert_not_null(strstr(reason.text, "the host can spare"));
}

Test(time, history_outlives_the_monitor)
{
	AUTO(monitor_free) struct monitor *rebooted = world_monitor(SCOPE_HOST, 2);
	struct monitor *next = world_monitor(SCOPE_HOST, 1);

	UNTIL (0.9 * MIN_SPAN) {
		grow_since(0, 0, 100e3)->detail.heap = grown(100e3);
		actor(1, "brief");
		world.own[OTHER].parts[PART_SHARED] = grown(100e3);
	}
	FOR_ENTRIES (entry) {
		AUTO(free) void *state = NULL;
		size_t size;

		cr_assert_eq(monitor_save(world.monitor, entry->key, &state, &size), 0);
		cr_assert_eq(monitor_restore(rebooted, state, size), -ESTALE);
		for (size_t at = 0; at < size; at += 37) {
			((char *)state)[at] ^= 1;
			cr_assert_eq(monitor_restore(next, state, size), -EINVAL);
			((char *)state)[at] ^= 1;
			cr_assert_eq(monitor_restore(next, state, at), -EINVAL);
		}
		cr_assert_eq(monitor_restore(next, state, size), 0);
	}
	monitor_free(TAKE_AND_SET(world.monitor, next));
	actor_of(101)->gone = true;
	UNTIL (1.2 * MIN_SPAN) {
		grow_since(0, 0, 100e3)->detail.heap = grown(100e3);
		world.own[OTHER].parts[PART_SHARED] = grown(100e3);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_HEAP);
	EXPECT(GROUP(OTHER), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert(world.changes[1] & CHANGE_ENDED);
}

Test(time, series_saved_by_the_first_release_carry_on)
{
	static const char *const files[] = { "process", "cgroup" };

	for (size_t i = 0; i < COUNT(files); i++) {
		AUTO(close) int fd = file_open(0, "tests/data/%s-0.1.0.state", files[i]);
		char state[16 * KIB];

		cr_assert_eq(monitor_restore(world.monitor, state,
					     (size_t)read(fd, state, sizeof(state))),
			     0);
	}
	world.time = 0.9 * MIN_SPAN + INTERVAL;
	UNTIL (1.2 * MIN_SPAN) {
		grow(0, "server");
		world.own[OTHER].parts[PART_SHARED] = grown(RATE);
	}
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_LEAK);
	EXPECT(GROUP(OTHER), VERDICT_LEAK, KIND_SHARED_MEMORY);
}

Test(time, arguments_are_not_saved)
{
	AUTO(free) void *state = NULL;
	size_t size;

	actor(0, "server");
	survey_once();
	cr_assert_eq(monitor_save(world.monitor, PROCESS(0)->key, &state, &size), 0);
	cr_assert(memmem(state, size, "server", 6) && !memmem(state, size, "hunter2", 7));
}

Test(time, on_a_node_the_forecast_is_for_the_kubelets_eviction)
{
	world.own[HOST].limit = 2 * GIB;
	world.own[HOST].reserve = GIB;
	UNTIL (2 * MIN_SPAN)
		grow(0, "server");
	EXPECT_NEAR(PROCESS(0)->seconds_to_limit, (room_in(HOST) - GIB) / RATE);
	cr_assert(says(PROCESS(0), "kubelet"));
}

Test(time, a_verdict_made_in_haste_ends_with_the_growth)
{
	expect_caught_in_time(0);
	UNTIL (220)
		;
	cr_assert(PROCESS(0)->verdict != VERDICT_LEAK && !PROCESS(0)->near_limit);
}
