/* Replays made-up programs through a ledger, whole and in bursts, and checks what is blamed. */
#include "tracer/ledger/ledger.h"
#include "traces.h"

#include <math.h>

#define STEPS_PER_SECOND 200
#define MOST_BLOCKS 70000
#define SIZE 1000
#define RATE (STEPS_PER_SECOND * SIZE)
#define FOREVER INT32_MAX

/* A site that allocates a block each step. The allocator reuses the latest address freed. */
struct habit {
	int lifetime;	 /* in steps */
	int leak_every;	 /* of its blocks, this one in so many is never freed */
	int from, until; /* in steps; `from` is negative if it was running before the trace */
	bool same_contents, rewritten;
	int batch;     /* steps between times that it frees all of its blocks */
	double fading; /* seconds for its pace to fall by a factor of e */
};

struct heap {
	struct {
		uint32_t contents;
		const struct habit *habit;
	} blocks[MOST_BLOCKS];
	uint32_t vacant[MOST_BLOCKS], born_at[4][MOST_BLOCKS];
	size_t vacant_count, used;
	int step;
};

/* As with jemalloc, freeing a block leaves no mark on it. */
static bool read_block(uint64_t address, uint64_t size, bool seen, struct look *look, void *context)
{
	const struct heap *heap = context;

	(void)size, (void)seen;
	look->result = LOOK_PRESENT;
	look->contents = heap->blocks[address].contents +
			 (heap->blocks[address].habit->rewritten ? heap->step : 0);
	return true;
}

static void act(struct heap *heap, const struct habit *habit, uint32_t index, struct ledger *ledger)
{
	uint32_t *born = heap->born_at[index] - habit->from, address;
	int step = heap->step, dying = step - habit->lifetime;
	double time = (double)step / STEPS_PER_SECOND;

	if (step < habit->from)
		return;
	for (int i = step - habit->batch; i < step && i >= habit->from && step % habit->batch == 0;
	     i++) {
		heap->vacant[heap->vacant_count++] = born[i];
		if (ledger)
			ledger_release(ledger, born[i], 0);
	}
	if (habit->lifetime != FOREVER && dying >= habit->from && born[dying] &&
	    (habit->leak_every == 0 || hash_word(dying) % habit->leak_every != 0)) {
		heap->vacant[heap->vacant_count++] = born[dying];
		if (ledger)
			ledger_release(ledger, born[dying], 0);
	}
	if ((habit->until && step >= habit->until) ||
	    (habit->fading > 0 && (double)hash_word(step) * 0x1p-64 > exp(-time / habit->fading)))
		return;
	born[step] = address =
		heap->vacant_count ? heap->vacant[--heap->vacant_count] : ++heap->used;
	heap->blocks[address].contents = habit->same_contents ? 1 : hash_word(step);
	heap->blocks[address].habit = habit;
	if (ledger)
		ledger_allocate(ledger,
				&(struct allocation){ time, address, SIZE, .stack = 2 + index });
}

/* Returns the rate blamed on the first habit, and fails if another is blamed. */
static double blamed_rate(const struct habit *habits, uint32_t count, double coverage, int seconds,
			  uint64_t seed)
{
	AUTO(free) struct heap *heap = calloc(1, sizeof(*heap));
	AUTO(ledger_free) struct ledger *ledger = NULL;
	AUTO(free) struct assessment *sites = NULL;
	struct circumstances process = { .allocator_seen = true, .growth_error = 4000 };
	int opens_at = 0, closes_at = 0, last = seconds * STEPS_PER_SECOND;
	size_t site_count = 0, used_at_half = 0;
	double rate = 0;

	cr_assert_eq(ledger_new(0, MOST_BLOCKS, false, &ledger), 0);
	for (heap->step = -20000; heap->step < last; heap->step++) {
		double time = (heap->step - 0.5) / STEPS_PER_SECOND;

		if (heap->step == closes_at && closes_at > 0) {
			ledger_close(ledger, time);
			opens_at = closes_at + (int)((4 / coverage - 4) *
						     (0.5 + (double)hash_word(++seed) * 0x1p-64));
		}
		if (heap->step == opens_at) {
			ledger_open(ledger, fmax(time, 0), 4.0 / STEPS_PER_SECOND);
			closes_at = coverage < 1 ? opens_at + 4 : last;
		}
		for (uint32_t i = 0; i < count; i++)
			act(heap, &habits[i], i,
			    heap->step >= opens_at && heap->step < closes_at ? ledger : NULL);
		if (heap->step > 0 && heap->step % STEPS_PER_SECOND == 0) {
			ledger_advance(ledger, time + 0.5 / STEPS_PER_SECOND);
			ledger_check(ledger, false, read_block, heap);
		}
		used_at_half = heap->step == last / 2 ? heap->used : used_at_half;
	}
	process.growth = (double)(heap->used - used_at_half) * SIZE / (seconds / 2.0);
	process.heap_exact = ledger_coverage(ledger).exact;
	cr_assert_eq(ledger_assess(ledger, &(struct assess_rules){ SOURCE_MALLOC, 8, 1 }, &sites,
				   &site_count),
		     0);
	blame_assign(sites, site_count, &process);
	for (size_t i = 0; i < site_count; i++) {
		cr_expect(sites[i].role != ROLE_LEAK || sites[i].stack == 2,
			  "habit %u was blamed at coverage %g", sites[i].stack - 2, coverage);
		cr_expect_eq(sites[i].estimated, coverage < 1);
		rate += sites[i].role == ROLE_LEAK ? sites[i].rate : 0;
	}
	return rate;
}

