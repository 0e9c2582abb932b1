#include "lang/go/heap.h"

#include "binary/contents.h"
#include "lang/go/roots.h"
#include "lang/go/signals.h"

#include <malloc.h>

#define CONTENTS_CACHE (8 * MIB)
#define SPANS_CACHE (4 * MIB)
#define MOST_DYNAMIC_TYPES (1 << 18)
#define MOST_GLOBALS_BYTES (4 * GIB)
#define EARLIEST_VERSION 19
#define FIRST_WITH_PINS 21
#define FIRST_WITH_HEADERS 22
#define VISITS_BETWEEN_CLOCKS 16
#define FEW_READS 8192
#define LEAST_VISITS_A_READ 16
#define LOOK_EVERY (5 * MILLISECOND) /* for a collection */
#define MOST_FRESH_POINTERS 4096     /* more are a container's items, and come from the cache */
/* Of the collector's figure, which also counts what was made while it marked. */
#define LEAST_AGREEMENT 0.85
#define SHORT_WALKS_DROPPED 2
#define LIKE_THE_BEST 0.95

enum { MODULE_TEXT = 22, MODULE_DATA = 26, MODULE_BSS = 28, MODULE_WORDS = 30 }; /* moduledata */

struct go_reader {
	struct heap_reader reader;
	struct memory *memory;
	struct variables arena_candidates;
	struct go_signals signals;
	struct go_roots roots;
	uint64_t swapped_bytes;
	uint64_t collections; /* when the census began */
	bool is_whole;	      /* the walk was not cut short */
	uint64_t visits, looked_at, fresh_pointers;
	unsigned dropped; /* walks in a row, for collections */
	uint64_t most_dropped_bytes;
	struct go_program program;
};

static void go_close(struct heap_reader *reader)
{
	struct go_reader *go = (struct go_reader *)reader;

	go_roots_clear(&go->roots);
	go_types_clear(&go->program.types);
	table_clear(&go->program.dynamic_types);
	table_clear(&go->program.set_apart);
	free(go->program.contents);
	free(go->program.spans.pages);
	free(go);
}

static int go_signals(struct heap_reader *reader, struct heap_signals *signals)
{
	struct go_reader *go = (struct go_reader *)reader;

	return go_signals_read(&go->signals, go->memory, signals);
}

/* This waits for the first census, since signals need none of it. */
static int prepare(struct go_reader *go, struct error *error)
{
	struct go_program *program = &go->program;
	struct module_symbol types;
	uint64_t list[3];

	if (!goroutines_list(&go->roots.goroutines, program->contents, list) ||
	    go_spans_learn(&program->spans, &go->arena_candidates,
			   pages_read_word(program->contents, list[0])) < 0)
		return error_set(error, program->contents->ended ? -ESRCH : -ENOTSUP,
				 "the heap of this %s is not laid out as leakd expects",
				 program->build.name.text);
	if (module_find_symbol(program->module, "runtime.types", &types) == 0)
		program->first_type = program->bias + types.address;
	program->spans.has_marks = module_has_symbol(program->module, "runtime.scanObjectsSmall");
	return go_types_init(&program->types, program->module);
}

/* After a collection, any cached page may show objects that are gone. */
static void forget_memory(struct go_program *program, uint64_t collections)
{
	pages_forget(program->contents);
	pages_forget(program->spans.pages);
	program->spans.collections = (uint32_t)collections;
	go_spans_forget(&program->spans);
}

static void look_for_collection(struct go_reader *go, struct heap_walk *walk)
{
	struct heap_signals now = { 0 };

	if (go->visits++ % VISITS_BETWEEN_CLOCKS != 0 || clock_now() - go->looked_at < LOOK_EVERY)
		return;
	go->looked_at = clock_now();
	if (go_signals(&go->reader, &now) == 0 &&
	    now.collections != go->program.spans.collections) {
		forget_memory(&go->program, now.collections);
		heap_note_collection(walk);
	}
}

