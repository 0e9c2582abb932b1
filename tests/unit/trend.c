#include "../trend/shapes.h"

#include <criterion/criterion.h>
#include <malloc.h>
#include <string.h>

#define SEEDS 10
#define TICK 0.25
#define COUNTER_STEP (256.0 * KIB)

static const struct shape *named(const struct shape *shapes, size_t count, const char *name)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(shapes[i].name, name) == 0)
			return &shapes[i];
	cr_assert_fail("no shape is called %s", name);
	return NULL;
}

#define SCENE(growth, clutter)                                                                     \
	((struct scene){ named(growths, COUNT(growths), growth),                                   \
			 named(clutters, COUNT(clutters), clutter) })

static void expect_right(struct scene scene)
{
	int wrong = 0;

	for (scene.seed = 0; scene.seed < SEEDS; scene.seed++)
		wrong += !scene_is_right(&scene);
	cr_expect(wrong <= 1 + scene.growth->leaks, "%s, %s: %d of %d wrong", scene.growth->name,
		  scene.clutter->name, wrong, SEEDS);
}

Test(shapes, each_growth_is_told_alone_and_with_gaps)
{
	for (size_t i = 0; i < COUNT(growths); i++) {
		expect_right((struct scene){ &growths[i],
					     named(clutters, COUNT(clutters), "sawtooth") });
		expect_right((struct scene){ &growths[i], &clutters[0], .patchy = true });
	}
}

Test(shapes, no_clutter_makes_or_hides_a_leak)
{
	for (size_t i = 0; i < COUNT(clutters); i++) {
		expect_right(SCENE("flat", clutters[i].name));
		expect_right(SCENE("linear", clutters[i].name));
	}
}

Test(shapes, noise_is_never_a_leak_along_the_way)
{
	static const char *const quiet[] = { "sawtooth", "wander", "job", "step" };

	for (size_t i = 0; i < COUNT(quiet); i++) {
		struct scene scene = SCENE("flat", quiet[i]);

		for (int samples = 360; samples < SHAPE_SAMPLES; samples *= 2) {
			scene.samples = samples;
			expect_right(scene);
		}
	}
}

Test(shapes, the_rate_is_found_at_any_scale)
{
	static const char *const names[] = { "alone", "sawtooth", "daily", "job" };

	for (size_t i = 0; i < 2 * COUNT(names); i++) {
		struct scene scene = SCENE("linear", names[i / 2]);
		double rate = scene_draw(&scene).rate;

		scene.time_scale = i % 2 ? 1e-4 : 10;
		scene.size_scale = 10;
		cr_expect_float_eq(scene_judge(&scene).bytes_per_second * scene.time_scale / 10,
				   rate, 0.1 * rate, "%s", names[i / 2]);
	}
}

Test(shapes, changes_are_dated)
{
	struct scene cache = SCENE("cache fills", "alone");
	struct trend plateau = scene_judge(&cache),
		     late = scene_judge(&SCENE("late onset", "alone"));

	cr_expect_eq(plateau.verdict, VERDICT_PLATEAU);
	cr_expect_float_eq(plateau.levelled_off_at - 1.7e9, scene_draw(&cache).moment, 3 * HOUR);
	cr_expect_not(plateau.growing);
	cr_expect_float_eq(late.started_at - 1.7e9, 0.7 * SHAPE_SPAN, 2 * HOUR);
	cr_expect_eq(scene_judge(&SCENE("flat", "daily")).verdict, VERDICT_STABLE);
}

/* As a trace sees a process: four times a second, through a counter that moves in steps. */
static void add_seconds(struct series *series, double seconds, double (*size)(double time))
{
	double start = isnan(series_last_time(series)) ? 0 : series_last_time(series) + TICK;

	for (int i = 0; i * TICK <= seconds; i++)
		cr_assert_eq(series_add(series, start + i * TICK,
					floor(size(i * TICK) / COUNTER_STEP) * COUNTER_STEP),
			     0);
}

static struct trend judge(const struct series *series)
{
	struct trend trend;

