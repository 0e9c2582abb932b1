/* Whether a subject leaks, what kind of memory it is, and that each byte is blamed once. */
#include "world.h"

TestSuite(kinds, .init = world_begin, .fini = world_end);

Test(kinds, a_heap_leak_is_the_processes_alone)
{
	actor(1, "idle");
	UNTIL (MIN_SPAN - INTERVAL) {
		grow(0, "server")->detail.heap = grown(RATE);
		cr_assert_eq(count_blamed(), 0);
	}
	UNTIL (3 * MIN_SPAN) {
		grow(0, "server")->detail.heap = grown(RATE);
		world.own[SERVICE].parts[PART_KERNEL] = grown(RATE / 50); /* its page tables */
		cr_assert_leq(count_blamed(), 1);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_HEAP);
	EXPECT_NEAR(PROCESS(0)->bytes_per_second, RATE);
	cr_assert(PROCESS(0)->suspect);
	EXPECT(PROCESS(1), VERDICT_STABLE, KIND_UNKNOWN);
	EXPECT(GROUP(SERVICE), VERDICT_STABLE, KIND_UNKNOWN);
	cr_assert(says(GROUP(HOST), "The growth of server"));
	cr_assert(says(PROCESS(0), "only one of the service's 2"));
	cr_assert_eq(actor_of(101)->looks, 0);
	cr_assert_leq(actor_of(100)->looks, 8);
}

Test(kinds, a_leak_that_ends_is_not_passed_on_to_its_cgroup)
{
	actor(1, "idle");
	UNTIL (3 * MIN_SPAN)
		grow(0, "server");
	actor_of(100)->gone = true;
	survey_once();
	cr_assert_eq(PROCESS(0)->ended, ENDING_EXIT);
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_LEAK);
	survey_once();
	cr_assert_null(PROCESS(0));
	UNTIL (6 * MIN_SPAN)
		cr_assert_eq(count_blamed(), 0);
}

Test(kinds, a_cgroup_is_not_blamed_while_its_process_s_counter_lags)
{
	UNTIL (3 * MIN_SPAN) {
		grow(0, "server");
		world.own[SERVICE].parts[PART_ANONYMOUS] = grown(2 * RATE);
		cr_assert_leq(count_blamed(), 1);
	}
	actor_of(100)->gone = true;
	UNTIL (9 * MIN_SPAN)
		world.own[SERVICE].parts[PART_ANONYMOUS] = grown(2 * RATE);
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_UNKNOWN);
}

Test(kinds, swap_counts)
{
	UNTIL (2 * MIN_SPAN)
		actor(0, "server")->counters.swap = grown(RATE);
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_LEAK);
	cr_assert(says(PROCESS(0), "swap"));
}

Test(kinds, a_leak_that_levels_off_is_a_plateau)
{
	UNTIL (2 * MIN_SPAN)
		grow(0, "cache");
	UNTIL (4 * MIN_SPAN)
		;
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_PLATEAU);
	cr_assert(PROCESS(0)->ever_grew && !PROCESS(0)->suspect);
	cr_assert_not(says(PROCESS(0), "anonymous"), "a counter still shows growth");
	cr_assert(isnan(PROCESS(0)->seconds_to_limit));
	cr_assert_not(GROUP(SERVICE)->ever_grew);
}

Test(kinds, counts_tell_stacks_from_mappings)
{
	UNTIL (2 * MIN_SPAN) {
		struct actor *unjoined = grow(0, "unjoined");

		unjoined->detail.stacks = grown(1);
		unjoined->detail.mappings = grown(2);
		grow(1, "mapper")->detail.mappings = grown(2);
		grow(2, "arena");
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_THREAD_STACKS);
	EXPECT(PROCESS(1), VERDICT_LEAK, KIND_MAPPING);
	EXPECT(PROCESS(2), VERDICT_LEAK, KIND_UNKNOWN);
	cr_assert(says(PROCESS(1), "mappings") && !says(PROCESS(2), "mappings"));
	cr_assert(says(PROCESS(0), "3 of the service's 3 processes leak"));
}

