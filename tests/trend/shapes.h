/* Seeded histories whose truth is known: a growth curve with clutter on top. */
#pragma once

#include "judge/trend/trend.h"

#include <math.h>

#define SHAPE_SAMPLES 4320
#define HOUR 3600.0
#define DAY (24 * HOUR)
#define SHAPE_SPAN (3 * DAY)

struct dice {
	uint64_t state;
};

static inline double dice_between(struct dice *dice, double least, double most)
{
	return least + (most - least) * (double)(hash_word(++dice->state) >> 11) * 0x1p-53;
}

static inline double dice_normal(struct dice *dice)
{
	return sqrt(-2 * log(dice_between(dice, 1e-12, 1))) * cos(dice_between(dice, 0, 2 * M_PI));
}

/* What one seed draws, and what its curves remember. */
struct draw {
	struct dice dice;
	double rate, height, tooth, phase, moment;
	double drift, burst, events;
};

static inline double none(struct draw *draw, double time)
{
	(void)draw, (void)time;
	return 0;
}

#define CURVE(name, value)                                                                         \
	static inline double name(struct draw *draw, double time)                                  \
	{                                                                                          \
		(void)time;                                                                        \
		return value;                                                                      \
	}

#define TURN(period) (fmod(time + draw->phase, period) / (period))
#define CHANCE(every) (dice_between(&draw->dice, 0, every) < SHAPE_SPAN / SHAPE_SAMPLES)

/* clang-format off */
CURVE(sawtooth, draw->height * TURN(draw->tooth))
CURVE(uneven_teeth, draw->burst = draw->burst > draw->height || (draw->burst > draw->height / 2 && CHANCE(HOUR))
	? 0 : draw->burst + draw->height * dice_between(&draw->dice, 0, 120) / draw->tooth)
CURVE(daily, draw->height * (1 + sin(2 * M_PI * TURN(DAY))) / 2)
CURVE(office_hours, draw->height * fmin(fmax(3 * sin(2 * M_PI * TURN(DAY)), 0), 1))
CURVE(twice_daily, draw->height * (1 + sin(2 * M_PI * TURN(DAY / 2))) / 2)
CURVE(wander, draw->drift = 0.99 * draw->drift + dice_normal(&draw->dice) * draw->height / 80)
CURVE(nightly_job, TURN(DAY) < 0.1 ? 3 * draw->height : 0)
CURVE(ramping_job, TURN(DAY) < 0.2 ? 10 * draw->height * TURN(DAY) : 0)
CURVE(spikes, CHANCE(2 * HOUR) ? 4 * draw->height : 0)
CURVE(one_step, time > draw->moment ? draw->height : 0)
CURVE(two_steps, one_step(draw, time) + (time > 1.5 * draw->moment ? draw->height : 0))
CURVE(step_down, -one_step(draw, time))
CURVE(everything, sawtooth(draw, time) / 2 + daily(draw, time) / 2 + wander(draw, time) / 2)

CURVE(warm_up, 3 * draw->height * (1 - exp(-6 * time / draw->moment)))
CURVE(slow_warm_up, 3 * draw->height * (1 - exp(-2 * time / draw->moment)))
CURVE(cache_fills, 2 * draw->rate * fmin(time, draw->moment))
CURVE(cache_fills_late, 2 * draw->rate * fmin(time, 0.85 * SHAPE_SPAN))
CURVE(fixed_by_restart, time < draw->moment ? 3 * draw->rate * time : 0)
CURVE(warm_restarts, 3 * draw->height * (1 - exp(-fmod(time, 0.3 * SHAPE_SPAN) / HOUR)))

CURVE(linear, draw->rate * time)
CURVE(staircase, draw->rate * (time - fmod(time, 5 * draw->tooth)))
CURVE(random_stairs, draw->events += CHANCE(HOUR) ? draw->rate * HOUR : 0)
CURVE(with_load, draw->rate * (time - DAY / (2 * M_PI) * cos(2 * M_PI * TURN(DAY))))
CURVE(late_onset, 4 * draw->rate * fmax(0, time - 0.7 * SHAPE_SPAN))
CURVE(after_warm_up, warm_up(draw, 4 * time) + draw->rate * time)
CURVE(mitigated, draw->rate * (time + 4 * fmin(time, draw->moment)))
CURVE(quickening, draw->rate * SHAPE_SPAN / 50 * exp(4 * time / SHAPE_SPAN))
CURVE(restarted, 4 * draw->rate * fmod(time, draw->moment / 2))
/* clang-format on */

