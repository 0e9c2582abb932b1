/* From censuses, signals and sizes to a finding. */
#include "judge/judge.h"
#include "support.h"

#include <string.h>

#define START 1e9
#define SECONDS 40
#define RATE (512.0 * KIB)
#define BASE (30.0 * MIB)

typedef double curve(double seconds);

static double flat(double seconds)
{
	return 0 * seconds;
}

static double ramp(double seconds)
{
	return RATE * seconds;
}

static double steep(double seconds)
{
	return 16 * ramp(seconds);
}

static double falling(double seconds)
{
	return ramp(SECONDS - seconds);
}

static double creep(double seconds)
{
	return 2.0 * KIB * seconds;
}

static double step(double seconds)
{
	return seconds > 20 ? ramp(SECONDS) : 0;
}

static double warming(double seconds)
{
	return ramp(SECONDS) * (1 - exp(-seconds / 15));
}

static double filled(double seconds)
{
	return ramp(fmin(seconds, 12));
}

static double late(double seconds)
{
	return ramp(fmax(seconds - 18, 0));
}

static double in_flight(double seconds)
{
	return (double)(hash_word((uint64_t)seconds + 1) % (6 * MIB));
}

/* What is not given is flat, or for the signals, unknown. */
struct story {
	const char *name;
	curve *kept, *other, *code, *size, *objects, *classes;
	int censuses, collections;
	double limit;
	uint64_t room; /* on the host */
	bool counts_references, is_unreadable;
	enum verdict verdict;
	bool growing, leads;
	const char *holder, *remark;
};

static uint64_t add_variable(struct census *census, const char *name, double bytes)
{
	struct branch *branch = census_add_branch(census);

	branch->name = strdup(name);
	branch->type = strdup("Map");
	branch->count = 1;
	return branch->bytes = (uint64_t)bytes;
}

static void add_census(const struct story *story, double seconds, struct heap_record *record)
{
	struct census census;
	struct census_type *code;

	census_init(&census);
	census.runtime = strdup("v8");
	census.time = START + seconds;
	code = census_add_type(&census);
	*code = (struct census_type){ strdup("code"), true, 1,
				      (uint64_t)(story->code ?: flat)(seconds) };
	census.live_bytes = code->bytes + add_variable(&census, "catalogue", BASE) +
			    add_variable(&census, "kept", (story->kept ?: flat)(seconds)) +
			    add_variable(&census, "other", (story->other ?: flat)(seconds));
	cr_assert_eq(heap_record_add(record, &census), 0);
}

static struct series *series_along(curve *shape)
{
	struct series *series = NULL;

	cr_assert(!shape || series_new(&series) == 0);
	for (int second = 0; shape && second <= SECONDS; second++)
		series_add(series, START + second, BASE + shape(second));
	return series;
}

static struct finding judge_story(const struct story *story)
{
	CLEARED(heap_record)
	struct heap_record record = { true, !story->counts_references, story->is_unreadable,
				      strdup("v8") };
	AUTO(series_free) struct series *sizes = series_along(story->size ?: flat);
	AUTO(series_free) struct series *objects = series_along(story->objects);
	AUTO(series_free) struct series *classes = series_along(story->classes);
	struct heap_signals signals = { 0 };
	struct finding finding;

	signals.pools[HEAP_POOL_OBJECTS] =
		(struct heap_level){ objects ? (uint64_t)objects->last_bytes : 0, 100 * MIB,
				     (uint64_t)story->limit };
	signals.pools[HEAP_POOL_CLASSES] =
		(struct heap_level){ classes ? (uint64_t)classes->last_bytes : 0, 0, 64 * MIB };
	for (int i = 0; i < 2 && !story->is_unreadable; i++) {
		heap_record_note(&record, &signals);
		signals.full_collections += (uint64_t)story->collections;
	}
	for (int i = 0; i < story->censuses; i++)
		add_census(story, (double)SECONDS * i / (story->censuses - 1), &record);
	finding_init(&finding);
	cr_assert_eq(judge(&(struct evidence){ &(struct subject){ 0 }, 8, .sizes = sizes,
					       .limit = { .bytes = story->room }, .heap = &record,
					       .pools = { objects, classes } },
			   &finding),
		     0);
	return finding;
}

#define LEAK .verdict = VERDICT_LEAK, .leads = true