/* As `--exact`, `trace` and `watch` see a busy process, each with several runs of luck. */
static void check(const struct habit *habits, uint32_t count, double truth)
{
	static const struct {
		double coverage, tolerance;
		int seconds, runs;
	} ways[] = { { 1, 0.1, 30, 1 }, { 0.1, 0.35, 60, 5 }, { 0.02, 0.5, 150, 5 } };

	for (size_t way = 0; way < COUNT(ways); way++) {
		for (int run = 0; run < ways[way].runs; run++) {
			double rate = blamed_rate(habits, count, ways[way].coverage,
						  ways[way].seconds, (uint64_t)run << 32);

			cr_expect(fabs(rate - truth) <= ways[way].tolerance * truth,
				  "%g B/s, not %g, at coverage %g", rate, truth,
				  ways[way].coverage);
		}
	}
}

#define CHECK(truth, ...)                                                                          \
	do {                                                                                       \
		static const struct habit habits[] = { __VA_ARGS__ };                              \
		check(habits, COUNT(habits), truth);                                               \
	} while (0)

#define LEAK                                                                                       \
	{                                                                                          \
		FOREVER                                                                            \
	}
#define QUEUE                                                                                      \
	{                                                                                          \
		400, .from = -1000                                                                 \
	}

Test(blame, a_leak_beside_a_queue_and_a_filled_cache)
{
	CHECK(RATE, LEAK, QUEUE, { FOREVER, .until = 800 });
}
Test(blame, a_leak_beside_a_queue_whose_blocks_all_look_alike)
{
	CHECK(RATE, LEAK, { 400, .from = -1000, .same_contents = true });
}
Test(blame, a_leak_whose_blocks_are_still_written_to)
{
	CHECK(RATE, { FOREVER, .rewritten = true }, QUEUE);
}
Test(blame, a_site_that_frees_half_of_its_blocks_later)
{
	CHECK(RATE / 2.0, { 200, .leak_every = 2 });
}
Test(blame, nothing_for_a_queue_that_is_longer_than_the_trace)
{
	CHECK(0, { 19000, .from = -20000 }, QUEUE);
}
Test(blame, nothing_for_a_cache_that_has_filled)
{
	CHECK(0, { FOREVER, .until = 3000 });
}
Test(blame, nothing_for_a_cache_that_is_slowing_down)
{
	CHECK(0, { FOREVER, .fading = 15 });
}

Test(blame, a_leak_beside_batches_that_are_freed_together)
{
	for (int seconds = 3; seconds <= 14; seconds++) {
		const struct habit habits[] = { LEAK,
						{ FOREVER, .batch = seconds * STEPS_PER_SECOND } };

		expect_near(blamed_rate(habits, 2, 1, 20, 0), RATE, 0.1);
	}
}

Test(blame, nothing_for_a_site_that_replaces_what_another_loaded)
{
	AUTO(ledger_free) struct ledger *ledger = NULL;
	AUTO(free) struct assessment *sites = NULL;
	size_t count = 0;

	cr_assert_eq(ledger_new(0, MOST_BLOCKS, false, &ledger), 0);
	ledger_open(ledger, 0, 0.02);
	for (uint64_t i = 1; i <= 6000; i++)
		ledger_allocate(ledger, &(struct allocation){ 0, i, SIZE, .stack = 2 });
	for (uint64_t i = 1; i <= 2000; i++) {
		ledger_allocate(ledger, &(struct allocation){ (double)i / 100, 6000 + i, SIZE,
							      .stack = 3 });
		ledger_release(ledger, i, 0);
	}
	cr_assert_eq(ledger_assess(ledger, &(struct assess_rules){ SOURCE_MALLOC, 8, 1 }, &sites,
				   &count),
		     0);
	cr_expect_eq(blame_assign(sites, count, &(struct circumstances){ .heap_exact = true }).rate,
		     0);
}

