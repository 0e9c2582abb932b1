/* The walk. It goes depth first, because objects lie near those made or moved with them, and so
 * each page of the target is read about once. Which path is best is settled later, in memory. */
#include "heap/walk.h"

#include "heap/numbering.h"

#include <string.h>

#define WORK_BETWEEN_PAUSES 8192 /* objects and edges */
#define MOST_EDGES (1U << 31)
#define MOST_ROUNDS 64 /* of weak maps that lead to the keys of others */
#define FEW_REFUSED 16 /* spoil no census, however small the heap */
#define LARGEST_OBJECT (1024 * GIB)
#define SORTED_FROM 128		/* edges of one object */
#define LATER_BYTES_A_NODE 12UL /* what choosing paths will take */

struct pending {
	uint32_t spot, type;
};

struct pile {
	struct pending *items;
	size_t count, room;
};

struct late_edge {
	uint64_t place;
	uint32_t edge;
};

struct heap_walk {
	struct graph *graph;
	struct heap_reader *reader;
	struct pile marked;			 /* and not yet visited */
	struct pile late_roots, vague, doubtful; /* not marked until their turn */
	struct pile level; /* marked too, if it goes by levels; then `marked` is the next one */
	struct late_edge *late_edges;
	size_t late_edge_count, late_edge_room;
	struct late_edge *sources; /* of those in `vague`; with no place if it is not known */
	size_t source_room;
	uint32_t edges_at_collection;
	size_t vague_floor; /* those above it lie behind a late edge, and go before any stack */
	struct entry *entries;
	size_t entry_count;
	uint64_t leaf_bytes, origin; /* of the object being visited */
	size_t node_room, edge_room, slot_room;
	unsigned work;
	bool is_visiting, has_origin, goes_by_levels;
	bool is_at_top; /* no typed edge has been followed since the last late one */
};

static bool cut_short(struct heap_walk *walk, enum census_cut cut)
{
	if (!walk->graph->cut)
		walk->graph->cut = cut;
	return false;
}

/* Room that is never written to costs no memory, so only what is used is counted. */
static size_t memory_needed(const struct heap_walk *walk)
{
	const struct graph *graph = walk->graph;

	return graph->node_count * (sizeof(struct node) + LATER_BYTES_A_NODE) +
	       graph->edge_count * (sizeof(*graph->targets) + sizeof(*graph->slots)) +
	       (walk->marked.room * walk->goes_by_levels + walk->level.room + walk->marked.count +
		walk->late_roots.count + walk->vague.count + walk->doubtful.count) *
		       sizeof(struct pending) +
	       (walk->late_edge_count + walk->vague.count) * sizeof(struct late_edge) +
	       graph->origin_count * sizeof(struct origin) +
	       walk->entry_count * sizeof(struct entry) + graph->root_count * sizeof(struct root) +
	       graph->type_count * sizeof(struct type_total) + marks_memory(&graph->marks);
}

bool heap_keep_going(struct heap_walk *walk)
{
	const struct census_options *options = walk->graph->options;

	walk->work = 0;
	if (walk->graph->cut)
		return false;
	if (memory_needed(walk) > options->most_memory || walk->graph->edge_count > MOST_EDGES)
		return cut_short(walk, CUT_MEMORY);
	return !options->pause || options->pause(options->context) || cut_short(walk, CUT_TIME);
}

static inline bool count_work(struct heap_walk *walk)
{
	return ++walk->work < WORK_BETWEEN_PAUSES ? !walk->graph->cut : heap_keep_going(walk);
}

static bool enlarge(struct heap_walk *walk, void *items, size_t *room, size_t size)
{
	size_t wanted = MAX(4096, 2 * *room);
	void *larger = reallocarray(*(void **)items, wanted, size);

	if (!larger)
		return cut_short(walk, CUT_MEMORY);
	*(void **)items = larger;
	*room = wanted;
	return true;
}

#define HAS_ROOM(walk, items, count, room)                                                         \
	((count) < (room) || enlarge(walk, &(items), &(room), sizeof(*(items))))

