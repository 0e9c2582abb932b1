/* The roots are V8's own: each isolate's tables and its strong handles. A module's variables are
 * found from there, in the contexts of its closures. */
#include "lang/v8/heap.h"

#include "lang/v8/functions.h"
#include "lang/v8/names.h"
#include "lang/v8/pointers.h"

#define CACHE_BYTES (8 * MIB)
#define FRESH_BYTES MIB
#define STALE_AFTER (2 * MILLISECOND)
#define CHUNK_WORDS (PAGE_BYTES / V8_WORD)
#define MOST_SCRIPTS (1U << 17)
#define MOST_STORES (1U << 20)
#define LEAST_SHARED_STORE (64 * KIB)
#define LARGEST_STORE (64 * GIB)
#define LARGEST_FRAME_WORDS 1024

struct v8_reader {
	struct heap_reader reader;
	struct v8 v8;
	struct image *image; /* its own: another's owner must hear of each change */
	struct v8_isolates isolates;
	struct v8_shapes shapes;
	struct v8_pointers pointers;
	struct v8_names names;
	/* Of the census in progress. */
	struct heap_walk *walk;
	struct table stores; /* large ArrayBuffers' bytes, which threads can share */
	uint64_t *scripts;
	size_t script_count;
	uint64_t strays; /* pointers into memory that is gone */
	unsigned closures, sound_closures;
	bool has_stacks, has_names;
};

static void forget_census(struct v8_reader *reader)
{
	table_clear(&reader->stores);
	free(TAKE(reader->scripts));
	reader->script_count = reader->strays = reader->closures = reader->sound_closures = 0;
	reader->has_stacks = reader->has_names = false;
	v8_pointers_reset(&reader->pointers);
}

static void v8_close(struct heap_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	forget_census(reader);
	v8_shapes_clear(&reader->shapes);
	v8_vocabulary_clear(&reader->names.vocabulary);
	image_free(reader->image);
	free(reader->pointers.fresh);
	free(reader->v8.pages);
	free(reader);
}

static int find_isolates(struct v8_reader *reader)
{
	size_t count;
	const struct mapping *mappings;

	image_refresh(reader->image);
	mappings = image_mappings(reader->image, &count);
	pages_forget(reader->pointers.fresh);
	v8_isolates_find(&reader->isolates, reader->pointers.fresh, mappings, count);
	if (reader->pointers.fresh->ended)
		return -ESRCH;
	return reader->isolates.count > 0 ? 0 : -ENODATA;
}

static int v8_signals(struct heap_reader *base, struct heap_signals *signals)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	if (v8_isolates_signals(&reader->isolates, signals) == 0)
		return 0;
	return find_isolates(reader) ?: v8_isolates_signals(&reader->isolates, signals);
}

/* Node holds many closures. The way from one to its source passes through most of the layout. */
static void check_root(void *context, uint64_t slot)
{
	struct v8_reader *reader = context;
	struct v8 *v8 = &reader->v8;
	uint64_t closure = pages_read_word(v8->pages, slot), script;

	if (reader->sound_closures > 0 || !v8_is_function(v8, v8_type(v8, closure)))
		return;
	reader->closures++;
	script = v8_function_script(v8, v8_function_of(v8, closure));
	reader->sound_closures +=
		v8_string_length(v8, v8_field(v8, script, V8_SCRIPT_SOURCE)) > 0 &&
		v8_is_context(v8, v8_type(v8, v8_field(v8, closure,
						       v8->layout.offsets.function_context)));
}

static int v8_begin(struct heap_reader *base, struct error *error)
{
	struct v8_reader *reader = (struct v8_reader *)base;
	struct v8_isolates *isolates = &reader->isolates;
	int result = find_isolates(reader);

	if (result == -ENODATA)
		return error_set(error, result,
				 "no heap of V8's was found in it: it is only starting, or its "
				 "build has a layout that is not known");
	if (result < 0)
		return result;
	for (size_t i = 0; i < isolates->count; i++) {
		isolates->items[i].at_start = v8_isolate_counts(isolates, i);
		if (v8_isolate_is_compacting(isolates, i))
			return -EAGAIN;
	}
	forget_census(reader);
	pages_forget(reader->v8.pages);
	reader->v8.pages->met_swap = false;
	for (size_t i = 0; i < isolates->count && reader->sound_closures == 0; i++)
		v8_isolate_roots(isolates, i, reader->v8.pages, check_root, reader);
	if (reader->sound_closures == 0)
		return error_set(error, reader->closures > 0 ? -ENOTSUP : -ENODATA,
				 "its functions are not where this version of V8 keeps them: it is "
				 "only starting, or its build has a layout that is not known");
	return v8_shapes_reset(&reader->shapes, &reader->v8);
}

