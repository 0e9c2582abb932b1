/* Which processes the daemon takes into its rota, and what is said of the rest. With no budget it
 * starts no reader, so the tests stand in for first looks. */
#include "daemon/heaps/errands.h"
#include "world.h"

#define CROWD 300
#define NATIVE CROWD /* one more process, of another program */
#define SERVICE_PROGRAM 7
#define NATIVE_PROGRAM 9

static const struct settings settings = {
	.mode = MODE_SCAN, .interval = INTERVAL, .min_span = MIN_SPAN, .investigation_memory = GIB
};
static const struct consent consent;
static struct records records = { &settings, &consent };
static struct inquiry inquiry = { .records = &records };
static struct heaps heaps = { &inquiry };

static void end(void)
{
	heaps_stop(&heaps);
	world_end();
}

TestSuite(roll, .init = world_begin, .fini = end);

static void review(bool looks_are_made)
{
	records.monitor = world.monitor;
	records.surveys++;
	records.surveyed_at = CLOCK_START + world.time;
	heaps_review(&heaps);
	for (size_t i = 0; looks_are_made && i < heaps.rota.count; i++) {
		struct member *member = member_at(&heaps, i);

		member->place.seen = true;
		member->place.walkable = member->entry.pid != 100 + NATIVE;
		if (!member->place.walkable)
			table_insert(&heaps.natives, member->program);
	}
}

static void run_crowd(int count, double until, bool looks_are_made)
{
	UNTIL (until) {
		for (int i = 0; i < count; i++)
			actor(i, "java")->version = SERVICE_PROGRAM;
		if (world.time > MIN_SPAN)
			actor(NATIVE, "nginx")->version = NATIVE_PROGRAM;
		review(looks_are_made);
	}
}

/* Fails if one of those is called stable, or another is not. */
static size_t count_unread(int count)
{
	size_t unread = 0;

	for (int i = 0; i < count; i++) {
		CLEARED(finding) struct finding finding;
		bool is_unread;

		finding_init(&finding);
		cr_assert_eq(monitor_finding(world.monitor, PROCESS(i)->key, &finding), 0);
		is_unread = remarks_find(&finding.blind_spots, "heap_not_read");
		cr_assert_eq(finding.verdict, is_unread ? VERDICT_UNDECIDED : VERDICT_STABLE);
		unread += is_unread;
	}
	return unread;
}

Test(roll, heaps_past_the_limit_are_not_called_stable_until_there_is_room)
{
	run_crowd(CROWD, 3 * MIN_SPAN, true);
	cr_expect_eq(count_unread(CROWD), CROWD - MOST_QUIET_HEAPS);
	cr_expect_eq(records.unread_heaps, CROWD - MOST_QUIET_HEAPS);
	cr_expect_eq(PROCESS(NATIVE)->verdict, VERDICT_STABLE);
	for (int i = 200; i < CROWD; i++)
		actor(i, "java")->gone = true;
	run_crowd(200, 4 * MIN_SPAN, true);
	cr_expect_eq(count_unread(200), 0);
	cr_expect_eq(records.unread_heaps, 0);
}

Test(roll, nor_are_those_that_the_budget_has_not_reached)
{
	run_crowd(20, 3 * MIN_SPAN, false);
	cr_expect_eq(count_unread(20), 20);
}
