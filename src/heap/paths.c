#include "heap/paths.h"

#include <string.h>

struct search {
	const struct graph *graph;
	const struct type_info *types;
	struct paths *paths;
	uint32_t *queue;
	uint32_t head, tail;
	unsigned avoided; /* traits */
};

static void expand(struct search *search, uint32_t node)
{
	const struct graph *graph = search->graph;
	struct paths *paths = search->paths;

	FOR_EACH_EDGE (edge, graph, node) {
		uint32_t target = graph->targets[edge];
		unsigned traits;

		if (target == NO_NODE || paths->parents[target] != NO_NODE)
			continue;
		traits = node_traits(graph, search->types, target);
		if (traits & search->avoided)
			continue;
		paths->parents[target] = node;
		if (traits & HEAP_INTERNAL)
			paths->order[paths->count++] = target;
		else
			search->queue[search->tail++] = target;
	}
}

static void drain(struct search *search)
{
	struct paths *paths = search->paths;

	while (search->head < search->tail) {
		uint32_t next = paths->count;

		paths->order[paths->count++] = search->queue[search->head++];
		for (; next < paths->count; next++) {
			graph_pace(search->graph, next);
			expand(search, paths->order[next]);
		}
	}
}

static void start_from_scopes(struct search *search, const uint32_t *scopes, size_t count,
			      unsigned traits)
{
	for (size_t i = 0; i < count; i++)
		if (node_traits(search->graph, search->types, scopes[i]) == traits)
			search->queue[search->tail++] = scopes[i];
}

static void search_from_roots(struct search *search, enum heap_root_kind kind)
{
	const struct graph *graph = search->graph;

	FOR_EACH_ROOT (root, graph) {
		if (root->kind == kind && root->node != NO_NODE &&
		    search->paths->parents[root->node] == NO_NODE) {
			search->paths->parents[root->node] = PARENT_TOP;
			search->queue[search->tail++] = root->node;
		}
	}
	drain(search);
}

int paths_choose(const struct graph *graph, const struct type_info *types, struct paths *paths)
{
	size_t size = (graph->node_count + 1UL) * sizeof(uint32_t), scope_count = 0;
	AUTO(free) uint32_t *queue = malloc(size);
	AUTO(free) uint32_t *scopes = NULL;
	struct search search = { graph, types, paths, queue, .avoided = HEAP_RUNTIME };

	*paths = (struct paths){ malloc(size), malloc(size) };
	if (!queue || !paths->parents || !paths->order)
		return -ENOMEM;
	memset(paths->parents, 0xff, size);
	for (uint32_t node = 0; node < graph->node_count; node++) {
		uint32_t *scope;

		if (!(node_traits(graph, types, node) & HEAP_SCOPE))
			continue;
		scope = ARRAY_APPEND(scopes, scope_count);
		if (!scope)
			return -ENOMEM;
		*scope = node;
		paths->parents[node] = PARENT_TOP;
	}
	start_from_scopes(&search, scopes, scope_count, HEAP_SCOPE);
	search_from_roots(&search, HEAP_ROOT_GLOBAL);
	start_from_scopes(&search, scopes, scope_count, HEAP_SCOPE | HEAP_LIBRARY);
	search_from_roots(&search, HEAP_ROOT_LIBRARY);
	search_from_roots(&search, HEAP_ROOT_STACK);
	search.avoided = 0;
	search_from_roots(&search, HEAP_ROOT_RUNTIME);
	/* What is left hangs by the runtime's objects from something that has a name. */
	for (uint32_t i = 0, count = paths->count; i < count && count < graph->node_count; i++) {
		graph_pace(graph, i);
		expand(&search, paths->order[i]);
	}
	drain(&search);
	return 0;
}

void paths_clear(struct paths *paths)
{
	free(TAKE(paths->parents));
	free(TAKE(paths->order));
}
