/* Ways of using the heap: some leak, and some only look as if they do. */
#include "target.h"

#include <signal.h>

#define OLD_PARCELS (120 * BEATS_PER_SECOND)

NAMED static void lose_receipt(void)
{
	touch(malloc(1200), 1200);
}

NAMED static void lose_stamp(void)
{
	touch(malloc(12), 12);
}

NAMED static void weigh_parcels(int count)
{
	while (count-- > 0)
		free(touch(malloc(40 + count % 5 * 64), 40));
}

NAMED static void queue_parcel(long beat) /* each lives a second, and looks like the last */
{
	static void *queue[BEATS_PER_SECOND];
	void **place = &queue[beat % LENGTH(queue)];

	free(*place);
	*place = touch(malloc(2500), 2500);
}

NAMED static void cache_route(long beat) /* full after two seconds */
{
	if (beat < 2 * BEATS_PER_SECOND)
		touch(malloc(7000), 7000);
	if (beat == 2 * BEATS_PER_SECOND)
		dprintf(STDOUT_FILENO, "warm\n");
}

NAMED static void store_parcel(long beat) /* each outlives any test, and replaces an older one */
{
	static void *shelves[OLD_PARCELS];
	void **place = &shelves[beat % LENGTH(shelves)];

	free(*place);
	*place = touch(malloc(1800), 1800);
}

NAMED static void resize_every_way(void)
{
	volatile size_t impossible = SIZE_MAX / 2;
	void *block = touch(realloc(opaque(NULL), 200), 200), *fence = touch(malloc(200), 200);

	block = realloc(block, 100);
	block = realloc(block, 500000);
	if (realloc(block, impossible) || opaque(malloc(impossible)) ||
	    reallocarray(block, impossible + 1, 2))
		abort();
	free(block);
	free(realloc(fence, 0));
}

static void fill_shelves(void)
{
	for (long beat = 0; beat < OLD_PARCELS; beat++)
		store_parcel(beat);
}

static void healthy(long beat)
{
	weigh_parcels(5);
	queue_parcel(beat);
	cache_route(beat);
	store_parcel(beat);
	resize_every_way();
}

static void leaky(long beat)
{
	healthy(beat);
	lose_receipt();
	lose_stamp();
}

static void busy_and_healthy(long beat)
{
	weigh_parcels(1000);
	queue_parcel(beat);
	weigh_parcels(1000);
}

/* An emulated trap costs a hundred times as much, so a burst there sees that many fewer calls. */
static void busy(long beat)
{
	int parcels = getenv("LEAKD_GUEST") ? 10 : 500;

	for (int i = 0; i < 4; i++) {
		weigh_parcels(parcels);
		lose_receipt();
	}
	queue_parcel(beat);
}

static void turning_busy(long beat)
{
	weigh_parcels(beat < 3 * BEATS_PER_SECOND ? 5 : 2000);
}

static void await_spike(void)
{
	sigset_t signals;

	sigemptyset(&signals);
	sigaddset(&signals, SIGUSR1);
	sigprocmask(SIG_BLOCK, &signals, NULL);
}

static int spiked(long beat)
{
	sigset_t pending;
	int taken;

	queue_parcel(beat);
	if (sigpending(&pending) < 0 || !sigismember(&pending, SIGUSR1) ||
	    sigwait(&pending, &taken) != 0)
		return 0;
	weigh_parcels(50000);
	return dprintf(STDOUT_FILENO, "spiked\n") > 0;
}

static void spike(long beat)
{
	spiked(beat);
}

static void spin(long beat) /* prints the nanoseconds that a malloc and a free take */
{
	struct timespec start, now;
	double elapsed;
	long pairs = 0;

	(void)beat;
	clock_gettime(CLOCK_MONOTONIC, &start);
	do {
		weigh_parcels(500);
		pairs += 500;
		clock_gettime(CLOCK_MONOTONIC, &now);
		elapsed = (now.tv_sec - start.tv_sec) * 1e9 + (now.tv_nsec - start.tv_nsec);
	} while (elapsed < 0.5e9);
	dprintf(STDOUT_FILENO, "%.0f\n", elapsed / pairs);
}

NAMED static void extend_ledger(long beat)
{
	static char *ledger;

	ledger = realloc(ledger, (beat + 1) * 3000);
	touch(ledger + beat * 3000, 3000);
}

NAMED static void pin_holes(long beat) /* what is left of each block is too small to use again */
{
	static void *last;
	void *next = touch(malloc(6000), 6000);

	(void)beat;
	opaque(realloc(last, 8));
	last = next;
}

