/* From a trace's evidence to its finding: each verdict, kind and role that sites decide. */
#include "judge/traces.h"
#include "replays.h"
#include "traces.h"

#define GROWTH 1e6
#define SIZE (70.0 * MIB)
#define GROWING .course = COURSE_GROWING, .bytes = 2e7, .count = 2e4

static struct site_evidence *add_site(struct stage *stage, struct site_evidence site)
{
	struct site_evidence *added = ARRAY_APPEND(stage->trace.sites, stage->trace.site_count);

	*added = site;
	added->named = true;
	added->stack = (uint32_t)stage->trace.site_count;
	ARRAY_APPEND(added->frames, added->frame_count)->function =
		text_format("site%u", added->stack);
	return added;
}

static struct finding judge_growing(struct stage *stage, double growth)
{
	stage_ramp(stage, 20, SIZE, growth);
	return replay_evidence(&stage->trace);
}

static const struct golden {
	const char *name;
	double growth;
	bool exact, managed;
	struct site_evidence sites[2];
	enum verdict verdict;
	enum kind kind;
	const char *roles; /* as listed: Leak, Hint or Bounded */
	const char *code;  /* on the last site, or a note or blind spot */
} goldens[] = {
	/* clang-format off */
	{ "a heap leak", GROWTH, true, false, { { GROWING, .rate = GROWTH }, { .bytes = 1e6, .count = 9 } },
	  VERDICT_LEAK, KIND_HEAP, "LB" },
	{ "never written to", 0, true, false, { { GROWING, .rate = GROWTH } },
	  VERDICT_LEAK, KIND_HEAP, "L", "size_has_not_followed" },
	{ "a long queue", 0, true, false, { { GROWING, .rate = GROWTH, .doubtful = true } },
	  VERDICT_STABLE, KIND_UNKNOWN, "H", "site_replacing" },
	{ "garbage", 0, true, true, { { GROWING, .rate = GROWTH } },
	  VERDICT_STABLE, KIND_UNKNOWN, "H", "site_uncollected" },
	{ "a cache that fills", 0, true, false,
	  { { .course = COURSE_UNCLEAR, .doubt = DOUBT_SLOWING, .bytes = 1e6, .count = 9 } },
	  VERDICT_STABLE, KIND_UNKNOWN, "H", "site_slowing" },
	{ "a mapping and its faults", GROWTH, true, false,
	  { { GROWING, .source = SOURCE_FAULT, .rate = GROWTH }, { GROWING, .source = SOURCE_MMAP, .rate = GROWTH } },
	  VERDICT_LEAK, KIND_MAPPING, "L" },
	{ "threads", GROWTH, true, false,
	  { { GROWING, .source = SOURCE_MMAP, .marks = MARK_THREAD_STACK, .rate = GROWTH } },
	  VERDICT_LEAK, KIND_THREAD_STACKS, "L", "site_threads" },
	{ "holes", GROWTH, true, false,
	  { { GROWING, .source = SOURCE_FAULT, .marks = MARK_POOL | MARK_IN_ALLOCATOR, .rate = GROWTH },
	    { .course = COURSE_UNCLEAR, .replacing = true, .bytes = 1e6, .count = 9 } },
	  VERDICT_LEAK, KIND_FRAGMENTATION, "B", "site_turnover" },
	{ "Go's profile", GROWTH, false, true,
	  { { GROWING, .source = SOURCE_GO_HEAP, .estimated = true, .rate = GROWTH / 2 },
	    { GROWING, .source = SOURCE_FAULT, .rate = GROWTH } },
	  VERDICT_LEAK, KIND_HEAP, "L", "go_counts_live_objects" },
	{ "a small site beside a leak", GROWTH, false, false,
	  { { GROWING, .rate = GROWTH }, { GROWING, .rate = GROWTH / 100, .frees = 5 } },
	  VERDICT_LEAK, KIND_HEAP, "LH", "site_minor" },
	{ "a collector's tables", GROWTH, false, true,
	  { { GROWING, .rate = GROWTH }, { GROWING, .rate = GROWTH / 100, .frees = 5, .marks = MARK_HOUSEKEEPING } },
	  VERDICT_LEAK, KIND_HEAP, "L" },
	{ "a compiler that leaks", GROWTH, true, true, { { GROWING, .rate = GROWTH, .marks = MARK_HOUSEKEEPING } },
	  VERDICT_LEAK, KIND_HEAP, "L" },
	/* clang-format on */
};

