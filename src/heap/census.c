/* A census in five steps: walk, name the types, choose paths, gather them, and measure sharing. */
#include "heap/census.h"

#include "heap/origins.h"
#include "heap/precedents.h"
#include "heap/sharing.h"
#include "heap/walk.h"

#include <string.h>

#define ATTEMPTS 5
#define MOST_WAITS 300 /* for a collection to end */
#define WAIT_MICROSECONDS 10000
#define FINEST_SHARE 4096 /* a branch has at least this part of the heap */
#define MOST_TYPES 2000
#define LEAST_BRANCH_BYTES (2 * KIB)

static int gather(struct heap_reader *reader, const struct graph *graph,
		  const struct type_info *types, uint64_t least_bytes, struct paths *paths,
		  struct grouping *groups)
{
	uint32_t favoured = 0;

	for (int round = 0; round == 0 || (round == 1 && favoured); round++) {
		paths_clear(paths);
		grouping_clear(groups);
		if (paths_choose(graph, types, reader->precedents, favoured, paths) < 0 ||
		    groups_gather(graph, types, paths, least_bytes, groups) < 0)
			return -ENOMEM;
		favoured = graph->cut ? 0 : precedents_overtaken(reader->precedents, groups);
	}
	if (!graph->cut)
		precedents_note(reader->precedents, groups, graph->bytes);
	return 0;
}

static int describe(struct heap_reader *reader, const struct graph *graph, struct census *census)
{
	AUTO(free) struct type_info *types = types_describe(reader, graph, census);
	__attribute__((cleanup(paths_clear))) struct paths paths = { 0 };
	__attribute__((cleanup(grouping_clear))) struct grouping groups = { 0 };
	uint64_t least_bytes = MAX(graph->bytes / FINEST_SHARE, LEAST_BRANCH_BYTES);

	census->runtime = strdup(reader->methods->runtime);
	census->partial = graph->cut;
	census->objects = graph->objects;
	census->live_bytes = graph->bytes;
	census->outside_bytes = graph->outside_bytes;
	if (!types || !census->runtime ||
	    gather(reader, graph, types, least_bytes, &paths, &groups) < 0 ||
	    branches_name(reader, graph, types, &groups, least_bytes, census) < 0 ||
	    origins_name(reader, graph, groups.members, census) < 0 ||
	    sharing_measure(graph, types, &paths, groups.members, census) < 0)
		return -ENOMEM;
	census_sort_types(census);
	return census_trim(census, MOST_TYPES, (double)least_bytes / (double)MAX(graph->bytes, 1));
}

static bool may_go_on(const struct census_options *options)
{
	return !options->pause || options->pause(options->context);
}

static int begin(struct heap_reader *reader, const struct census_options *options,
		 struct error *error)
{
	int result = reader->methods->begin(reader, error);

	for (int waits = 0; result == -EAGAIN && waits < MOST_WAITS && may_go_on(options);
	     waits++) {
		usleep(WAIT_MICROSECONDS);
		result = reader->methods->begin(reader, error);
	}
	return result;
}

static int attempt(struct heap_reader *reader, const struct census_options *options,
		   struct census *census, struct error *error)
{
	__attribute__((cleanup(graph_clear))) struct graph graph = { 0 };
	int result = begin(reader, options, error);
	double started = clock_wall_seconds();

	if (result < 0)
		return result;
	result = graph_walk(reader, options, &graph);
	if (result < 0)
		return result;
	census->time = (started + clock_wall_seconds()) / 2;
	result = describe(reader, &graph, census);
	if (result < 0 || !reader->methods->has_lost_names ||
	    !reader->methods->has_lost_names(reader))
		return result;
	census_clear(census);
	census_init(census);
	return -EAGAIN;
}

int census_take(struct heap_reader *reader, const struct census_options *options,
		struct census *census, struct error *error)
{
	struct census_options settled = *options;
	struct heap_signals signals = { 0 };
	struct error cause = { "" };
	uint64_t started = clock_now();
	int result;

	settled.most_objects = MIN(options->most_objects ?: CENSUS_MOST_OBJECTS, INT32_MAX);
	settled.most_memory = options->most_memory ?: CENSUS_MOST_MEMORY;
	settled.attempts = options->attempts ?: ATTEMPTS;
	census_init(census);
	do
		result = attempt(reader, &settled, census, &cause);
	while (result == -EAGAIN && --settled.attempts > 0 && may_go_on(options));
	if (reader->methods->rest)
		reader->methods->rest(reader);
	if (result < 0)
		census_clear(census);
	if (result == -EAGAIN)
		return error_set(error, result,
				 "its objects kept moving while they were read, or are swapped "
				 "out; try again");
	if (result < 0)
		return error_set(error, result, "%s",
				 cause.text[0] ? cause.text : strerror(-result));
	if (reader->methods->signals && reader->methods->signals(reader, &signals) == 0)
		census->limit_bytes = signals.pools[HEAP_POOL_OBJECTS].limit_bytes;
	census->seconds_taken = (double)(clock_now() - started) / SECOND;
	return 0;
}
