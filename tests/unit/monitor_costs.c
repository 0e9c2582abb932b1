/* Costly reads are rationed, and no subject's reads keep another's from being made. */
#include "survey/clerk.h"
#include "world.h"

#include <pthread.h>

TestSuite(costs, .init = world_begin, .fini = world_end);

Test(costs, a_culprit_is_sought_even_when_looks_have_used_up_the_time)
{
	world.look_cost = 10;
	UNTIL (2 * MIN_SPAN) {
		grow(0, "server");
		world.own[OTHER].parts[PART_SHARED] = grown(RATE);
	}
	cr_assert(says(GROUP(OTHER), "/dev/shm"));
}

/* A cgroup's socket buffers leak beside a process whose looks use up all the time. */
static void change_sockets_late(uint32_t before, uint32_t after)
{
	world.look_cost = 10;
	UNTIL (3 * MIN_SPAN) {
		grow(0, "server");
		world.holdings.sockets = world.time > 2 * MIN_SPAN ? after : before;
		world.own[SERVICE].parts[PART_SOCKETS] = grown(RATE);
	}
}

Test(costs, and_sought_again_if_there_was_none)
{
	change_sockets_late(0, 1);
	cr_assert(says(GROUP(SERVICE), "most sockets"));
}

Test(costs, and_kept_up_to_date)
{
	change_sockets_late(1, 700);
	cr_assert(says(GROUP(SERVICE), "most sockets: 700"));
}

Test(costs, groups_share_the_time_for_culprits)
{
	world.holdings_cost = 0.2;
	actor(0, "server");
	actor(1, "other")->group = OTHER;
	UNTIL (40 * MIN_SPAN) {
		world.holdings.sockets = world.time > 30 * MIN_SPAN ? 700 : 1;
		world.own[SERVICE].parts[PART_SOCKETS] = grown(RATE);
		world.own[OTHER].parts[PART_SOCKETS] = grown(RATE);
	}
	cr_assert(says(GROUP(SERVICE), "most sockets: 700"));
	cr_assert(says(GROUP(OTHER), "most sockets: 700"));
	cr_assert_leq(world.cpu_seconds,
		      0.002 * world.time / INTERVAL + 0.25 + 2 * world.holdings_cost);
}

Test(costs, a_costly_culprit_takes_no_time_from_looks)
{
	world.holdings_cost = 10;
	actor(1, "other")->group = OTHER;
	UNTIL (2 * MIN_SPAN)
		world.own[OTHER].parts[PART_SOCKETS] = grown(RATE);
	cr_assert_eq(world.cpu_seconds, 10);
	UNTIL (2.5 * MIN_SPAN) {
		grow(0, "server")->detail.heap = grown(RATE);
		world.own[OTHER].parts[PART_SOCKETS] = grown(RATE);
	}
	EXPECT(PROCESS(0), VERDICT_UNDECIDED, KIND_HEAP);
}

Test(costs, every_leak_gets_the_two_looks_that_tell_its_kind_and_no_more)
{
	enum { LEAKS = 50 };

	world.look_cost = 0.1;
	UNTIL (2 * MIN_SPAN)
		for (int number = 0; number < LEAKS; number++)
			grow(number, "server")->detail.heap = grown(RATE);
	for (int number = 0; number < LEAKS; number++) {
		EXPECT(PROCESS(number), VERDICT_LEAK, KIND_HEAP);
		cr_assert_eq(world.actors[number].looks, 2);
	}
}

static pthread_mutex_t mmap_lock = PTHREAD_MUTEX_INITIALIZER; /* of the first process */
static struct clerk clerk;

static void answer_behind_lock(void *context, struct question *question)
{
	if (question->type == ASK_TITLE && question->process.pid == 100) {
		pthread_mutex_lock(&mmap_lock);
		pthread_mutex_unlock(&mmap_lock);
	}
	world_answer(context, question);
}

static void answer_by_clerk(void)
{
	clerk_answer_all(&clerk);
}

Test(costs, a_target_that_holds_its_lock_delays_no_survey_and_no_other_read)
{
	uint64_t deadline = clock_now() + 60 * SECOND;

	clerk = (struct clerk){ world.monitor, answer_behind_lock };
	pthread_mutex_lock(&mmap_lock);
	do {
		grow(0, "stuck");
		grow(1, "server")->detail.heap = grown(RATE);
		survey_with(answer_by_clerk);
		cr_assert_lt(clock_now(), deadline);
		usleep(100);
	} while (world.time < 2 * MIN_SPAN || PROCESS(1)->kind != KIND_HEAP ||
		 clerk.stalled_count > 1);
	cr_assert(PROCESS(0)->ever_grew && !PROCESS(0)->workload && actor_of(100)->looks == 0);
	pthread_mutex_unlock(&mmap_lock);
	for (; !PROCESS(0)->workload; usleep(1000)) {
		cr_assert_lt(clock_now(), deadline, "the late answer was never heard");
		survey_with(answer_by_clerk);
	}
	clerk_clear(&clerk);
}
