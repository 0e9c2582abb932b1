/* Ways of using memory without malloc. */
#include "target.h"

#include <pthread.h>
#include <sys/mman.h>

#define PAGE ((long)getpagesize())
#define ARENA_BYTES (1L << 30)

static char *arena;

static char *map(void *address, long size, int flags)
{
	return mmap(address, size, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
}

NAMED static void map_and_return(void)
{
	char *pages = touch(map(NULL, 12 * PAGE - 1, 0), 11 * PAGE);

	touch(map(pages + 2 * PAGE, 4 * PAGE, MAP_FIXED), 4 * PAGE);
	munmap(pages + 3 * PAGE, PAGE);
	munmap(pages, 12 * PAGE);
	pages = touch(map(NULL, PAGE, 0), PAGE);
	pages = touch(mremap(pages, PAGE, 9 * PAGE, MREMAP_MAYMOVE), 9 * PAGE);
	if (map(NULL, 1L << 61, 0) != MAP_FAILED)
		abort();
	munmap(pages, 9 * PAGE);
}

NAMED static void reserve_only(void)
{
	map(NULL, 64 * PAGE, 0);
}

NAMED static void map_and_keep(void) /* of eight pages: half go back, and two are written to */
{
	char *pages = map(NULL, 8 * PAGE, 0);

	munmap(pages + 4 * PAGE, 4 * PAGE);
	touch(pages, 2 * PAGE);
}

static void mapping(long beat)
{
	if (beat % 10 == 0) {
		map_and_return();
		reserve_only();
	}
	if (beat % 2 == 0)
		map_and_keep();
}

static void reserve_arena(void)
{
	arena = map(NULL, ARENA_BYTES, 0);
	madvise(arena, ARENA_BYTES, MADV_NOHUGEPAGE);
}

NAMED static void borrow_pages(void)
{
	madvise(touch(arena + ARENA_BYTES / 2, 3 * PAGE), 3 * PAGE, MADV_DONTNEED);
}

NAMED static void fill_page(long beat)
{
	touch(arena + beat * PAGE, PAGE);
}

static void filling(long beat)
{
	borrow_pages();
	fill_page(beat);
}

static void reserve_huge_arena(void)
{
	arena = (char *)((uintptr_t)map(NULL, 4 * ARENA_BYTES, 0) + (2 << 20) & -(2UL << 20));
	madvise(arena, 3 * ARENA_BYTES, MADV_HUGEPAGE);
}

NAMED static void fill_huge_page(long beat)
{
	if (beat % 50 == 0)
		touch(arena + beat / 50 * (2L << 20), 2L << 20);
}

static void give_up_lazily(long beat)
{
	madvise(touch(arena + beat * 4 * PAGE, 4 * PAGE), 4 * PAGE, MADV_FREE);
}

NAMED static void move_break(long beat)
{
	(void)beat;
	touch(sbrk(3 * PAGE), PAGE);
	sbrk(-2 * PAGE);
}

static void *run_errand(void *unused)
{
	char notes[20000];

	touch(notes, sizeof(notes));
	return unused;
}

NAMED static void start_errand(long beat)
{
	pthread_t thread;

	if (beat % 5 == 0)
		pthread_create(&thread, NULL, run_errand, NULL);
}

#define CROWD 48

static pthread_barrier_t wave;

/* In waves, so that an emulated machine has time for its tracer too. */
static void *crowd_in(void *unused)
{
	for (;;) {
		sleep(3);
		pthread_barrier_wait(&wave);
		for (int i = 0; i < 3; i++)
			munmap(map(NULL, 256 * PAGE, MAP_POPULATE), 256 * PAGE);
	}
	return unused;
}

static void gather_crowd(void) /* more threads wait in mapping calls than a kretprobe follows */
{
	pthread_t thread;

	pthread_barrier_init(&wave, NULL, CROWD);
	for (int i = 0; i < CROWD; i++)
		pthread_create(&thread, NULL, crowd_in, NULL);
}

static void idle(long beat)
{
	(void)beat;
}

int main(int argc, char **argv)
{
	static const struct habit habits[] = {
		{ "mapping", mapping },
		{ "filling", filling, reserve_arena },
		{ "huge", fill_huge_page, reserve_huge_arena },
		{ "lazy", give_up_lazily, reserve_arena },
		{ "breaking", move_break },
		{ "crowding", idle, gather_crowd },
		{ "unjoined", start_errand },
	};

	(void)argc;
	return follow_habit(habits, LENGTH(habits), argv);
}