static void go_rest(struct heap_reader *reader)
{
	struct go_reader *go = (struct go_reader *)reader;
	struct go_program *program = &go->program;

	go->dropped = 0;
	go->most_dropped_bytes = go->visits = 0;
	free(TAKE(program->contents));
	free(TAKE(program->spans.pages));
	go_index_rest(&program->types.index);
	module_release_pages(program->module);
	malloc_trim(0);
}

static int go_begin(struct heap_reader *reader, struct error *error)
{
	struct go_reader *go = (struct go_reader *)reader;
	struct go_program *program = &go->program;
	struct heap_signals signals = { 0 };
	int result = 0;

	program->contents = program->contents ?: pages_new(go->memory, CONTENTS_CACHE);
	program->spans.pages = program->spans.pages ?: pages_new(go->memory, SPANS_CACHE);
	if (!program->contents || !program->spans.pages)
		return -ENOMEM;
	program->spans.contents = program->contents;
	if (program->types.count == 0)
		result = prepare(go, error);
	go_signals(reader, &signals);
	go->collections = signals.collections;
	go->swapped_bytes = go->fresh_pointers = 0;
	go->is_whole = false;
	if (result == 0)
		forget_memory(program, signals.collections);
	return program->spans.pages->ended ? -ESRCH : result;
}

static int go_roots(struct heap_reader *reader, struct heap_walk *walk)
{
	return go_roots_add(&((struct go_reader *)reader)->roots, walk);
}

static int go_more_roots(struct heap_reader *reader, struct heap_walk *walk)
{
	struct go_reader *go = (struct go_reader *)reader;

	go->is_whole = true;
	return go_roots_add_late(&go->roots, walk);
}

/* How the words of an object are typed: as values of `type`, from `offset` on. */
struct pattern {
	uint32_t type;
	uint64_t offset, stride; /* 0 if there is one value */
	uint32_t untyped;	 /* for what it points to, where nothing more is known */
	uint64_t start;		 /* of its contents */
	bool is_doubtful;	 /* it has pointers where its type has none */
};

static struct pattern pattern_of(const struct go_types *types, uint32_t number)
{
	const struct go_type *type = &types->items[number];

	if (type->form == GO_MANY)
		return (struct pattern){ type->element, 0, types->items[type->element].size,
					 GO_UNTYPED };
	if (type->form == GO_PART)
		return (struct pattern){ type->element, type->offset, 0, GO_UNTYPED };
	return (struct pattern){ number, 0, 0,
				 type->form == GO_OPAQUE ? GO_UNTYPED_INNER : GO_UNTYPED };
}

static void follow(struct go_reader *go, struct heap_walk *walk, const struct pattern *pattern,
		   uint64_t object, uint64_t offset, const struct go_value *value)
{
	struct go_program *program = &go->program;
	struct go_word word =
		go_type_word(&program->types, pattern->type,
			     pattern->stride ? offset % pattern->stride : offset - pattern->offset);
	uint32_t slot = word.is_named ? word.slot : HEAP_ELEMENT;
	struct go_reference to;

	/* The runtime keeps stale pointers as numbers, which would reach objects before their
	 * types. */
	if (word.form == GO_SCALAR && program->types.items[pattern->type].traits == HEAP_RUNTIME)
		return;
	if (!go_refer(program, value->word, go_target(program, word, value), &to) ||
	    to.object == object)
		return;
	if (pattern->is_doubtful || word.form == GO_SCALAR)
		heap_doubtful_edge(walk, to.object, GO_UNTYPED);
	else if (to.is_suspect)
		go_roots_add_unheld(&go->roots, to.object);
	else if (word.form == GO_RAW_POINTER && value->word - to.object <= 8)
		heap_late_edge(walk, to.object, pattern->start + offset, slot);
	else if (to.leaf_bytes)
		heap_leaf(walk, to.object, to.type, to.leaf_bytes);
	else if (to.is_vague)
		heap_vague_pointer(walk, to.object,
				   to.type == GO_UNTYPED ? pattern->untyped : to.type, slot,
				   pattern->start + offset);
	else
		heap_edge(walk, to.object, to.type, slot);
}