Test(blame, of_two_sites_of_one_size_the_one_that_gets_old_addresses_is_the_queue)
{
	struct assessment sites[] = { { 2, .reusing = true, .rate = 1e5 }, { 3, .rate = 0.99e5 } };

	for (size_t i = 0; i < COUNT(sites); i++) {
		sites[i].shape = SHAPE_GROWING;
		sites[i].doubtful = sites[i].replacing = true;
	}
	blame_assign(sites, 2, &(struct circumstances){ .growth = 1e5, .heap_exact = true });
	cr_expect(sites[0].stack == 3 && sites[0].role == ROLE_LEAK && sites[1].role == ROLE_HINT);
}

/* Forty sites that are each seen twice, all within `moments` epochs, and one that frees its blocks.
 */
static double rate_of_parts(int moments, double growth)
{
	struct circumstances process = { .growth = growth, .leaking = growth > 0, .managed = true };
	struct assessment sites[41];
	double rate;

	for (uint32_t i = 0; i < COUNT(sites); i++)
		sites[i] = (struct assessment){ 2 + i,
						.shape = SHAPE_UNCLEAR,
						.estimated = true,
						.keeps = i > 0,
						.moments = 3U << i % (moments - 1),
						.rate = 1000 };
	rate = blame_assign(sites, COUNT(sites), &process).rate;
	for (size_t i = 0; i < COUNT(sites); i++)
		cr_expect_eq(sites[i].role == ROLE_LEAK, rate > 0 && sites[i].keeps);
	return rate;
}

Test(blame, many_small_sites_together_if_they_recur_and_the_process_grows_to_match)
{
	cr_expect_eq(rate_of_parts(8, 60000), 40000);
	cr_expect_eq(rate_of_parts(2, 60000), 0);
	cr_expect_eq(rate_of_parts(8, 0), 0);
	cr_expect_eq(rate_of_parts(8, 10000), 0);
	cr_expect_eq(rate_of_parts(8, 1e6), 0);
}

static struct assessment reconciled(double rate, double error, double lag)
{
	struct circumstances process = { .growth = 1e6, .leaking = true, .lag = lag };
	struct assessment site = {
		.shape = SHAPE_GROWING, .estimated = true, .rate = rate, .rate_error = error
	};
	struct blame blame = blame_assign(&site, 1, &process);

	blame_reconcile(&site, 1, &process, &blame);
	return site;
}

Test(blame, an_estimate_moves_to_the_measured_growth_only_within_its_leeway)
{
	expect_near(reconciled(1.2e6, 3e5, 0).rate, 1e6, 0.001);
	expect_near(reconciled(8e5, 3e5, 0).rate, 1e6, 0.001);
	expect_near(reconciled(8e5, 1e4, 0.4).rate, 1e6, 0.001);
	expect_near(reconciled(8e5, 1e4, 0.4).rate_error, 2e5, 0.001);
	expect_near(reconciled(8e5, 1e4, 0).rate, 8e5, 0.001);
	expect_near(reconciled(5e5, 1e5, 0.4).rate, 5e5, 0.001);
	expect_near(reconciled(2e6, 1e5, 0.4).rate, 2e6, 0.001);
}

/* A large block is allocated after 10 s of 20, and 50 pages are first touched each second from then
 * until `until`, starting at `touched`. */
static double buffer_rate(uint64_t touched, double until)
{
	AUTO(ledger_free) struct ledger *heap = NULL;
	AUTO(ledger_free) struct ledger *pages = NULL;
	struct assessment site = { 2, .blocks = 1 };

	cr_assert(ledger_new(0, 1000, false, &heap) == 0 && ledger_new(0, 1000, true, &pages) == 0);
	ledger_open(heap, 0, 0.02);
	ledger_open(pages, 0, 0.02);
	ledger_allocate(heap, &(struct allocation){ 10, GIB, 8 * MIB, .stack = 2 });
	for (int page = 0; 10 + page / 50.0 < until; page++)
		ledger_allocate(pages,
				&(struct allocation){ 10 + page / 50.0, touched + 4 * KIB * page,
						      4 * KIB, .stack = 3 });
	ledger_advance(heap, 20);
	ledger_advance(pages, 20);
	return buffers_assess(heap, pages, 50 * 4 * KIB, &site, 1) ? site.rate : 0;
}