static inline bool push(struct heap_walk *walk, struct pile *pile, uint32_t spot, uint32_t type)
{
	if (!HAS_ROOM(walk, pile->items, pile->count, pile->room))
		return false;
	pile->items[pile->count++] = (struct pending){ spot, type };
	return true;
}

static inline uint32_t spot_of(struct heap_walk *walk, uint64_t address)
{
	uint32_t spot;

	if (address == 0 || address % 8 != 0 || !count_work(walk))
		return NO_SPOT;
	spot = marks_spot(&walk->graph->marks, address);
	if (spot == NO_SPOT)
		cut_short(walk, CUT_MEMORY);
	return spot;
}

/* Puts an address that is not marked on a pile. Returns its spot, or NO_SPOT to ignore it. */
static inline __attribute__((always_inline)) uint32_t
reach(struct heap_walk *walk, struct pile *pile, uint64_t address, uint32_t type)
{
	struct marks *marks = &walk->graph->marks;
	uint32_t spot = spot_of(walk, address);

	if (spot != NO_SPOT && !marks_has(marks, spot) && push(walk, pile, spot, type) &&
	    pile == &walk->marked)
		marks_flip(marks, spot);
	return spot;
}

void heap_root(struct heap_walk *walk, uint64_t address, uint32_t type, enum heap_root_kind kind,
	       uint64_t label)
{
	uint32_t spot = reach(walk, kind < HEAP_ROOT_STACK ? &walk->marked : &walk->late_roots,
			      address, type);
	struct root *root;

	if (spot == NO_SPOT)
		return;
	root = ARRAY_APPEND(walk->graph->roots, walk->graph->root_count);
	if (root)
		*root = (struct root){ label, spot, kind };
	else
		cut_short(walk, CUT_MEMORY);
}

static inline uint16_t stored_slot(uint32_t slot)
{
	return slot < SLOT_DOUBTFUL ? (uint16_t)slot : HEAP_ELEMENT;
}

static inline void add_edge(struct heap_walk *walk, uint32_t spot, uint16_t slot)
{
	struct graph *graph = walk->graph;

	if (spot != NO_SPOT && walk->is_visiting &&
	    HAS_ROOM(walk, graph->targets, graph->edge_count, walk->edge_room) &&
	    HAS_ROOM(walk, graph->slots, graph->edge_count, walk->slot_room)) {
		graph->targets[graph->edge_count] = spot;
		graph->slots[graph->edge_count++] = slot;
	}
}

void heap_edge(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot)
{
	add_edge(walk, reach(walk, &walk->marked, address, type), stored_slot(slot));
}

static uint32_t reach_vaguely(struct heap_walk *walk, uint64_t address, uint32_t type,
			      struct late_edge source)
{
	if (!HAS_ROOM(walk, walk->sources, walk->vague.count, walk->source_room))
		return NO_SPOT;
	walk->sources[walk->vague.count] = source;
	return reach(walk, &walk->vague, address, type);
}

void heap_vague_pointer(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot,
			uint64_t place)
{
	struct late_edge source = { place, walk->graph->edge_count };

	add_edge(walk, reach_vaguely(walk, address, type, source), stored_slot(slot));
}

void heap_vague_edge(struct heap_walk *walk, uint64_t address, uint32_t type, uint32_t slot)
{
	heap_vague_pointer(walk, address, type, slot, 0);
}

void heap_note_collection(struct heap_walk *walk)
{
	walk->edges_at_collection = walk->graph->edge_count;
}

void heap_late_edge(struct heap_walk *walk, uint64_t address, uint64_t place, uint32_t slot)
{
	uint32_t edge = walk->graph->edge_count;

	add_edge(walk, spot_of(walk, address), stored_slot(slot));
	if (walk->graph->edge_count > edge &&
	    HAS_ROOM(walk, walk->late_edges, walk->late_edge_count, walk->late_edge_room))
		walk->late_edges[walk->late_edge_count++] = (struct late_edge){ place, edge };
}

