/* Replays made-up programs through the ledgers and the judge, whole and in bursts. */
#include "replays.h"
#include "tracer/meter.h"
#include "tracer/record.h"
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
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;
	int opens_at = 0, closes_at = 0, last = seconds * STEPS_PER_SECOND;
	struct ledger *ledger;

	stage_init(&stage);
	ledger = stage.ledgers[SOURCE_MALLOC];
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
		if (heap->step >= 0 && heap->step % (STEPS_PER_SECOND / 4) == 0)
			stage_sample(&stage, time + 0.5 / STEPS_PER_SECOND,
				     MIB + (double)heap->used * SIZE);
	}
	finding = stage_judge(&stage);
	cr_expect_eq(rate_of(&finding, ROLE_LEAK, NULL), rate_of(&finding, ROLE_LEAK, "site2"),
		     "another habit was blamed at coverage %g", coverage);
	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect_eq(finding.sites[i].estimated, coverage < 1);
	return rate_of(&finding, ROLE_LEAK, NULL);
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

Test(blame, a_leak_that_begins_late)
{
	expect_near(blamed_rate(&(struct habit){ FOREVER, .from = 3400 }, 1, 1, 30, 0), RATE, 0.1);
}

static void allocate(struct stage *stage, enum source source, struct allocation allocation)
{
	ledger_allocate(stage->ledgers[source], &allocation);
}

static bool find_present(uint64_t address, uint64_t size, bool seen, struct look *look,
			 void *context)
{
	(void)address, (void)size, (void)seen, (void)context;
	look->result = LOOK_PRESENT;
	return true;
}

static void begin(struct stage *stage)
{
	stage_init(stage);
	for (size_t i = 0; i < COUNT(stage->ledgers); i++)
		ledger_open(stage->ledgers[i], 0, 0.02);
}

static struct finding end(struct stage *stage, double seconds, double bytes, double rate)
{
	for (size_t i = 0; i < COUNT(stage->ledgers); i++) {
		ledger_advance(stage->ledgers[i], seconds);
		ledger_check(stage->ledgers[i], true, find_present, NULL);
	}
	stage_ramp(stage, seconds, bytes, rate);
	return stage_judge(stage);
}

Test(blame, nothing_for_a_site_that_replaces_what_another_loaded)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	begin(&stage);
	for (uint64_t i = 1; i <= 6000; i++)
		allocate(&stage, SOURCE_MALLOC, (struct allocation){ 0, i, SIZE, .stack = 2 });
	for (uint64_t i = 1; i <= 2000; i++) {
		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){ (double)i / 100, 6000 + i, SIZE, .stack = 3 });
		ledger_release(stage.ledgers[SOURCE_MALLOC], i, 0);
	}
	finding = end(&stage, 20, 7 * MIB, 0);
	cr_expect_eq(blamed_count(&finding), 0);
}

#define PAGE (4 * KIB)
#define PAGES_RATE (100.0 * PAGE)

/* For 30 s a full cache of `size` replaces 100 entries a second, older than the trace, with ones
 * that are `gain` bytes larger. Its allocator extends the heap by `pages` a second. */
static struct finding replace_entries(double size, uint64_t gain, int pages)
{
	CLEARED(stage) struct stage stage;

	begin(&stage);
	for (uint64_t i = 0; i < 3000; i++) {
		double time = (double)i / 100;

		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){ time, GIB + i, 4008 + gain, .stack = 2 });
		ledger_release(stage.ledgers[SOURCE_MALLOC], 1 + i, 4008);
		if (i % (100 / pages) == 0)
			allocate(&stage, SOURCE_FAULT,
				 (struct allocation){ time, GIB + i * PAGE, PAGE, .stack = 2,
						      .marks = MARK_POOL | MARK_IN_ALLOCATOR });
	}
	return end(&stage, 30, size, pages * (double)PAGE);
}

Test(blame, a_heap_that_fragments_is_not_blamed_on_the_function_that_allocates)
{
	CLEARED(finding) struct finding finding = replace_entries(50 * MIB, 0, 100);

	cr_expect_eq(finding.verdict, VERDICT_LEAK);
	cr_expect_eq(finding.kind, KIND_FRAGMENTATION);
	cr_expect_eq(blamed_count(&finding), 0);
}

