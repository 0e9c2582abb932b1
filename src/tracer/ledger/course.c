/* Decides whether one site grows.
 *
 * With an unbroken record, the evidence is the floor of its outstanding bytes: a queue's is level,
 * a cache's levels off, and a leak's keeps rising. Otherwise it is when the surviving blocks were
 * born: a queue's are all recent, a cache's all early, and a leak's are spread over the whole time.
 * Either way the first quarter of the time is left out, as queues and caches fill then. */
#include "tracer/ledger/records.h"

#include <math.h>

#define LEAST_STEPS 4	  /* separate times that it must be seen to rise */
#define LEAST_BYTES 512	  /* and by this much in all */
#define LEAST_FREES_DUE 3 /* for none to be seen by chance only once in twenty times */
#define ROUNDING 0.03 /* the most by which a told size exceeds the one asked for: a page in 32 */

/* The median slope between points at least a third of the curve apart, which ignores spikes and
 * is not biased by a staircase's flat treads. */
static double median_slope(const struct sample *curve, int count)
{
	double slopes[EPOCHS * EPOCHS / 2];
	int apart = MAX(1, count / 3);
	size_t found = 0;

	for (int i = 0; i < count; i++)
		for (int j = i + apart; j < count; j++)
			slopes[found++] =
				(curve[j].bytes - curve[i].bytes) / (curve[j].time - curve[i].time);
	return median_of(slopes, found);
}

static void conclude(struct site_evidence *site, enum course course, enum doubt doubt)
{
	site->course = course;
	site->doubt = doubt;
}

/* `step` is the size of a typical rise, which sets how unevenly a true leak may arrive. */
static void judge_curve(const struct sample *curve, int count, double step,
			struct site_evidence *site)
{
	double high = curve[0].bytes, drawdown = 0, high_at = curve[0].time, longest_pause = 0;
	double span = curve[count - 1].time - curve[0].time, rise, early, late;
	int steps = 0, third = MAX(1, (count - 1) / 3);

	for (int i = 1; i < count; i++) {
		drawdown = fmax(drawdown, high - curve[i].bytes);
		if (curve[i].bytes <= high)
			continue;
		steps++;
		longest_pause = fmax(longest_pause, curve[i].time - high_at);
		high = curve[i].bytes;
		high_at = curve[i].time;
	}
	site->rate = median_slope(curve, count);
	rise = fmin(site->rate * span, curve[count - 1].bytes - curve[0].bytes);
	early = curve[third].bytes - curve[0].bytes;
	late = curve[count - 1].bytes - curve[count - 1 - third].bytes;
	if (rise < LEAST_BYTES || curve[count - 1].time - high_at > 2 * longest_pause)
		conclude(site, COURSE_BOUNDED, DOUBT_NONE);
	else if (steps < LEAST_STEPS)
		conclude(site, COURSE_UNCLEAR, DOUBT_TOO_RARE);
	else if (drawdown > 0.25 * rise || early <= 0 || late <= 0)
		conclude(site, COURSE_UNCLEAR, DOUBT_UNEVEN);
	else if (late < 0.55 * early && early - late > 2 * sqrt(step * (early + late)))
		conclude(site, COURSE_UNCLEAR, DOUBT_SLOWING);
	else
		conclude(site, COURSE_GROWING, DOUBT_NONE);
}

/* Whole epochs from `since` on. Zeroes are left out of peaks: no resize was seen then. */
static void judge_series(const struct ledger *ledger, const float *series, bool skip_zeroes,
			 double since, double step, struct site_evidence *site)
{
	struct sample curve[EPOCHS];
	int count = 0;

	for (int epoch = (int)ceil(since / ledger->width);
	     epoch < ledger_epoch(ledger, ledger->now); epoch++)
		if (series[epoch] > 0 || !skip_zeroes)
			curve[count++] = (struct sample){ epoch * ledger->width, series[epoch] };
	if (count >= 2 && ledger->now - curve[count - 1].time < (ledger->now - since) / 2)
		judge_curve(curve, count, step, site);
}

static double old_free_rate(const struct ledger *ledger, double since)
{
	int first = ledger_epoch(ledger, since);
	double frees = 0;

	for (int epoch = first; epoch < EPOCHS; epoch++)
		frees += ledger->old_frees[epoch];
	return frees / (ledger->now - first * ledger->width);
}

/* A queue that is longer than the trace frees only blocks from before it. Those are of its own
 * size, and the allocator hands their addresses back to it. A cache that one call path loaded and
 * another refreshes is the same, but the blocks that go are on record. */
static void judge_replacing(const struct ledger *ledger, const struct history *history,
			    struct site_evidence *site)
{
	double frees = 0;