/* clang-format off */
static const struct story stories[] = {
	{ "a leak in memory that it has", .kept = ramp, .censuses = 4, LEAK, .holder = "kept" },
	{ "among requests in flight", .kept = ramp, .other = in_flight, .censuses = 6, LEAK, .holder = "kept" },
	{ "after a quiet start", .kept = late, .censuses = 20, LEAK, .holder = "kept" },
	{ "few censuses and a size that climbs", .kept = ramp, .size = ramp, .censuses = 2, LEAK, .holder = "kept" },
	{ "few censuses alone", .kept = ramp, .censuses = 3 },
	{ "healthy", .censuses = 5, .verdict = VERDICT_STABLE },
	{ "compiled code", .code = ramp, .censuses = 8, .verdict = VERDICT_STABLE },
	{ "objects that change hands", .kept = ramp, .other = falling, .censuses = 8, .verdict = VERDICT_STABLE },
	{ "a warm-up", .kept = warming, .censuses = 8 },
	{ "one step", .kept = step, .censuses = 8 },
	{ "a cache that has filled", .kept = filled, .censuses = 9, .verdict = VERDICT_STABLE },
	{ "a creep", .kept = creep, .censuses = 8, .growing = true, .leads = true, .holder = "kept" },
	{ "garbage", .size = steep, .censuses = 5, .growing = true, .remark = "live_heap_is_flat" },
	{ "no garbage to blame", .size = steep, .censuses = 5, .counts_references = true,
	  .verdict = VERDICT_LEAK, .remark = "live_heap_is_flat" },
	{ "signals alone", .objects = steep, .collections = 5, LEAK },
	{ "signals with no full collection", .objects = steep, .growing = true, .leads = true },
	{ "signals of garbage", .objects = steep, .censuses = 5, .verdict = VERDICT_STABLE },
	{ "no collection yet", .objects = flat, .remark = "heap_unsettled" },
	{ "it has filled its heap", .objects = filled, .collections = 50, .limit = 37.0 * MIB, LEAK,
	  .remark = "heap_is_full" },
	{ "it was full already", .objects = flat, .collections = 50, .limit = 31.0 * MIB, .remark = "heap_is_full" },
	{ "classes", .classes = ramp, .collections = 5, .censuses = 5, LEAK },
	{ "unreadable and flat", .is_unreadable = true, .remark = "heap_unreadable" },
	{ "unreadable and climbing", .size = steep, .is_unreadable = true, .growing = true,
	  .remark = "heap_unreadable" },
};
/* clang-format on */

Test(heap, each_story_has_its_verdict)
{
	for (const struct story *story = stories; story < stories + COUNT(stories); story++) {
		CLEARED(finding) struct finding finding = judge_story(story);
		const char *holder = finding.holder_count ? finding.holders[0].path : "";

		cr_expect(finding.verdict == story->verdict && finding.growing == story->growing &&
				  finding.heap.leads == story->leads &&
				  strcmp(holder, story->holder ?: "") == 0,
			  "%s: %s, growing %d, leads %d, held by '%s'", story->name,
			  verdict_name(finding.verdict), finding.growing, finding.heap.leads,
			  holder);
		cr_expect(!story->remark || remarks_find(&finding.notes, story->remark) ||
				  remarks_find(&finding.blind_spots, story->remark),
			  "%s", story->name);
	}
}

Test(heap, the_forecast_runs_to_the_nearest_of_the_runtimes_limits)
{
	struct story story = { .kept = ramp, .censuses = 5, .limit = 150.0 * MIB };
	CLEARED(finding) struct finding objects = judge_story(&story), classes;

	story.classes = ramp;
	classes = judge_story(&story);
	cr_expect_float_eq(objects.growth_bytes_per_second, RATE, 1);
	cr_expect_float_eq(objects.seconds_to_limit, 200, 1);
	cr_expect(objects.limit_bytes == 150 * MIB && objects.explained > 0.99);
	cr_expect_float_eq(classes.seconds_to_limit, 28, 1);
	cr_expect(classes.limit_bytes == 64 * MIB && classes.heap.limit_pool == HEAP_POOL_CLASSES);
}

Test(heap, a_forecast_by_a_size_that_outruns_the_heap_says_so)
{
	struct story story = { .kept = ramp, .censuses = 5, .limit = 64.0 * GIB, .room = GIB };
	CLEARED(finding) struct finding by_heap = judge_story(&story), by_size;

	story.size = steep;
	by_size = judge_story(&story);
	cr_expect_float_eq(by_heap.seconds_to_limit, GIB / RATE, 1);
	cr_expect_null(remarks_find(&by_heap.notes, "forecast_follows_size"));
	cr_expect_float_eq(by_size.seconds_to_limit, GIB / RATE / 16, 1);
	cr_expect(remarks_find(&by_size.notes, "forecast_follows_size"));
}

Test(heap, noise_is_never_a_leak)
{
	for (int count = 4; count <= 30; count++) {
		CLEARED(finding)
		struct finding finding =
			judge_story(&(struct story){ .other = in_flight, .censuses = count });

		cr_expect(finding.verdict != VERDICT_LEAK && !finding.growing, "%d", count);
	}
}
