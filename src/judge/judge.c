/* Weighs one subject's evidence: its sizes first, then its sites, then its page tables. */
#include "judge/judge.h"

#include "judge/accept.h"
#include "judge/descriptors.h"
#include "judge/heap/heap.h"
#include "judge/ruling.h"
#include "judge/shift.h"
#include "judge/sites/sites.h"
#include "judge/thresholds.h"

/* Lazy freeing, copy-on-write and shared memory look like other things to the probes. */
static int weigh_detail(const struct evidence *evidence, struct trend *trend, struct cause *cause,
			struct finding *finding)
{
	const struct memory_detail *first = evidence->first_detail, *last = evidence->last_detail;
	struct shift shift = shift_between(first, last);
	double span = last->time - first->time;
	bool leaks = trend->steady;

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
		*trend = trend_of_growth(false, NAN, (shift.copied + shift.size) / span);
		cause->kind = KIND_COPY_ON_WRITE;
		return REMARK(&finding->notes, "pages_being_copied")
			       ?: finding_add_counter(finding, "private", true,
						      (double)last->private_dirty,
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
		.climbing = trend->steady,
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
	/* Sites can make a leak of growth that is too small for the counters. They can refute only
	 * fragmentation, which any heap in use has a little of. */
	if (cause->confirms || cause->kind == KIND_FRAGMENTATION)
		*trend = trend_of_growth(cause->confirms, trend->started_at, growth.rate);
	if (cause->clears && trend->verdict == VERDICT_UNDECIDED && !trend->growing)
		*trend = (struct trend){ VERDICT_STABLE, 0, NAN, NAN, NAN };
	if (cause->lost && cause->rate == 0 && !growth.climbing)
		trend->bytes_per_second = 0; /* any was that of starting up */
	else if (cause->rate == 0 && !growth.climbing)
		cause->kind = KIND_UNKNOWN;
	else if (growth.rate > growth.error && !evidence->piling)
		finding->explained = fmin(1, cause->rate / growth.rate);
	return result;
}

static double native_rate(const struct cause *cause, const struct trend *trend)
{
	return cause->kind == KIND_UNKNOWN || cause->kind == KIND_HEAP ? cause->rate
								       : trend->bytes_per_second;
}

static int add_descriptors(const struct evidence *evidence, const struct ruling *memory,
			   struct finding *finding)
{
	const struct descriptor_evidence *seen = &evidence->descriptors;
	struct trend_rules rules =
		descriptors_rules(evidence->min_span, seen->last, seen->counts->last_bytes);
	struct descriptor_ruling ruling;
	struct trend trend;

	series_review(seen->counts, &rules, &trend);
	descriptors_judge(evidence, &trend, &ruling);
	descriptors_weigh(&ruling, memory, limit_room(&evidence->limit));
	ruling.leads &= evidence->known_growth == 0; /* the trace was made to explain that */
	return descriptors_write(&ruling, evidence, finding);
}

int judge(const struct evidence *evidence, struct finding *finding)
{
	const struct limit *limit = &evidence->limit;
	struct trend_rules rules = { evidence->min_span, evidence->noise_bytes,
				     .room = limit->bytes ? MAX(limit_room(limit), 1) : 0,
				     .hides_restarts = evidence->hides_restarts };
	struct ruling ruling = { .seconds_to_limit = NAN };
	struct trend *trend = &ruling.trend;
	struct cause cause = { 0 };
	struct heap_ruling heap;
	enum heap_bearing bearing = HEAP_ASIDE;
	int result = ruling_begin(evidence, finding);

	series_review(evidence->sizes, &rules, trend);
	if (result == 0 && evidence->trace)
		result = weigh_trace(evidence, trend, &cause, finding);
	if (result == 0 && evidence->first_detail && evidence->last_detail &&
	    finding->span_seconds >= evidence->min_span &&
	    !(finding->explained >= HEAP_EXPLAINS_ALL && cause.kind == KIND_HEAP))
		result = weigh_detail(evidence, trend, &cause, finding);
	if (evidence->reclaimable && trend->steady)
		trend->verdict = VERDICT_RECLAIMABLE;
	else if (trend->rises && trend->bytes_per_second > 0)
		ruling.seconds_to_limit = limit_seconds(limit, trend->bytes_per_second);
	ruling.kind = cause.kind;
	if (result == 0 && evidence->heap && (result = heap_judge(evidence, &heap)) == 0)
		bearing = heap_weigh(&heap, evidence, native_rate(&cause, trend), &ruling);
	if (evidence->may_pile &&
	    (trend->verdict == VERDICT_STABLE || trend->verdict == VERDICT_PLATEAU))
		*trend =
			(struct trend){ VERDICT_UNDECIDED, trend->bytes_per_second, NAN, NAN, NAN };
	if (result == 0)
		result = ruling_write(&ruling, evidence, finding) ?: ruling_withdraw_blame(finding);
	if (result == 0 && evidence->heap)
		result = heap_write(&heap, bearing, evidence, finding);
	if (result == 0 && evidence->descriptors.counts)
		result = add_descriptors(evidence, &ruling, finding);
	if (result == 0 && bearing == HEAP_LEADS && !finding->heap.meets_limit &&
	    ruling.seconds_to_limit * FASTER_FACTOR < limit_seconds(limit, trend->bytes_per_second))
		result = REMARK(&finding->notes, "forecast_follows_size",
				limit_room(limit) / ruling.seconds_to_limit);
	suppressions_apply(evidence->suppressions, finding);
	return result;
}