static void go_read_pointer(struct heap_reader *reader, uint64_t place, struct heap_object *target)
{
	struct go_reader *go = (struct go_reader *)reader;
	const struct go_span *span = go_span_following(&go->program.spans, place);
	struct go_reference to;

	if (span ? !go_span_uses(&go->program.spans, span, place)
		 : !go_globals_at(&go->program, place))
		return;
	if (go->fresh_pointers++ < MOST_FRESH_POINTERS)
		pages_forget_one(go->program.contents, place);
	if (go_refer(&go->program, pages_read_word(go->program.contents, place), GO_UNTYPED, &to))
		*target = (struct heap_object){ to.object, to.type };
}

/* A page that is absent and not in swap has never been written to. */
static void scan(struct go_reader *go, struct heap_walk *walk, const struct heap_object *object,
		 uint64_t start, uint64_t size, uint64_t pointers)
{
	struct go_program *program = &go->program;
	struct pattern pattern = pattern_of(&program->types, object->type);
	struct go_value value = { 0 };

	/* The pointer to it outlived another object, or was to a part of it. */
	pattern.is_doubtful =
		pointers != UINT64_MAX && pointers & go_type_numbers(&program->types, object->type);
	pattern.start = start;
	for (uint64_t done = 0, part; done < size; done += part) {
		const uint64_t *words;

		if (done / PAGE_BYTES % 16 == 15 && !heap_keep_going(walk))
			return;
		part = MIN(size - done, PAGE_BYTES - (start + done) % PAGE_BYTES);
		words = pages_borrow(program->contents, start + done, part);
		if (!words && TAKE_AND_SET(program->spans.has_renewed, false)) {
			pages_forget(program->contents);
			words = pages_borrow(program->contents, start + done, part);
		}
		if (!words && TAKE_AND_SET(program->contents->met_swap, false))
			go->swapped_bytes += part;
		for (size_t i = 0; words && i < part / 8; i++) {
			value.before = TAKE_AND_SET(value.word, words[i]);
			if (!(pointers >> (done / 8 + i) % 64 & 1) ||
			    !go_may_point(program, value.word))
				continue;
			if (i + 1 < part / 8)
				value.after = words[i + 1];
			else if (done + part < size)
				value.after =
					pages_read_word(program->spans.pages, start + done + part);
			follow(go, walk, &pattern, object->address, done + 8 * i, &value);
		}
	}
}

/* A closure starts with the address of its code. */
static uint32_t closure_at(struct go_program *program, uint64_t start)
{
	uint64_t code = pages_read_word(program->contents, start);
	struct go_function function;
	uint32_t *known;

	if (code - program->code.start >= program->code.size)
		return GO_UNTYPED;
	known = table_insert(&program->dynamic_types, code | 1ULL << 63);
	if (known && !*known)
		*known = go_function_at(program->table, code - program->bias, &function) == 0 &&
					 function.symbol.address == code - program->bias
				 ? go_type_closure(&program->types, &function.symbol)
				 : GO_UNTYPED;
	return known ? *known : GO_UNTYPED;
}

/* For an object whose type the pointer to it did not give, or gave only in part. */
static uint32_t identify(struct go_program *program, const struct go_span *span,
			 const struct heap_object *object)
{
	uint32_t type = go_runtime_type(
		program, go_span_type(&program->spans, span, program->contents, object->address));
	uint64_t room = span->object_size - span->header;

	if (type != GO_UNTYPED && !go_size_fits(program->types.items[type].size, room))
		type = go_type_many(&program->types, type);
	if (type == GO_UNTYPED && object->type > GO_UNTYPED_INNER)
		return object->type;
	if (type == GO_UNTYPED && (span->has_pointers || room <= 256))
		type = closure_at(program, object->address + span->header);
	if (type == GO_UNTYPED)
		type = go_type_sized(&program->types, span->object_size,
				     object->type == GO_UNTYPED_INNER);
	return type;
}