Test(blame, a_vector_grows_by_the_pages_that_are_still_being_touched_inside_it)
{
	expect_near(buffer_rate(GIB + 4 * MIB, 20), 50 * 4 * KIB, 0.05);
	cr_expect_eq(buffer_rate(GIB + 4 * MIB, 15), 0);
	cr_expect_eq(buffer_rate(2 * GIB, 20), 0);
}

#define PAGE (4 * KIB)
#define PAGES_RATE (100.0 * PAGE)

struct paging {
	struct ledger *ranges, *pages;
	struct assessment *sites;
	size_t count;
};

static void paging_clear(struct paging *paging)
{
	ledger_free(paging->ranges);
	ledger_free(paging->pages);
	free(paging->sites);
}

static bool find_present(uint64_t address, uint64_t size, bool seen, struct look *look,
			 void *context)
{
	(void)address, (void)size, (void)seen, (void)context;
	look->result = LOOK_PRESENT;
	return true;
}

/* For 12 s a program maps 100 pages a second, and touches as many from `touched` on. It catches up
 * at once after a stall. */
static struct paging replay_paging(uint64_t touched, double stall_from, double stall_until)
{
	struct paging paging = { 0 };

	cr_assert(ledger_new(0, MOST_BLOCKS, true, &paging.ranges) == 0 &&
		  ledger_new(0, MOST_BLOCKS, true, &paging.pages) == 0);
	ledger_open(paging.ranges, 0, 0.1);
	ledger_open(paging.pages, 0, 0.1);
	for (int i = 0; i < 1200; i++) {
		double time = i / 100.0 > stall_from ? fmax(i / 100.0, stall_until) : i / 100.0;

		ledger_allocate(paging.ranges,
				&(struct allocation){ time, GIB + i * PAGE, PAGE, .stack = 2 });
		ledger_allocate(paging.pages,
				&(struct allocation){ time, touched + i * PAGE, PAGE, .stack = 3 });
	}
	for (enum source source = SOURCE_MMAP; source <= SOURCE_FAULT; source++) {
		struct ledger *ledger = source == SOURCE_MMAP ? paging.ranges : paging.pages;

		ledger_check(ledger, true, find_present, NULL);
		cr_assert_eq(ledger_assess(ledger, &(struct assess_rules){ source, 8, 1 },
					   &paging.sites, &paging.count),
			     0);
	}
	cr_assert_eq(paging.count, 2);
	return paging;
}

Test(blame, a_stall_hardly_changes_the_rate_of_mappings_that_were_all_seen)
{
	for (int from = 1; from <= 9; from++) {
		CLEARED(paging) struct paging paging = replay_paging(GIB, from, from + 2.5);

		expect_near(paging.sites[0].rate, PAGES_RATE, 0.12);
		expect_near(paging.sites[1].rate, PAGES_RATE, 0.12);
	}
}

/* The process grows by enough for both sites, so only addresses can tell. */
static double blamed_with_faults_at(uint64_t touched)
{
	struct circumstances process = { 2 * PAGES_RATE, .leaking = true, .allocator_seen = true };
	CLEARED(paging) struct paging paging = replay_paging(touched, 0, 0);

	blame_assign(paging.sites, paging.count, &process);
	cr_assert_geq(overlap_mark(paging.ranges, paging.pages, paging.sites, paging.count), 0);
	return blame_assign(paging.sites, paging.count, &process).rate;
}

Test(blame, faults_inside_blamed_mappings_are_not_blamed_again)
{
	expect_near(blamed_with_faults_at(GIB), PAGES_RATE, 0.05);
	expect_near(blamed_with_faults_at(2 * GIB), 2 * PAGES_RATE, 0.05);
}

Test(blame, a_leak_that_begins_late)
{
	expect_near(blamed_rate(&(struct habit){ FOREVER, .from = 3400 }, 1, 1, 30, 0), RATE, 0.1);
}

Test(blame, each_byte_goes_to_one_layer_and_a_pool_is_only_a_hint)
{
	struct assessment sites[] = {
		{ .source = SOURCE_FAULT, .shape = SHAPE_GROWING, .rate = 1e6 },
		{ .source = SOURCE_MMAP, .shape = SHAPE_GROWING, .rate = 1e6 },
	};
	struct circumstances process = { .growth = 1e6, .leaking = true, .allocator_seen = true };

	cr_expect_eq(blame_assign(sites, 2, &process).kind, KIND_MAPPING);
	cr_expect(sites[0].source == SOURCE_MMAP && sites[0].role == ROLE_LEAK &&
		  sites[1].role == ROLE_HINT);
	sites[0].marks = MARK_POOL;
	cr_expect_eq(blame_assign(sites, 2, &process).rate, 0);
	process.managed = true;
	cr_expect_eq(blame_assign(sites + 1, 1, &process).rate, 0);
}
