/* The objects that a walk reached and their references, in 16 bytes an object and 6 an edge. */
#pragma once

#include "heap/census.h"
#include "heap/marks.h"

#define NO_NODE UINT32_MAX
#define SLOT_DOUBTFUL (HEAP_ELEMENT - 1)

struct node {
	uint32_t spot, type;
	uint32_t size;	   /* see node_bytes() */
	uint32_t edge_end; /* its edges follow those of the node before */
};

struct root {
	uint64_t label;
	uint32_t node; /* or NO_NODE */
	enum heap_root_kind kind;
};

struct type_total {
	uint64_t count, bytes;
};

struct graph {
	const struct census_options *options;
	struct marks marks;
	struct node *nodes;
	uint32_t node_count;
	uint32_t *targets; /* of edges: a node, or NO_NODE */
	uint16_t *slots;
	uint32_t edge_count;
	struct root *roots;
	size_t root_count;
	struct origin {
		uint64_t label;
		uint32_t node;
	} * origins;
	size_t origin_count;
	struct type_total *totals; /* by type */
	uint32_t type_count;	   /* above the highest */
	uint64_t objects, bytes, outside_bytes, refused;
	enum census_cut cut;
};

#define NODE_IN_PAGES (1U << 31) /* the rest of `size` counts units of 4 KiB */

static inline uint64_t node_bytes(const struct node *node)
{
	return node->size & NODE_IN_PAGES ? (node->size - NODE_IN_PAGES) * 4 * KIB : node->size;
}

static inline uint64_t graph_address(const struct graph *graph, uint32_t node)
{
	return marks_address(&graph->marks, graph->nodes[node].spot);
}

/* For each turn of a loop over the graph. The work after a walk is always finished. */
static inline void graph_pace(const struct graph *graph, size_t turn)
{
	if (turn % 32768 == 0 && graph->options->pause)
		graph->options->pause(graph->options->context);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_ROOT(each, graph)                                                                 \
	for (const struct root *each = (graph)->roots;                                             \
	     each && each < (graph)->roots + (graph)->root_count; each++)
#define PREFETCHED 16 /* turns ahead */

/* Nodes lie depth first, so a loop that takes them breadth first would wait for memory at each.
 * `coming` has more than PREFETCHED nodes, whose turns come next. */
static inline void graph_prefetch(const struct graph *graph, const uint32_t *coming)
{
	uint32_t edge = graph->nodes[coming[PREFETCHED / 2]].edge_end;

	__builtin_prefetch(&graph->nodes[coming[PREFETCHED]]);
	__builtin_prefetch(&graph->nodes[coming[PREFETCHED]] + 1); /* often its first child */
	if (edge > 0) {
		__builtin_prefetch(&graph->targets[edge - 1]);
		__builtin_prefetch(&graph->slots[edge - 1]);
	}
}

#define FOR_EACH_EDGE(edge, graph, node)                                                           \
	for (uint32_t edge = (node) ? (graph)->nodes[(node)-1].edge_end : 0;                       \
	     edge < (graph)->nodes[node].edge_end; edge++)
/* NOLINTEND(bugprone-macro-parentheses) */
