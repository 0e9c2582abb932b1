#include "lang/growth.h"

#include <math.h>

#define LEAST_SPAN 4.0 /* seconds */
#define SURE 3.0       /* standard deviations */
#define LIKELY 1.96
#define LEAST_PACE 0.3 /* of the mean rate, which the early and the late part must each keep */
#define LEAST_RISES 4

/* Without the extremes of dropped points, a cycle could pass for a ramp. */
static struct growth_point absorb(struct growth_point kept, const struct growth_point *dropped)
{
	kept.lowest = MIN(kept.lowest, dropped->lowest);
	kept.highest = MAX(kept.highest, dropped->highest);
	return kept;
}

void growth_add(struct growth_history *history, const struct growth_point *point)
{
	struct growth_point *points = history->points, added = *point;
	size_t count = history->count;

	added.lowest = added.highest = added.size;
	if (count > 0 && added.time <= points[count - 1].time)
		count--;
	else if (count > 1 && points[count - 1].time - points[count - 2].time < history->spacing)
		added = absorb(added, &points[--count]);
	if (count == GROWTH_POINTS) {
		added = absorb(added, &points[count - 1]);
		count /= 2;
		for (size_t i = 1; i < count; i++)
			points[i] = absorb(points[2 * i], &points[2 * i - 1]);
		history->spacing = (added.time - points[0].time) / (double)count;
	}
	points[count] = added;
	history->count = count + 1;
}

static bool only_rose(const struct growth_history *history)
{
	unsigned rises = 0;

	for (size_t i = 1; i < history->count; i++) {
		if (history->points[i].lowest < history->points[i - 1].size)
			return false;
		rises += history->points[i].size > history->points[i - 1].size;
	}
	return rises >= LEAST_RISES;
}

/* The last point in that share of the span, but neither the first nor the last of all. */
static size_t inner_point(const struct growth_history *history, double span, double share)
{
	size_t index = 1;

	while (index + 2 < history->count &&
	       history->points[index + 1].time - history->points[0].time <= share * span)
		index++;
	return index;
}

/* What came by half time never went, and the last third set a new record. A cycle fails one of
 * these; so do a single step and a plateau. */
static bool kept_pace(const struct growth_history *history, const struct growth *growth)
{
	const struct growth_point *points = history->points, *last = &points[history->count - 1];
	size_t middle = inner_point(history, growth->span, 0.5);
	size_t late = inner_point(history, growth->span, 2.0 / 3);
	double pace = LEAST_PACE * growth->per_second, lowest = points[middle].size, highest = 0;

	for (size_t i = middle + 1; i < history->count; i++)
		lowest = MIN(lowest, points[i].lowest);
	for (size_t i = 0; i <= late; i++)
		highest = MAX(highest, points[i].highest);
	return lowest - points[0].size > pace * (points[middle].time - points[0].time) &&
	       last->size - highest > pace * (last->time - points[late].time);
}

struct growth growth_judge(const struct growth_history *history)
{
	const struct growth_point *first = history->points;
	const struct growth_point *last = first + MAX(history->count, 1) - 1;
	struct growth growth = { last->time - first->time, NAN, NAN };
	double rise = last->size - first->size, both = first->chance + last->chance;
	double chance, sampling;

	if (!(growth.span > 0))
		return growth;
	/* Members that were there all along add no doubt: only those that came or went do. */
	chance = last->chance - first->chance + 2 * (last->departed - first->departed);
	chance = MAX(0, MIN(both, chance));
	sampling = both > 0 ? chance * (first->sampling + last->sampling) / both : 0;
	growth.per_second = rise / growth.span;
	growth.error = LIKELY * sqrt(sampling) / growth.span;
	growth.rose = growth.per_second > growth.error;
	growth.steady = history->count >= 3 && growth.span >= LEAST_SPAN &&
			rise > SURE * sqrt(only_rose(history) ? sampling : chance) &&
			kept_pace(history, &growth);
	return growth;
}
