#include "lang/cpython/heap/tracked.h"

#define STATE_BYTES (16 * KIB) /* the heads lie this near its start */
#define MOST_HEADS 64
#define MOST_UNREACHED (1U << 20) /* past these, garbage is not told from what is held */
#define PREVIOUS_FLAGS 3ULL

struct search {
	struct lister lister;
	struct heap_walk *walk;
	struct table unreached; /* how many of each one's references are not accounted for */
	size_t turns;
};

static bool goes_on(struct search *search)
{
	return ++search->turns % 4096 != 0 || heap_keep_going(search->walk);
}

static uint64_t neighbour(const struct classes *classes, uint64_t header, bool is_previous)
{
	return word_at(classes, header + 8ULL * is_previous) & ~PREVIOUS_FLAGS;
}

static bool is_linked(const struct classes *classes, uint64_t header)
{
	uint64_t next = neighbour(classes, header, false);

	return next && next != header && neighbour(classes, next, true) == header;
}

void tracked_measure_header(struct classes *classes, uint64_t container)
{
	for (unsigned size = 32; classes->layout->dicts == DICT_OPEN && size >= 24; size -= 8)
		if (is_linked(classes, container - size))
			classes->collector_header = size;
}

static const struct python_class *class_after(struct classes *classes, uint64_t header)
{
	const struct python_class *class = class_of(classes, header + classes->collector_header);

	return class && class->flags & FLAG_COLLECTED ? class : NULL;
}

static void add_object(struct search *search, uint64_t object)
{
	int64_t *references;

	if (heap_is_reached(search->walk, object))
		return;
	references = table_insert(&search->unreached, object);
	if (references)
		*references = (uint32_t)word_at(search->lister.classes, object);
	else
		heap_root(search->walk, object, 0, HEAP_ROOT_RUNTIME, 0);
}

/* The list changes as it is read, so it may break off, or run into a circle that lacks the head. */
static bool follow(struct search *search, uint64_t head, bool is_backward)
{
	struct classes *classes = search->lister.classes;
	uint64_t header = neighbour(classes, head, is_backward), milestone = 0;

	for (uint64_t steps = 1; header != head; steps++) {
		if (header == milestone || !class_after(classes, header) || !goes_on(search))
			return false;
		if (!(steps & (steps - 1)))
			milestone = header;
		add_object(search, header + classes->collector_header);
		header = neighbour(classes, header, is_backward);
	}
	return true;
}

static bool account_for(struct lister *lister, const struct link *link)
{
	struct search *search = (struct search *)lister;
	int64_t *references =
		link->is_indirect ? NULL : table_find(&search->unreached, link->object);

	if (references)
		--*references;
	return goes_on(search);
}

static void add_held(struct search *search)
{
	struct classes *classes = search->lister.classes;
	const int64_t *references;
	uint64_t object;

	for (size_t cursor = 0;
	     table_next(&search->unreached, &cursor, &object) && goes_on(search);) {
		const struct python_class *class = class_of(classes, object);

		if (!class)
			continue;
		links_list(&search->lister, object, class, PURPOSE_OWN);
		if (class->flags & FLAG_HEAP_TYPE)
			account_for(&search->lister, &(struct link){ class->address });
	}
	for (size_t cursor = 0; (references = table_next(&search->unreached, &cursor, &object));)
		if (*references > 0 && class_of(classes, object))
			heap_root(search->walk, object, 0, HEAP_ROOT_RUNTIME, 0);
}

/* Where the heads lie differs even between patch releases, and they are easy to tell: a head is
 * linked with containers, and has none behind it. */
void tracked_add_roots(struct classes *classes, struct heap_walk *walk, const uint64_t *states,
		       size_t state_count)
{
	struct search search = { { classes, account_for }, walk };
	size_t heads = 0;

	table_init(&search.unreached, sizeof(int64_t), MOST_UNREACHED);
	for (size_t i = 0; i < state_count; i++) {
		for (uint64_t offset = 0; states[i] && offset < STATE_BYTES && heads < MOST_HEADS;
		     offset += 8) {
			uint64_t head = states[i] + offset;

			if (!is_linked(classes, head) || class_after(classes, head) ||
			    !class_after(classes, neighbour(classes, head, false)))
				continue;
			heads++;
			if (!follow(&search, head, false))
				follow(&search, head, true);
		}
	}
	add_held(&search);
	table_clear(&search.unreached);
}
