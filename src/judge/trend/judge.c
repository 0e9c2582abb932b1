/* Turns a history into a verdict: a leak in this life or across lives, or else what is left. */
#include "judge/trend/climb.h"

#define MOST_EARLIER_LIVES 4

/* The buckets from the latest restart or collapse up to `last`. */
static struct life run_ending_with(const struct series *series, const struct bucket *last)
{
	const struct bucket *first = last;

	while (first > series->buckets && !first->restarted && !first->collapsed)
		first--;
	return (struct life){ first, last, first->start, bucket_end(last) };
}

/* A collapse is taken for a restart if it ends a run that was mostly a climb. The end of a job
 * follows a run that was mostly idle. */
static struct life life_ending_with(const struct series *series, const struct bucket *last,
				    const struct trend_rules *rules)
{
	struct life life = run_ending_with(series, last);

	while (life.first > series->buckets && !life.first->restarted) {
		struct life run = run_ending_with(series, life.first - 1);
		struct climb climb;

		if (climb_find_rough(&run, rules, &climb) ||
		    (climb_find(&run, rules, &climb) && climb.start < (run.start + run.end) / 2))
			break;
		life.first = run.first;
		life.start = run.start;
	}
	return life;
}

static struct line fit_means(const struct life *life, double from)
{
	struct view view;

	view_means(life, from, life->end, 32, &view);
	return line_fit(view.points, view.count);
}

/* A leak in the last life stands while the present one keeps its pace. After two lives that grew
 * throughout, it stands until the present one has clearly fallen behind. */
static bool leaks_across_lives(const struct series *series, const struct life *present,
			       const struct trend_rules *rules, struct climb *climb)
{
	struct life life = *present;
	double age = present->end - present->start;
	struct line pace = fit_means(present, present->start + age / 3);
	int leaking = 0, sure = 0;

	for (int i = 0; i < MOST_EARLIER_LIVES && life.first > series->buckets; i++) {
		struct climb earlier;

		life = life_ending_with(series, life.first - 1, rules);
		if (life.end - life.start < rules->min_span)
			continue;
		if (climb_find(&life, rules, &earlier))
			sure++;
		else if (!climb_find_rough(&life, rules, &earlier))
			break;
		if (!leaking++)
			*climb = earlier;
		climb->start = earlier.start;
	}
	if (leaking < 2)
		return sure && age >= rules->min_span &&
		       pace.slope - 2 * pace.slope_error > climb->bytes_per_second / 2;
	return age < (present->start - climb->start) / (8 * leaking) ||
	       pace.slope + 2 * pace.slope_error > climb->bytes_per_second / 3;
}

/* When the series first stayed at or above `level` for `held` seconds. */
static double time_reached(const struct life *life, double level, double held)
{
	double since = NAN;

	for (const struct bucket *bucket = life->first; bucket <= life->last; bucket++) {
		if (bucket->mean < level)
			since = NAN;
		else if (isnan(since))
			since = bucket->start;
		if (bucket_end(bucket) - since >= held)
			break;
	}
	return isnan(since) ? life->end : since;
}

/* When the series was last at or below `level`, before `until`. */
static double time_left(const struct life *life, double level, double until)
{
	double time = life->start;

	for (const struct bucket *bucket = life->first;
	     bucket <= life->last && bucket->start < until; bucket++)
		if (bucket->low <= level)
			time = bucket_time(bucket, bucket->low_place);
	return time;
}

/* What is not a leak is stable unless it has gained more than it ever gave back. Then it is a
 * plateau once it has held its level for a quarter as long as it took to get there. */
static void judge_level(const struct life *life, const struct trend_rules *rules,
			struct trend *trend)
{
	double span = life->end - life->start;
	double recent = MIN(span, MAX(rules->min_span / 2, span / 4));
	double base = life->first->low, level = life->last->low;
	double fall = life_largest_fall(life, life->end, span / 64);
	double gain, slack, reached, wait;
	struct line line = fit_means(life, life->end - recent);
	struct view floors;

	view_floors(life, life->end - recent / 4, life->end, 1, 0, &floors);
	if (floors.count)
		level = floors.points[0].bytes;
	for (const struct bucket *bucket = life->first; bucket <= life->last; bucket++)
		base = MIN(base, bucket->low);
	gain = level - base;
	slack = MAX(least_change(rules, level), gain / 32);
	trend->bytes_per_second = line.slope;
	trend->growing =
		line.slope * recent > MAX(slack, fall) && line.slope > 3 * line.slope_error;
	if (span < rules->min_span) {
		trend->seconds_needed = rules->min_span - span;
		trend->started_at = trend->growing ? life->start : NAN;
		return;
	}
	if (gain <= MAX(MAX(2 * least_change(rules, level), 0.01 * level), 1.5 * fall)) {
		trend->verdict = trend->growing ? VERDICT_UNDECIDED : VERDICT_STABLE;
		trend->seconds_needed = trend->growing ? MAX(rules->min_span, span / 2) : NAN;
		trend->bytes_per_second =
			trend->growing ? line.slope : fit_means(life, life->start).slope;
		return;
	}
	reached = time_reached(life, level - slack, span / 64);
	trend->started_at = time_left(life, base + slack, reached);
	wait = MAX(rules->min_span, (reached - trend->started_at) / 4) - (life->end - reached);
	if (wait > 0) {
		trend->seconds_needed = MAX(wait, rules->min_span / 4);
		return;
	}
	trend->verdict = VERDICT_PLATEAU;
	trend->levelled_off_at = reached;
	trend->bytes_per_second = fit_means(life, reached).slope;
	trend->growing = false;
}

void series_judge(const struct series *series, const struct trend_rules *rules, struct trend *trend)
{
	struct climb climb = { 0 }, across = { 0 };
	struct life life;
	bool leaks;

	*trend = (struct trend){ VERDICT_UNDECIDED, 0, NAN, NAN, NAN, false };
	if (!series->count) {
		trend->seconds_needed = rules->min_span;
		return;
	}
	life = life_ending_with(series, &series->buckets[series->count - 1], rules);
	if (series->count == 1 && life.end - life.start >= rules->min_span) {
		trend->verdict = VERDICT_STABLE;
		return;
	}
	leaks = climb_find(&life, rules, &climb);
	if (life.first > series->buckets && leaks_across_lives(series, &life, rules, &across)) {
		climb = (struct climb){ across.start, (leaks ? climb : across).bytes_per_second };
		leaks = true;
	}
	if (leaks)
		*trend =
			(struct trend){ VERDICT_LEAK, climb.bytes_per_second, climb.start, NAN, NAN,
					true };
	else
		judge_level(&life, rules, trend);
}
