/* Keeps or loses blocks in the way that its argument names, and lists them on standard error as
 * "address size site", oldest first. Site 0 is the one in question, and 1 is any other block. */
#include "target.h"

#include <pthread.h>
#include <sys/mman.h>

#define BLOCKS 400
#define CHAIN_LENGTH 100000
#define HUGE_TABLE 700000

struct item {
	struct item *next, *other;
	char text[96];
	struct item *inner_link; /* in the word that a chunk shares with the next one's header */
};

struct item *open_items, **item_table;
void *pool, *inner_links;
__thread struct item *thread_items;

NAMED static void *listed(size_t size, int site)
{
	void *block = memset(opaque(malloc(size)), 0, size);

	fprintf(stderr, "%lx %zx %d\n", (unsigned long)block, size, site);
	return block;
}

NAMED static struct item *chain(struct item *next, int count)
{
	for (int i = 0; i < count; i++) {
		struct item *item = listed(sizeof(*item), 0);

		item->next = next;
		next = item;
	}
	return next;
}

static void drop(void)
{
	for (int i = 0; i < BLOCKS; i++)
		listed(sizeof(struct item), 0);
}

static void drop_cycles(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		struct item *parent = listed(200, 1);

		parent->next = listed(sizeof(struct item), 0);
		parent->next->other = opaque(parent);
		opaque(parent);
	}
}

static struct item **fill_table(struct item **table)
{
	for (int i = 0; i < BLOCKS; i++)
		table[i] = chain(NULL, 1);
	return opaque(table);
}

/* Once on the stack, far below where the thread will rest, and once in a freed chunk. */
NAMED static void leave_stale_pointers(void)
{
	struct item *deep[8 * BLOCKS];

	item_table = opaque(malloc(sizeof(deep)));
	opaque(memcpy(item_table, fill_table(deep), BLOCKS * sizeof(*deep)));
	opaque(malloc(sizeof(deep)));
	free(item_table);
}

/* From glibc 2.42 a thread's guard is part of its stack's mapping. */
static void leave_stale_pointers_unguarded(void)
{
	pthread_attr_t attributes;
	size_t size, guard;
	void *stack;

	if (pthread_getattr_np(pthread_self(), &attributes) != 0 ||
	    pthread_attr_getstack(&attributes, &stack, &size) != 0 ||
	    pthread_attr_getguardsize(&attributes, &guard) != 0 ||
	    mprotect((char *)stack - guard, guard, PROT_READ | PROT_WRITE) != 0)
		abort();
	leave_stale_pointers();
}

/* Each block has what glibc's lists leave behind: a pointer to the header after the one before. */
static void drop_with_old_links(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		struct item *item = chain(NULL, 1);

		item->other = inner_links;
		inner_links = opaque(&item->inner_link);
	}
	opaque(malloc(sizeof(struct item)));
}

static void leave_pointer_in_cache(void)
{
	struct item **scratch = opaque(calloc(60, sizeof(*scratch)));

	for (int i = 0; i < 60; i++)
		scratch[i] = chain(NULL, 1);
	free(opaque(scratch));
}

static void keep_in_list(void)
{
	open_items = chain(NULL, BLOCKS);
	for (int i = 0; i < CHAIN_LENGTH; i++) {
		struct item *item = calloc(1, sizeof(*item));

		item->next = open_items;
		open_items = item;
	}
}

/* Its heap stays shared with a child. */
static void drop_and_fork(void)
{
	item_table = touch(malloc(8 << 20), 8 << 20);
	drop();
	if (fork() == 0) {
		alarm(600);
		pause();
	}
}

static void keep_by_inner_links(void)
{
	for (int i = 0; i < BLOCKS; i++) {
		struct item *item = chain(NULL, 1);

		item->inner_link = inner_links;
		inner_links = &item->inner_link;
	}
	opaque(malloc(sizeof(struct item)));
}

static void keep_in_large_table(void)
{
	item_table = calloc(1, 8 << 20);
	fill_table(item_table + (1 << 19));
}

