#include "judge/trend/drift.h"

#include "judge/thresholds.h"
#include "judge/trend/daily.h"

enum { SLICES = 12, FEWEST_SLICES = 6, PAUSE_SLICES = 32 };

/* Kendall's tau: 1 if each point is above all before it, 0 for no order, and -1 for a fall. */
static double order_of(const struct view *view)
{
	double score = 0, count = (double)view->count;

	for (size_t i = 0; i < view->count; i++)
		for (size_t j = 0; j < i; j++)
			score += (view->points[i].bytes > view->points[j].bytes) -
				 (view->points[i].bytes < view->points[j].bytes);
	return 2 * score / (count * (count - 1));
}

static bool drifts(const struct view *view, const struct trend_rules *rules, double length,
		   double *slope)
{
	struct line whole = line_fit(view->points, view->count);
	struct line late = line_fit(view->points + view->count / 2, (view->count + 1) / 2);

	*slope = MIN(whole.slope, late.slope); /* a warm-up may be part of the whole */
	return view->count >= FEWEST_SLICES && order_of(view) >= DRIFT_ORDER &&
	       whole.slope * length >
		       MAX(2 * least_change(rules, whole.bytes),
			   (length < LONG_SECONDS ? DRIFT_GAIN : LONG_DRIFT_GAIN) * whole.bytes) &&
	       late.slope > HALF_PACE * whole.slope;
}

bool drift_find(const struct life *life, const struct trend_rules *rules, struct climb *climb)
{
	double span = life->end - life->start, length = span;
	struct view floors, means;

	for (; length >= MAX(DRIFT_SHARE * span, rules->min_span) && span > 0; length *= SHRINK) {
		climb->start = life->end - length;
		view_floors(life, climb->start, life->end, SLICES, 0, &floors);
		view_means(life, climb->start, life->end, SLICES, &means);
		if (drifts(&means, rules, length, &climb->bytes_per_second) ||
		    drifts(&floors, rules, length, &climb->bytes_per_second))
			return true;
	}
	return false;
}

bool climb_is_large(const struct life *life, const struct trend_rules *rules,
		    const struct climb *climb)
{
	double length = life->end - climb->start, share = length / (life->end - life->start);
	double factor = length >= PERSISTENT_SECONDS ? PERSISTENT_FACTOR
			: length >= LONG_SECONDS     ? LONG_FACTOR
						     : LASTING_FACTOR;
	struct line late = line_of_means(life, life->end - length / 8, 8);
	double base = late.bytes - climb->bytes_per_second * (late.time - climb->start);
	struct view before = { .count = 0 };

	if (length < LASTING_SPANS * rules->min_span || share < LASTING_SHARE)
		factor = SUDDEN_FACTOR;
	if (share < OUTLASTING)
		view_means(life, life->start, climb->start, 16, &before);
	for (size_t i = 0; i < before.count; i++)
		base = MAX(base, before.points[i].bytes);
	return late.bytes + rules->besides > factor * (base + rules->besides);
}

bool climb_goes_on(const struct life *life, const struct trend_rules *rules,
		   const struct climb *climb)
{
	double recent = MAX((life->end - climb->start) / 6, rules->min_span / 2);

	return line_of_means(life, life->end - recent, 8).slope >
	       HALF_PACE * climb->bytes_per_second;
}

/* Whether its last quarter is level beyond doubt, which neither side of a cycle is. */
static bool is_level(const struct life *life, const struct trend_rules *rules,
		     const struct climb *climb)
{
	double length = life->end - climb->start;
	struct line means = line_of_means(life, life->end - length / 4, 16);
	struct line floors = line_of_floors(life, life->end - length / 4, 8);

	return length > 2 * rules->min_span && MIN(fabs(means.slope) + 2 * means.slope_error,
						   fabs(floors.slope) + 2 * floors.slope_error) <
						       STILL_PACE * climb->bytes_per_second;
}

/* When a level last rose by a step, and the longest that it had waited for one before. */
struct pauses {
	double step, record, record_at, longest;
};

static void note_level(struct pauses *pauses, double bytes, double from, double to)
{
	if (bytes <= pauses->record + pauses->step)
		return;
	pauses->longest = fmax(pauses->longest, from - pauses->record_at);
	pauses->record = bytes;
	pauses->record_at = to;
}

static bool has_long_pause(const struct life *life, const struct trend_rules *rules,
			   const struct climb *climb, const struct pauses *pauses)
{
	double usual = MAX(pauses->longest, pauses->step / climb->bytes_per_second);
	double least = MAX(rules->min_span / 2, LEAST_PAUSE_SHARE * (life->end - climb->start));

	return life->end - pauses->record_at >= MAX(LONG_PAUSE * usual, least) &&
	       line_of_floors(life, pauses->record_at, 4).slope <
		       STILL_PACE * climb->bytes_per_second;
}

/* Whether it has rested about as long before, as a leak does that only the day's work feeds. */
static bool is_usual_rest(const struct life *life, const struct climb *climb,
			  const struct pauses *pauses)
{
	return life->end - climb->start >= PERSISTENT_SECONDS &&
	       MAX(life->end - pauses->record_at, (life->end - climb->start) / 4) <
		       USUAL_REST * pauses->longest;
}

/* Peaks show soon that a clean climb has stopped. Floors show it later, whatever the spikes. */
bool climb_has_stopped(const struct life *life, const struct trend_rules *rules,
		       const struct climb *climb)
{
	double length = life->end - climb->start, slice = length / PAUSE_SLICES;
	struct pauses peaks = { least_change(rules, life->last->mean), -INFINITY, NAN };
	struct pauses floors = { MAX(peaks.step, climb->bytes_per_second * slice), -INFINITY, NAN };
	struct view view;

	for (const struct bucket *bucket = life->first; bucket <= life->last; bucket++)
		if (bucket_end(bucket) >= climb->start + length / 4)
			note_level(&peaks, bucket->high, bucket->start,
				   bucket->low == bucket->high ? bucket->start
							       : bucket_end(bucket));
	view_floors(life, climb->start, life->end, PAUSE_SLICES, 0, &view);
	for (const struct sample *point = view.points; point < view.points + view.count; point++)
		note_level(&floors, point->bytes, point->time - slice, point->time);
	return (is_level(life, rules, climb) && !is_usual_rest(life, climb, &peaks)) ||
	       has_long_pause(life, rules, climb, &peaks) ||
	       has_long_pause(life, rules, climb, &floors) || daily_gain_has_stopped(life, climb);
}
