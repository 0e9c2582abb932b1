/* Blocks that glibc's malloc takes from a thread's cache are counted without a return trap. */
#include "runtimes.h"
#include "tracing.h"

#define CACHED_KEEPERS                                                                             \
	KEEPERS({ "keep_1", 1 }, { "keep_24", 24 }, { "keep_25", 25 }, { "keep_1032", 1032 },      \
		{ "keep_1033", 1033 })

static void need_sessions(void)
{
	if (kernel_is_before("6.13"))
		cr_skip_test("only a session can skip a return trap");
}

/* A file of its own, since probes for another process would ask for every return trap. */
static const char *imitation(void)
{
	const char *copy = scratch_file("imitation", "");

	cr_assert_eq(run_program(WORDS("install", TARGET("cacher-imitation"), copy)).status, 0);
	return copy;
}

/* A beat takes 166 traps, or 250 with every return. Those hit while the probes go in count too, so
 * the ratio comes right only in time. */
static bool has_saved_traps(const struct child *tracer)
{
	AUTO(free) char *out = NULL;
	CLEARED(report) struct report report = { 0 };
	uint64_t beats = 0;

	cr_assert_eq(file_read(&out, GIB, "/proc/self/fd/%d", tracer->out), 0);
	if (text_ends_with(out, "\n"))
		report = last_report(out);
	for (size_t i = 0; report.finding_count > 0 && i < report.findings->site_count; i++)
		if (site_passes_through(&report.findings->sites[i], "keep_1033", true))
			beats += report.findings->sites[i].count;
	return beats > 0 && report.findings->cost.hits < 200 * beats;
}

static void check(const char *const *words)
{
	struct child target = child_start_ready(words), tracer = TRACE_START(target);
	struct finding finding;

	WAIT_FOR(has_saved_traps(&tracer) || usleep(200000));
	finding = expect_blocks(&tracer, &target, CACHED_KEEPERS);
	cr_expect_not(texts_mention(&finding.blind_spots, "events were dropped"));
}

TestSuite(thread_cache, .init = need_sessions);

/* clang-format off */
Test(thread_cache, of_this_glibc) { check(WORDS(TARGET("cacher"), "real")); }
Test(thread_cache, as_in_2_26) { check(WORDS(imitation(), "2.26")); }
Test(thread_cache, as_in_2_30) { check(WORDS(imitation(), "2.30")); }
Test(thread_cache, as_in_2_42) { check(WORDS(imitation(), "2.42")); }
/* clang-format on */

Test(thread_cache, one_that_stops_telling_the_truth_is_found_out)
{
	struct child target = child_start_ready(WORDS(imitation(), "2.30"));
	struct child tracer = TRACE_START(target);

	wait_to_see(&tracer, CACHED_KEEPERS, 10);
	kill(target.pid, SIGUSR1);
	WAIT_FOR(child_printed(tracer.out, "events were dropped"));
	/* From then on each result is seen, or these would all be the one block in the cache. */
	wait_to_see(&tracer, CACHED_KEEPERS, 500);
}