/* The profile has an address for each inlined call too. */
static struct place place_of(const struct go_program *program, uint64_t pc)
{
	struct go_function function;
	struct places places;

	if (go_function_at(program->table, pc - program->bias - 1, &function) < 0)
		return (struct place){ 0 };
	go_places(program->table, &function, pc - program->bias - 1, &places);
	return places.items[0];
}

/* The innermost call that is the application's; or failing that, not the runtime's. */
static void add_origin(struct go_program *program, struct heap_walk *walk, uint64_t bucket)
{
	uint64_t stack[GO_MOST_FRAMES], origin = 0;
	size_t depth = bucket ? go_bucket_stack(program->spans.pages, bucket, stack) : 0;

	for (size_t i = 0; i < depth; i++) {
		const char *function = place_of(program, stack[i]).function ?: "runtime.";
		bool is_own = go_build_declares(&program->build, function);

		if (is_own || (!origin && !text_starts_with(function, "runtime.")))
			origin = stack[i];
		if (is_own)
			break;
	}
	if (origin)
		heap_origin(walk, origin);
}

static void go_name_origin(struct heap_reader *reader, uint64_t label, struct heap_name *name)
{
	struct place place = place_of(&((struct go_reader *)reader)->program, label);

	go_name_append(name, place.function ?: "?");
	if (place.file)
		snprintf(name->place, sizeof(name->place), "%s:%u", basename(place.file),
			 place.line);
}

static int go_visit(struct heap_reader *reader, struct heap_walk *walk, struct heap_object *object)
{
	struct go_reader *go = (struct go_reader *)reader;
	struct go_program *program = &go->program;
	const struct go_range *globals = go_globals_at(program, object->address);
	const struct go_span *found;
	struct goroutine goroutine;
	struct go_span span;

	look_for_collection(go, walk);
	/* Pages are read many times in a tree whose keys are random. Levels also get through the
	 * top of a tree at once, which is the part that a collection is most likely to free. */
	if (go->dropped > 0 || go->fresh_pointers > 0 ||
	    program->contents->reads > FEW_READS + go->visits / LEAST_VISITS_A_READ)
		heap_go_by_levels(walk);
	found = go_span_at(&program->spans, object->address);
	if (program->contents->ended)
		return -ESRCH;
	if (globals) {
		scan(go, walk, object, object->address,
		     MIN(program->types.items[object->type].size,
			 globals->start + globals->size - object->address),
		     UINT64_MAX);
		return 0;
	}
	if (!found || go_span_object(found, object->address) != object->address)
		return -EFAULT;
	span = *found;
	object->bytes = span.object_size;
	if (object->type <= GO_UNTYPED_INNER || program->types.items[object->type].form == GO_PART)
		object->type = identify(program, &span, object);
	if (object->type == GO_GOROUTINE &&
	    goroutine_read(&go->roots.goroutines, program->contents, object->address + span.header,
			   &goroutine))
		object->outside = goroutine.stack_high - goroutine.stack_low;
	if (span.has_pointers)
		scan(go, walk, object, object->address + span.header,
		     span.object_size - span.header,
		     go_span_pointers(&program->spans, &span, program->contents, object->address));
	if (span.has_specials)
		add_origin(program, walk, go_span_bucket(&program->spans, &span, object->address));
	return 0;
}

/* Go never moves an object, but a collection lets it reuse one that a pointer already read leads
 * to, which can lose part of a tree that is copied on each write. A second walk starts soon after a
 * collection, and so has the best chance. One that falls short of the collector's figure stands
 * only once others have come to no more. */
static bool go_is_spoiled(struct heap_reader *reader, const struct heap_tally *tally)
{
	struct go_reader *go = (struct go_reader *)reader;
	struct heap_signals now = { 0 };
	double bytes = (double)tally->bytes;
	bool is_dropped;

	if (go->swapped_bytes > tally->bytes / 50)
		return true;
	go_signals(reader, &now);
	if (!go->is_whole || now.collections == go->collections)
		return false;
	if (bytes < LEAST_AGREEMENT * (double)now.pools[HEAP_POOL_OBJECTS].live_bytes)
		is_dropped = go->dropped < SHORT_WALKS_DROPPED ||
			     bytes < LIKE_THE_BEST * (double)go->most_dropped_bytes;
	else
		is_dropped = go->dropped == 0 && now.collections == go->collections + 1;
	go->dropped += is_dropped;
	go->most_dropped_bytes = MAX(go->most_dropped_bytes, tally->bytes);
	return is_dropped;
}