	series_review(series, &(struct trend_rules){ 10, COUNTER_STEP, .hides_restarts = true },
		      &trend);
	return trend;
}

static struct trend trace(double seconds, double (*size)(double time))
{
	AUTO(series_free) struct series *series = NULL;

	cr_assert_eq(series_new(&series), 0);
	add_seconds(series, seconds, size);
	return judge(series);
}

static double idle(double time)
{
	return 20e6 + 0 * time;
}

static double filled_cache(double time)
{
	return idle(time) + 6e5 * fmin(time, 4);
}

static double trickle(double time)
{
	return filled_cache(time) + 1e5 * time;
}

static double arenas(double time)
{
	return 9e6 + floor(4e5 * time / MIB) * MIB;
}

/* Live bytes grow by 2 MB/s among 6 MB/s of garbage, and are collected when they have doubled. */
static double collected_heap(double time)
{
	double live = 6e6, collected_at = 0;

	while (collected_at + live / 8e6 < time) {
		collected_at += live / 8e6;
		live *= 1.25;
	}
	return live + 8e6 * (time - collected_at);
}

/* The peaks, which come as live bytes reach 5/8 of them, grow by 3.2 MB/s. */
static double resident_heap(double time)
{
	double most = 0;

	for (int i = 0; i * TICK <= time; i++)
		most = fmax(most, collected_heap(i * TICK));
	return most;
}

Test(short_traces, leaks_show_with_their_rates)
{
	static const struct {
		double (*size)(double time);
		double rate;
	} leaks[] = { { trickle, 1e5 }, { arenas, 4e5 }, { resident_heap, 3.2e6 } };

	for (size_t i = 0; i < COUNT(leaks); i++) {
		for (int seconds = 16; seconds <= 90; seconds += 3) {
			struct trend trend = trace(seconds, leaks[i].size);

			cr_expect(trend.steady, "leak %zu after %d s", i, seconds);
			cr_expect_float_eq(trend.bytes_per_second, leaks[i].rate,
					   0.15 * leaks[i].rate, "leak %zu after %d s: %g", i,
					   seconds, trend.bytes_per_second);
		}
	}
}

Test(short_traces, a_widening_sawtooth_is_a_leak)
{
	for (int seconds = 20; seconds <= 90; seconds += 5)
		cr_expect_eq(trace(seconds, collected_heap).verdict, VERDICT_LEAK, "after %d s",
			     seconds);
}

Test(short_traces, a_cache_is_undecided_and_then_a_plateau)
{
	struct trend early = trace(3, filled_cache), waiting = trace(15, filled_cache);

	cr_expect(early.verdict == VERDICT_UNDECIDED && early.rises && !early.growing);
	cr_expect_float_eq(early.seconds_needed, 7, 0.01);
	cr_expect(waiting.verdict == VERDICT_UNDECIDED && !waiting.growing);
	cr_expect_eq(trace(15 + waiting.seconds_needed + TICK, filled_cache).verdict,
		     VERDICT_PLATEAU);
	cr_expect_float_eq(trace(30, filled_cache).levelled_off_at, 4, 1);
	cr_expect_eq(trace(10, idle).verdict, VERDICT_STABLE);
}

static enum verdict after_restart(int leaking_lives, double seconds, double (*size)(double time))
{
	AUTO(series_free) struct series *series = NULL;

	cr_assert_eq(series_new(&series), 0);
	for (int i = 0; i < leaking_lives; i++) {
		add_seconds(series, 60, arenas);
		series_restart(series);
	}
	add_seconds(series, seconds, size);
	return judge(series).verdict;
}

Test(restarts, a_leak_outlives_them_until_it_is_fixed)
{
	cr_expect_eq(after_restart(2, 1, arenas), VERDICT_LEAK);
	cr_expect_eq(after_restart(1, 1, arenas), VERDICT_UNDECIDED);
	cr_expect_eq(after_restart(1, 20, arenas), VERDICT_LEAK);
	cr_expect_eq(after_restart(3, 30, filled_cache), VERDICT_PLATEAU);
}

