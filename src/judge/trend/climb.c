/* A climb is a stretch of history, ending now, that passes every rule here in at least one view.
 * Stretches are tried from the whole life down to the least span, so no rule needs a time scale. */
#include "judge/trend/climb.h"

#include "judge/thresholds.h"

#define MOST_STRETCHES 100
#define FEWEST_POINTS 6

enum clutter { CLUTTER_NOISE, CLUTTER_PEAKS, CLUTTER_CYCLE };

static const struct lens {
	enum clutter removes;
	size_t slices;
	double clarity;
} lenses[] = {
	{ CLUTTER_NOISE, 32, CLARITY_OF_MEANS },
	{ CLUTTER_PEAKS, 20, CLARITY_OF_FLOORS },
	{ CLUTTER_PEAKS, 8, CLARITY_OF_FEW_FLOORS },
	{ CLUTTER_CYCLE, MOST_POINTS, CLARITY_WITHOUT_CYCLE },
};

struct stretch {
	const struct life *life;
	const struct trend_rules *rules;
	double from, length;
	struct view view;
	struct line whole, early, late; /* through the view, and through each half of it */
	double rise;
};

static bool is_slight(const struct stretch *stretch)
{
	return stretch->rise <= 2 * least_change(stretch->rules, stretch->whole.bytes) ||
	       (stretch->whole.slope < CREEP_RATE && stretch->rise < CREEP_BYTES &&
		stretch->rise < CREEP_SHARE * stretch->whole.bytes);
}

/* Growth that quickens is far from one line, but near to one in each half. */
static bool is_clear(const struct stretch *stretch, const struct lens *lens)
{
	const struct line *whole = &stretch->whole, *early = &stretch->early,
			  *late = &stretch->late;

	return whole->slope > lens->clarity * whole->slope_error ||
	       (early->slope > lens->clarity * early->slope_error &&
		late->slope > lens->clarity * late->slope_error && late->slope > early->slope);
}

static bool is_sustained(const struct stretch *stretch)
{
	return stretch->early.slope > HALF_PACE * stretch->whole.slope &&
	       stretch->late.slope > HALF_PACE * stretch->whole.slope &&
	       stretch->late.slope > KEPT_PACE * stretch->early.slope;
}

/* A cache that has just filled falls behind the line that led up to it. */
static bool has_stalled(const struct stretch *stretch, const struct lens *lens)
{
	const struct view *view = &stretch->view;
	const struct sample *last = &view->points[view->count - 1];
	struct line before = line_fit(view->points, view->count - MAX(view->count / 8, 1));

	return before.slope > lens->clarity / 2 * before.slope_error &&
	       line_at(&before, last->time) - last->bytes >
		       MAX(5 * before.scatter, stretch->rise / 25);
}

/* Any short part of a curve looks straight. So a stretch of less than half the life must begin
 * with a change of pace: up from slower growth, or down to a pace that then holds, where a warm-up
 * would go on slowing. */
static bool is_part_of_curve(const struct stretch *stretch)
{
	const struct life *life = stretch->life;
	double share = stretch->length / (life->end - life->start);
	double pace, kept, doubt;
	struct view before;

	if (share > 0.8)
		return false;
	if (share < 0.1 && stretch->rise < 0.1 * stretch->whole.bytes)
		return true;
	view_means(life, MAX(life->start, stretch->from - stretch->length), stretch->from, 16,
		   &before);
	pace = line_fit(before.points, before.count).slope / stretch->whole.slope;
	if (pace < KEPT_PACE)
		return false;
	if (pace < 1.5)
		return share < 0.5;
	kept = stretch->late.slope / stretch->early.slope;
	doubt = 4 * stretch->whole.slope_error / stretch->whole.slope;
	return kept - doubt < MAX(1 / sqrt(pace), share < 0.5 ? 0.8 : 0);
}