void heap_doubtful_edge(struct heap_walk *walk, uint64_t address, uint32_t type)
{
	add_edge(walk, reach(walk, &walk->doubtful, address, type), SLOT_DOUBTFUL);
}

static bool add_totals(struct heap_walk *walk, uint32_t type)
{
	struct graph *graph = walk->graph;
	uint32_t count = MAX(type + 1, 2 * graph->type_count);
	struct type_total *totals = reallocarray(graph->totals, count, sizeof(*totals));

	if (!totals)
		return cut_short(walk, CUT_MEMORY);
	memset(totals + graph->type_count, 0, (count - graph->type_count) * sizeof(*totals));
	graph->totals = totals;
	graph->type_count = count;
	return true;
}

static inline bool count_object(struct heap_walk *walk, uint32_t type, uint64_t bytes)
{
	struct graph *graph = walk->graph;

	if (type >= graph->type_count && !add_totals(walk, type))
		return false;
	graph->totals[type].count++;
	graph->totals[type].bytes += bytes;
	graph->objects++;
	graph->bytes += bytes;
	return true;
}

static inline bool is_plausible(uint32_t type, uint64_t bytes)
{
	return type > 0 && type < HEAP_MOST_TYPES && bytes <= LARGEST_OBJECT;
}

bool heap_leaf(struct heap_walk *walk, uint64_t address, uint32_t type, uint64_t bytes)
{
	uint32_t spot = spot_of(walk, address);

	if (spot != NO_SPOT && walk->is_visiting && !marks_has(&walk->graph->marks, spot) &&
	    is_plausible(type, walk->leaf_bytes + MIN(bytes, 2 * LARGEST_OBJECT)) &&
	    count_object(walk, type, bytes)) {
		marks_flip(&walk->graph->marks, spot);
		walk->leaf_bytes += bytes;
		return true;
	}
	return false;
}

void heap_weak_entry(struct heap_walk *walk, uint64_t key, uint64_t value, uint32_t type)
{
	struct entry entry = { spot_of(walk, key), spot_of(walk, value), type }, *added;

	if (entry.key == NO_SPOT || entry.value == NO_SPOT)
		return;
	added = ARRAY_APPEND(walk->entries, walk->entry_count);
	if (added)
		*added = entry;
	else
		cut_short(walk, CUT_MEMORY);
}

void heap_origin(struct heap_walk *walk, uint64_t label)
{
	walk->origin = label;
	walk->has_origin = true;
}

void heap_go_by_levels(struct heap_walk *walk)
{
	walk->goes_by_levels = true;
}

bool heap_is_reached(const struct heap_walk *walk, uint64_t address)
{
	return marks_has_address(&walk->graph->marks, address);
}

static int compare_pending(const void *left, const void *right)
{
	const struct pending *a = left, *b = right;

	return (a->spot < b->spot) - (a->spot > b->spot);
}

/* So that they come off the pile in their own order, or by address if they are many and scattered,
 * as a hash table's entries are. */
static void arrange(struct pile *pile, size_t first)
{
	size_t count = pile->count - first, jumps = 0;

	for (size_t low = first, high = pile->count; low + 1 < high; low++) {
		struct pending swapped = pile->items[--high];

		pile->items[high] = pile->items[low];
		pile->items[low] = swapped;
	}
	if (count < SORTED_FROM)
		return;
	for (size_t i = first + 1; i < pile->count; i++)
		jumps += (pile->items[i].spot ^ pile->items[i - 1].spot) >> MARKS_PLACE_BITS != 0;
	if (jumps > count / 8)
		qsort(pile->items + first, count, sizeof(*pile->items), compare_pending);
}