Test(series, slow_creep_is_not_growth_until_it_adds_up)
{
	AUTO(series_free) struct series *series = NULL;
	struct trend trend;

	cr_assert_eq(series_new(&series), 0);
	for (int time = 0; time <= 4 * HOUR; time += 10) {
		cr_assert_eq(series_add(series, time, 90e6 + 700.0 * time), 0);
		if (time != 1800 && time != 4 * HOUR)
			continue;
		series_review(series, &(struct trend_rules){ 600 }, &trend);
		cr_expect_eq(trend.growing, time > 1800);
		cr_expect_neq(trend.verdict, VERDICT_LEAK);
	}
}

Test(series, a_fast_leak_shows_at_once_after_a_long_history)
{
	AUTO(series_free) struct series *series = scene_play(&SCENE("flat", "daily"));
	double end = series_last_time(series);

	for (int i = 1; i <= 15; i++)
		cr_assert_eq(series_add(series, end + i, 6e8 + 1e8 * i), 0);
	cr_expect_eq(judge(series).verdict, VERDICT_LEAK);
	cr_expect_float_eq(judge(series).bytes_per_second, 1e8, 1e7);
}

static size_t saved_size(const struct series *series)
{
	AUTO(free) void *bytes = NULL;
	size_t size;

	cr_assert_eq(series_save(series, &bytes, &size), 0);
	return size;
}

Test(series, is_small_when_flat_and_refuses_nonsense)
{
	AUTO(series_free) struct series *series = NULL;

	cr_assert_eq(series_new(&series), 0);
	cr_expect_eq(judge(series).verdict, VERDICT_UNDECIDED);
	add_seconds(series, 1000, idle);
	cr_expect_eq(series_add(series, 999, 1), -EINVAL);
	cr_expect_eq(series_add(series, NAN, 1), -EINVAL);
	cr_expect_eq(series_add(series, 1001, INFINITY), -EINVAL);
	cr_expect_lt(saved_size(series), 64);
}

Test(series, comes_back_from_its_bytes)
{
	AUTO(series_free) struct series *series = scene_play(&SCENE("restarted", "sawtooth"));
	AUTO(series_free) struct series *loaded = NULL;
	AUTO(free) void *bytes = NULL;
	size_t size;

	cr_assert_eq(series_save(series, &bytes, &size), 0);
	cr_expect_lt(size, 4200);
	cr_expect_eq(series_load(bytes, size - 1, &loaded), -EINVAL);
	cr_assert_eq(series_load(bytes, size, &loaded), 0);
	cr_expect_eq(series_last_time(loaded), series_last_time(series));
	cr_expect_eq(judge(loaded).verdict, VERDICT_LEAK);
	cr_expect_float_eq(judge(loaded).bytes_per_second, judge(series).bytes_per_second, 1);
	cr_expect_eq(series_add(loaded, 1.7e9 + SHAPE_SPAN, 1e9), 0);
	++*(char *)bytes;
	cr_expect_eq(series_load(bytes, size, &loaded), -EPROTONOSUPPORT);
}

Test(series, damaged_bytes_are_refused_or_harmless)
{
	AUTO(series_free) struct series *series = scene_play(&SCENE("linear", "daily"));
	int refused = 0;

	for (uint64_t i = 0; i < 2000; i++) {
		AUTO(series_free) struct series *loaded = NULL;
		AUTO(free) void *bytes = NULL;
		size_t size;

		cr_assert_eq(series_save(series, &bytes, &size), 0);
		((uint8_t *)bytes)[hash_word(i) % size] = (uint8_t)hash_word(~i);
		if (series_load(bytes, size, &loaded) < 0)
			refused++;
		else
			cr_assert(isfinite(judge(loaded).bytes_per_second));
	}
	cr_expect_gt(refused, 0);
}