static unsigned go_describe_type(struct heap_reader *reader, uint32_t number,
				 struct heap_name *name)
{
	const struct go_type *type = &((struct go_reader *)reader)->program.types.items[number];

	snprintf(name->text, sizeof(name->text), "%s", type->name);
	return type->traits;
}

static void go_name_root(struct heap_reader *reader, uint64_t label, struct heap_name *name)
{
	go_roots_name(&((struct go_reader *)reader)->roots, label, name);
}

static void go_name_edge(struct heap_reader *reader, const struct heap_step *step,
			 struct heap_name *name)
{
	go_type_path(&((struct go_reader *)reader)->program.types, step->from_type, step->slot,
		     name);
	if (name->text[0] == '.')
		memmove(name->text, name->text + 1, strlen(name->text));
}

static const struct heap_methods methods = {
	.runtime = "go",
	.close = go_close,
	.signals = go_signals,
	.begin = go_begin,
	.roots = go_roots,
	.more_roots = go_more_roots,
	.visit = go_visit,
	.read_pointer = go_read_pointer,
	.is_spoiled = go_is_spoiled,
	.describe_type = go_describe_type,
	.name_root = go_name_root,
	.name_edge = go_name_edge,
	.name_origin = go_name_origin,
	.rest = go_rest,
};

static struct go_range range_of(const uint64_t ends[2])
{
	return (struct go_range){ ends[0], ends[1] - ends[0] };
}

static bool read_module(struct go_program *program, const struct process *process)
{
	uint64_t address =
		image_address_of(process->image, program->module, program->table->module_data);
	uint64_t words[MODULE_WORDS];

	if (!program->table->module_data ||
	    memory_read(process->memory, address, words, sizeof(words)) < 0)
		return false;
	program->bias = address - program->table->module_data;
	program->code = range_of(words + MODULE_TEXT);
	program->globals[0] = range_of(words + MODULE_DATA);
	program->globals[1] = range_of(words + MODULE_BSS);
	return program->code.start == program->bias + program->table->text &&
	       program->globals[0].size < MOST_GLOBALS_BYTES &&
	       program->globals[1].size < MOST_GLOBALS_BYTES;
}

int go_heap_open(struct presence *presence, struct heap_reader **reader, struct error *error)
{
	AUTO(free) struct go_reader *go = calloc(1, sizeof(*go));
	struct go_program *program;

	if (!go)
		return -ENOMEM;
	go->reader.methods = &methods;
	go->memory = presence->process->memory;
	program = &go->program;
	program->module = presence->module;
	program->table = module_go_table(presence->module);
	program->is_arm64 = presence->module->object->header.e_machine == EM_AARCH64;
	go_build_read(presence->module, &program->build);
	if (program->build.minor < EARLIEST_VERSION || !read_module(program, presence->process))
		return error_set(error, -ENOTSUP,
				 "leakd cannot read the heap of this %s; it knows Go 1.19 to 1.26",
				 program->build.name.text);
	program->spans.has_pins = program->build.minor >= FIRST_WITH_PINS;
	program->spans.has_headers = program->build.minor >= FIRST_WITH_HEADERS;
	table_init(&program->dynamic_types, sizeof(uint32_t), MOST_DYNAMIC_TYPES);
	go_roots_init(&go->roots, program, presence);
	go_find_variables(presence, "runtime.findObject", &go->arena_candidates);
	go_signals_locate(&go->signals, presence,
			  program->globals[0].size + program->globals[1].size);
	*reader = &TAKE(go)->reader;
	return 0;
}
