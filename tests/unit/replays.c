/* Evidence from a file, through the judge, to JSON and text: every verdict and every kind. */
#include "judge/traces.h"
#include "reports.h"
#include "world.h"

#define GOLDEN "tests/data/golden/"

TestSuite(replays, .init = world_begin, .fini = world_end);

/* The chart is checked in the text, and would bury the rest of the JSON. */
static void expect_as_recorded(struct report *report, const char *text, const char *json)
{
	expect_recorded(report, FORMAT_TEXT, text);
	for (size_t i = 0; i < report->finding_count; i++)
		report->findings[i].history_count = 0;
	expect_recorded(report, FORMAT_JSON, json);
}

Test(replays, of_traces)
{
	AUTO(json_decref) json_t *json = json_load_file(GOLDEN "traces.in.json", 0, NULL);
	CLEARED(trace_report) struct trace_report traces = { 0 };
	CLEARED(report) struct report report = { 0 };

	cr_assert_eq(trace_report_from_json(json, &traces, NULL), 0);
	cr_assert_eq(judge_traces(&traces, &(struct trace_rules){ 0 }, &report), 0);
	expect_as_recorded(&report, GOLDEN "traces.txt", GOLDEN "traces.json");
}

/* A counter is [start, gain a second], and optionally the time at which it stops. */
static uint64_t counter(const json_t *subject, const char *name)
{
	const json_t *course = json_object_get(subject, name), *stop = json_array_get(course, 2);

	return (uint64_t)(json_number_value(json_array_get(course, 0)) +
			  json_number_value(json_array_get(course, 1)) *
				  MIN(world.time, stop ? json_number_value(stop) : INFINITY));
}

static void play_process(int number, const json_t *json)
{
	struct actor *process = actor(number, json_string_value(json_object_get(json, "name")));

	process->counters.anonymous = counter(json, "anonymous");
	process->counters.shared = process->detail.shared = counter(json, "shared");
	process->counters.minor_faults = counter(json, "faults");
	process->counters.forked = counter(json, "forked");
	process->counters.parent = 100 * (number > 0);
	process->detail.heap = counter(json, "heap");
	process->detail.mappings = counter(json, "mappings");
	process->detail.stacks = counter(json, "stacks");
	process->detail.lazy_free = counter(json, "lazy_free");
	process->detail.private_dirty = counter(json, "private");
	process->detail.proportional = counter(json, "proportional");
}

static void play(const json_t *scene)
{
	static const char *const parts[PART_COUNT] = { "anonymous", "shared",	   "sockets",
						       "kernel",    "unaccounted", "slab_cache",
						       "page_cache" };
	const json_t *processes = json_object_get(scene, "processes");
	size_t count = MAX(json_array_size(processes), counter(scene, "population"));

	for (size_t i = 0; i < count; i++)
		play_process((int)i,
			     json_array_get(processes, MIN(i, json_array_size(processes) - 1)));
	for (size_t part = 0; part < PART_COUNT; part++)
		world.own[SERVICE].parts[part] = counter(scene, parts[part]);
	world.own[SERVICE].limit = counter(scene, "limit") ?: NO_LIMIT;
}

Test(replays, of_surveys)
{
	AUTO(json_decref) json_t *scenes = json_load_file(GOLDEN "surveys.in.json", 0, NULL);
	CLEARED(report) struct report report = { .time = WALL_START + 3 * MIN_SPAN };

	cr_assert_gt(json_array_size(scenes), 0);
	for (size_t i = 0; i < json_array_size(scenes); i++) {
		UNTIL (3 * MIN_SPAN)
			play(json_array_get(scenes, i));
		FOR_ENTRIES (entry)
			if (entry->ever_grew || (i == 0 && entry->pid))
				cr_assert_eq(monitor_finding(world.monitor, entry->key,
							     report_add_finding(&report)),
					     0);
		world_end();
		world = (struct world){ 0 };
		world_begin();
	}
	expect_as_recorded(&report, GOLDEN "surveys.txt", GOLDEN "surveys.json");
}