Test(series, an_outline_covers_the_history_in_order)
{
	AUTO(series_free) struct series *series = scene_play(&SCENE("linear", "alone"));
	AUTO(free) struct sample *samples = NULL;
	size_t count;

	cr_assert_eq(series_outline(series, 20, &samples, &count), 0);
	cr_assert(count >= 15 && count <= 20);
	cr_expect_eq(samples[0].time, series_first_time(series));
	cr_expect_eq(samples[count - 1].time, series_last_time(series));
	for (size_t i = 1; i < count; i++)
		cr_expect(samples[i].time > samples[i - 1].time &&
			  samples[i].time < samples[i - 1].time + 8 * HOUR);
}

Test(series, an_outline_can_be_appended_to)
{
	AUTO(series_free) struct series *series = NULL;
	AUTO(free) struct sample *samples = NULL;
	size_t count;

	cr_assert_eq(series_new(&series), 0);
	for (int i = 0; i < 9; i++)
		cr_assert_eq(series_add(series, i, i >> 1), 0);
	cr_assert_eq(series_outline(series, 100, &samples, &count), 0);
	cr_assert(count == 9 && malloc_usable_size(samples) >= 16 * sizeof(*samples));
}

/* What a daemon says of a curve, asked at every sample. */
struct story {
	struct trend last;
	int episodes;
	double leak_until, first_plateau, overdue;
};

static struct story follow(double seconds, double step, double min_span, double (*size)(double))
{
	AUTO(series_free) struct series *series = NULL;
	struct story story = { .first_plateau = INFINITY };
	double promised = INFINITY;

	cr_assert_eq(series_new(&series), 0);
	for (int i = 0; i * step <= seconds; i++) {
		bool leaked = story.last.verdict == VERDICT_LEAK;
		double time = i * step;

		cr_assert_eq(series_add(series, time, size(time)), 0);
		series_judge(series, &(struct trend_rules){ min_span, COUNTER_STEP }, &story.last);
		story.episodes += !leaked && story.last.verdict == VERDICT_LEAK;
		story.leak_until = story.last.verdict == VERDICT_LEAK ? time : story.leak_until;
		if (story.last.verdict == VERDICT_PLATEAU)
			story.first_plateau = MIN(story.first_plateau, time);
		promised = fmin(promised, time + story.last.seconds_needed);
		if (story.last.seconds_needed > 0)
			story.overdue = MAX(story.overdue, time - promised);
	}
	return story;
}

#define SIZE(name, value)                                                                          \
	static double name(double time)                                                            \
	{                                                                                          \
		return value;                                                                      \
	}
#define JITTER(most) (double)(hash_word((uint64_t)time) % (most))

/* clang-format off */
SIZE(hump_then_ramp, time < HOUR ? 6e8 : 2e8 + 2e4 * (time - HOUR))
SIZE(decline_then_ramp, 2e8 + fabs(time - HOUR) * (time < HOUR ? 1e5 : 2e4))
SIZE(ramp_for_a_day, 2e8 + 1e4 * fmin(time, DAY) + JITTER(MIB))
SIZE(untidy_ramp, 2e8 + 1e4 * time + 3e7 * sin(time / 3000) * sin(time / 7000) + JITTER(20 * MIB))
SIZE(untidy_creep, 2e9 + 2e3 * time + 1e8 * (fmod(time, 9 * HOUR) < HOUR) + JITTER(200 * MIB))
SIZE(drifting_cache, 59.0 * MIB + time * MIB / 60)
SIZE(batches, 1e6 + (fmod(time, 25) < 15 ? 2.8e6 * fmod(time, 25) : 0))
SIZE(collectors_steps, 5e7 + 8e6 * floor(time / 12 + 0.5))
SIZE(day, 6e7 * sin(time * 2 * M_PI / DAY) + JITTER(2 * MIB))
SIZE(stops_beneath_the_day, 5e8 + 3e3 * fmin(time, 4 * DAY) + day(time))
SIZE(quiet_fifth_day, 5e8 + 3e3 * time + day(time) * (time < 4 * DAY ? 1 : 0.3))
SIZE(stumbles, 5e7 + 4e6 * floor(sqrt(time)))
/* clang-format on */