/* The address of a live object that a word may merely seem to point to; or 0. */
static uint64_t follow_vague(struct v8_reader *reader, uint64_t slot)
{
	uint64_t address =
		v8_follow(&reader->pointers, pages_read_word(reader->v8.pages, slot), slot);

	return address && v8_shape_of(&reader->shapes, v8_field(&reader->v8, address + 1, 0))
		       ? address
		       : 0;
}

static void add_root(void *context, uint64_t slot)
{
	struct v8_reader *reader = context;

	heap_root(reader->walk, follow_vague(reader, slot), 0, HEAP_ROOT_RUNTIME, 0);
}

static int v8_roots(struct heap_reader *base, struct heap_walk *walk)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	reader->walk = walk;
	for (size_t i = 0; i < reader->isolates.count && heap_keep_going(walk); i++)
		v8_isolate_roots(&reader->isolates, i, reader->v8.pages, add_root, reader);
	return 0;
}

/* A frame starts with its context and its closure, above its locals. */
static uint64_t function_around(struct v8 *v8, uint64_t slot)
{
	for (int i = 0; i < LARGEST_FRAME_WORDS; i++, slot += V8_WORD) {
		uint64_t function = v8_function_of(v8, pages_read_word(v8->pages, slot));

		if (function &&
		    v8_is_context(v8, v8_type(v8, pages_read_word(v8->pages, slot + V8_WORD))))
			return function;
	}
	return 0;
}

static void add_local(void *context, uint64_t slot)
{
	struct v8_reader *reader = context;
	uint64_t address = follow_vague(reader, slot);

	if (address && !heap_is_reached(reader->walk, address) && heap_keep_going(reader->walk))
		heap_root(reader->walk, address, 0, HEAP_ROOT_STACK,
			  function_around(&reader->v8, slot));
}

/* Last, so that a local is the holder only of what nothing else holds. */
static int v8_more_roots(struct heap_reader *base, struct heap_walk *walk)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	if (TAKE_AND_SET(reader->has_stacks, true))
		return 0;
	reader->walk = walk;
	pages_forget(reader->v8.pages);
	for (size_t i = 0; i < reader->isolates.count; i++)
		v8_isolate_stack(&reader->isolates, i, reader->v8.pages, add_local, reader);
	return 0;
}

static uint64_t follow_field(struct v8_reader *reader, uint64_t object, size_t offset)
{
	return v8_follow(&reader->pointers, v8_field(&reader->v8, object, offset),
			 object - 1 + offset);
}

static void add_edges(struct v8_reader *reader, const struct v8_shape *shape, uint64_t address,
		      size_t end)
{
	bool has_slots = shape->kind != V8_KIND_PART && shape->kind != V8_KIND_STRING &&
			 shape->kind != V8_KIND_RUNTIME;
	uint32_t role = shape->kind == V8_KIND_STRING ? V8_STRING_PIECE : 0;
	uint64_t words[CHUNK_WORDS];

	for (size_t at = shape->first_pointer, count; at < end; at += count) {
		uint64_t slot = address + at * V8_WORD;
		const uint64_t *borrowed;

		count = MIN(end - at, CHUNK_WORDS - slot / V8_WORD % CHUNK_WORDS);
		borrowed = v8_borrow(&reader->v8, slot, count * V8_WORD);
		if (count == CHUNK_WORDS && !heap_keep_going(reader->walk))
			return;
		if (!borrowed) {
			reader->strays++;
			continue;
		}
		/* Following a word can read others. */
		memcpy(words, borrowed, count * V8_WORD);
		for (size_t i = 0; i < count; i++) {
			uint64_t target;

			if (!v8_is_object(words[i]) ||
			    (at + i < 8 && shape->weak_words >> (at + i) & 1))
				continue;
			target = v8_follow(&reader->pointers, words[i], slot + i * V8_WORD);
			if (target)
				heap_edge(reader->walk, target, role,
					  has_slots ? MIN(at + i, V8_TABLE_SLOTS - 1)
						    : HEAP_ELEMENT);
			else if (shape->kind == V8_KIND_PART || shape->type == V8_PLAIN_OBJECT)
				reader->strays +=
					v8_page_of(&reader->pointers, words[i])->is_unreadable;
		}
	}
}

static void add_weak_entries(struct v8_reader *reader, uint64_t table, uint64_t bytes)
{
	for (size_t at = V8_ITEMS + V8_TABLE_ENTRIES * V8_WORD; at + 2UL * V8_WORD <= bytes;
	     at += 2UL * V8_WORD) {
		uint64_t key = follow_field(reader, table, at);

		if (key)
			heap_weak_entry(reader->walk, key,
					follow_field(reader, table, at + V8_WORD), 0);
		if (at % PAGE_BYTES < 2UL * V8_WORD && !heap_keep_going(reader->walk))
			return;
	}
}

