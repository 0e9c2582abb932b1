#include "lang/v8/visit.h"

#include "lang/v8/functions.h"
#include "lang/v8/names.h"

#define STALE_AFTER (2 * MILLISECOND)
#define CHUNK_WORDS (PAGE_BYTES / V8_WORD)
#define MOST_SCRIPTS (1U << 17)
#define MOST_STORES (1U << 20)
#define LEAST_SHARED_STORE (64 * KIB)
#define LARGEST_STORE (64 * GIB)
#define LARGEST_LEAF 64
#define MOST_NAMED_ENTRIES 64 /* a dictionary with room for more is a table of data */
#define MOST_KEYS 4096
#define DICTIONARY_CAPACITY 2 /* the item that has it */
#define ENTRY_ITEMS 3	      /* a key, a value and details */

void v8_visitor_clear(struct v8_visitor *visitor)
{
	table_clear(&visitor->stores);
	table_init(&visitor->stores, sizeof(bool), MOST_STORES);
	table_clear(&visitor->key_slots);
	table_init(&visitor->key_slots, sizeof(uint32_t), MOST_KEYS);
	free(TAKE(visitor->scripts));
	visitor->script_count = visitor->strays = visitor->young_bytes = 0;
	memset(visitor->old_bytes, 0, sizeof(visitor->old_bytes));
}

static uint64_t follow_field(struct v8_visitor *visitor, uint64_t object, size_t offset)
{
	return v8_follow(visitor->pointers, v8_field(visitor->v8, object, offset),
			 object - 1 + offset);
}

/* Half of a typical heap's objects are short strings and numbers in the fields of others. */
static inline bool add_leaf(struct v8_visitor *visitor, uint64_t address, uint32_t role)
{
	const uint64_t *words =
		address & V8_COPIED ? NULL : v8_borrow(visitor->v8, address, 2UL * V8_WORD);
	const struct v8_shape *shape;
	uint64_t second, bytes;
	uint32_t number;

	if (!words)
		return false;
	second = words[1];
	number = v8_shape_of(visitor->shapes, words[0]);
	shape = &visitor->shapes->items[number];
	bytes = v8_shape_bytes(shape, second);
	if (bytes > LARGEST_LEAF ||
	    !(shape->kind == V8_KIND_STRING
		      ? (shape->type & V8_STRING_FORM) == V8_STRING_FLAT
		      : shape->kind == V8_KIND_VALUE && shape->type == V8_NUMBER))
		return false;
	if (heap_leaf(visitor->walk, address, role ?: number, bytes))
		visitor->old_bytes[v8_page_of(visitor->pointers, address)->isolate] += bytes;
	return true;
}

static void add_edges(struct v8_visitor *visitor, const struct v8_shape *shape, uint64_t address,
		      size_t end)
{
	bool has_slots = shape->kind != V8_KIND_PART && shape->kind != V8_KIND_STRING &&
			 shape->kind != V8_KIND_RUNTIME;
	uint32_t role = shape->kind == V8_KIND_STRING ? V8_STRING_PIECE : 0;
	bool has_leaves = shape->kind == V8_KIND_OBJECT || shape->kind == V8_KIND_STRING;
	struct {
		uint64_t word;
		size_t at;
	} found[CHUNK_WORDS];

	for (size_t at = shape->first_pointer, count; at < end; at += count) {
		uint64_t slot = address + at * V8_WORD;
		const uint64_t *borrowed;
		size_t found_count = 0;

		count = MIN(end - at, CHUNK_WORDS - slot / V8_WORD % CHUNK_WORDS);
		borrowed = v8_borrow(visitor->v8, slot, count * V8_WORD);
		if (count == CHUNK_WORDS && !heap_keep_going(visitor->walk))
			return;
		if (!borrowed) {
			visitor->strays++;
			continue;
		}
		/* Following a word can read others. */
		for (size_t i = 0; i < count; i++) {
			found[found_count].word = borrowed[i];
			found[found_count].at = at + i;
			found_count += v8_is_object(borrowed[i]);
		}
		for (size_t i = 0; i < found_count; i++) {
			uint64_t word = found[i].word, index = found[i].at, target;

			if (index < 8 && shape->weak_words >> index & 1)
				continue;
			target = v8_follow(visitor->pointers, word, address + index * V8_WORD);
			if (!target && shape->kind != V8_KIND_RUNTIME && word > UINT32_MAX)
				visitor->strays +=
					v8_page_of(visitor->pointers, word)->is_unreadable;
			if (target && !(has_leaves && add_leaf(visitor, target, role)))
				heap_edge(visitor->walk, target, role,
					  has_slots ? MIN(index, V8_TABLE_SLOTS - 1)
						    : HEAP_ELEMENT);
		}
	}
}

