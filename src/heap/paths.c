#include "heap/paths.h"

#include <string.h>

struct search {
	const struct graph *graph;
	const struct type_info *types;
	struct paths *paths;
	uint32_t *queue;
	uint32_t head, tail;
	unsigned avoided; /* traits */
	bool takes_doubtful;
	const struct heap_precedent *precedents;
	uint32_t favoured;
	uint32_t urgent[HEAP_PRECEDENTS]; /* what favoured steps led to; they go before the queue */
	size_t urgent_count;
};

static bool is_favoured(const struct search *search, uint32_t node, uint32_t slot)
{
	for (uint32_t rest = search->favoured; rest; rest &= rest - 1) {
		const struct heap_precedent *step = &search->precedents[__builtin_ctz(rest)];

		if (step->slot == slot && step->from == graph_address(search->graph, node))
			return search->urgent_count < COUNT(search->urgent);
	}
	return false;
}

/* A step is favoured only at the end of favoured ones: not in an old version that another holds. */
static inline void expand(struct search *search, uint32_t node, bool is_on_favoured_way)
{
	const struct graph *graph = search->graph;
	struct paths *paths = search->paths;

	FOR_EACH_EDGE (edge, graph, node) {
		uint32_t target = graph->targets[edge];
		unsigned traits;

		if (target == NO_NODE || paths->parents[target] != NO_NODE)
			continue;
		traits = node_traits(graph, search->types, target);
		if (traits & search->avoided ||
		    (graph->slots[edge] == SLOT_DOUBTFUL && !search->takes_doubtful))
			continue;
		paths->parents[target] = node;
		if (traits & HEAP_INTERNAL)
			paths->order[paths->count++] = target;
		else if (is_on_favoured_way && is_favoured(search, node, graph->slots[edge]))
			search->urgent[search->urgent_count++] = target;
		else
			search->queue[search->tail++] = target;
	}
}

static void drain(struct search *search)
{
	struct paths *paths = search->paths;

	while (search->urgent_count > 0 || search->head < search->tail) {
		bool is_urgent = search->urgent_count > 0;
		uint32_t node = is_urgent ? search->urgent[--search->urgent_count]
					  : search->queue[search->head++];
		bool is_on_favoured_way =
			search->favoured && (is_urgent || paths->parents[node] == PARENT_TOP);
		uint32_t next = paths->count;

		if (search->tail - search->head > PREFETCHED) {
			graph_prefetch(search->graph, search->queue + search->head);
			__builtin_prefetch(
				&paths->parents[search->queue[search->head + PREFETCHED]]);
		}
		paths->order[paths->count++] = node;
		for (; next < paths->count; next++) {
			graph_pace(search->graph, next);
			expand(search, paths->order[next], is_on_favoured_way);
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

static void search_again(struct search *search)
{
	const struct graph *graph = search->graph;

	for (uint32_t i = 0, count = search->paths->count; i < count && count < graph->node_count;
	     i++) {
		graph_pace(graph, i);
		if (count - i > PREFETCHED)
			graph_prefetch(graph, search->paths->order + i);
		expand(search, search->paths->order[i], false);
	}
	drain(search);
}

int paths_choose(const struct graph *graph, const struct type_info *types,
		 const struct heap_precedent *precedents, uint32_t favoured, struct paths *paths)
{
	size_t size = (graph->node_count + 1UL) * sizeof(uint32_t), scope_count = 0;
	AUTO(free) uint32_t *queue = malloc(size);
	AUTO(free) uint32_t *scopes = NULL;
	struct search search = { graph,
				 types,
				 paths,
				 queue,
				 .avoided = HEAP_RUNTIME,
				 .precedents = precedents,
				 .favoured = favoured };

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
	search_again(&search);
	search.takes_doubtful = true;
	search_again(&search);
	return 0;
}

void paths_clear(struct paths *paths)
{
	free(TAKE(paths->parents));
	free(TAKE(paths->order));
}