/* Global and exported variables are in cells, which compiled code points to as well. */
static void add_variables(struct v8_reader *reader, const struct v8_shape *shape, uint64_t object)
{
	struct v8 *v8 = &reader->v8;
	uint64_t table = v8_variable_table(v8, shape, object);
	size_t length = MIN(v8_length(v8, table), V8_TABLE_SLOTS - 1);
	bool is_global = shape->kind == V8_KIND_GLOBAL;

	for (size_t i = V8_TABLE_ENTRIES + !is_global; i < length; i += is_global ? 1 : 2) {
		uint64_t cell = v8_item(v8, table, i);

		if (v8_type(v8, cell) ==
		    (is_global ? v8->layout.types.property_cell : v8->layout.types.cell))
			heap_edge(reader->walk,
				  follow_field(reader, cell,
					       is_global ? V8_GLOBAL_CELL_VALUE : V8_CELL_VALUE),
				  0, V8_TABLE_SLOTS + i);
	}
}

static uint64_t buffer_bytes(struct v8_reader *reader, uint64_t buffer)
{
	const struct v8_offsets *offsets = &reader->v8.layout.offsets;
	uint64_t store = v8_field(&reader->v8, buffer, offsets->buffer_store);
	uint64_t bytes = v8_field(&reader->v8, buffer, offsets->buffer_length);
	bool *is_counted;

	if (store == 0 || bytes > LARGEST_STORE)
		return 0;
	is_counted = bytes >= LEAST_SHARED_STORE ? table_insert(&reader->stores, store) : NULL;
	return is_counted && TAKE_AND_SET(*is_counted, true) ? 0 : bytes;
}

/* Node's own sources are in its file, and cost nothing. */
static uint64_t external_bytes(struct v8_reader *reader, uint64_t string, unsigned type)
{
	const struct mapping *mapping =
		image_mapping_at(reader->image, v8_item(&reader->v8, string, 1));

	if (!(type & V8_STRING_UNCACHED) && mapping && mapping->module)
		return 0;
	return (uint64_t)v8_string_length(&reader->v8, string) << !(type & V8_STRING_ONE_BYTE);
}

static void note_script(struct v8_reader *reader, uint64_t script)
{
	uint64_t *noted = reader->script_count < MOST_SCRIPTS
				  ? ARRAY_APPEND(reader->scripts, reader->script_count)
				  : NULL;

	if (noted)
		*noted = script;
}

static uint32_t find_shape(struct v8_reader *reader, uint64_t object, uint64_t *bytes)
{
	struct v8 *v8 = &reader->v8;
	const uint64_t *words = v8_borrow(v8, object - 1, 2UL * V8_WORD);
	uint64_t map = words ? words[0] : v8_field(v8, object, 0), second = words ? words[1] : 0;
	uint32_t number = v8_shape_of(&reader->shapes, map);
	const struct v8_shape *shape = &reader->shapes.items[number];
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
		return v8_shapes_look_up(&reader->shapes,
					 v8_field(v8,
						  follow_field(reader, object, V8_FIRST_FIELD) + 1,
						  shared),
					 number)
			       ?: number;
	case V8_KIND_CLOSURE:
		return v8_shapes_look_up(&reader->shapes, v8_field(v8, object, shared), number);
	case V8_KIND_CONTEXT:
		return v8_shapes_look_up(&reader->shapes, v8_field(v8, object, V8_CONTEXT_SCOPE),
					 number);
	default:
		return number;
	}
}

/* A large object is alone on its page. */
static bool fits_page(struct v8_reader *reader, uint64_t address, uint64_t bytes)
{
	const struct v8_known_page *page;

	if (address & V8_COPIED)
		return bytes <= reader->v8.copied_bytes - (address ^ V8_COPIED);
	page = v8_page_of(&reader->pointers, address);
	return address < page->end && bytes <= page->end - address &&
	       (bytes <= V8_PAGE || address == page->start);
}