	for (int size = size_class(history->site.smallest);
	     size <= size_class(history->site.largest); size++)
		frees += ledger->old_frees_by_size[size];
	site->reusing = history->recycled > 0.6 * history->site.blocks;
	site->replacing = site->reusing ||
			  history->displaced > 0.5 * site->rate * 0.75 *
						       (ledger->now - ledger->unbroken_since) ||
			  (ledger->sizes_are_told &&
			   frees > 0.5 * site->count_rate * (ledger->now - ledger->first_open));
}

static double largest_fall(const struct ledger *ledger, const struct history *history)
{
	double high = 0, fall = 0;

	for (int epoch = 0; epoch <= ledger_epoch(ledger, ledger->now); epoch++) {
		high = fmax(high, history->site.floors[epoch]);
		fall = fmax(fall, high - history->site.floors[epoch]);
	}
	return fall;
}

static void judge_floors(const struct ledger *ledger, const struct history *history,
			 double min_span, struct site_evidence *site)
{
	double span = ledger->now - ledger->unbroken_since;
	double since = ledger->now - 0.75 * span, step = site->bytes / site->count;

	if (history->site.blocks < LEAST_STEPS) /* its rises are resizes, not whole blocks */
		step = 0;
	judge_series(ledger, history->site.floors, false, since, step, site);
	if (site->course != COURSE_GROWING && 0.4 * span >= min_span) { /* it may have begun late */
		struct site_evidence recent = *site;

		judge_series(ledger, history->site.floors, false, ledger->now - 0.4 * span, step,
			     &recent);
		if (recent.course == COURSE_GROWING && site->doubt != DOUBT_SLOWING)
			*site = recent;
	}
	if (site->course == COURSE_GROWING && site->bytes < 3 * largest_fall(ledger, history))
		conclude(site, COURSE_UNCLEAR, DOUBT_EMPTIED);
	site->resized = step == 0;
	site->count_rate = step > 0 ? site->rate / step : 0;
	if (step > 0)
		judge_replacing(ledger, history, site);
	site->doubtful = site->replacing || (step > 0 && !ledger->sizes_are_told &&
					     old_free_rate(ledger, since) > 0.5 * site->count_rate);
}

struct cohort {
	double rate, error; /* bytes a second */
	double drag;
	int watched, steps; /* epochs that had a burst, and that have survivors */
};

/* The rate at which survivors were born between two shares of the time watched. Its error comes
 * from how much the epochs disagree, so it allows for blocks that arrive together. */
static struct cohort cohort_of(const struct ledger *ledger, const float *born, double from,
			       double to)
{
	double span = ledger->now - ledger->first_open, bytes = 0, exposure = 0, squares = 0;
	int first = ledger_epoch(ledger, ledger->first_open + from * span);
	int end = to < 1 ? ledger_epoch(ledger, ledger->first_open + to * span) : EPOCHS;
	struct cohort cohort = { .drag = ledger_drag(ledger, first, end) };

	for (int epoch = first; epoch < end; epoch++) {
		bytes += born[epoch];
		exposure += ledger->exposure[epoch];
		cohort.watched += ledger->exposure[epoch] > 0;
		cohort.steps += born[epoch] > 0;
	}
	if (exposure <= 0)
		return cohort;
	cohort.rate = bytes / exposure;
	for (int epoch = first; epoch < end; epoch++)
		squares += pow(born[epoch] - cohort.rate * ledger->exposure[epoch], 2);
	cohort.error =
		cohort.watched > 1
			? 2.1 * sqrt(squares * cohort.watched / (cohort.watched - 1)) / exposure
			: cohort.rate;
	return cohort;
}

/* Bursts hold a target back more when its host is busier, which must not look like a site that
 * slows. The judge allows for the overall slowdown. */
static struct cohort even_cohort_of(const struct ledger *ledger, const float *born, double from,
				    double to, double slowdown)
{
	struct cohort cohort = cohort_of(ledger, born, from, to);

	if (!(slowdown > 1))
		cohort.drag = 1;
	cohort.rate *= cohort.drag;
	cohort.error *= cohort.drag;
	return cohort;
}

/* The drag is an estimate too, so it may clear a site of slowing but not convict it. */
static struct cohort as_seen(struct cohort even)
{
	return (struct cohort){ even.rate / even.drag, even.error / even.drag };
}

static bool has_slowed(struct cohort early, struct cohort last)
{
	return last.rate < 0.5 * early.rate &&
	       early.rate - last.rate > hypot(early.error, last.error);
}

/* Many of its blocks have changed, and if they had been freed, bursts might well have missed it. */
static bool may_be_reused(const struct history *history, double coverage)
{
	return history->changed > 0.2 * history->site.blocks &&
	       history->changed * coverage < LEAST_FREES_DUE;
}

/* Chooses the blocks that count as alive, and returns the share of those that really are. A free
 * between bursts is seen with a chance of at least `coverage`, so each one seen stands for more. */
