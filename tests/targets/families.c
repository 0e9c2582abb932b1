/* Calls every family of allocation functions. Each keep_ function leaks one block a beat, of a size
 * of its own; each churn_ function frees all that it allocates. */
#include "target.h"

#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#ifdef PREFIXED
#define JEMALLOC(name) _rjem_##name
#define IF_LINKED
#else
#define JEMALLOC(name) name
#define IF_LINKED __attribute__((weak))
#endif

IF_LINKED void *JEMALLOC(mallocx)(size_t size, int flags);
IF_LINKED void *JEMALLOC(rallocx)(void *block, size_t size, int flags);
IF_LINKED void JEMALLOC(dallocx)(void *block, int flags);
IF_LINKED void JEMALLOC(sdallocx)(void *block, size_t size, int flags);

static void *aligned_by_posix(size_t size)
{
	void *block;

	return posix_memalign(&block, 64, size) == 0 ? block : NULL;
}

#define KEEP(name, call, size)                                                                     \
	NAMED static void keep_##name(void)                                                        \
	{                                                                                          \
		touch(call, size);                                                                 \
	}

/* Apart from its keeper, or one that is caught before its resize would be listed with the kept. */
NAMED static void *churn_seed(void)
{
	return opaque(malloc(16));
}

NAMED static void *churn_extended_seed(void)
{
	return JEMALLOC(mallocx)(16, 0);
}

KEEP(malloc, malloc(1000), 1000)
KEEP(calloc, calloc(3, 700), 2100)
KEEP(realloc, realloc(churn_seed(), 3000), 3000)
KEEP(reallocarray, reallocarray(churn_seed(), 7, 500), 3500)
KEEP(aligned_alloc, aligned_alloc(64, 4096), 4096)
KEEP(memalign, memalign(128, 5000), 5000)
KEEP(posix_memalign, aligned_by_posix(6000), 6000)
KEEP(valloc, valloc(7000), 7000)
KEEP(mallocx, JEMALLOC(mallocx)(1100, 0), 1100)
KEEP(rallocx, JEMALLOC(rallocx)(churn_extended_seed(), 2200, 0), 2200)

/* Its sizes vary, so that a block whose free went unseen is not soon handed out again. */
NAMED static void churn_standard(size_t size)
{
	free(opaque(malloc(size)));
	free(opaque(calloc(size, 2)));
	free(opaque(realloc(opaque(malloc(size)), 3 * size)));
	free(opaque(aligned_by_posix(size)));
}

static void standard(long number)
{
	keep_malloc();
	keep_calloc();
	keep_realloc();
	keep_reallocarray();
	keep_aligned_alloc();
	keep_memalign();
	keep_posix_memalign();
	keep_valloc();
	churn_standard(100 + 16 * (size_t)(number % 200));
}

NAMED static void churn_extended(size_t size)
{
	JEMALLOC(dallocx)(JEMALLOC(mallocx)(size, 0), 0);
	JEMALLOC(sdallocx)(JEMALLOC(mallocx)(2 * size, 0), 2 * size, 0);
}

static void extended(long number)
{
	keep_mallocx();
	keep_rallocx();
	churn_extended(100 + 16 * (size_t)(number % 200));
}

/* An allocator of the program's own, which never reuses an address. */
static struct pool {
	char *next;
	long returned;
} pool;

NAMED static void pool_fill(struct pool *empty)
{
	empty->next = mmap(NULL, 1L << 28, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

NAMED static void *pool_take(struct pool *from, size_t size)
{
	if (!from->next)
		pool_fill(from);
	from->next += size;
	return from->next - size;
}

NAMED static void pool_give(struct pool *to, void *block)
{
	to->returned += block != NULL;
}

KEEP(pool, pool_take(&pool, 1200), 1200)

NAMED static void churn_pool(void)
{
	pool_give(&pool, pool_take(&pool, 64));
}

static void pooled(long number)
{
	keep_pool();
	churn_pool();
}

#ifndef STATIC
static volatile sig_atomic_t load_asked;
static void *(*plugin_malloc)(size_t size);

KEEP(plugin, plugin_malloc(1300), 1300)

static void ask_load(int signal)
{
	load_asked = 1;
}

static void expect_signal(void)
{
	signal(SIGUSR1, ask_load);
}

/* On SIGUSR1, loads an allocator that takes nobody's place, and calls it by its own name. */
static void later(long number)
{
	if (load_asked && !plugin_malloc)
		plugin_malloc = dlsym(dlopen("libmimalloc.so.2", RTLD_NOW), "mi_malloc");
	if (plugin_malloc)
		keep_plugin();
	keep_malloc();
}
#endif

static void simple(long number)
{
	keep_malloc();
	churn_standard(100);
}

static void *beat_in_thread(void *argument)
{
	keep_beat(simple);
	return NULL;
}

static void leave_main_thread(long number)
{
	pthread_t thread;

	pthread_create(&thread, NULL, beat_in_thread, NULL);
	pthread_exit(NULL);
}

static void block_signal(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int signalled(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	return sigtimedwait(&signals, NULL, &(struct timespec){ 0 }) == SIGUSR1;
}

static void leave_on_signal(long number)
{
	simple(number);
	if (signalled())
		leave_main_thread(number);
}

/* On SIGUSR1, forks a child and prints its id. The child allocates once it gets SIGUSR1 too. */
static void fork_on_signal(long number)
{
	pid_t child = signalled() ? fork() : -1;

	if (child == 0) {
		while (!signalled())
			usleep(10000);
		keep_beat(simple);
		_exit(0);
	}
	if (child > 0)
		dprintf(STDOUT_FILENO, "child %d\n", child);
	simple(number);
}

static void *churn_in_thread(void *argument)
{
	churn_standard(100);
	return NULL;
}

/* Aborts if a fork or a thread fails. */
static void spawning(long number)
{
	pthread_t thread;
	pid_t child;
	int status;

	keep_malloc();
	if (number % 10)
		return;
	if (pthread_create(&thread, NULL, churn_in_thread, NULL) != 0)
		abort();
	child = fork();
	if (child == 0)
		_exit(churn_in_thread(NULL) != NULL);
	if (child < 0 || waitpid(child, &status, 0) < 0 || status != 0)
		abort();
	pthread_join(thread, NULL);
}

/* Like an allow list older than return probes' system call, the filter kills for that. Its types
 * are spelt out because musl-gcc has no kernel headers. */
static void enter_sandbox(void)
{
	struct {
		uint16_t code;
		uint8_t if_true, if_false;
		uint32_t value;
	} steps[] = {
		{ 0x20 },		    /* load the call's number */
		{ 0x15, 0, 1, 335 },	    /* if it is uretprobe */
		{ 0x06, 0, 0, 0x80000000 }, /* kill */
		{ 0x06, 0, 0, 0x7fff0000 }, /* else allow */
	};
	struct {
		unsigned short count;
		void *steps;
	} filter = { LENGTH(steps), steps };

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || prctl(PR_SET_SECCOMP, 2, &filter) < 0)
		abort();
}

static const struct habit habits[] = {
	{ "standard", standard },
	{ "extended", extended },
	{ "pooled", pooled },
	{ "simple", simple },
	{ "main-exits", leave_main_thread },
	{ "main-exits-on-signal", leave_on_signal, block_signal },
	{ "forks-on-signal", fork_on_signal, block_signal },
	{ "spawning", spawning },
	{ "sandboxed", simple, enter_sandbox },
#ifndef STATIC
	{ "later", later, expect_signal },
#endif
};

int main(int argc, char **argv)
{
	return follow_habit(habits, LENGTH(habits), argv);
}