/* As replace_entries(), under an allocator whose frees tell no sizes. Of 100 new entries a second,
 * `replacing` take the place of older ones. */
static size_t blamed_without_sizes(uint64_t replacing)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	begin(&stage);
	for (uint64_t i = 0; i < 3000; i++) {
		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){ (double)i / 100, GIB + i, 4008, .stack = 2 });
		if (i * 37 % 100 < replacing)
			ledger_release(stage.ledgers[SOURCE_MALLOC], 1 + i, 0);
	}
	finding = end(&stage, 30, 50 * MIB, PAGES_RATE);
	return blamed_count(&finding);
}

Test(blame, without_sizes_a_site_that_adds_no_blocks_is_not_blamed)
{
	cr_expect_eq(blamed_without_sizes(100), 0);
	cr_expect_eq(blamed_without_sizes(60), 1);
}

Test(blame, entries_that_are_replaced_by_larger_ones_are_no_fragmentation)
{
	CLEARED(finding) struct finding finding = replace_entries(50 * MIB, 4096, 100);

	cr_expect_neq(finding.kind, KIND_FRAGMENTATION);
}

Test(blame, a_full_cache_that_drifts_a_little_is_no_leak)
{
	CLEARED(finding) struct finding finding = replace_entries(59 * MIB, 0, 10);

	cr_expect_neq(finding.verdict, VERDICT_LEAK);
	cr_expect_eq(blamed_count(&finding), 0);
}

/* A large block is allocated after 10 s of 20, and 50 pages are first touched each second from then
 * until `until`, starting at `touched`. */
static double buffer_rate(uint64_t touched, double until)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	begin(&stage);
	allocate(&stage, SOURCE_MALLOC, (struct allocation){ 10, GIB, 8 * MIB, .stack = 2 });
	for (int page = 0; 10 + page / 50.0 < until; page++)
		allocate(&stage, SOURCE_FAULT,
			 (struct allocation){ 10 + page / 50.0, touched + PAGE * page, PAGE,
					      .stack = 3 });
	finding = end(&stage, 20, 10 * MIB, 50 * PAGE);
	return rate_of(&finding, ROLE_LEAK, "site2");
}

Test(blame, a_vector_grows_by_the_pages_that_are_still_being_touched_inside_it)
{
	expect_near(buffer_rate(GIB + 4 * MIB, 20), 50 * PAGE, 0.05);
	cr_expect_eq(buffer_rate(GIB + 4 * MIB, 15), 0);
	cr_expect_eq(buffer_rate(2 * GIB, 20), 0);
}

/* For 12 s a program maps 100 pages a second, and touches as many from `touched` on. It catches up
 * at once after a stall. It grows by enough for both sites, so only addresses can tell them apart.
 */
static double paging_rate(uint64_t touched, double stall_from, double stall_until)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	begin(&stage);
	for (int i = 0; i < 1200; i++) {
		double time = i / 100.0 > stall_from ? fmax(i / 100.0, stall_until) : i / 100.0;

		allocate(&stage, SOURCE_MMAP,
			 (struct allocation){ time, GIB + i * PAGE, PAGE, .stack = 2 });
		allocate(&stage, SOURCE_FAULT,
			 (struct allocation){ time, touched + i * PAGE, PAGE, .stack = 3 });
	}
	finding = end(&stage, 12, MIB, 2 * PAGES_RATE);
	return rate_of(&finding, ROLE_LEAK, NULL);
}

Test(blame, a_stall_hardly_changes_the_rate_of_mappings_that_were_all_seen)
{
	for (int from = 1; from <= 9; from++)
		expect_near(paging_rate(2 * GIB, from, from + 2.5), 2 * PAGES_RATE, 0.12);
}

Test(blame, faults_inside_blamed_mappings_are_not_blamed_again)
{
	expect_near(paging_rate(GIB, 0, 0), PAGES_RATE, 0.05);
	expect_near(paging_rate(2 * GIB, 0, 0), 2 * PAGES_RATE, 0.05);
}