static void add_node(struct heap_walk *walk, uint32_t spot, const struct heap_object *object)
{
	struct graph *graph = walk->graph;
	uint64_t bytes = object->bytes + object->outside + walk->leaf_bytes;
	uint32_t size = bytes < NODE_IN_PAGES ? (uint32_t)bytes
					      : NODE_IN_PAGES | (uint32_t)(bytes / (4 * KIB));

	if (!count_object(walk, object->type, object->bytes + object->outside))
		return;
	if (walk->has_origin && ARRAY_APPEND(graph->origins, graph->origin_count))
		graph->origins[graph->origin_count - 1] =
			(struct origin){ walk->origin, graph->node_count };
	graph->nodes[graph->node_count++] =
		(struct node){ spot, object->type, size, graph->edge_count };
	graph->outside_bytes += object->outside;
}

static int visit(struct heap_reader *reader, struct heap_walk *walk, struct pending next)
{
	struct graph *graph = walk->graph;
	struct heap_object object = { marks_address(&graph->marks, next.spot), next.type };
	size_t marked = walk->marked.count, vague = walk->vague.count;
	size_t doubtful = walk->doubtful.count, late_edges = walk->late_edge_count;
	uint32_t edges = graph->edge_count;
	int result;

	walk->leaf_bytes = 0;
	walk->has_origin = false;
	walk->is_visiting = true;
	result = reader->methods->visit(reader, walk, &object);
	walk->is_visiting = false;
	if (result < 0 && result != -EFAULT)
		return result;
	if (result >= 0 && is_plausible(object.type, object.bytes) &&
	    object.outside <= LARGEST_OBJECT) {
		if (walk->marked.count > marked + 1 && !walk->goes_by_levels)
			arrange(&walk->marked, marked);
		add_node(walk, next.spot, &object);
		return 0;
	}
	while (walk->marked.count > marked)
		marks_flip(&graph->marks, walk->marked.items[--walk->marked.count].spot);
	walk->vague.count = vague;
	walk->doubtful.count = doubtful;
	walk->late_edge_count = late_edges;
	graph->edge_count = edges;
	graph->refused++;
	return 0;
}

static void follow_late_edge(struct heap_walk *walk, struct late_edge late)
{
	struct heap_object target = { 0 };

	walk->reader->methods->read_pointer(walk->reader, late.place, &target);
	walk->vague_floor = walk->vague.count;
	walk->is_at_top = true;
	walk->graph->targets[late.edge] =
		reach_vaguely(walk, target.address, target.type, (struct late_edge){ 0 });
}

/* What lasts goes before what comes and goes, so that it has the same types in each census. */
static struct pile *next_pile(struct heap_walk *walk)
{
	while (walk->vague.count <= walk->vague_floor && walk->late_edge_count > 0 &&
	       count_work(walk))
		follow_late_edge(walk, walk->late_edges[--walk->late_edge_count]);
	if (walk->vague.count > walk->vague_floor)
		return &walk->vague;
	walk->vague_floor = SIZE_MAX;
	if (walk->late_roots.count > 0)
		return &walk->late_roots;
	return walk->vague.count > 0 ? &walk->vague : &walk->doubtful;
}

/* For the one that was just taken from `vague`. Its edge is then made doubtful. */
static bool is_outdated(struct heap_walk *walk, uint32_t spot)
{
	struct late_edge source = walk->sources[walk->vague.count];
	struct heap_object target = { 0 };

	if (!source.place || source.edge >= walk->edges_at_collection)
		return false;
	walk->reader->methods->read_pointer(walk->reader, source.place, &target);
	if (target.address == marks_address(&walk->graph->marks, spot))
		return false;
	walk->graph->slots[source.edge] = SLOT_DOUBTFUL;
	push(walk, &walk->doubtful, spot, 0);
	return true;
}

static bool take_unmarked(struct heap_walk *walk, struct pile *pile, struct pending *next)
{
	*next = pile->items[--pile->count];
	if ((pile == &walk->vague && count_work(walk) && is_outdated(walk, next->spot)) ||
	    marks_has(&walk->graph->marks, next->spot))
		return false;
	marks_flip(&walk->graph->marks, next->spot);
	return true;
}