/* An object that has no prototype, or has lost a property, keeps the rest in a dictionary. Each key
 * gets one slot in all of them. Of two edges to a value, a path takes the first. */
static void add_named_entries(struct v8_visitor *visitor, uint64_t dictionary)
{
	struct v8 *v8 = visitor->v8;
	size_t length = v8_length(v8, dictionary);
	size_t capacity = (size_t)v8_integer(v8_item(v8, dictionary, DICTIONARY_CAPACITY));

	if (capacity > MOST_NAMED_ENTRIES || ENTRY_ITEMS * capacity > length)
		return;
	for (size_t i = length - ENTRY_ITEMS * capacity; i < length; i += ENTRY_ITEMS) {
		uint64_t value = follow_field(visitor, dictionary, V8_ITEMS + (i + 1) * V8_WORD);
		uint32_t *slot =
			value ? table_insert(&visitor->key_slots, v8_item(v8, dictionary, i))
			      : NULL;

		if (slot) {
			*slot = *slot ?: (uint32_t)visitor->key_slots.count;
			heap_edge(visitor->walk, value, 0, *slot);
		}
	}
}

static void add_weak_entries(struct v8_visitor *visitor, uint64_t table, uint64_t bytes)
{
	for (size_t at = V8_ITEMS + V8_TABLE_ENTRIES * V8_WORD; at + 2UL * V8_WORD <= bytes;
	     at += 2UL * V8_WORD) {
		uint64_t key = follow_field(visitor, table, at);

		if (key)
			heap_weak_entry(visitor->walk, key,
					follow_field(visitor, table, at + V8_WORD), 0);
		if (at % PAGE_BYTES < 2UL * V8_WORD && !heap_keep_going(visitor->walk))
			return;
	}
}

/* Global and exported variables are in cells, which compiled code points to as well. */
static void add_variables(struct v8_visitor *visitor, const struct v8_shape *shape, uint64_t object)
{
	struct v8 *v8 = visitor->v8;
	uint64_t table = v8_variable_table(v8, shape, object);
	size_t length = MIN(v8_length(v8, table), V8_TABLE_SLOTS - 1);
	bool is_global = shape->kind == V8_KIND_GLOBAL;

	for (size_t i = V8_TABLE_ENTRIES + !is_global; i < length; i += is_global ? 1 : 2) {
		uint64_t cell = v8_item(v8, table, i);

		if (v8_type(v8, cell) ==
		    (is_global ? v8->layout.types.property_cell : v8->layout.types.cell))
			heap_edge(visitor->walk,
				  follow_field(visitor, cell,
					       is_global ? V8_GLOBAL_CELL_VALUE : V8_CELL_VALUE),
				  0, V8_TABLE_SLOTS + i);
	}
}

static uint64_t buffer_bytes(struct v8_visitor *visitor, uint64_t buffer)
{
	const struct v8_offsets *offsets = &visitor->v8->layout.offsets;
	uint64_t store = v8_field(visitor->v8, buffer, offsets->buffer_store);
	uint64_t bytes = v8_field(visitor->v8, buffer, offsets->buffer_length);
	bool *is_counted;

	if (store == 0 || bytes > LARGEST_STORE)
		return 0;
	is_counted = bytes >= LEAST_SHARED_STORE ? table_insert(&visitor->stores, store) : NULL;
	return is_counted && TAKE_AND_SET(*is_counted, true) ? 0 : bytes;
}

/* Node's own sources are in its file, and cost nothing. */
static uint64_t external_bytes(struct v8_visitor *visitor, uint64_t string, unsigned type)
{
	const struct mapping *mapping =
		image_mapping_at(visitor->v8->image, v8_item(visitor->v8, string, 1));

	if (!(type & V8_STRING_UNCACHED) && mapping && mapping->module)
		return 0;
	return (uint64_t)v8_string_length(visitor->v8, string) << !(type & V8_STRING_ONE_BYTE);
}

static void note_script(struct v8_visitor *visitor, uint64_t script)
{
	uint64_t *noted = visitor->script_count < MOST_SCRIPTS
				  ? ARRAY_APPEND(visitor->scripts, visitor->script_count)
				  : NULL;

	if (noted)
		*noted = script;
}

