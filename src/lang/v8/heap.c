/* The roots are V8's own: each isolate's tables and its strong handles. A module's variables are
 * found from there, in the contexts of its closures. */
#include "lang/v8/heap.h"

#include "lang/v8/functions.h"
#include "lang/v8/names.h"
#include "lang/v8/second_look.h"
#include "lang/v8/visit.h"

#define CACHE_BYTES (8 * MIB)
#define FRESH_BYTES MIB
#define UNCOUNTED_BYTES (1.0 * MIB) /* held only by tables of V8's that are not read */
#define CLOSE_AGREEMENT 0.02
#define ROUGH_AGREEMENT 0.2 /* V8 also counts what was made while it marked */
#define LARGEST_FRAME_WORDS 1024

struct v8_reader {
	struct heap_reader reader;
	struct v8 v8;
	struct image *image; /* its own: another's owner must hear of each change */
	struct v8_isolates isolates;
	struct v8_shapes shapes;
	struct v8_pointers pointers;
	struct v8_visitor visitor;
	struct v8_names names;
	/* Of the census in progress. */
	struct heap_walk *walk;
	unsigned closures, sound_closures;
	bool has_stacks, has_names;
};

static void forget_census(struct v8_reader *reader)
{
	v8_visitor_clear(&reader->visitor);
	reader->closures = reader->sound_closures = 0;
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
	for (size_t i = 0; i < reader->isolates.count && heap_keep_going(walk); i++) {
		if (v8_look_again(&reader->pointers, i, walk) < 0)
			return -ENOMEM;
		pages_forget(reader->v8.pages);
		v8_isolate_stack(&reader->isolates, i, reader->v8.pages, add_local, reader);
	}
	return 0;
}

static int visit(struct heap_reader *base, struct heap_walk *walk, struct heap_object *object)
{
	return v8_visit(&((struct v8_reader *)base)->visitor, walk, object);
}

static bool was_collected(const struct v8_isolates *isolates, size_t index)
{
	return v8_isolate_counts(isolates, index).full != isolates->items[index].at_start.full ||
	       v8_isolate_is_compacting(isolates, index);
}

static bool agrees_with_collector(const struct v8_reader *reader, size_t index, double tolerance)
{
	double theirs = (double)v8_isolate_level(&reader->isolates, index).live_bytes;
	double ours = (double)reader->visitor.old_bytes[index];
	double slack = tolerance * theirs + UNCOUNTED_BYTES;

	return !v8_isolate_is_compacting(&reader->isolates, index) && ours <= theirs + slack &&
	       ours + (double)reader->visitor.young_bytes >= theirs - slack;
}

/* A full collection leaves most old objects in place, but one that it moves may be the only way to
 * much else. It also counts what is alive, so the census stands if it comes to the same. */
static bool v8_is_spoiled(struct heap_reader *base, const struct heap_tally *tally)
{
	struct v8_reader *reader = (struct v8_reader *)base;
	bool has_gaps = tally->refused + reader->visitor.strays > 0;

	if (!heap_keep_going(reader->walk)) /* it is partial, and says so */
		return false;
	for (size_t i = 0; i < reader->isolates.count; i++)
		if (was_collected(&reader->isolates, i) &&
		    !agrees_with_collector(reader, i, has_gaps ? CLOSE_AGREEMENT : ROUGH_AGREEMENT))
			return true;
	return has_gaps && reader->v8.pages->met_swap;
}

static struct v8_names *names_of(struct heap_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	if (!TAKE_AND_SET(reader->has_names, true))
		v8_names_prepare(&reader->names, reader->visitor.scripts,
				 reader->visitor.script_count);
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

/* Without a full collection, what is missing would be missing the next time too. */
static bool v8_has_lost_names(struct heap_reader *base)
{
	struct v8_reader *reader = (struct v8_reader *)base;

	for (size_t i = 0; reader->names.misses > 0 && i < reader->isolates.count; i++)
		if (was_collected(&reader->isolates, i))
			return true;
	return false;
}

static const struct heap_methods methods = {
	.runtime = "v8",
	.close = v8_close,
	.signals = v8_signals,
	.begin = v8_begin,
	.roots = v8_roots,
	.more_roots = v8_more_roots,
	.visit = visit,
	.is_spoiled = v8_is_spoiled,
	.describe_type = v8_describe_type,
	.name_root = name_root,
	.name_edge = name_edge,
	.has_lost_names = v8_has_lost_names,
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
	reader->names =
		(struct v8_names){ &reader->v8, &reader->shapes, &reader->visitor.key_slots };
	v8_vocabulary_init(&reader->names.vocabulary);
	reader->visitor = (struct v8_visitor){ &reader->v8, &reader->shapes, &reader->pointers };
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