static double survival_of(const struct ledger *ledger, const struct history *history,
			  double coverage, const float **born, struct site_evidence *site)
{
	const struct site_record *record = &history->site;
	double unseen = record->seen_deaths * (1 - coverage) / coverage;
	uint32_t alive = record->blocks;

	*born = history->born;
	if (ledger->frees_unseen) /* looks have settled it */
		return 1;
	if (unseen + record->found_deaths < 0.2 * alive) {
		/* Hardly any are freed, so those that changed are in use: if there was the chance
		 * to see otherwise. */
		site->doubtful |= may_be_reused(history, coverage);
		return 1 - unseen / alive;
	}
	/* Many are freed, so those that changed were reused. Others may be reused and look the
	 * same. */
	*born = history->intact;
	site->doubtful = true;
	if (history->still == 0)
		return coverage > 0.5 ? fmax(0, 1 - unseen / alive) : 0;
	return fmax(0, 1 - record->still_deaths * (1 - coverage) / coverage / history->still);
}

/* Uneven gaps between bursts widen a rate's error, but leave no doubt that a site grows if many
 * bursts left blocks of it: unless those are just the few in use when each burst ended. */
static bool is_frequent(const struct history *history, const struct cohort *cohort)
{
	return cohort->steps >= 2 * LEAST_STEPS &&
	       history->site.blocks > 0.02 * (double)history->site.allocations;
}

static void judge_survivors(const struct ledger *ledger, const struct history *history,
			    double slowdown, struct site_evidence *site)
{
	const float *born;
	double coverage = ledger_coverage(ledger).share / fmax(1, slowdown);
	double survival = survival_of(ledger, history, coverage, &born, site), bytes = 0;
	struct cohort early = even_cohort_of(ledger, born, 0.2, 0.5, slowdown);
	struct cohort middle = even_cohort_of(ledger, born, 0.5, 0.8, slowdown);
	struct cohort last = even_cohort_of(ledger, born, 0.8, 1, slowdown);
	struct cohort mature = even_cohort_of(ledger, born, 0.2, 0.8, slowdown);
	struct cohort whole = even_cohort_of(ledger, born, 0.2, 1, slowdown);
	double step = site->bytes / site->count;
	/* The youngest have had little time to be freed, so they may lower the rate but not raise
	 * it. */
	const struct cohort *best = whole.rate < mature.rate + mature.error ? &whole : &mature;

	for (int epoch = 0; epoch < EPOCHS; epoch++)
		bytes += born[epoch];
	site->bytes = bytes * survival;
	site->count = step > 0 ? site->bytes / step : site->count;
	site->rate = best->rate * survival;
	site->rate_error = best->error * survival;
	site->count_rate = step > 0 ? site->rate / step : 0;
	if (!ledger->frees_unseen)
		judge_replacing(ledger, history, site);
	site->doubtful |= site->replacing;
	/* A stretch with no burst in it is no evidence of a change. */
	for (struct cohort *const *part = (struct cohort *[]){ &early, &middle, &last, NULL };
	     *part; part++)
		if (!(*part)->watched)
			**part = mature;
	if (survival >= 0.3 && mature.watched < LEAST_STEPS)
		conclude(site, COURSE_UNCLEAR, DOUBT_TOO_BRIEF);
	else if (survival < 0.3 || mature.rate * ledger->now < LEAST_BYTES ||
		 mature.rate < 0.15 * last.rate ||
		 (last.rate == 0 && mature.steps > 2 * LEAST_STEPS))
		conclude(site, COURSE_BOUNDED, DOUBT_NONE);
	else if (mature.steps < LEAST_STEPS ||
		 (best->error > 0.75 * best->rate && !is_frequent(history, &mature)))
		conclude(site, COURSE_UNCLEAR, DOUBT_TOO_RARE);
	else if (early.rate < 0.2 * middle.rate || middle.rate == 0 || last.rate == 0)
		conclude(site, COURSE_UNCLEAR, DOUBT_UNEVEN);
	else if (has_slowed(early, last) && has_slowed(as_seen(early), as_seen(last)))
		conclude(site, COURSE_UNCLEAR, DOUBT_SLOWING);
	else if (born == history->born && may_be_reused(history, coverage))
		conclude(site, COURSE_UNCLEAR, DOUBT_REWRITTEN);
	else
		conclude(site, COURSE_GROWING, DOUBT_NONE);
}

/* Where every birth was seen, the survivors add up to a curve, whose slope a stall changes far less
 * than it does a cohort's rate. If blocks die, the youngest have yet to, and are left out. */
