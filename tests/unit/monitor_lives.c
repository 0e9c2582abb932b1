/* What earlier lives say of the present one, and what a trace adds to growth. */
#include "judge/traced.h"
#include "world.h"

TestSuite(lives, .init = world_begin, .fini = world_end);

static int born;

/* Starts the next process. It grows at `rate` for `rise` seconds, and is watched for `seconds`. */
static struct actor *live(double rate, double rise, double seconds, uint64_t launch,
			  uint64_t version)
{
	struct actor *life = actor(born++, "gunicorn");
	double start = world.time;

	life->launch = launch;
	life->version = version;
	UNTIL (start + seconds)
		life->counters.anonymous =
			20 * MIB + (uint64_t)(rate * MIN(world.time - start, rise));
	return life;
}

#define LATEST PROCESS(born - 1)

static void be_killed_twice(void)
{
	for (int i = 0; i < 2; i++) {
		struct actor *life = live(2e6, 90, 90, 0, 0);

		life->gone = life->crashed = true;
	}
}

Test(lives, one_that_is_killed_every_90_s_leaks)
{
	struct actor *first = live(2e6, 90, 90, 0, 0), *second;

	cr_assert_neq(LATEST->verdict, VERDICT_LEAK);
	first->gone = first->crashed = true;
	second = live(2e6, 90, 90, 0, 0);
	cr_assert(LATEST->growing && LATEST->suspect);
	second->gone = second->killed = true;
	live(2e6, 90, 30, 0, 0);
	cr_assert(LATEST->verdict == VERDICT_LEAK && LATEST->suspect);
	cr_assert(says(LATEST, "2 earlier runs that grew to the end; the last was killed"));
}

Test(lives, one_that_runs_away_is_investigated_before_min_span)
{
	live(7e6, INFINITY, 120, 0, 0);
	cr_assert(LATEST->suspect && LATEST->growing && LATEST->ever_grew);
}

Test(lives, unless_it_always_starts_so)
{
	for (int i = 0; i < 2; i++)
		live(7e6, 170, 3 * MIN_SPAN, 0, 0)->gone = true;
	live(7e6, 170, 170, 0, 0);
	cr_assert_not(LATEST->ever_grew);
}

Test(lives, a_job_that_grows_and_exits_does_not)
{
	for (int i = 0; i < 5; i++) {
		live(2e6, 90, 90, 0, 0)->gone = true;
		cr_assert(LATEST->verdict == VERDICT_UNDECIDED && !LATEST->suspect);
	}
}

Test(lives, two_apps_of_one_name_are_two_workloads)
{
	be_killed_twice();
	live(2e6, 90, 60, 1, 0);
	cr_assert(LATEST->verdict == VERDICT_UNDECIDED && !LATEST->suspect);
}

Test(lives, a_new_version_is_not_presumed_to_leak)
{
	be_killed_twice();
	live(0, 0, MIN_SPAN, 0, 1);
	cr_assert_not(LATEST->ever_grew);
}

static void warm_up_five_times(void)
{
	for (int i = 0; i < 5; i++) {
		live(RATE, 3 * MIN_SPAN, 6 * MIN_SPAN, 0, 0)->gone = true;
		cr_assert_eq(LATEST->verdict, VERDICT_PLATEAU);
	}
}

Test(lives, a_warm_up_like_the_last_five_is_no_suspect)
{
	warm_up_five_times();
	live(RATE, 3 * MIN_SPAN, 2.5 * MIN_SPAN, 0, 0);
	cr_assert(!LATEST->ever_grew && !LATEST->suspect && count_blamed() == 0);
	cr_assert(says(LATEST, "warming up as 5 earlier runs did"));
}

Test(lives, a_new_version_that_grows_past_the_old_is_said_to)
{
	warm_up_five_times();
	live(RATE, INFINITY, 4 * MIN_SPAN, 0, 1);
	cr_assert(LATEST->verdict == VERDICT_LEAK && says(LATEST, "new version"));
}

Test(lives, are_kept_across_a_reboot)
{
	struct monitor *next = world_monitor(SCOPE_HOST, 2);
	AUTO(free) void *lives = NULL;
	uint64_t workload;
	size_t size;

	be_killed_twice();
	survey_once();
	workload = LATEST->workload;
	cr_assert_eq(monitor_save_lives(world.monitor, workload, &lives, &size), 0);
	cr_assert_eq(monitor_restore_lives(next, workload, lives, size - 1), -EINVAL);
	cr_assert_eq(monitor_restore_lives(next, workload, lives, size), 0);
	monitor_free(TAKE_AND_SET(world.monitor, next));
	live(2e6, 90, 30, 0, 0);
	cr_assert_eq(LATEST->verdict, VERDICT_LEAK);
}

Test(lives, a_brief_dull_one_is_not_kept)
{
	live(0, 0, 60, 0, 0)->gone = true;
	survey_once();
	cr_assert(LATEST->ended && LATEST->workload == 0);
}

static enum verdict verdict_with_trace(double traced_at, double explained)
{
	CLEARED(traced) struct traced best = { 0 };
	CLEARED(finding) struct finding finding;

	finding_init(&finding);
	finding.verdict = VERDICT_LEAK;
	finding.time = WALL_START + traced_at;
	finding.cost.traced_seconds = 30;
	finding.explained = explained;
	ARRAY_APPEND(finding.sites, finding.site_count)->role = ROLE_LEAK;
	cr_assert(traced_offer(&best, &finding, 1, true, RATE));
	cr_assert(monitor_finding(world.monitor, PROCESS(0)->key, &finding) == 0 &&
		  traced_merge(&best, &finding) == 0);
	cr_assert_eq(finding.sites[0].role == ROLE_LEAK, finding.verdict == VERDICT_LEAK);
	return finding.verdict;
}

Test(lives, slight_growth_is_investigated_and_a_leak_only_once_sites_confirm_it)
{
	UNTIL (6 * MIN_SPAN)
		actor(0, "server")->counters.anonymous =
			GIB + (uint64_t)(RATE * MAX(world.time - 2 * MIN_SPAN, 0));
	cr_assert(PROCESS(0)->growing && PROCESS(0)->suspect && count_blamed() == 0);
	cr_assert_eq(verdict_with_trace(5 * MIN_SPAN, 0.9), VERDICT_LEAK);
	cr_assert_eq(verdict_with_trace(5 * MIN_SPAN, 0.1), VERDICT_UNDECIDED);
	cr_assert_eq(verdict_with_trace(MIN_SPAN / 2.0, 0.9), VERDICT_UNDECIDED,
		     "by an older trace");
}