Test(kinds, lazily_freed_pages_are_never_a_leak)
{
	UNTIL (3 * MIN_SPAN) {
		grow(0, "lazy")->detail.lazy_free = grown(RATE);
		grow(1, "half")->detail.lazy_free = grown(RATE / 2);
		if (world.time > 0)
			cr_assert(PROCESS(0)->verdict != VERDICT_LEAK && !PROCESS(0)->suspect);
	}
	EXPECT(PROCESS(0), VERDICT_RECLAIMABLE, KIND_LAZY_FREE);
	cr_assert(isnan(PROCESS(0)->seconds_to_limit));
	cr_assert_eq(PROCESS(1)->verdict, VERDICT_LEAK);
	EXPECT_NEAR(PROCESS(1)->bytes_per_second, RATE / 2);
	cr_assert_eq(count_blamed(), 2);
}

static void copy_pages(uint64_t copied)
{
	for (int number = 0; number < 2; number++) {
		struct actor *sharer = actor(number, number ? "worker" : "master");

		sharer->counters.anonymous = GIB;
		sharer->counters.minor_faults = grown(1000); /* both are busy */
		sharer->detail.private_dirty = MIB + copied;
		sharer->detail.proportional = (GIB + copied) / 2;
	}
	actor_of(101)->counters.parent = 100;
	actor_of(101)->counters.forked = true;
}

Test(kinds, copying_is_blamed_on_the_child_until_it_stops)
{
	UNTIL (3 * MIN_SPAN)
		copy_pages(grown(RATE));
	EXPECT(PROCESS(1), VERDICT_LEAK, KIND_COPY_ON_WRITE);
	EXPECT_NEAR(PROCESS(1)->bytes_per_second, RATE);
	cr_assert_eq(count_blamed(), 1);
	cr_assert_not(PROCESS(0)->ever_grew);
	UNTIL (10 * MIN_SPAN)
		copy_pages(3 * MIN_SPAN * RATE);
	EXPECT(PROCESS(1), VERDICT_PLATEAU, KIND_COPY_ON_WRITE);
}

Test(kinds, faults_that_copy_nothing_are_looked_at_ever_more_seldom)
{
	UNTIL (20 * MIN_SPAN)
		copy_pages(0);
	cr_assert_eq(count_blamed(), 0);
	cr_assert_leq(actor_of(101)->looks, 16);
}

Test(kinds, writing_to_a_mapped_file_is_not_copying)
{
	UNTIL (3 * MIN_SPAN) {
		copy_pages(0);
		actor_of(101)->detail.private_dirty = MIB + grown(RATE);
	}
	cr_assert_eq(count_blamed(), 0);
}

Test(kinds, costly_looks_are_rationed)
{
	world.look_cost = 1;
	UNTIL (MIN_SPAN * 3)
		copy_pages(grown(RATE));
	cr_assert_leq(world.cpu_seconds, 1);
}

Test(kinds, without_privileges_there_is_still_a_verdict)
{
	world.unprivileged = true;
	UNTIL (2 * MIN_SPAN)
		grow(0, "server");
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_UNKNOWN);
	cr_assert(says(PROCESS(0), "run as root"));
}