Test(golden, each_verdict_and_kind_that_sites_give)
{
	for (const struct golden *golden = goldens; golden < goldens + COUNT(goldens); golden++) {
		CLEARED(stage) struct stage stage;
		CLEARED(finding) struct finding finding;
		char roles[4] = "";

		stage_init(&stage);
		stage.trace.heap.exact = golden->exact;
		stage.trace.managed = golden->managed;
		for (size_t i = 0; i < COUNT(golden->sites) && golden->sites[i].bytes > 0; i++)
			add_site(&stage, golden->sites[i]);
		finding = judge_growing(&stage, golden->growth);
		for (size_t i = 0; i < finding.site_count; i++)
			roles[i] = "BHL"[finding.sites[i].role];
		cr_assert_str_eq(roles, golden->roles, "%s: %s", golden->name, roles);
		cr_expect(finding.verdict == golden->verdict && finding.kind == golden->kind,
			  "%s: %s, %s", golden->name, verdict_name(finding.verdict),
			  kind_name(finding.kind));
		cr_expect(!golden->code || remarks_find(&finding.notes, golden->code) ||
				  remarks_find(&finding.sites[finding.site_count - 1].note,
					       golden->code),
			  "%s: no %s", golden->name, golden->code);
	}
}

Test(sites, of_two_of_one_size_the_one_that_gets_old_addresses_is_the_queue)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	add_site(&stage, (struct site_evidence){ GROWING, .rate = GROWTH, .doubtful = true,
						 .replacing = true, .reusing = true });
	add_site(&stage, (struct site_evidence){ GROWING, .rate = 0.99 * GROWTH, .doubtful = true,
						 .replacing = true });
	finding = judge_growing(&stage, GROWTH);
	cr_expect(blamed_count(&finding) == 1 && blamed(&finding, "site2"));
}

Test(sites, those_that_read_the_same_are_one)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	for (unsigned i = 0; i < 3; i++) {
		struct frame *frame =
			add_site(&stage, (struct site_evidence){ GROWING, .rate = GROWTH / 3 })
				->frames;

		frame->function[strlen("site")] = '\0';
		frame->line = i / 2;
	}
	finding = judge_growing(&stage, GROWTH);
	cr_assert_eq(finding.site_count, 2);
	expect_near(finding.sites[0].bytes_per_second, 2 * GROWTH / 3, 0.01);
}

/* Forty sites that are each seen twice, all within `moments` epochs, and one that frees its blocks.
 */
static size_t blamed_parts(int moments, double growth)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage.trace.managed = true;
	for (uint32_t i = 0; i <= 40; i++)
		add_site(&stage, (struct site_evidence){ .course = COURSE_UNCLEAR,
							 .estimated = true,
							 .keeps = i > 0,
							 .moments = 3U << i % (moments - 1),
							 .rate = 1e4,
							 .bytes = 1e5,
							 .count = 2 });
	finding = judge_growing(&stage, growth);
	return blamed_count(&finding);
}

Test(sites, many_small_ones_together_if_they_recur_and_the_process_grows_to_match)
{
	cr_expect_eq(blamed_parts(8, 6e5), 40);
	cr_expect_eq(blamed_parts(2, 6e5), 0);
	cr_expect_eq(blamed_parts(8, 0), 0);
	cr_expect_eq(blamed_parts(8, 1e5), 0);
	cr_expect_eq(blamed_parts(8, 1e7), 0);
}

