/* Views of a stretch of history: a few dozen points that show its growth without one kind of
 * clutter, and the straight lines through them. */
#pragma once

#include "judge/trend/trend.h"

#define MOST_POINTS 64

/* The buckets from one start of a process to the next. Never empty. */
struct life {
	const struct bucket *first, *last;
	double start, end;
};

struct view {
	struct sample points[MOST_POINTS];
	size_t count;
};

/* The mean of each of `slices` equal parts of the time from `from` to `to`. A part with no samples
 * gives no point. */
void view_means(const struct life *life, double from, double to, size_t slices, struct view *view);
/* The lowest sample in each part, measured from a line of the given slope. */
void view_floors(const struct life *life, double from, double to, size_t slices, double slope,
		 struct view *view);
/* The means less a cycle that repeats from 2.5 to 8 times. False if there is no such cycle. */
bool view_without_cycle(const struct life *life, double from, double to, struct view *view);

/* The line through such a view of the time from `from` to the end. */
struct line line_of_means(const struct life *life, double from, size_t slices);
struct line line_of_floors(const struct life *life, double from, size_t slices);

/* The most that was given back before `until`, of memory that had been held for `held` seconds. */
double life_largest_fall(const struct life *life, double until, double held);
/* Whether a rise since `from` may be the upward side of a cycle: as much was given back before, and
 * it has not outlasted all that came before it. */
bool life_has_precedent(const struct life *life, double from, double rise);
/* The least change that means anything at this size. */
double least_change(const struct trend_rules *rules, double bytes);
