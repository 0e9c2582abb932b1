/* Walks a heap, and keeps its graph. */
#pragma once

#include "heap/graph.h"

/* `options` has no zero limit, and outlives the graph, which the caller clears whatever the result.
 * -EAGAIN if the walk was spoiled. */
int graph_walk(struct heap_reader *reader, const struct census_options *options,
	       struct graph *graph);
void graph_clear(struct graph *graph);