static bool take_next(struct heap_walk *walk, struct pending *next)
{
	struct pile *pile;

	/* The untyped top of a tree is replaced often, so it must not wait for the first typed
	 * branch. */
	while (walk->is_at_top && walk->vague.count > walk->vague_floor)
		if (take_unmarked(walk, &walk->vague, next))
			return true;
	walk->is_at_top = false;
	if (walk->goes_by_levels && walk->level.count == 0 && walk->marked.count > 1) {
		walk->level = TAKE_AND_SET(walk->marked, walk->level);
		qsort(walk->level.items, walk->level.count, sizeof(*next), compare_pending);
	}
	pile = walk->level.count > 0 ? &walk->level : &walk->marked;
	if (pile->count > 0) {
		*next = pile->items[--pile->count];
		return true;
	}
	while ((pile = next_pile(walk))->count > 0)
		if (take_unmarked(walk, pile, next))
			return true;
	return false;
}

static int drain(struct heap_reader *reader, struct heap_walk *walk)
{
	struct graph *graph = walk->graph;
	struct pending next;
	int result = 0;

	arrange(&walk->marked, 0);
	arrange(&walk->late_roots, 0);
	while (result == 0 && count_work(walk) && take_next(walk, &next)) {
		if (graph->objects + graph->refused >= graph->options->most_objects)
			cut_short(walk, CUT_OBJECTS);
		else if (HAS_ROOM(walk, graph->nodes, graph->node_count, walk->node_room))
			result = visit(reader, walk, next);
	}
	return result;
}

static void follow_entries(struct heap_walk *walk)
{
	struct marks *marks = &walk->graph->marks;

	for (size_t i = 0; i < walk->entry_count && count_work(walk); i++) {
		struct entry *entry = &walk->entries[i];

		if (entry->type == NO_TYPE || !marks_has(marks, entry->key))
			continue;
		reach(walk, &walk->marked, marks_address(marks, entry->value), entry->type);
		entry->type = NO_TYPE;
	}
}

static int mark(struct heap_reader *reader, struct heap_walk *walk)
{
	int result = reader->methods->roots(reader, walk);

	for (int round = 0; result >= 0 && !walk->graph->cut && round < MOST_ROUNDS; round++) {
		uint32_t before = walk->graph->node_count;

		result = drain(reader, walk);
		if (result < 0 || (round > 0 && walk->graph->node_count == before))
			break;
		follow_entries(walk);
		if (walk->marked.count == 0 && reader->methods->more_roots)
			result = reader->methods->more_roots(reader, walk);
	}
	return result;
}

static bool is_spoiled(struct heap_reader *reader, const struct graph *graph)
{
	struct heap_tally tally = { graph->objects, graph->bytes - graph->outside_bytes,
				    graph->refused };

	return tally.refused > MAX(FEW_REFUSED, tally.objects / 50) ||
	       (reader->methods->is_spoiled && reader->methods->is_spoiled(reader, &tally));
}

int graph_walk(struct heap_reader *reader, const struct census_options *options,
	       struct graph *graph)
{
	struct heap_walk walk = { graph, reader, .vague_floor = SIZE_MAX };
	int result;

	*graph = (struct graph){ options };
	marks_init(&graph->marks);
	result = mark(reader, &walk);
	free(walk.marked.items);
	free(walk.level.items);
	free(walk.late_roots.items);
	free(walk.vague.items);
	free(walk.doubtful.items);
	free(walk.late_edges);
	free(walk.sources);
	/* Asked at once: a collection that comes after the walk has spoiled nothing. */
	if (result >= 0 && is_spoiled(reader, graph))
		result = -EAGAIN;
	if (result >= 0)
		result = graph_number(graph, walk.entries, walk.entry_count);
	free(walk.entries);
	return result;
}

void graph_clear(struct graph *graph)
{
	marks_clear(&graph->marks);
	free(TAKE(graph->nodes));
	free(TAKE(graph->targets));
	free(TAKE(graph->slots));
	free(TAKE(graph->roots));
	free(TAKE(graph->origins));
	free(TAKE(graph->totals));
}