Test(sites, parts_that_a_growing_group_counts_are_blamed_with_it_and_not_beside_it)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	add_site(&stage, (struct site_evidence){ GROWING, .merged = true, .rate = GROWTH });
	for (uint32_t i = 0; i < 5; i++)
		add_site(&stage, (struct site_evidence){ .group = 1,
							 .course = COURSE_UNCLEAR,
							 .keeps = true,
							 .moments = 3U << i,
							 .rate = GROWTH / 5,
							 .bytes = 1e6,
							 .count = 200 });
	finding = judge_growing(&stage, GROWTH);
	cr_assert_eq(finding.site_count, 1);
	expect_near(rate_of(&finding, ROLE_LEAK, "site1"), GROWTH, 0.01);
}

static double fitted(double rate, double error, double demand)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage.trace.heap.demand = demand;
	add_site(&stage, (struct site_evidence){ GROWING, .estimated = true, .rate = rate,
						 .rate_error = error });
	finding = judge_growing(&stage, GROWTH);
	return rate_of(&finding, ROLE_LEAK, NULL);
}

Test(estimates, one_rises_to_the_measured_growth_only_within_its_leeway)
{
	expect_near(fitted(1.2e6, 3e5, 0), GROWTH, 0.01);
	expect_near(fitted(8e5, 3e5, 0), GROWTH, 0.01);
	expect_near(fitted(8e5, 1e4, 0.4), GROWTH, 0.01);
	expect_near(fitted(8e5, 1e4, 0), 8e5, 0.01);
	expect_near(fitted(5e5, 1e5, 0.4), 5e5, 0.01);
}

/* Bursts slowed it twenty times over, so they saw half a million of its ten million blocks. */
Test(estimates, a_count_allows_for_the_slowdown_after_the_growth_has_stopped_too)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage.trace.heap.slowdown = 25;
	add_site(&stage, (struct site_evidence){ .course = COURSE_UNCLEAR,
						 .estimated = true,
						 .rate = 2e5,
						 .bytes = 6e6,
						 .count = 5e5 });
	for (int second = 0; second <= 60; second++)
		stage_sample(&stage, second, MIB + 32e7 * fmin(second, 20) / 20);
	finding = replay_evidence(&stage.trace);
	expect_near(finding.sites[0].count, 1e7, 0.05);
}

Test(estimates, none_exceeds_what_was_measured)
{
	static const struct site_evidence boasts[] = {
		{ .course = COURSE_UNCLEAR, .estimated = true },
		{ .course = COURSE_GROWING, .estimated = true, .doubtful = true },
		{ .course = COURSE_GROWING, .source = SOURCE_MMAP, .marks = MARK_POOL },
	};

	expect_near(fitted(2e6, 1e5, 0.4), GROWTH, 0.01);
	for (size_t i = 0; i < COUNT(boasts); i++) {
		CLEARED(stage) struct stage stage;
		CLEARED(finding) struct finding finding;
		struct site_evidence *site;

		stage_init(&stage);
		site = add_site(&stage, boasts[i]);
		site->bytes = 153.0 * MIB;
		site->count = 1000;
		site->rate = 22 * GROWTH;
		finding = judge_growing(&stage, GROWTH);
		cr_assert_eq(finding.site_count, 1);
		cr_expect_leq(finding.sites[0].bytes_per_second, finding.growth_bytes_per_second);
		cr_expect(finding.sites[0].bytes <= finding.bytes &&
			  finding.outstanding_bytes <= finding.bytes);
	}
}

static bool admits_blindness(double site_rate, double growth)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage.trace.heap.exact = true;
	add_site(&stage, (struct site_evidence){ GROWING, .rate = site_rate });
	finding = judge_growing(&stage, growth);
	return remarks_find(&finding.blind_spots, "growth_escapes_probes");
}

Test(blind_spots, growth_that_the_probed_allocator_does_not_account_for_is_one)
{
	cr_expect(admits_blindness(0, GROWTH) && admits_blindness(GROWTH / 10, GROWTH));
	cr_expect(!admits_blindness(GROWTH, GROWTH) && !admits_blindness(0, 0));
}

static enum verdict verdict_of_pages(struct heap_sight heap, double growth)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage.trace.heap.seen = heap.seen;
	stage.trace.heap.exact = heap.exact;
	add_site(&stage, (struct site_evidence){ GROWING, .source = SOURCE_FAULT,
						 .marks = MARK_POOL, .rate = growth });
	finding = judge_growing(&stage, growth);
	return finding.verdict;
}

