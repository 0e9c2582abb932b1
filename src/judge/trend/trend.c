/* Turns a history into a verdict: growth in this life or across lives, or else what is left. */
#include "judge/thresholds.h"
#include "judge/trend/daily.h"
#include "judge/trend/drift.h"
#include "judge/trend/past.h"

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

/* What does not grow is stable unless it has gained more than it ever gave back. Then it is a
 * plateau once it has held its level for a quarter as long as it took to get there. The time that
 * it needs is given only where waiting is likely to settle it. */
static void judge_level(const struct life *life, const struct trend_rules *rules,
			struct trend *trend)
{
	double span = life->end - life->start;
	double recent = MIN(span, MAX(rules->min_span / 2, span / 4));
	double base = life->first->low, level = life->last->low;
	double fall = life_largest_fall(life, life->end, span / 64);
	double gain, slack, reached, held, due;
	struct line line = line_of_means(life, life->end - recent, 32);
	struct view floors;

	view_floors(life, life->end - recent / 4, life->end, 1, 0, &floors);
	if (floors.count)
		level = floors.points[0].bytes;
	for (const struct bucket *bucket = life->first; bucket <= life->last; bucket++)
		base = MIN(base, bucket->low);
	gain = level - base;
	slack = MAX(least_change(rules, level), gain / 32);
	*trend = (struct trend){ VERDICT_UNDECIDED, line.slope, NAN, NAN, NAN };
	trend->rises = line.slope * recent > MAX(slack, fall) && line.slope > 3 * line.slope_error;
	if (span < rules->min_span)
		trend->seconds_needed = rules->min_span - span;
	if (span < rules->min_span || trend->rises)
		return;
	if (gain <= MAX(MAX(2 * least_change(rules, level), 0.01 * level), 1.5 * fall)) {
		trend->verdict = VERDICT_STABLE;
		trend->bytes_per_second = line_of_means(life, life->start, 32).slope;
		return;
	}
	reached = time_reached(life, level - slack, span / 64);
	held = life->end - reached;
	due = MAX(MAX(rules->min_span, LEAST_PLATEAU_SECONDS),
		  (reached - time_left(life, base + slack, reached)) / 4);
	if (held < due) {
		trend->seconds_needed = held >= due / 2 ? due - held : NAN;
		return;
	}
	trend->verdict = VERDICT_PLATEAU;
	trend->levelled_off_at = reached;
	trend->bytes_per_second = line_of_means(life, reached, 32).slope;
}

static bool nears_limit(const struct life *life, const struct trend_rules *rules,
			const struct climb *climb, double reach)
{
	return rules->room > 0 && rules->room / climb->bytes_per_second <
					  MIN(reach * (life->end - climb->start), LONGEST_REACH);
}

static bool calls_for_action(const struct life *life, const struct trend_rules *rules,
			     const struct climb *climb)
{
	return (climb_is_large(life, rules, climb) && climb_goes_on(life, rules, climb)) ||
	       nears_limit(life, rules, climb, FORECAST_REACH);
}

/* It takes a steady climb, or a limit close by, to begin an episode, which then lasts until growth
 * has stopped. */
static void judge_life(const struct life *life, const struct trend_rules *rules,
		       struct trend *trend)
{
	struct climb before = { trend->started_at, trend->bytes_per_second }, climb;
	bool lasts =
		trend->steady && trend->precedent != PRECEDENT_GREW && before.start >= life->start;
	bool leaked = lasts && trend->verdict == VERDICT_LEAK;

	if (climb_find(life, rules, &climb) && !climb_has_stopped(life, rules, &climb)) {
		*trend = trend_of_growth(leaked || calls_for_action(life, rules, &climb),
					 lasts && climb.bytes_per_second <
								 2 * before.bytes_per_second
						 ? MIN(before.start, climb.start)
						 : climb.start,
					 climb.bytes_per_second);
	} else if (lasts && !climb_has_stopped(life, rules, &before) &&
		   (leaked || climb_goes_on(life, rules, &before))) {
		*trend = trend_of_growth(leaked, before.start, before.bytes_per_second);
	} else if (drift_find(life, rules, &climb) && !climb_has_stopped(life, rules, &climb)) {
		leaked |= nears_limit(life, rules, &climb, DRIFT_REACH) &&
			  climb_goes_on(life, rules, &climb);
		*trend = trend_of_growth(leaked, climb.start, climb.bytes_per_second);
		trend->steady = leaked;
	} else {
		judge_level(life, rules, trend);
	}
}

void series_judge(const struct series *series, const struct trend_rules *rules, struct trend *trend)
{
	struct life life;

	if (!series->count) {
		*trend = (struct trend){ VERDICT_UNDECIDED, 0, NAN, NAN, rules->min_span };
		return;
	}
	life = life_ending_with(series, &series->buckets[series->count - 1], rules);
	if (series->count == 1 && life.end - life.start >= rules->min_span) {
		*trend = (struct trend){ VERDICT_STABLE, 0, NAN, NAN, NAN };
		return;
	}
	judge_life(&life, rules, trend);
	past_weigh(series, &life, rules, trend);
}

/* Judges the history as it stood from `due` on. Each step is `stride` of the time that is left. */
static void replay(const struct series *series, const struct trend_rules *rules, double due,
		   double stride, struct trend *trend)
{
	double span = series->last_time - series_first_time(series);
	struct series earlier = *series;

	*trend = (struct trend){ 0 };
	for (earlier.count = 1; earlier.count < series->count; earlier.count++) {
		earlier.last_time = bucket_end(&series->buckets[earlier.count - 1]);
		if (earlier.last_time < due)
			continue;
		series_judge(&earlier, rules, trend);
		due = earlier.last_time +
		      MAX(span / 512, (series->last_time - earlier.last_time) * stride);
	}
	series_judge(series, rules, trend);
}

/* The last quarter is enough for most. Under a daily cycle, growth is a leak at some hours before
 * it is at all of them, and a leak lasts until it stops: so days of growth get a closer look. */
void series_review(const struct series *series, const struct trend_rules *rules,
		   struct trend *trend)
{
	double span = series->last_time - series_first_time(series);
	struct trend closer;

	replay(series, rules, series->last_time - span / 4, 0.25, trend);
	if (!trend->growing || trend->verdict == VERDICT_LEAK || span < DAY_SECONDS)
		return;
	replay(series, rules, series->last_time - span / 2, 0, &closer);
	if (closer.verdict == VERDICT_LEAK)
		*trend = closer;
}