Test(kinds, a_segment_is_blamed_once_and_only_if_it_grows)
{
	world.own[OTHER].parts[PART_SHARED] = GIB;
	UNTIL (3 * MIN_SPAN) {
		for (int number = 0; number < 3; number++)
			actor(number, "mapper")->counters.shared = grown(RATE);
		actor_of(102)->group = OTHER;
		world.own[SERVICE].parts[PART_SHARED] = grown(RATE);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert_eq(count_blamed(), 1);
	cr_assert(says(PROCESS(2), "exists already"));
}

Test(kinds, a_segment_is_found_while_others_make_the_total_swing)
{
	UNTIL (3 * MIN_SPAN) {
		actor(0, "owner")->counters.shared = actor(1, "reader")->counters.shared =
			grown(RATE);
		actor_of(100)->detail.shared = grown(RATE);
		actor_of(101)->detail.shared = grown(RATE / 10);
		world.own[SERVICE].parts[PART_SHARED] =
			(world.time < MIN_SPAN ? 2 * GIB : 0) + grown(RATE) / 100;
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert_eq(count_blamed(), 1);
}

Test(kinds, a_segment_is_its_process_s_even_with_no_time_for_looks)
{
	world.look_cost = 10;
	UNTIL (3 * MIN_SPAN) {
		actor(0, "mapper")->counters.shared = grown(RATE);
		world.own[SERVICE].parts[PART_SHARED] = grown(RATE);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert_not(GROUP(SERVICE)->ever_grew);
}

Test(kinds, a_segment_is_its_process_s_even_when_its_counters_lag)
{
	const uint64_t batch = RATE * MIN_SPAN * 0.45;

	UNTIL (4 * MIN_SPAN) {
		actor(0, "mapper")->counters.shared =
			world.time < 1.2 * MIN_SPAN ? MIN(grown(RATE), batch) : grown(RATE);
		world.own[SERVICE].parts[PART_SHARED] = grown(RATE);
	}
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert_not(GROUP(SERVICE)->ever_grew);
}

Test(kinds, a_steady_mapper_only_delays_the_blame_for_a_file_beside_it)
{
	actor(0, "database")->counters.shared = GIB;
	UNTIL (2.5 * MIN_SPAN)
		world.own[SERVICE].parts[PART_SHARED] = GIB + grown(100 * RATE);
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_SHARED_MEMORY);
	cr_assert_eq(count_blamed(), 1);
}

static void expect_part(int group, enum part part, enum verdict verdict, enum kind kind,
			const char *words)
{
	actor(0, "server");
	UNTIL (3 * MIN_SPAN) {
		world.own[group].parts[part] = grown(10 * RATE);
		cr_assert_leq(count_blamed(), 1);
	}
	EXPECT(GROUP(group), verdict, kind);
	EXPECT_NEAR(GROUP(group)->bytes_per_second, 10 * RATE);
	cr_assert_eq(isnan(GROUP(group)->seconds_to_limit) != 0, verdict == VERDICT_RECLAIMABLE);
	cr_assert(says(GROUP(group), words), "no word of %s", words);
}

Test(kinds, a_cache_whose_growth_is_barely_seen_keeps_its_verdict)
{
	enum verdict last = VERDICT_UNDECIDED;
	unsigned lapses = 0;

	UNTIL (40 * MIN_SPAN) {
		world.own[SERVICE].parts[PART_PAGE_CACHE] =
			grown(RATE / 200) + hash_word((uint64_t)world.time / 100) % MIB;
		if (world.time == 0)
			continue;
		lapses += last == VERDICT_RECLAIMABLE && GROUP(SERVICE)->verdict != last;
		last = GROUP(SERVICE)->verdict;
	}
	cr_assert(last == VERDICT_RECLAIMABLE && lapses == 0, "%u lapses", lapses);
	UNTIL (80 * MIN_SPAN)
		;
	cr_assert_eq(GROUP(SERVICE)->verdict, VERDICT_PLATEAU);
}

Test(kinds, page_cache)
{
	world.holdings.on_disk = (struct held_file){ GIB, "/srv/dump.sql" };
	expect_part(SERVICE, PART_PAGE_CACHE, VERDICT_RECLAIMABLE, KIND_PAGE_CACHE, "dump.sql");
}

Test(kinds, a_kilobyte_a_second_shows_within_hours_and_history_stays_small)
{
	AUTO(free) void *state = NULL;
	size_t size;

	UNTIL (3 * 86400) {
		actor(0, "slow")->counters.anonymous = 200 * MIB + grown(1000) / NOISE * NOISE;
		if (world.time > 3 * 3600)
			cr_assert(PROCESS(0)->suspect &&
					  count_blamed() == (PROCESS(0)->verdict == VERDICT_LEAK),
				  "at %g", world.time);
	}
	cr_assert_eq(PROCESS(0)->verdict, VERDICT_LEAK);
	EXPECT_NEAR(PROCESS(0)->bytes_per_second, 1000);
	cr_assert_eq(monitor_save(world.monitor, PROCESS(0)->key, &state, &size), 0);
	cr_assert_lt(size, 12 * KIB);
}

Test(kinds, dentries)
{
	expect_part(SERVICE, PART_SLAB_CACHE, VERDICT_RECLAIMABLE, KIND_KERNEL_SLAB,
		    "reclaimable_slab");
}

Test(kinds, files_in_tmpfs)
{
	expect_part(SLICE, PART_SHARED, VERDICT_LEAK, KIND_SHARED_MEMORY, "/dev/shm");
}

Test(kinds, sockets)
{
	world.holdings.sockets = 900;
	expect_part(SERVICE, PART_SOCKETS, VERDICT_LEAK, KIND_SOCKET_BUFFERS, "server (pid 100)");
}

Test(kinds, the_hosts_slab)
{
	expect_part(HOST, PART_KERNEL, VERDICT_LEAK, KIND_KERNEL_SLAB, "filp");
}

Test(kinds, a_drivers_pages)
{
	expect_part(HOST, PART_UNACCOUNTED, VERDICT_LEAK, KIND_UNKNOWN, "trace --kernel");
}

Test(kinds, a_leak_outranks_faster_page_cache)
{
	UNTIL (2 * MIN_SPAN) {
		world.own[SERVICE].parts[PART_PAGE_CACHE] = grown(10 * RATE);
		world.own[SERVICE].parts[PART_SHARED] = grown(RATE);
	}
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_SHARED_MEMORY);
}

static void start_helper(void)
{
	struct actor *helper = actor(1 + (int)world.time / INTERVAL, "helper");

	actor(0, "spawner");
	helper->counters.parent = 100;
	helper->counters.anonymous = MIB;
}

Test(kinds, ever_more_processes)
{
	UNTIL (3 * MIN_SPAN)
		start_helper();
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_PROCESSES);
	cr_assert(says(GROUP(SERVICE), "spawner (pid 100) has the most children"));
	cr_assert_eq(count_blamed(), 1);
}

