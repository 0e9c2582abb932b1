/* Keeps blocks that come from a thread's cache. `real` uses glibc's malloc. The other habits use
 * one that passes for it, with the cache of one of its releases. */
#include "target.h"

#include <pthread.h>
#include <signal.h>

#define PAIRS_A_BEAT 20

#ifdef IMITATION
static uint64_t arena[1 << 22], *unused = arena;
static __thread struct {
	char other_variables[400];
	void **lists;
	char *cache;
} own;
static volatile sig_atomic_t ignores_cache;

void __libc_mallopt(void);
void __libc_mallopt(void)
{
}

static void *carve(size_t chunk)
{
	unused[1] = chunk | 1;
	unused += chunk / 8;
	return unused - chunk / 8 + 2;
}

NAMED void *malloc(size_t size)
{
	size_t chunk = size < 24 ? 32 : (size + 23) & ~15UL;
	void **list = own.lists && chunk <= 1040 ? &own.lists[chunk / 16 - 2] : NULL, **block;

	if (!list || !*list || ignores_cache)
		return carve(chunk);
	block = *list;
	*list = *block;
	return block;
}

NAMED void free(void *block)
{
	size_t chunk = block ? ((uint64_t *)block)[-1] & ~15UL : SIZE_MAX;

	if (own.lists && chunk <= 1040) {
		*(void **)block = own.lists[chunk / 16 - 2];
		own.lists[chunk / 16 - 2] = block;
	}
}

static void change_course(int signal)
{
	ignores_cache = 1;
}

static void make_cache(size_t chunk, size_t lists_at)
{
	own.cache = opaque(carve(chunk));
	own.lists = (void **)(own.cache + lists_at);
	signal(SIGUSR1, change_course);
	opaque(&own);
}

/* clang-format off */
static void as_2_26(void) { make_cache(0x250, 64); }
static void as_2_30(void) { make_cache(0x290, 128); }
static void as_2_42(void) { make_cache(0x300, 152); }
/* clang-format on */
#endif

NAMED static void churn_through_cache(size_t size)
{
	for (int i = 0; i < PAIRS_A_BEAT; i++)
		free(opaque(malloc(size)));
}

#define KEEP(size)                                                                                 \
	NAMED static void keep_##size(void)                                                        \
	{                                                                                          \
		churn_through_cache(size);                                                         \
		touch(malloc(size), size);                                                         \
	}

/* Each side of the first list's bound, and of the last's. */
KEEP(1)
KEEP(24)
KEEP(25)
KEEP(1032)

NAMED static void keep_1033(void)
{
	touch(malloc(1033), 1033);
}

static void keep(long number)
{
	keep_1();
	keep_24();
	keep_25();
	keep_1032();
	keep_1033();
}

#ifndef IMITATION
static void *keep_in_thread(void *argument)
{
	keep(0);
	return NULL;
}

/* Each thread's cache is freed when it ends. */
static void keep_in_threads_too(long number)
{
	pthread_t thread;

	keep(number);
	if (number % 10 == 0 && pthread_create(&thread, NULL, keep_in_thread, NULL) == 0)
		pthread_join(thread, NULL);
}
#endif

int main(int argc, char **argv)
{
	static const struct habit habits[] = {
#ifdef IMITATION
		{ "2.26", keep, as_2_26 },
		{ "2.30", keep, as_2_30 },
		{ "2.42", keep, as_2_42 },
#else
		{ "real", keep_in_threads_too },
#endif
	};

	return follow_habit(habits, LENGTH(habits), argv);
}