static bool look_through(const struct lens *lens, double slope, struct stretch *stretch)
{
	const struct life *life = stretch->life;
	struct view *view = &stretch->view;

	if (lens->removes == CLUTTER_NOISE)
		view_means(life, stretch->from, life->end, lens->slices, view);
	else if (lens->removes == CLUTTER_PEAKS)
		view_floors(life, stretch->from, life->end, lens->slices, slope, view);
	else if (!view_without_cycle(life, stretch->from, life->end, view))
		return false;
	if (view->count < FEWEST_POINTS)
		return false;
	stretch->whole = line_fit(view->points, view->count);
	stretch->early = line_fit(view->points, (view->count + 1) / 2);
	stretch->late = line_fit(view->points + view->count / 2, (view->count + 1) / 2);
	stretch->rise = stretch->whole.slope * stretch->length;
	return true;
}

/* What came before the climb may reach into the stretch, so its first quarter is left out. */
static struct climb measure(const struct stretch *stretch)
{
	const struct view *view = &stretch->view;
	struct line line = line_fit(view->points + view->count / 4, view->count - view->count / 4);
	double start = line.time - (line.bytes - view->points[0].bytes) / line.slope;

	if (!(line.slope > 0))
		return (struct climb){ stretch->from, stretch->whole.slope };
	return (struct climb){ fmin(fmax(start, stretch->from), stretch->whole.time), line.slope };
}

/* A cheap test that most stretches fail: the floor rises from each third to the next. */
static bool floor_rises(const struct stretch *stretch, double *slope)
{
	struct view floors;

	view_floors(stretch->life, stretch->from, stretch->life->end, 3, 0, &floors);
	for (size_t i = 1; i < floors.count; i++)
		if (floors.points[i].bytes <= floors.points[i - 1].bytes)
			return false;
	*slope = line_fit(floors.points, floors.count).slope;
	return *slope * stretch->length > least_change(stretch->rules, stretch->life->last->mean);
}

/* One view is enough to show a climb, and one is enough to show that it has stopped. */
static bool is_climb(struct stretch *stretch, struct climb *climb)
{
	double slope;

	if (!floor_rises(stretch, &slope))
		return false;
	for (const struct lens *lens = lenses; lens < lenses + COUNT(lenses); lens++) {
		if (!look_through(lens, slope, stretch) || is_slight(stretch))
			continue;
		if (has_stalled(stretch, lens))
			return false;
		if (is_clear(stretch, lens) && is_sustained(stretch) &&
		    !life_has_precedent(stretch->life, stretch->from, stretch->rise) &&
		    !is_part_of_curve(stretch)) {
			*climb = measure(stretch);
			return true;
		}
	}
	return false;
}

bool climb_find(const struct life *life, const struct trend_rules *rules, struct climb *climb)
{
	struct stretch stretch = { .life = life,
				   .rules = rules,
				   .length = life->end - life->start };

	for (int i = 0; i < MOST_STRETCHES && stretch.length >= rules->min_span; i++) {
		stretch.from = life->end - stretch.length;
		if (is_climb(&stretch, climb))
			return true;
		if (stretch.length == rules->min_span)
			break;
		stretch.length = MAX(stretch.length * SHRINK, rules->min_span);
	}
	return false;
}

bool climb_find_rough(const struct life *life, const struct trend_rules *rules, struct climb *climb)
{
	struct stretch stretch = { .life = life,
				   .rules = rules,
				   .length = life->end - life->start };
	const struct sample *thirds = stretch.view.points;
	double first, second;

	view_floors(life, life->start, life->end, 3, 0, &stretch.view);
	if (stretch.view.count < 3 || thirds[2].bytes <= thirds[1].bytes)
		return false;
	view_means(life, life->start, life->end, 3, &stretch.view);
	if (stretch.view.count < 3)
		return false;
	first = thirds[1].bytes - thirds[0].bytes;
	second = thirds[2].bytes - thirds[1].bytes;
	stretch.whole = line_fit(thirds, 3);
	stretch.rise = stretch.whole.slope * stretch.length;
	*climb = (struct climb){ life->start, stretch.whole.slope };
	return !is_slight(&stretch) && first > second / 4 && second > first / 2;
}