static void measure_survivors(const struct ledger *ledger, const struct history *history,
			      struct site_evidence *site)
{
	double span = ledger->now - ledger->unbroken_since, bytes = 0, rate;
	int first = (int)ceil((ledger->unbroken_since + 0.1 * span) / ledger->width), count = 0;
	int last = ledger_epoch(ledger, ledger->now - (site->frees > 0 ? 0.2 * span : 0));
	struct sample curve[EPOCHS];

	for (int epoch = first; epoch <= last; epoch++) {
		curve[count++] = (struct sample){ epoch * ledger->width, bytes };
		bytes += history->born[epoch];
	}
	rate = median_slope(curve, count);
	if (rate <= 0)
		return;
	site->count_rate *= rate / site->rate;
	site->rate = rate;
}

/* Between bursts a growing block moves and grows unseen, but each resize that is seen shows its
 * whole size. */
static void judge_resizes(const struct ledger *ledger, const struct history *history,
			  struct site_evidence *site)
{
	struct site_evidence resized = { 0 };
	double largest = (double)history->site.largest;

	judge_series(ledger, history->site.peaks, true,
		     ledger->first_open + 0.25 * (ledger->now - ledger->first_open), 0, &resized);
	if (resized.course != COURSE_GROWING)
		return;
	conclude(site, COURSE_GROWING, DOUBT_NONE);
	site->rate = resized.rate;
	site->rate_error = site->count_rate = 0;
	site->bytes = largest;
	site->count = 1;
	site->resized = site->doubtful = true;
}

static void judge_keeping(const struct ledger *ledger, const struct history *history,
			  struct site_evidence *site)
{
	double span = ledger->now - ledger->first_open;
	int end = ledger_epoch(ledger, ledger->first_open + 0.8 * span);

	for (int epoch = ledger_epoch(ledger, ledger->first_open + 0.2 * span); epoch < end;
	     epoch++)
		site->moments |= (uint32_t)(history->intact[epoch] > 0) << epoch;
	site->keeps = (!site->doubtful || site->frees == 0) &&
		      __builtin_popcount(site->moments) >= 2 &&
		      (site->course == COURSE_GROWING ||
		       (site->frees == 0 &&
			(site->doubt == DOUBT_TOO_RARE || site->doubt == DOUBT_UNEVEN)));
}

void history_assess(const struct ledger *ledger, const struct history *history,
		    const struct assess_rules *rules, struct site_evidence *site)
{
	struct coverage coverage = ledger_coverage(ledger);

	site->marks = history->site.marks;
	site->allocations = history->site.allocations;
	site->frees = history->site.frees + history->site.found_deaths;
	site->smallest = history->site.smallest;
	site->largest = history->site.largest;
	site->kept = history->site.blocks;
	site->oldest = history->oldest;
	site->count = history->count;
	site->merged = history->members > 1;
	site->estimated = !coverage.exact || ledger->sample_bytes > 0;
	for (int epoch = 0; epoch < EPOCHS; epoch++)
		site->bytes += history->born[epoch];
	if (coverage.span < rules->min_span || coverage.share <= 0) {
		conclude(site, COURSE_UNCLEAR, DOUBT_TOO_BRIEF);
		return;
	}
	if (coverage.exact && !ledger->frees_unseen) {
		judge_floors(ledger, history, rules->min_span, site);
		if (ledger->sample_bytes > 0)
			site->rate_error = 2 * site->rate / sqrt(history->site.blocks);
	} else {
		judge_survivors(ledger, history, rules->slowdown, site);
		if (coverage.exact && site->course == COURSE_GROWING)
			measure_survivors(ledger, history, site);
		judge_resizes(ledger, history, site);
	}
	judge_keeping(ledger, history, site);
	if (site->course == COURSE_BOUNDED)
		site->rate = site->rate_error = site->count_rate = 0;
	if (!site->estimated)
		site->rate_error = 0;
}

void ledger_measure_heap(const struct ledger *ledger, struct heap_sight *sight)
{
	float net[EPOCHS], told[EPOCHS], blocks[EPOCHS];
	struct cohort cohort;

	for (int epoch = 0; epoch < EPOCHS; epoch++) {
		net[epoch] = (float)ledger->net_bytes[epoch];
		blocks[epoch] = (float)ledger->net_blocks[epoch];
		told[epoch] = (float)ledger->told_bytes[epoch];
	}
	cohort = cohort_of(ledger, net, 0.2, 1);
	sight->exact = ledger_coverage(ledger).exact;
	sight->net_rate =
		ledger->sizes_are_told && cohort.watched >= LEAST_STEPS ? cohort.rate : NAN;
	sight->net_rate_error = cohort.error + ROUNDING * cohort_of(ledger, told, 0.2, 1).rate;
	cohort = cohort_of(ledger, blocks, 0.2, 1);
	sight->most_count_change =
		cohort.watched >= LEAST_STEPS ? fabs(cohort.rate) + cohort.error : NAN;
}