Test(verdicts, with_no_site_blamed_it_takes_an_allocator_whose_calls_were_not_all_seen)
{
	const struct heap_sight exact = { true, true }, bursts = { true }, none = { 0 };

	cr_expect_eq(verdict_of_pages(exact, GROWTH), VERDICT_UNDECIDED);
	cr_expect_eq(verdict_of_pages(bursts, GROWTH), VERDICT_LEAK);
	cr_expect_eq(verdict_of_pages(bursts, GROWTH / 4), VERDICT_UNDECIDED);
	cr_expect_eq(verdict_of_pages(none, GROWTH), VERDICT_LEAK);
	cr_expect_eq(verdict_of_pages(none, GROWTH / 10), VERDICT_UNDECIDED);
}

Test(holders, only_a_blamed_site_s_roots_are_holders)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	for (int i = 0; i < 2; i++) {
		struct site_evidence *site = add_site(
			&stage, (struct site_evidence){ GROWING, .rate = GROWTH, .doubtful = i });

		*ARRAY_APPEND(site->holdings, site->holding_count) =
			(struct holding){ strdup(i ? "queue" : "registry"),
					  strdup("global variable"), 0.5 };
	}
	finding = judge_growing(&stage, GROWTH);
	cr_assert_eq(finding.holder_count, 1);
	cr_expect_str_eq(finding.holders[0].path, "registry");
	expect_near(finding.holders[0].bytes_per_second, GROWTH / 2, 0.01);
}

static enum verdict verdict_at_exit(struct exit_sight sight, double lost)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage_sample(&stage, 0.1, MIB);
	stage.trace.exit = sight;
	add_site(&stage, (struct site_evidence){ .course = COURSE_UNCLEAR,
						 .doubt = DOUBT_TOO_BRIEF,
						 .bytes = 1e5,
						 .count = 100,
						 .lost = { 1000 * lost, lost } });
	finding = replay_evidence(&stage.trace);
	cr_expect_eq(finding.sites[0].count, finding.verdict == VERDICT_LEAK ? lost : 100);
	return finding.verdict;
}

Test(exits, one_lost_block_is_a_leak_and_only_a_whole_sure_scan_clears)
{
	cr_expect_eq(verdict_at_exit((struct exit_sight){ true, true }, 1), VERDICT_LEAK);
	cr_expect_eq(verdict_at_exit((struct exit_sight){ true, false }, 1), VERDICT_LEAK);
	cr_expect_eq(verdict_at_exit((struct exit_sight){ true, true }, 0), VERDICT_STABLE);
	cr_expect_eq(verdict_at_exit((struct exit_sight){ true, false }, 0), VERDICT_UNDECIDED);
	cr_expect_eq(verdict_at_exit((struct exit_sight){ true, true, .unsure = 1 }, 0),
		     VERDICT_UNDECIDED);
	cr_expect_eq(verdict_at_exit((struct exit_sight){ 0 }, 0), VERDICT_UNDECIDED);
}

Test(exits, lost_blocks_whose_stack_was_cut_short_join_the_whole_one)
{
	CLEARED(stage) struct stage stage;
	CLEARED(finding) struct finding finding;

	stage_init(&stage);
	stage_sample(&stage, 0.1, MIB);
	stage.trace.exit = (struct exit_sight){ true, true };
	for (int cut = 0; cut < 2; cut++)
		add_site(&stage, (struct site_evidence){ .truncated = cut,
							 .bytes = 5e4,
							 .count = 50,
							 .lost = { 5e4, 50 } });
	finding = replay_evidence(&stage.trace);
	cr_assert_eq(finding.site_count, 1);
	cr_expect(finding.sites[0].count == 100 && !finding.sites[0].truncated);
}

/* A flat parent, whose family gains `workers` of 8 MiB a second until `until`, and `leak` besides.
 * They are counted every `interval` seconds. */
static struct finding judge_family(double workers, double until, double leak, double interval)
{
	CLEARED(stage) struct stage stage;

