#include "heap/numbering.h"

#include <string.h>

static inline uint32_t node_at(const struct marks *marks, const uint32_t *by_rank, uint32_t spot)
{
	return spot != NO_SPOT && marks_has(marks, spot) ? by_rank[marks_rank(marks, spot)]
							 : NO_NODE;
}

static int compare_keys(const void *left, const void *right)
{
	const struct entry *a = left, *b = right;

	return (a->key > b->key) - (a->key < b->key);
}

/* Moves edges up from the end, to open a gap after those of each key. */
static int insert_entries(struct graph *graph, struct entry *entries, size_t count)
{
	size_t total = graph->edge_count + count;
	uint32_t *targets = reallocarray(graph->targets, total, sizeof(*targets));
	uint16_t *slots = reallocarray(graph->slots, total, sizeof(*slots));

	graph->targets = targets ?: graph->targets;
	graph->slots = slots ?: graph->slots;
	if (!targets || !slots)
		return -ENOMEM;
	graph->edge_count = (uint32_t)total;
	qsort(entries, count, sizeof(*entries), compare_keys);
	for (uint32_t node = graph->node_count; count > 0 && node-- > 0;) {
		uint32_t first = node ? graph->nodes[node - 1].edge_end : 0;
		uint32_t end = graph->nodes[node].edge_end;

		graph->nodes[node].edge_end += (uint32_t)count;
		while (count > 0 && entries[count - 1].key == node) {
			count--;
			targets[end + count] = entries[count].value;
			slots[end + count] = HEAP_ELEMENT;
		}
		memmove(targets + first + count, targets + first, (end - first) * sizeof(*targets));
		memmove(slots + first + count, slots + first, (end - first) * sizeof(*slots));
	}
	return 0;
}

int graph_number(struct graph *graph, struct entry *entries, size_t count)
{
	int64_t marked = marks_count(&graph->marks);
	AUTO(free) uint32_t *by_rank = marked < 0 ? NULL : calloc(marked + 1, sizeof(*by_rank));
	size_t live = 0;

	if (!by_rank)
		return -ENOMEM;
	memset(by_rank, 0xff, marked * sizeof(*by_rank));
	for (uint32_t i = 0; i < graph->node_count; i++) {
		graph_pace(graph, i);
		by_rank[marks_rank(&graph->marks, graph->nodes[i].spot)] = i;
	}
	for (uint32_t i = 0; i < graph->edge_count; i++) {
		graph_pace(graph, i);
		graph->targets[i] = node_at(&graph->marks, by_rank, graph->targets[i]);
	}
	for (size_t i = 0; i < graph->root_count; i++)
		graph->roots[i].node = node_at(&graph->marks, by_rank, graph->roots[i].node);
	for (size_t i = 0; i < count; i++) {
		entries[live] = (struct entry){ node_at(&graph->marks, by_rank, entries[i].key),
						node_at(&graph->marks, by_rank, entries[i].value) };
		live += entries[live].key != NO_NODE;
	}
	free(TAKE(graph->marks.bits));
	free(TAKE(graph->marks.ranks));
	return live > 0 ? insert_entries(graph, entries, live) : 0;
}