static int v8_visit(struct heap_reader *base, struct heap_walk *walk, struct heap_object *object)
{
	struct v8_reader *reader = (struct v8_reader *)base;
	const struct v8_types *types = &reader->v8.layout.types;
	uint64_t tagged = object->address + 1;
	uint32_t number = find_shape(reader, tagged, &object->bytes);
	struct v8_shape shape;
	size_t end;

	/* It may be newer than the cached page. */
	if (!number && clock_now() - reader->v8.pages->forgotten_at > STALE_AFTER) {
		pages_forget(reader->v8.pages);
		number = find_shape(reader, tagged, &object->bytes);
	}
	if (!number || !fits_page(reader, object->address, object->bytes))
		return reader->v8.pages->ended ? -ESRCH : -EFAULT;
	reader->walk = walk;
	if (reader->shapes.items[number].count++ == 0)
		reader->shapes.items[number].first = tagged;
	shape = reader->shapes.items[number];
	if (shape.kind != V8_KIND_STRING || object->type != V8_STRING_PIECE)
		object->type = number;
	if (shape.count == 1)
		heap_edge(walk, follow_field(reader, tagged, 0), 0, HEAP_ELEMENT);
	end = v8_shape_pointers_end(&shape, object->bytes);
	if (shape.kind == V8_KIND_WEAK_TABLE) {
		add_weak_entries(reader, tagged, object->bytes);
		return 0;
	}
	if (shape.kind == V8_KIND_BUFFER)
		object->outside = buffer_bytes(reader, tagged);
	else if (shape.kind == V8_KIND_STRING &&
		 (shape.type & V8_STRING_FORM) == V8_STRING_EXTERNAL)
		object->outside = external_bytes(reader, tagged, shape.type);
	else if (shape.kind == V8_KIND_GLOBAL || shape.kind == V8_KIND_CONTEXT)
		add_variables(reader, &shape, tagged);
	else if (shape.type == types->script)
		note_script(reader, tagged);
	else if (shape.type == types->first_context + V8_PAST_CONTEXT_NATIVE)
		end--; /* a weak link to the next */
	add_edges(reader, &shape, object->address, end);
	return 0;
}

/* A full collection leaves most old objects in place. It spoils a census if it took one away. */
static bool v8_is_spoiled(struct heap_reader *base, const struct heap_tally *tally)
{
	struct v8_reader *reader = (struct v8_reader *)base;
	const struct v8_isolates *isolates = &reader->isolates;

	if (tally->refused + reader->strays == 0)
		return false;
	for (size_t i = 0; i < isolates->count; i++)
		if (v8_isolate_counts(isolates, i).full != isolates->items[i].at_start.full)
			return true;
	return reader->v8.pages->met_swap;
}

static struct v8_names *names_of(struct heap_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	if (!TAKE_AND_SET(reader->has_names, true))
		v8_names_prepare(&reader->names, reader->scripts, reader->script_count);
	return &reader->names;
}

static unsigned v8_describe_type(struct heap_reader *base, uint32_t type, struct heap_name *name)
{
	return v8_name_type(names_of(base), type, name);
}

static void name_root(struct heap_reader *base, uint64_t label, struct heap_name *name)
{
	v8_name_root(names_of(base), label, name);
}

static void name_edge(struct heap_reader *base, const struct heap_step *step,
		      struct heap_name *name)
{
	v8_name_edge(names_of(base), step, name);
}

static const struct heap_methods methods = {
	.runtime = "v8",
	.close = v8_close,
	.signals = v8_signals,
	.begin = v8_begin,
	.roots = v8_roots,
	.more_roots = v8_more_roots,
	.visit = v8_visit,
	.is_spoiled = v8_is_spoiled,
	.describe_type = v8_describe_type,
	.name_root = name_root,
	.name_edge = name_edge,
};

int v8_heap_open(struct presence *presence, struct heap_reader **opened, struct error *error)
{
	const struct process *process = presence->process;
	struct v8_reader *reader = calloc(1, sizeof(*reader));
	AUTO(heap_reader_close) struct heap_reader *made = reader ? &reader->reader : NULL;
	int result;

	if (!reader)
		return error_set(error, -ENOMEM, "%s", strerror(ENOMEM));
	reader->reader.methods = &methods;
	reader->v8.pages = pages_new(process->memory, CACHE_BYTES);
	reader->pointers = (struct v8_pointers){ &reader->v8, &reader->shapes, &reader->isolates,
						 pages_new(process->memory, FRESH_BYTES) };
	reader->names = (struct v8_names){ &reader->v8, &reader->shapes };
	v8_vocabulary_init(&reader->names.vocabulary);
	table_init(&reader->stores, sizeof(bool), MOST_STORES);
	result = v8_layout_read(presence->module, &reader->v8.layout, error);
	if (result < 0)
		return result;
	result = reader->v8.pages && reader->pointers.fresh
			 ? image_new(process->modules, process->pid, &reader->image)
			 : -ENOMEM;
	if (result < 0)
		return error_set(error, result, "%s", strerror(-result));
	reader->v8.image = reader->image;
	reader->isolates.version = reader->v8.layout.version;
	reader->isolates.memory = process->memory;
	*opened = TAKE(made);
	return 0;
}