	stage_init(&stage);
	stage_ramp(&stage, 30, 8 * MIB, 0);
	for (size_t i = 0; i < stage.trace.sizes[0].count; i += (size_t)(4 * interval)) {
		double time = stage.trace.sizes[0].samples[i].time, age = (double)i / 4;
		double count = 3 + floor(workers * fmin(age, until));

		trace_evidence_sample(&stage.trace, MEASURE_POPULATION, 0,
				      (struct sample){ time, count });
		trace_evidence_sample(&stage.trace, MEASURE_FAMILY, 0,
				      (struct sample){ time, count * 8 * MIB + leak * age });
	}
	return replay_evidence(&stage.trace);
}

Test(families, workers_that_pile_up_are_their_parent_s_leak)
{
	CLEARED(finding) struct finding piling = judge_family(1, 30, 0, 0.25);
	CLEARED(finding) struct finding filled = judge_family(1, 12, 0, 0.25);
	CLEARED(finding) struct finding leaking = judge_family(0, 0, GROWTH, 0.25);

	cr_expect(piling.verdict == VERDICT_LEAK && piling.kind == KIND_PROCESSES);
	expect_near(piling.growth_bytes_per_second, 8.0 * MIB, 0.1);
	cr_expect(filled.verdict != VERDICT_LEAK && leaking.verdict != VERDICT_LEAK);
}

Test(families, a_parent_is_not_cleared_while_its_workers_are_counted_too_seldom)
{
	for (int interval = 1; interval < 30; interval++) {
		CLEARED(finding) struct finding piling = judge_family(1, 30, 0, interval);
		CLEARED(finding) struct finding steady = judge_family(0, 0, 0, interval);

		cr_expect(piling.verdict == VERDICT_LEAK ||
				  (interval > 4 && piling.verdict == VERDICT_UNDECIDED),
			  "every %d s", interval);
		cr_expect_eq(steady.verdict, VERDICT_STABLE, "every %d s", interval);
	}
}

static struct finding judge_kernel(double counted, double cached)
{
	CLEARED(stage) struct stage stage;

	stage_init(&stage);
	stage.trace.subject.type = SUBJECT_HOST;
	stage_ramp(&stage, 20, SIZE, counted);
	for (size_t i = 0; i < stage.trace.sizes[0].count; i++)
		trace_evidence_sample(&stage.trace, MEASURE_RECLAIMABLE, 0,
				      (struct sample){ stage.trace.sizes[0].samples[i].time,
						       SIZE + cached * (double)i / 4 });
	add_site(&stage,
		 (struct site_evidence){ GROWING, .source = SOURCE_KERNEL, .rate = GROWTH });
	return replay_evidence(&stage.trace);
}

Test(kernel, a_cache_is_reclaimable_and_does_not_hide_a_slower_leak)
{
	CLEARED(finding) struct finding cache = judge_kernel(0, GROWTH);
	CLEARED(finding) struct finding both = judge_kernel(GROWTH, 5 * GROWTH);

	cr_expect(cache.verdict == VERDICT_RECLAIMABLE && blamed_count(&cache) == 0);
	cr_expect(both.verdict == VERDICT_LEAK && both.kind == KIND_KERNEL_SLAB &&
		  blamed_count(&both) == 1);
}

Test(listing, a_perf_map_is_missed_only_where_generated_code_has_no_name)
{
	for (int is_named = 0; is_named < 2; is_named++) {
		CLEARED(stage) struct stage stage;
		CLEARED(finding) struct finding finding;
		struct frame *frame;

		stage_init(&stage);
		frame = add_site(&stage, (struct site_evidence){ GROWING, .rate = GROWTH })->frames;
		frame->module = text_format("[jit]");
		if (!is_named)
			free(TAKE(frame->function));
		cr_assert_eq(REMARK(&stage.trace.blind_spots, "no_perf_map", "perf-1.map", 0, 0),
			     0);
		finding = judge_growing(&stage, GROWTH);
		cr_expect_eq(!remarks_find(&finding.blind_spots, "no_perf_map"), is_named);
	}
}