Test(stories, an_early_hump_or_decline_hides_no_ramp)
{
	cr_expect_eq(follow(5 * HOUR, 60, 600, hump_then_ramp).last.verdict, VERDICT_LEAK);
	cr_expect_eq(follow(5 * HOUR, 60, 600, decline_then_ramp).last.verdict, VERDICT_LEAK);
}

Test(stories, a_leak_ends_within_an_hour_of_its_growth)
{
	struct story story = follow(1.5 * DAY, 60, 600, ramp_for_a_day);

	cr_expect(story.leak_until >= DAY && story.leak_until < DAY + HOUR, "%g", story.leak_until);
	cr_expect(story.episodes == 1 && story.last.verdict == VERDICT_PLATEAU);
}

Test(stories, one_leak_is_one_episode)
{
	struct story story = follow(2 * DAY, 60, 600, untidy_ramp);

	cr_expect(story.episodes == 1 && story.last.verdict == VERDICT_LEAK, "%d", story.episodes);
}

Test(stories, a_leak_beneath_a_daily_cycle_ends_within_hours_of_its_growth)
{
	struct story stops = follow(6 * DAY, 600, 600, stops_beneath_the_day);
	struct story quiet = follow(6 * DAY, 600, 600, quiet_fifth_day);

	cr_expect(stops.leak_until >= 4 * DAY && stops.leak_until < 4 * DAY + 10 * HOUR, "%g",
		  stops.leak_until / HOUR);
	cr_expect(quiet.episodes == stops.episodes && quiet.last.verdict == VERDICT_LEAK);
}

Test(stories, one_leak_is_one_episode_in_a_file_that_is_read_each_hour)
{
	AUTO(series_free) struct series *series = NULL;
	bool leaked = false;

	cr_assert_eq(series_new(&series), 0);
	for (int time = 0; time < 3 * DAY; time += 600) {
		struct trend trend;

		cr_assert_eq(series_add(series, time,
					5e8 + 3e3 * time +
						6e7 * sin((time + 4 * HOUR) * 2 * M_PI / DAY)),
			     0);
		if (time % 3600 != 3000)
			continue;
		series_review(series, &(struct trend_rules){ 600 }, &trend);
		cr_assert(trend.verdict == VERDICT_LEAK || !leaked, "after %d s", time);
		leaked = trend.verdict == VERDICT_LEAK;
	}
	cr_expect(leaked);
}

Test(stories, what_still_grows_is_no_plateau)
{
	struct story creep = follow(1.5 * DAY, 60, 600, untidy_creep);

	cr_expect(creep.last.growing && creep.episodes == 0);
	cr_expect_eq(follow(120, TICK, 8, collectors_steps).first_plateau, INFINITY);
}

Test(stories, a_full_cache_and_a_job_are_no_leak)
{
	cr_expect_eq(follow(60, TICK, 8, drifting_cache).episodes, 0);
	cr_expect_lt(follow(300, TICK, 8, batches).leak_until, 25, "once it has freed everything");
}

Test(stories, the_time_that_it_needs_is_not_put_off_for_ever)
{
	cr_expect_lt(follow(120, TICK, 8, collectors_steps).overdue, 60);
	cr_expect_lt(follow(120, TICK, 8, stumbles).overdue, 60);
}

Test(stories, untidy_growth_is_a_leak_once_its_limit_is_near)
{
	AUTO(series_free) struct series *series = NULL;
	struct trend far, near;

	cr_assert_eq(series_new(&series), 0);
	for (int time = 0; time < 30 * HOUR; time += 60)
		cr_assert_eq(series_add(series, time, untidy_creep(time) + 3e7 * sin(time / 3e3)),
			     0);
	series_review(series, &(struct trend_rules){ 600, .room = 8 * GIB }, &far);
	series_review(series, &(struct trend_rules){ 600, .room = 20 * MIB }, &near);
	cr_expect(far.growing && !far.steady && near.verdict == VERDICT_LEAK);
}