Test(blame, a_leak_with_a_new_stack_each_time_is_one_site_beside_a_sibling_that_stands_out)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;
	location_t frames[4];

	begin(&stage);
	for (uint32_t i = 0; i < 3; i++)
		stacks_frames(stage.session.stacks, 2 + i, &frames[i], 1);
	for (uint64_t i = 1; i <= 4000; i++) {
		AUTO(free) char *name = text_format("route%d", i % 2 ? 0 : (int)i);

		modules_intern_frame(stage.session.modules, &(struct frame){ name }, &frames[3]);
		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){
				 (double)i / 200, i, SIZE,
				 .stack = stacks_intern(stage.session.stacks, frames, 4, true) });
	}
	finding = end(&stage, 20, MIB, RATE);
	cr_assert_eq(blamed_count(&finding), 2);
	expect_near(finding.sites[0].bytes_per_second, RATE / 2.0, 0.05);
	expect_near(finding.sites[1].bytes_per_second, RATE / 2.0, 0.05);
}

static bool find_changed(uint64_t address, uint64_t size, bool seen, struct look *look, void *time)
{
	(void)address, (void)size, (void)seen;
	look->result = LOOK_PRESENT;
	look->contents = (uint32_t)(*(double *)time * 1000);
	return true;
}

/* For a minute, one of a site's blocks is seen in each second's `burst`, and all keep changing. The
 * process grows as fast as the site allocates, and takes new pages from `new_memory` on, of which
 * one is seen `lag` seconds after each block. The heap's ledger is `ahead` of the other by some
 * seconds at the end. */
static double rate_of_rewritten(uint64_t new_memory, double lag, double ahead, double burst)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	ledger_open(stage.ledgers[SOURCE_FAULT], 0, 0.1);
	for (uint64_t i = 0; i < 60; i++) {
		double time = (double)i;

		ledger_open(stage.ledgers[SOURCE_MALLOC], time, burst);
		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){ time, GIB + 100 * i * PAGE, PAGE - 16, .stack = 2 });
		ledger_close(stage.ledgers[SOURCE_MALLOC], time + burst);
		ledger_check(stage.ledgers[SOURCE_MALLOC], true, find_changed, &time);
		allocate(&stage, SOURCE_FAULT,
			 (struct allocation){ time + lag,
					      new_memory + (uint64_t)(100 * (time + lag)) * PAGE,
					      PAGE, .stack = 3, .marks = MARK_POOL });
	}
	ledger_advance(stage.ledgers[SOURCE_MALLOC], 59 + ahead);
	stage_ramp(&stage, 59, 10 * MIB, PAGE / burst);
	finding = stage_judge(&stage);
	return rate_of(&finding, ROLE_LEAK, "site2");
}

Test(blame, blocks_that_keep_changing_are_a_leak_if_they_keep_taking_new_pages)
{
	expect_near(rate_of_rewritten(GIB, 0, 0, 0.01), PAGES_RATE, 0.1);
	expect_near(rate_of_rewritten(GIB, 0.5, 0, 0.01), PAGES_RATE, 0.1);
	expect_near(rate_of_rewritten(GIB, 0, 1.5, 0.01), PAGES_RATE, 0.1);
	cr_expect_eq(rate_of_rewritten(2 * GIB, 0, 0, 0.01), 0);
	/* That none of them was seen freed, where one was due, shows little. */
	cr_expect_eq(rate_of_rewritten(2 * GIB, 0, 0, 0.02), 0);
	/* These pages were in use ten seconds before its blocks came to lie in them. */
	cr_expect_eq(rate_of_rewritten(GIB + 1000 * PAGE, 0.5, 0, 0.01), 0);
}

/* For a minute, a site takes 10,000 blocks of a page each second, and nothing is freed. A burst of
 * 10 ms each second sees `early` of them in the first 20 s, and `late` after that. The process has
 * then slowed to `late_work` of its pace. */
static void run_slowed(struct stage *stage, int early, int late, double late_work)
{
	struct ledger *ledger;
	double done = 0, at_burst_pace = 0;
	uint64_t address = GIB;

	stage_init(stage);
	ledger = stage->ledgers[SOURCE_MALLOC];
	for (int second = 0; second < 60; second++) {
		int seen = second < 20 ? early : late;
		double work = second < 20 ? 10000 : 10000 * late_work;

		ledger_open(ledger, second, 0.01);
		for (int i = 0; i < seen; i++)
			allocate(stage, SOURCE_MALLOC,
				 (struct allocation){ second, address += PAGE, PAGE - 8,
						      .stack = 2 });
		ledger_note_pace(ledger, second, work, 100.0 * seen);
		ledger_close(ledger, second + 0.01);
		stage_sample(stage, second, GIB + done * PAGE);
		done += work;
		at_burst_pace += 100.0 * seen;
	}
	stage->trace.heap.slowdown = done / at_burst_pace;
}

