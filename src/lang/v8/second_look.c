#include "lang/v8/second_look.h"

#define MOST_OBJECTS 32768 /* Node itself has about half as many */
#define MOST_WORDS 128	   /* of each */
/* Objects. What is on no list is on the stack, so that is read close in time to each of them. */
#define BETWEEN_STACKS 256

struct look {
	struct v8_pointers *pointers;
	struct heap_walk *walk;
	struct table seen;
	uint64_t *queue;
	size_t count;
};

static void enqueue(struct look *look, uint64_t word, uint64_t slot)
{
	uint64_t address = v8_follow(look->pointers, word, slot);
	bool *is_seen = address ? table_insert(&look->seen, address) : NULL;

	if (is_seen && !TAKE_AND_SET(*is_seen, true))
		look->queue[look->count++] = address;
}

static void enqueue_root(void *context, uint64_t slot)
{
	struct look *look = context;

	enqueue(look, pages_read_word(look->pointers->v8->pages, slot), slot);
}

/* A young one may have been counted already, at the address that it had before. */
static bool is_missed(struct look *look, uint64_t address, uint32_t number)
{
	struct v8_shapes *shapes = look->pointers->shapes;
	enum v8_kind kind = shapes->items[number].kind;

	if ((kind != V8_KIND_CONTEXT && kind != V8_KIND_GENERATOR) ||
	    heap_is_reached(look->walk, address))
		return false;
	if (!(address & V8_COPIED))
		return true;
	if (kind == V8_KIND_GENERATOR)
		return false;
	number = v8_shapes_look_up(shapes, v8_field(shapes->v8, address + 1, V8_CONTEXT_SCOPE),
				   number);
	return number && shapes->items[number].count == 0;
}

static void expand(struct look *look, uint64_t address)
{
	struct v8 *v8 = look->pointers->v8;
	uint32_t number = v8_shape_of(look->pointers->shapes, v8_field(v8, address + 1, 0));
	const struct v8_shape shape = look->pointers->shapes->items[number];
	size_t end = v8_shape_pointers_end(
		&shape, v8_shape_bytes(&shape, v8_field(v8, address + 1, V8_LENGTH)));

	if (is_missed(look, address, number)) {
		heap_root(look->walk, address, 0, HEAP_ROOT_RUNTIME, 0);
		return;
	}
	if (shape.kind == V8_KIND_RUNTIME || shape.kind == V8_KIND_SCOPE ||
	    shape.kind == V8_KIND_STRING || shape.kind == V8_KIND_WEAK_TABLE || shape.weak_words)
		return;
	for (size_t i = shape.first_pointer; i < MIN(end, MOST_WORDS); i++)
		enqueue(look, v8_field(v8, address + 1, i * V8_WORD), address + i * V8_WORD);
}

/* At once, since the queue may be full. */
static void expand_local(void *context, uint64_t slot)
{
	struct look *look = context;
	uint64_t address =
		v8_follow(look->pointers, pages_read_word(look->pointers->fresh, slot), slot);

	if (address && !table_find(&look->seen, address))
		expand(look, address);
}

int v8_look_again(struct v8_pointers *pointers, size_t isolate, struct heap_walk *walk)
{
	AUTO(free) uint64_t *queue = malloc(MOST_OBJECTS * sizeof(*queue));
	struct look look = { pointers, walk, .queue = queue };
	struct pages *pages = pointers->v8->pages;

	if (!queue)
		return -ENOMEM;
	table_init(&look.seen, sizeof(bool), MOST_OBJECTS);
	pages_forget(pages);
	v8_isolate_handles(pointers->isolates, isolate, pages, enqueue_root, &look);
	for (size_t next = 0; next < look.count; next++) {
		if (next % BETWEEN_STACKS == 0) {
			pages_forget(pointers->fresh);
			v8_isolate_stack(pointers->isolates, isolate, pointers->fresh, expand_local,
					 &look);
		}
		expand(&look, queue[next]);
	}
	table_clear(&look.seen);
	return 0;
}