static uint32_t find_shape(struct v8_visitor *visitor, uint64_t object, uint64_t *bytes)
{
	struct v8 *v8 = visitor->v8;
	const uint64_t *words = v8_borrow(v8, object - 1, 2UL * V8_WORD);
	uint64_t map = words ? words[0] : v8_field(v8, object, 0), second = words ? words[1] : 0;
	uint32_t number = v8_shape_of(visitor->shapes, map);
	const struct v8_shape *shape = &visitor->shapes->items[number];
	size_t shared = v8->layout.offsets.function_shared;

	*bytes = v8_shape_bytes(shape, second);
	switch (shape->kind) {
	case V8_KIND_SCOPE:
		*bytes = v8_scope_bytes(v8, object);
		return number;
	case V8_KIND_STREAM:
		*bytes = v8_stream_bytes(v8, object);
		return number;
	case V8_KIND_GENERATOR:
		/* Its closure may be young, and have moved. */
		return v8_shapes_look_up(visitor->shapes,
					 v8_field(v8,
						  follow_field(visitor, object, V8_FIRST_FIELD) + 1,
						  shared),
					 number)
			       ?: number;
	case V8_KIND_CLOSURE:
		return v8_shapes_look_up(visitor->shapes, v8_field(v8, object, shared), number);
	case V8_KIND_CONTEXT:
		return v8_shapes_look_up(visitor->shapes, v8_field(v8, object, V8_CONTEXT_SCOPE),
					 number);
	default:
		return number;
	}
}

/* A large object is alone on its page. */
static bool fits_page(struct v8_visitor *visitor, uint64_t address, uint64_t bytes)
{
	const struct v8_known_page *page;

	if (address & V8_COPIED)
		return bytes <= visitor->v8->copied_bytes - (address ^ V8_COPIED);
	page = v8_page_of(visitor->pointers, address);
	return address < page->end && bytes <= page->end - address &&
	       (bytes <= V8_PAGE || address == page->start);
}

int v8_visit(struct v8_visitor *visitor, struct heap_walk *walk, struct heap_object *object)
{
	const struct v8_types *types = &visitor->v8->layout.types;
	uint64_t tagged = object->address + 1;
	uint32_t number = find_shape(visitor, tagged, &object->bytes);
	struct v8_shape shape;
	size_t end;

	/* It may be newer than the cached page. */
	if (!number && clock_now() - visitor->v8->pages->forgotten_at > STALE_AFTER) {
		pages_forget(visitor->v8->pages);
		number = find_shape(visitor, tagged, &object->bytes);
	}
	if (!number || !fits_page(visitor, object->address, object->bytes))
		return visitor->v8->pages->ended ? -ESRCH : -EFAULT;
	visitor->walk = walk;
	if (object->address & V8_COPIED)
		visitor->young_bytes += object->bytes;
	else
		visitor->old_bytes[v8_page_of(visitor->pointers, tagged)->isolate] += object->bytes;
	if (visitor->shapes->items[number].count++ == 0)
		visitor->shapes->items[number].first = tagged;
	shape = visitor->shapes->items[number];
	if (shape.kind != V8_KIND_STRING || object->type != V8_STRING_PIECE)
		object->type = number;
	if (shape.count == 1)
		heap_edge(walk, follow_field(visitor, tagged, 0), 0, HEAP_ELEMENT);
	end = v8_shape_pointers_end(&shape, object->bytes);
	if (shape.kind == V8_KIND_WEAK_TABLE) {
		add_weak_entries(visitor, tagged, object->bytes);
		return 0;
	}
	if (shape.kind == V8_KIND_BUFFER)
		object->outside = buffer_bytes(visitor, tagged);
	else if (shape.kind == V8_KIND_STRING &&
		 (shape.type & V8_STRING_FORM) == V8_STRING_EXTERNAL)
		object->outside = external_bytes(visitor, tagged, shape.type);
	else if (shape.kind == V8_KIND_GLOBAL || shape.kind == V8_KIND_CONTEXT)
		add_variables(visitor, &shape, tagged);
	else if (shape.type == types->fixed_array + V8_PAST_ARRAY_DICTIONARY)
		add_named_entries(visitor, tagged);
	else if (shape.type == types->script)
		note_script(visitor, tagged);
	else if (shape.type == types->first_context + V8_PAST_CONTEXT_NATIVE)
		end--; /* a weak link to the next */
	if (shape.first_pointer < end)
		add_edges(visitor, &shape, object->address, end);
	return 0;
}