/* Helpers come every other survey but for a pause, and a neighbour warms up beside them. */
static void start_helpers_with_pause(int from, int length, bool catches_up)
{
	int helpers = 0;

	UNTIL (2 * MIN_SPAN) {
		int beat = (int)world.time / INTERVAL;
		int due = beat < from		 ? beat
			  : beat < from + length ? from
						 : beat - (catches_up ? 0 : length);

		actor(0, "neighbour")->group = OTHER;
		actor(0, "neighbour")->counters.anonymous = MIN(beat, 6) * MIB;
		for (; helpers <= due / 2; helpers++)
			actor(1 + helpers, "helper")->counters.anonymous = MIB;
		cr_assert(beat == 0 || (GROUP(SLICE)->verdict != VERDICT_LEAK &&
					GROUP(HOST)->verdict != VERDICT_LEAK),
			  "at %d, with a pause of %d from %d", beat, length, from);
	}
}

Test(kinds, a_pause_in_a_cgroups_growth_does_not_pass_it_to_the_parent)
{
	for (int from = 30; from < 90; from += 3) {
		for (int length = 4; length < 32; length += 3) {
			start_helpers_with_pause(from, length, length % 2);
			world_end();
			world = (struct world){ 0 };
			world_begin();
		}
	}
}

Test(kinds, a_faster_leak_beside_them_does_not_hide_them)
{
	UNTIL (3 * MIN_SPAN) {
		start_helper();
		actor(MOST_PROCESSES - 1, "server")->counters.anonymous = grown(2 * RATE);
	}
	EXPECT(GROUP(SERVICE), VERDICT_LEAK, KIND_PROCESSES);
	EXPECT_NEAR(GROUP(SERVICE)->bytes_per_second, (double)MIB / INTERVAL);
	cr_assert_eq(count_blamed(), 2);
}

Test(kinds, in_a_tree_the_parent_answers_for_them)
{
	watch_a_tree();
	UNTIL (3 * MIN_SPAN)
		start_helper();
	EXPECT(PROCESS(0), VERDICT_LEAK, KIND_PROCESSES);
	cr_assert(says(PROCESS(0), "processes") && !PROCESS(0)->suspect);
	cr_assert_eq(count_blamed(), 1);
	cr_assert(!GROUP(SERVICE) && !GROUP(HOST));
}

Test(kinds, an_excluded_leak_is_nobodys)
{
	char *patterns[] = { "ser*" };

	monitor_set_rules(world.monitor,
			  &(struct monitor_rules){ INTERVAL, MIN_SPAN, patterns, 1 });
	UNTIL (2 * MIN_SPAN)
		grow(0, "server");
	cr_assert_null(PROCESS(0));
	cr_assert_eq(count_blamed(), 0);
	patterns[0] = "/a.slice/other.service";
	monitor_set_rules(world.monitor,
			  &(struct monitor_rules){ INTERVAL, MIN_SPAN, patterns, 1 });
	grow(0, "server");
	survey_once();
	cr_assert(PROCESS(0) && !GROUP(OTHER));
}