/* More pointers than a scan can queue at once. */
static void drop_beside_huge_table(void)
{
	item_table = calloc(HUGE_TABLE, sizeof(*item_table));
	for (int i = 0; i < HUGE_TABLE; i++)
		item_table[i] = calloc(1, 16);
	drop();
}

static void *map_pool(void)
{
	return mmap(NULL, 1L << 30, PROT_READ | PROT_WRITE,
		    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

static void keep_in_pool(void)
{
	pool = fill_table(map_pool());
}

static void keep_in_swap(void)
{
	keep_in_pool();
	say_ready();
	for (;; usleep(100000)) /* one request may find the page busy */
		madvise(pool, 1 << 20, MADV_PAGEOUT);
}

static void keep_far_into_pool(void)
{
	struct item **table = map_pool();

	fill_table(table + (1 << 26));
}

static void keep_in_storage(void)
{
	thread_items = chain(NULL, BLOCKS);
}

static void keep_on_stack(void)
{
	struct item *table[BLOCKS];

	fill_table(table);
	say_ready();
	pause();
	opaque(table);
}

/* To a scan, a disguised pointer is as one in a register. */
static void keep_out_of_sight(void)
{
	pool = (void *)~(uintptr_t)chain(NULL, BLOCKS);
}

NAMED static void lose_one(void)
{
	touch(malloc(2000), 2000);
}

NAMED static void keep_one(void)
{
	struct item *item = touch(malloc(3000), 3000);

	item->next = open_items;
	open_items = item;
}

static void lose_and_keep(long beat)
{
	(void)beat;
	lose_one();
	keep_one();
}

static void keep_running(void)
{
	open_items = chain(NULL, BLOCKS);
	say_ready();
	keep_beat(lose_and_keep);
}

static void free_all(void)
{
	struct item *item = chain(NULL, BLOCKS);

	opaque(malloc(1000));
	for (struct item *next; item; item = next) {
		next = item->next;
		free(item);
	}
	free(opaque(malloc(100000)));
}

/* Makes the words between blocks look like anything but headers. */
static void corrupt_heap(void)
{
	uint64_t *words = opaque(malloc(100000)), state = 1;

	open_items = chain((void *)words, BLOCKS);
	for (long i = -1; i < 100000 / 8; i++) {
		state = state * 6364136223846793005 + 1442695040888963407;
		words[i] = state >> 63 ? (uintptr_t)words + (state >> 40) % 100000
				       : state >> (state >> 32) % 64;
	}
}

static const struct way {
	const char *name;
	void (*run)(void);
} ways[] = {
	{ "drop", drop },
	{ "cycles", drop_cycles },
	{ "stale", leave_stale_pointers },
	{ "unguarded", leave_stale_pointers_unguarded },
	{ "list", keep_in_list },
	{ "inner", keep_by_inner_links },
	{ "table", keep_in_large_table },
	{ "pool", keep_in_pool },
	{ "hidden-pool", keep_far_into_pool },
	{ "storage", keep_in_storage },
	{ "stack", keep_on_stack },
	{ "register", keep_out_of_sight },
	{ "running", keep_running },
	{ "huge", drop_beside_huge_table },
	{ "swapped", keep_in_swap },
	{ "old-links", drop_with_old_links },
	{ "cached", leave_pointer_in_cache },
	{ "freed", free_all },
	{ "forked", drop_and_fork },
	{ "corrupt", corrupt_heap },
};

static void *follow(void *way)
{
	((const struct way *)way)->run();
	say_ready();
	pause();
	return NULL;
}

/* A second argument has a new thread do it. */
int main(int argc, char **argv)
{
	pthread_t thread;

	alarm(600);
	for (const struct way *way = ways; argc > 1 && way < ways + LENGTH(ways); way++) {
		if (strcmp(way->name, argv[1]) != 0)
			continue;
		if (argc > 2 && pthread_create(&thread, NULL, follow, (void *)way) == 0)
			pthread_join(thread, NULL);
		follow((void *)way);
	}
	return 2;
}
