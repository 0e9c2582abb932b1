/* Weighs one subject's evidence: its sizes first, then its sites, then its page tables. */
#include "judge/judge.h"

#include "judge/shift.h"
#include "judge/sites/sites.h"
#include "judge/thresholds.h"
#include "judge/trend/trend.h"

#include <string.h>

enum { CHART_SAMPLES = 120 };

static int write_sizes(const struct evidence *evidence, struct finding *finding)
{
	const struct series *sizes = evidence->sizes;
	double to_wall = evidence->to_wall;
	int result =
		series_outline(sizes, CHART_SAMPLES, &finding->history, &finding->history_count);

	for (size_t i = 0; i < finding->history_count && !isnan(to_wall); i++)
		finding->history[i].time += to_wall;
	finding->time = series_last_time(sizes) + to_wall;
	finding->span_seconds = series_last_time(sizes) - series_first_time(sizes);
	finding->bytes = (uint64_t)fmin(fmax(sizes->last_bytes, 0), 0x1p62);
	return result;
}

static int write_limit(const struct limit *limit, struct finding *finding)
{
	finding->limit_bytes = limit->bytes;
	finding->limit_used_bytes = limit->used;
	if (limit->bytes && (finding->verdict == VERDICT_LEAK || finding->growing) &&
	    finding->growth_bytes_per_second > 0)
		finding->seconds_to_limit =
			(double)(limit->bytes - MIN(limit->used, limit->bytes)) /
			finding->growth_bytes_per_second;
	finding->limit_name = limit->name ? strdup(limit->name) : NULL;
	return limit->name && !finding->limit_name ? -ENOMEM : 0;
}

/* Lazy freeing, copy-on-write and shared memory look like other things to the probes. */
static int weigh_detail(const struct evidence *evidence, struct trend *trend, struct cause *cause,
			struct finding *finding)
{
	const struct memory_detail *first = evidence->first_detail, *last = evidence->last_detail;
	struct shift shift = shift_between(first, last);
	double span = last->time - first->time;
	bool leaks = trend->verdict == VERDICT_LEAK;

	if (!(span > 0))
		return 0;
	if (shift_is_lazy(&shift) && shift.size > 0) {
		*trend = (struct trend){ VERDICT_RECLAIMABLE, shift.size / span, NAN, NAN, NAN };
		cause->kind = KIND_LAZY_FREE;
		return finding_add_counter(finding, "lazy_free", true, (double)last->lazy_free,
					   shift.lazy / span);
	}
	/* Two looks cannot tell steady copying from one bout of it. */
	if (shift_is_copying(&shift) && !leaks) {
		*trend = (struct trend){
			VERDICT_UNDECIDED, (shift.copied + shift.size) / span, NAN, NAN, span, true
		};
		cause->kind = KIND_COPY_ON_WRITE;
		return finding_add_counter(finding, "private", true, (double)last->private_dirty,
					   shift.copied / span);
	}
	if (!leaks || shift.size <= 0 || shift.shared <= shift.size / 2)
		return 0;
	cause->kind = KIND_SHARED_MEMORY;
	return finding_add_counter(finding, "shared_memory", true, (double)last->shared,
				   shift.shared / span);
}

static int weigh_trace(const struct evidence *evidence, struct trend *trend, struct cause *cause,
		       struct finding *finding)
{
	struct growth growth = {
		.rate = trend->bytes_per_second,
		.error = fmin(evidence->noise_bytes, MOST_TRACE_NOISE) /
			 fmax(finding->span_seconds, 1),
		.climbing = trend->verdict == VERDICT_LEAK,
		.levelled = trend->verdict == VERDICT_PLATEAU,
		.reclaimable = evidence->reclaimable,
	};
	int result;

	/* It is too slow, or too noisy, to show in a short trace. */
	if (evidence->known_growth > 0 && !growth.climbing) {
		growth.rate = trend->bytes_per_second = evidence->known_growth;
		growth.error = KNOWN_GROWTH_ERROR * growth.rate;
		growth.climbing = true;
	}
	result = sites_judge(evidence, &growth, finding, cause);
	/* Sites can make a leak of growth that is too small for the counters, but not the reverse.
	 */
	if (cause->confirms)
		*trend = (struct trend){ VERDICT_LEAK, growth.rate, NAN, NAN, NAN, true };
	else if (cause->kind == KIND_FRAGMENTATION) /* as any heap in use does, a little */
		*trend = (struct trend){ VERDICT_UNDECIDED, growth.rate, NAN, NAN, NAN, true };
	if (cause->rate == 0 && !growth.climbing)
		cause->kind = KIND_UNKNOWN;
	else if (growth.rate > growth.error && !evidence->piling)
		finding->explained = fmin(1, cause->rate / growth.rate);
	return result;
}

int judge(const struct evidence *evidence, struct finding *finding)
{
	struct trend_rules rules = { evidence->min_span, evidence->noise_bytes };
	struct cause cause = { 0 };
	struct trend trend;
	int result = subject_copy(evidence->subject, &finding->subject);

	if (result == 0)
		result = write_sizes(evidence, finding);
	series_judge(evidence->sizes, &rules, &trend);
	if (result == 0 && evidence->trace)
		result = weigh_trace(evidence, &trend, &cause, finding);
	if (result == 0 && evidence->first_detail && evidence->last_detail &&
	    finding->span_seconds >= evidence->min_span &&
	    !(finding->explained >= HEAP_EXPLAINS_ALL && cause.kind == KIND_HEAP))
		result = weigh_detail(evidence, &trend, &cause, finding);
	if (result < 0)
		return result;
	if (evidence->reclaimable && trend.verdict == VERDICT_LEAK)
		trend.verdict = VERDICT_RECLAIMABLE;
	for (size_t i = 0; trend.verdict != VERDICT_LEAK && i < finding->site_count; i++)
		if (finding->sites[i].role == ROLE_LEAK)
			finding->sites[i].role = ROLE_HINT;
	finding->verdict = trend.verdict;
	finding->kind = cause.kind;
	finding->growing = trend.verdict == VERDICT_UNDECIDED && trend.growing;
	finding->growth_bytes_per_second = trend.bytes_per_second;
	finding->seconds_needed = trend.seconds_needed;
	finding->levelled_off_at = trend.levelled_off_at + evidence->to_wall;
	return write_limit(&evidence->limit, finding);
}
