/* Views of a stretch of history: a few dozen points that show its growth without one kind of
 * clutter, and the straight lines through them. */
#pragma once

#include "judge/trend/buckets.h"

#define MOST_POINTS 64

struct view {
	struct sample points[MOST_POINTS];
	size_t count;
};

struct line {
	double time, bytes; /* a point on it: the centre of the data */
	double slope;
	double scatter;	    /* the root mean square of the points' distance from it */
	double slope_error; /* one standard error, allowing for neighbours that err alike */
};

/* The mean of each of `slices` equal parts of the time from `from` to `to`. A part with no samples
 * gives no point. */
void view_means(const struct life *life, double from, double to, size_t slices, struct view *view);
/* The lowest sample in each part, measured from a line of the given slope. */
void view_floors(const struct life *life, double from, double to, size_t slices, double slope,
		 struct view *view);
/* The means less a cycle that repeats from 2.5 to 8 times. False if there is no such cycle. */
bool view_without_cycle(const struct life *life, double from, double to, struct view *view);

struct line line_fit(const struct sample *points, size_t count);
double line_at(const struct line *line, double time);

/* The most that was given back before `until`, of memory that had been held for `held` seconds. */
double life_largest_fall(const struct life *life, double until, double held);