static struct finding judge_slowed(int early, int late, double late_work)
{
	CLEARED(stage) struct stage stage;

	run_slowed(&stage, early, late, late_work);
	return stage_judge(&stage);
}

Test(slowed, a_site_is_blamed_though_nothing_is_freed)
{
	CLEARED(finding) struct finding finding = judge_slowed(10, 10, 1);

	expect_near(rate_of(&finding, ROLE_LEAK, "site2"), 10000.0 * PAGE, 0.05);
}

Test(slowed, a_host_that_gets_busier_does_not_slow_a_site)
{
	CLEARED(finding) struct finding busier = judge_slowed(40, 8, 1);
	CLEARED(finding) struct finding slowing = judge_slowed(40, 4, 0.1);

	expect_near(rate_of(&busier, ROLE_LEAK, "site2"), 10000.0 * PAGE, 0.05);
	cr_expect_eq(blamed_count(&slowing), 0);
}

Test(slowed, nor_does_a_pace_that_was_misjudged)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	run_slowed(&stage, 10, 10, 1);
	ledger_note_pace(stage.ledgers[SOURCE_MALLOC], 55, 0, 30000);
	finding = stage_judge(&stage);
	cr_expect_eq(blamed_count(&finding), 1);
}

/* The pace that was noted at the start makes the rate too low, so it is fitted to the growth. */
Test(slowed, a_count_is_not_corrected_twice)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	run_slowed(&stage, 13, 10, 1);
	ledger_note_pace(stage.ledgers[SOURCE_MALLOC], 0, 100000, 0);
	finding = stage_judge(&stage);
	cr_assert_not_null(remarks_find(&finding.sites[0].note, "site_fitted"));
	expect_near(finding.sites[0].count, 590000, 0.02);
}

Test(slowed, slight_hints_do_not_hide_a_heavy_site)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;
	struct ledger *ledger;

	run_slowed(&stage, 40, 0, 0);
	ledger = stage.ledgers[SOURCE_MALLOC];
	stage.options.filter.top = 5;
	for (uint64_t i = 0; i < 8; i++) {
		location_t location = (location_t)ORIGIN_UNKNOWN << LOCATION_ADDRESS_BITS | i;

		allocate(&stage, SOURCE_MALLOC,
			 (struct allocation){ 30, 1 + i, 24,
					      .stack = stacks_intern(stage.session.stacks,
								     &location, 1, true) });
	}
	ledger_advance(ledger, 100);
	finding = stage_judge(&stage);
	cr_assert_eq(finding.site_count, 5);
	cr_expect_eq(finding.sites[0].role, ROLE_HINT);
	expect_near(finding.sites[4].count, 200000, 0.05);
}

/* A starved process spends so little in its probes that they look light. */
static double slowdown_of_starved(unsigned lagging_bursts)
{
	const struct meter meter = { .lagging_bursts = lagging_bursts,
				     .faults = 7400,
				     .faults_in_bursts = 45,
				     .faults_scaled_up = 370 };
	struct heap_sight sight = { 0 };

	meter_describe(&meter, &(struct pacer){ .demand = 0.04, .stops = 40 }, &sight);
	return sight.slowdown;
}

Test(slowed, so_is_a_starved_process_but_not_one_that_faults_in_lumps)
{
	expect_near(slowdown_of_starved(38), 20, 0.01);
	cr_expect_eq(slowdown_of_starved(10), 0);
}

Test(record, an_event_that_no_ledger_takes_is_ignored)
{
	struct program program = { .serial = 7 };

	record_event(&program, &(struct event_head){ EVENT_EXEC, .image = 7 });
	record_event(&program, &(struct event_head){ EVENT_TYPES, .image = 7 });
	cr_expect_eq(program.snapshots, 0);
}
