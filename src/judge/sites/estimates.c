#include "judge/sites/estimates.h"

#include "judge/thresholds.h"

static bool is_slowed(const struct site_evidence *site)
{
	return site->source == SOURCE_MALLOC && !site->resized && site->estimated;
}

/* Bytes that were fitted to the gain follow a rate only towards it, or they would be corrected
 * twice. */
static void scale(const struct hearing *hearing, struct site_evidence *site, double factor)
{
	double fit = hearing->bytes_fit, bytes_factor = site->resized ? 1 : factor;

	if (fit > 0 && is_slowed(site))
		bytes_factor = fmin(fmax(factor, fmin(1, fit)), fmax(1, fit));
	site->rate *= factor;
	site->count_rate *= factor;
	site->bytes *= bytes_factor;
	site->count *= bytes_factor;
}

/* The part of the growth that is likely to be this site's, whether or not it is blamed. */
static double likely_rate(const struct site_evidence *site)
{
	if (site->source != SOURCE_MALLOC || site->reusing || site->merged)
		return 0;
	if ((site->course == COURSE_GROWING && !site->doubtful) || site->frees == 0)
		return blame_footprint_rate(site);
	return fmax(0, site->rate - site->rate_error);
}

/* A slowdown is itself an estimate: it may bring rates up to the measured growth, and bytes up to
 * the measured gain, but never past them. */
void estimates_scale(struct hearing *hearing, struct trace_evidence *trace, double gain)
{
	double slowdown = trace->heap.slowdown, rate = 0, factor, bytes_factor;
	double bytes = blame_footprint(trace->unlisted.bytes, trace->unlisted.count);

	if (!(slowdown > 1))
		return;
	FOR_EACH_CLAIM (claim, hearing) {
		const struct site_evidence *site = &claim->site;

		rate += likely_rate(site);
		if (site->source == SOURCE_MALLOC && !site->merged)
			bytes += blame_footprint(site->bytes, site->count);
	}
	factor = rate > 0 ? fmin(slowdown, fmax(1, hearing->growth.rate / rate)) : 1;
	bytes_factor = fmin(slowdown, fmax(1, gain / fmax(bytes, 1)));
	FOR_EACH_CLAIM (claim, hearing) {
		struct site_evidence *site = &claim->site;

		if (!is_slowed(site))
			continue;
		site->rate *= factor;
		site->count_rate *= factor;
		site->rate_error *= factor;
		site->bytes *= bytes_factor;
		site->count *= bytes_factor;
	}
	if (trace->heap.exact)
		return;
	hearing->bytes_fit = fmax(gain, 0) / fmax(bytes * bytes_factor, 1);
	trace->unlisted.rate *= factor;
	trace->unlisted.bytes *= bytes_factor;
	trace->unlisted.count *= bytes_factor;
	/* Sites are held against these, which the same bursts measured. */
	trace->heap.net_rate *= factor;
	trace->heap.net_rate_error *= factor;
	trace->heap.most_count_change *= factor;
}

/* Go's samples are of its live heap, which may grow while the process does not. */
static bool rests_on_counters(const struct site_evidence *site)
{
	return site->estimated && site->source != SOURCE_GO_HEAP;
}

/* How far a blamed site's rate may be from the truth, in bytes a second. */
static double leeway_of(const struct hearing *hearing, const struct claim *claim, bool upwards)
{
	const struct heap_sight *heap = &hearing->trace->heap;
	const struct site_evidence *site = &claim->site;

	if (claim->role != ROLE_LEAK || !rests_on_counters(site))
		return 0;
	if (!upwards)
		return fmin(1.5 * site->rate_error, MOST_SHARE * site->rate);
	if (hearing->trace->managed) /* its own heap may be the rest of the growth */
		return 0;
	if (site->source != SOURCE_MALLOC || site->resized || heap->exact)
		return site->rate_error;
	/* A burst ends with as much undone as its probes took. */
	return site->rate_error +
	       site->rate * (heap->slowdown > 1 ? MOST_LAG : fmin(heap->demand, MOST_LAG));
}

static void move(struct hearing *hearing, struct claim *claim, double factor)
{
	if (claim->role == ROLE_LEAK)
		hearing->cause.rate += (factor - 1) * blame_footprint_rate(&claim->site);
	if (fabs(factor - 1) > NOTABLE_FIT && claim->role == ROLE_LEAK && !claim->reason)
		claim->reason = REASON_FITTED;
	scale(hearing, &claim->site, factor);
}

static void reconcile(struct hearing *hearing)
{
	double gap = hearing->growth.rate - hearing->cause.rate, leeway = 0;
	bool upwards = gap > 0;

	FOR_EACH_CLAIM (claim, hearing) {
		leeway += leeway_of(hearing, claim, upwards);
		if (upwards && claim->role == ROLE_HINT && claim->site.source == SOURCE_MALLOC &&
		    !claim->site.replacing) /* it may be the rest */
			gap = fmax(0, gap - claim->site.rate);
	}
	if (!hearing->growth.climbing || fabs(gap) >= leeway)
		return;
	FOR_EACH_CLAIM (claim, hearing) {
		double part = gap * leeway_of(hearing, claim, upwards) / leeway;
		double share = part != 0 ? part / blame_footprint_rate(&claim->site) : 0;

		claim->site.rate_error =
			fmax(claim->site.rate_error, fabs(share) * claim->site.rate);
		move(hearing, claim, 1 + share);
	}
}

/* What a pool holds is estimated too, even if every mapping was seen: most of it is only reserved.
 */
static bool is_bound(const struct hearing *hearing, const struct claim *claim)
{
	if (claim->role != ROLE_LEAK &&
	    (claim->site.source == SOURCE_MMAP || claim->site.source == SOURCE_FAULT))
		return true;
	return rests_on_counters(&claim->site) && !blame_is_certain(hearing, &claim->site);
}

/* The blamed sites share one measurement. The others are alternatives, so each may have it all. */
void estimates_fit(struct hearing *hearing, double size)
{
	double growth = fmax(0, hearing->growth.rate), blamed = 0;

	reconcile(hearing);
	FOR_EACH_CLAIM (claim, hearing)
		blamed +=
			claim->role == ROLE_LEAK && is_bound(hearing, claim) ? claim->site.rate : 0;
	FOR_EACH_CLAIM (claim, hearing) {
		struct site_evidence *site = &claim->site;
		double claimed = claim->role == ROLE_LEAK ? blamed : site->rate;

		if (!is_bound(hearing, claim))
			continue;
		if (claimed > growth && claim->role == ROLE_LEAK)
			move(hearing, claim, growth / claimed);
		else if (claimed >
			 growth) /* it may hold its bytes all the same, in others' place */
			site->rate = growth;
		site->rate_error = fmin(site->rate_error, growth);
		if (site->bytes > size) {
			site->count = fmax(1, site->count * size / site->bytes);
			site->bytes = size;
		}
	}
}
