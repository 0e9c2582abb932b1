/* Tracing the programs built from families.c and operators.cc, and checking every block. */
#pragma once

#include "support.h"

#include <signal.h>
#include <string.h>

#define TRACE_START(target, ...)                                                                   \
	leakd_start("trace", "-p", (target).pid_text.text, "--exact", "--format", "json", "--top", \
		    "100", "--report-every", "1s", ##__VA_ARGS__)
#define ENOUGH_BLOCKS 100

/* A function that leaks blocks of one size. A list of them ends with an empty one. */
struct keeper {
	const char *function;
	uint64_t size;
};

#define KEEPERS(...) ((const struct keeper[]){ __VA_ARGS__, {} })
#define STANDARD_KEEPERS                                                                           \
	KEEPERS({ "keep_malloc", 1000 }, { "keep_calloc", 2100 }, { "keep_realloc", 3000 },        \
		{ "keep_reallocarray", 3500 }, { "keep_aligned_alloc", 4096 },                     \
		{ "keep_memalign", 5000 }, { "keep_posix_memalign", 6000 },                        \
		{ "keep_valloc", 7000 })
#define OPERATOR_KEEPERS                                                                           \
	KEEPERS({ "keep_new", 1000 }, { "keep_new_array", 2000 }, { "keep_new_nothrow", 3000 },    \
		{ "keep_new_aligned", 4096 })

static inline bool site_passes_through(const struct site *site, const char *prefix, bool whole)
{
	for (size_t i = 0; site->source == SOURCE_MALLOC && i < site->frame_count; i++) {
		const char *function = site->frames[i].function;

		if (function &&
		    (whole ? !strcmp(function, prefix) : text_starts_with(function, prefix)))
			return true;
	}
	return false;
}

static inline const struct site *kept_by(const struct report *report, const struct keeper *keeper)
{
	for (size_t i = 0; report->finding_count && i < report->findings[0].site_count; i++) {
		const struct site *site = &report->findings[0].sites[i];

		if (site_passes_through(site, keeper->function, true) &&
		    site->largest == keeper->size)
			return site;
	}
	return NULL;
}

/* Whether the latest whole report shows `count` blocks of the keeper's. */
static inline bool has_seen(const struct child *tracer, const struct keeper *keeper, uint64_t count)
{
	AUTO(free) char *out = NULL;
	const struct site *site;
	struct report report;

	cr_assert_eq(file_read(&out, GIB, "/proc/self/fd/%d", tracer->out), 0);
	if (!text_ends_with(out, "\n"))
		return false;
	report = last_report(out);
	site = kept_by(&report, keeper);
	return site && site->count >= count;
}

static inline void wait_to_see(struct child *tracer, const struct keeper *keeper, uint64_t count)
{
	WAIT_FOR(has_seen(tracer, keeper, count) || !child_is_alive(tracer) || usleep(200000));
	cr_assert(child_is_alive(tracer), "%s", child_finish(tracer).err);
}

/* Ends the trace once it has seen enough. Every keeper must have its blocks, at their size; what
 * churns must have none but the few in flight; and the target must be alive. */
static inline struct finding expect_blocks(struct child *tracer, const struct child *target,
					   const struct keeper *keepers)
{
	struct outcome outcome;
	struct report report;

	wait_to_see(tracer, keepers, ENOUGH_BLOCKS);
	kill(tracer->pid, SIGINT);
	outcome = child_finish(tracer);
	cr_assert(child_is_alive(target), "the target died");
	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	report = last_report(outcome.out);
	cr_assert_eq(report.finding_count, 1);
	for (const struct keeper *keeper = keepers; keeper->function; keeper++) {
		const struct site *site = kept_by(&report, keeper);

		cr_assert(site, "no blocks from %s", keeper->function);
		cr_expect(site->count >= ENOUGH_BLOCKS * 9 / 10 && site->frees == 0 &&
				  site->bytes == site->count * keeper->size,
			  "%s is miscounted: %.0f blocks, %.0f bytes, %.0f frees", keeper->function,
			  (double)site->count, (double)site->bytes, (double)site->frees);
	}
	for (size_t i = 0; i < report.findings[0].site_count; i++) {
		const struct site *site = &report.findings[0].sites[i];

		if (site_passes_through(site, "churn_", false))
			cr_expect_leq(site->count, 3, "frees were missed for blocks of %llu B",
				      (unsigned long long)site->largest);
	}
	return report.findings[0];
}

static inline struct finding trace_blocks(const char *const *words, const struct keeper *keepers)
{
	struct child target = child_start_ready(words), tracer = TRACE_START(target);
	struct finding finding = expect_blocks(&tracer, &target, keepers);

	kill(target.pid, SIGKILL);
	return finding;
}