struct shape {
	const char *name;
	double (*curve)(struct draw *draw, double time);
	bool leaks;
};

static const struct shape growths[] = {
	{ "flat", none },
	{ "warm-up", warm_up },
	{ "slow warm-up", slow_warm_up },
	{ "cache fills", cache_fills },
	{ "cache fills late", cache_fills_late },
	{ "fixed by restart", fixed_by_restart },
	{ "warm restarts", warm_restarts },
	{ "linear", linear, true },
	{ "staircase", staircase, true },
	{ "random stairs", random_stairs, true },
	{ "with load", with_load, true },
	{ "late onset", late_onset, true },
	{ "after warm-up", after_warm_up, true },
	{ "mitigated", mitigated, true },
	{ "quickening", quickening, true },
	{ "restarted", restarted, true },
};

static const struct shape clutters[] = {
	{ "alone", none },	 { "sawtooth", sawtooth },   { "uneven", uneven_teeth },
	{ "daily", daily },	 { "office", office_hours }, { "12-hour", twice_daily },
	{ "wander", wander },	 { "job", nightly_job },     { "spikes", spikes },
	{ "step", one_step },	 { "2 steps", two_steps },   { "drop", step_down },
	{ "ramp", ramping_job }, { "mixed", everything },
};

struct scene {
	const struct shape *growth, *clutter;
	uint64_t seed;
	double time_scale, size_scale; /* 0 means 1 */
	double samples;		       /* where to stop; 0 means at the end */
	bool patchy;		       /* uneven steps, lost samples and a gap of hours */
};

static inline struct draw scene_draw(const struct scene *scene)
{
	struct draw draw = { .dice = { scene->seed << 32 } };

	draw.rate = dice_between(&draw.dice, 900, 2500);
	draw.height = dice_between(&draw.dice, 50, 160) * MIB;
	draw.tooth = dice_between(&draw.dice, 600, 2 * HOUR);
	draw.phase = dice_between(&draw.dice, 0, DAY);
	draw.moment = dice_between(&draw.dice, 0.2, 0.6) * SHAPE_SPAN;
	return draw;
}

/* NULL when out of memory. */
static inline struct series *scene_play(const struct scene *scene)
{
	struct draw draw = scene_draw(scene);
	double gap = dice_between(&draw.dice, 0.1, 0.8) * SHAPE_SPAN;
	AUTO(series_free) struct series *series = NULL;

	if (series_new(&series) < 0)
		return NULL;
	for (int i = 0; i < (scene->samples ?: SHAPE_SAMPLES); i++) {
		double time = (i + (scene->patchy ? dice_between(&draw.dice, 0, 1) : 0)) *
			      SHAPE_SPAN / SHAPE_SAMPLES;
		double bytes = (500 + dice_normal(&draw.dice)) * MIB;

		bytes += scene->growth->curve(&draw, time);
		bytes += scene->clutter->curve(&draw, time);
		if (scene->patchy &&
		    (dice_between(&draw.dice, 0, 1) < 0.3 || (time > gap && time < gap + 5 * HOUR)))
			continue;
		if (series_add(series, 1.7e9 + time * (scene->time_scale ?: 1),
			       bytes * (scene->size_scale ?: 1)) < 0)
			return NULL;
	}
	return TAKE(series);
}

static inline struct trend scene_judge(const struct scene *scene)
{
	AUTO(series_free) struct series *series = scene_play(scene);
	struct trend_rules rules = { .min_span = 600 * (scene->time_scale ?: 1),
				     .hides_restarts = true };
	struct trend trend;

	if (!series)
		abort();
	series_review(series, &rules, &trend);
	return trend;
}

/* A leak that is still slight may be called growing. Only "leak" is a false alarm. */
static inline bool scene_is_right(const struct scene *scene)
{
	struct trend trend = scene_judge(scene);

	return scene->growth->leaks ? trend.growing : trend.verdict != VERDICT_LEAK;
}
