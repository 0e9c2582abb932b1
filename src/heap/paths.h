/* Chooses one path to each object: the shortest from the best kind of root. A container's internals
 * add nothing to its length, and the runtime's own objects are passed only as a last resort, as are
 * doubtful edges. */
#pragma once

#include "heap/types.h"

#define PARENT_TOP (NO_NODE - 1) /* a root's object, or a scope */

struct paths {
	uint32_t *parents; /* by node; NO_NODE for one that no path leads to */
	/* Parents before children and near before far, but internals right after their owner. */
	uint32_t *order;
	uint32_t count;
};

/* `favoured` has a bit for each of `precedents` that adds nothing to a path's length. The caller
 * clears `paths` whatever the result. */
int paths_choose(const struct graph *graph, const struct type_info *types,
		 const struct heap_precedent *precedents, uint32_t favoured, struct paths *paths);
void paths_clear(struct paths *paths);

static inline unsigned node_traits(const struct graph *graph, const struct type_info *types,
				   uint32_t node)
{
	return types[graph->nodes[node].type].traits;
}
