/* While a climb lasts, the gain over a day is level. Once it stops, that gain falls in a straight
 * line, to reach nothing a day later. A quiet day or a flushed cache makes another shape. */
#include "judge/trend/daily.h"

#include "judge/thresholds.h"

#define HOUR 3600.0

enum { HOURS_COMPARED = 40, FEWEST_HOURS = 16 };

/* Between two of its points. */
static double size_at(const struct view *view, double time)
{
	const struct sample *left = view->points;

	while (left + 2 < view->points + view->count && left[1].time < time)
		left++;
	return left->bytes +
	       (left[1].bytes - left->bytes) * (time - left->time) / (left[1].time - left->time);
}

static void view_gains(const struct life *life, const struct climb *climb, struct view *gains)
{
	double from = MAX(climb->start, life->end - DAY_SECONDS - HOURS_COMPARED * HOUR);
	struct view sizes;

	view_means(life, from, life->end, (size_t)((life->end - from) / HOUR), &sizes);
	gains->count = 0;
	for (const struct sample *now = sizes.points; now < sizes.points + sizes.count; now++)
		if (now->time - DAY_SECONDS >= sizes.points->time)
			gains->points[gains->count++] = (struct sample){
				now->time, now->bytes - size_at(&sizes, now->time - DAY_SECONDS)
			};
}

/* The share of the day before `time` that came before the stop. */
static double share_climbed(double time, double stop)
{
	return fmin(fmax(1 - (time - stop) / DAY_SECONDS, 0), 1);
}

static bool fits_stop(const struct view *gains, double stop)
{
	const struct sample *end = gains->points + gains->count;
	double product = 0, weight = 0, worst = 0, gain;

	for (const struct sample *point = gains->points; point < end; point++) {
		product += point->bytes * share_climbed(point->time, stop);
		weight += pow(share_climbed(point->time, stop), 2);
	}
	gain = product / weight;
	for (const struct sample *point = gains->points; point < end; point++)
		worst = fmax(worst, fabs(point->bytes - gain * share_climbed(point->time, stop)));
	return gain * (1 - share_climbed(end[-1].time, stop)) > DAILY_CLARITY * worst;
}

static bool has_gained_nothing(const struct view *gains, const struct climb *climb)
{
	for (size_t i = gains->count - FEWEST_HOURS; i < gains->count; i++)
		if (fabs(gains->points[i].bytes) >
		    STILL_PACE * climb->bytes_per_second * DAY_SECONDS)
			return false;
	return true;
}

bool daily_gain_has_stopped(const struct life *life, const struct climb *climb)
{
	struct view gains;

	if (life->end - climb->start < DAY_SECONDS + FEWEST_HOURS * HOUR)
		return false;
	view_gains(life, climb, &gains);
	if (gains.count < FEWEST_HOURS)
		return false;
	for (const struct sample *point = gains.points;
	     point->time <= life->end - LEAST_DAILY_PAUSE && point + 1 < gains.points + gains.count;
	     point++)
		if (fits_stop(&gains, point->time))
			return true;
	return has_gained_nothing(&gains, climb);
}
