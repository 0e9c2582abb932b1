/* Scans on older kernels, and with swap. */
#include "../e2e/owner_scene.h"

#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/sysinfo.h>

#define SOFT_OFFLINE 101 /* MADV_SOFT_OFFLINE, which glibc leaves out */
#define MOVES 100

Test(owner, dead_stack_holds_nothing)
{
	SCENE scene = { 0 };

	start_native(&scene, WORDS(TARGET("owners"), "stale", "thread"), false, NULL);
	cr_expect_eq(find(&scene)->sites->reachability, REACHABILITY_LOST);
}

Test(owner, swap_is_left_alone_and_nothing_is_called_lost)
{
	SCENE scene = { 0 };
	struct sysinfo system;
	uint64_t swapped;

	if (sysinfo(&system) == 0 && system.totalswap == 0)
		cr_skip_test("there is no swap");
	start_native(&scene, WORDS(TARGET("owners"), "swapped"), false, NULL);
	WAIT_FOR(kilobytes(scene.child.pid, "Swap:") > 0);
	cr_assert_eq(kill(scene.child.pid, SIGSTOP), 0); /* so that it cannot page out again */
	swapped = kilobytes(scene.child.pid, "Swap:");
	cr_expect_eq(find(&scene)->sites->reachability, REACHABILITY_UNKNOWN);
	cr_expect(remarks_find(&scene.evidence.blind_spots, "scan_met_swap"));
	cr_expect_geq(kilobytes(scene.child.pid, "Swap:"), swapped);
}

static atomic_int moves_tried, moves_made;

/* Retiring a page's frame makes the kernel move it, as compaction and NUMA balancing do. */
static void *keep_moving(void *page)
{
	for (; moves_tried < MOVES; moves_tried++) {
		moves_made += madvise(page, getpagesize(), SOFT_OFFLINE) == 0;
		usleep(5000);
	}
	return NULL;
}

Test(owner, a_page_that_the_kernel_is_moving_is_not_in_swap)
{
	char *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	AUTO(memory_close) struct memory *memory = NULL;
	pthread_t mover;
	int missed = 0;
	char copy;

	if (!getenv("LEAKD_GUEST"))
		cr_skip_test("it retires memory: run it with tests/vm/run");
	if (access("/sys/devices/system/memory/soft_offline_page", F_OK) < 0)
		cr_skip_test("this kernel cannot retire memory");
	*page = 'x';
	cr_assert_eq(memory_open(getpid(), &memory), 0);
	cr_assert_eq(pthread_create(&mover, NULL, keep_moving, page), 0);
	while (moves_tried < MOVES)
		missed += memory_read(memory, (uintptr_t)page, &copy, 1) < 0;
	pthread_join(mover, NULL);
	cr_assert_gt(moves_made, 0);
	cr_expect_eq(missed, 0, "%d reads failed during %d moves", missed, moves_made);
}