static void take_turn(unsigned route, int depth);

NAMED static void turn_left(unsigned route, int depth)
{
	take_turn(route, depth);
}

NAMED static void turn_right(unsigned route, int depth)
{
	take_turn(route, depth);
}

NAMED static void take_turn(unsigned route, int depth)
{
	if (depth == 0)
		lose_receipt();
	else
		(route & 1 ? turn_left : turn_right)(route >> 1, depth - 1);
}

static void scatter(long beat) /* no two blocks have the same stack */
{
	take_turn(beat, 20);
}

static void flood(long beat) /* 10 million live blocks, under 131,072 stacks */
{
	static unsigned route;

	for (int i = 0; beat < 2000 && i < 5000; i++) {
		if (i % 50 == 0)
			take_turn(route++, 17);
		lose_stamp();
	}
	if (beat == 2000)
		dprintf(STDOUT_FILENO, "full\n");
}

static void fork_workers(long beat)
{
	if ((beat != 0 && beat != 2 * BEATS_PER_SECOND) || fork() != 0)
		return;
	if (beat == 0) {
		prctl(PR_SET_NAME, "forked");
		keep_beat(leaky);
	}
	execl("/proc/self/exe", "depot", "leaky", "executed", NULL);
	abort();
}

static void fork_helper(long beat)
{
	if (beat != 3 * BEATS_PER_SECOND || fork() != 0)
		return;
	dprintf(STDOUT_FILENO, "helper %d\n", getpid());
	pause();
}

static void fork_requests(long beat)
{
	signal(SIGCHLD, SIG_IGN);
	if (beat % 10 != 0 || fork() != 0)
		return;
	weigh_parcels(3000);
	_exit(0);
}

static void hire_worker(long beat)
{
	if (beat % BEATS_PER_SECOND != 0 || fork() != 0)
		return;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	prctl(PR_SET_NAME, "worker");
	touch(malloc(1 << 20), 1 << 20);
	for (;;)
		pause();
}

static void leak_then_exec(long beat)
{
	lose_receipt();
	if (beat == 14 * BEATS_PER_SECOND)
		execl("/proc/self/exe", "depot", "healthy", NULL);
}

static void spike_then_exec(long beat)
{
	if (spiked(beat))
		execl("/proc/self/exe", "depot", "extending", NULL);
}

#ifdef __x86_64__
/* Its frame can be found only through rbx, which BPF does not follow. */
void realigned(long beat);
__asm__(".text\n.type realigned, @function\nrealigned: .cfi_startproc\n"
	"push %rbx\n .cfi_def_cfa_offset 16\n .cfi_offset rbx, -16\n"
	"mov %rsp, %rbx\n .cfi_def_cfa_register rbx\n and $-64, %rsp\n"
	"mov $100, %edi\n call malloc@PLT\n"
	"mov %rbx, %rsp\n pop %rbx\n .cfi_def_cfa rsp, 8\n ret\n .cfi_endproc\n"
	".size realigned, . - realigned\n");
#else
NAMED static void realigned(long beat)
{
	opaque(malloc(100 + beat % 2));
}
#endif

static void crash(long beat)
{
	if (beat == 3 * BEATS_PER_SECOND)
		abort();
}

static void quit(long beat)
{
	(void)beat;
	exit(0);
}

__attribute__((constructor)) NAMED static void before_main(void)
{
	touch(malloc(4321), 4321);
}

int main(int argc, char **argv)
{
	static const struct habit habits[] = {
		{ "healthy", healthy, fill_shelves },
		{ "leaky", leaky, fill_shelves },
		{ "busy", busy },
		{ "busy-healthy", busy_and_healthy },
		{ "turning-busy", turning_busy },
		{ "spin", spin },
		{ "spiking", spike, await_spike },
		{ "extending", extend_ledger },
		{ "fragmenting", pin_holes },
		{ "scattering", scatter },
		{ "flooding", flood },
		{ "forking", fork_workers, fill_shelves },
		{ "helping", fork_helper },
		{ "hiring", hire_worker },
		{ "serving", fork_requests },
		{ "replacing", leak_then_exec },
		{ "spiking-away", spike_then_exec, await_spike },
		{ "realigned", realigned },
		{ "crashing", crash },
		{ "quitting", quit },
	};

	(void)argc;
	return follow_habit(habits, LENGTH(habits), argv);
}
