#include "lang/go/roots.h"

#include "lang/go/stacks.h"

#include <dwarf.h>
#include <inttypes.h>

#define MOST_GOROUTINES (1 << 23)
#define MOST_UNHELD (1 << 20)
#define MOST_PROCESSORS 4096
#define LEAST_PROCESSOR_BYTES (8 * KIB)

/* Any other label is the address of a global, in the module's terms. */
#define LABEL_FRAME (1ULL << 63) /* with the number of a name */
#define LABEL_TIMERS 1

struct go_late_root {
	uint64_t object, label;
	uint32_t type;
	uint8_t kind;
	bool is_last_resort; /* it is probably part of something that has a name */
	uint64_t place;	     /* of an untyped global, which is read again when its turn comes */
};

void go_roots_init(struct go_roots *roots, struct go_program *program,
		   const struct presence *presence)
{
	*roots = (struct go_roots){ program };
	goroutines_init(&roots->goroutines);
	goroutines_locate(&roots->goroutines, presence);
	go_find_variables(presence, "runtime.procresize", &roots->processor_candidates);
	go_frames_init(&roots->frames, program);
	table_init(&program->set_apart, 1, MOST_GOROUTINES);
}

void go_roots_clear(struct go_roots *roots)
{
	goroutines_clear(&roots->goroutines);
	go_frames_clear(&roots->frames);
	free(TAKE(roots->late));
}

/* `root.object` may point anywhere. */
static int add_root(struct go_roots *roots, struct heap_walk *walk, struct go_late_root root)
{
	struct go_reference reference;
	struct go_late_root *late;

	if (!go_refer(roots->program, root.object, root.type, &reference))
		return 0;
	root.object = reference.object;
	root.type = reference.type;
	if (!reference.is_vague && !root.is_last_resort) {
		heap_root(walk, root.object, root.type, root.kind, root.label);
		return 0;
	}
	late = ARRAY_APPEND(roots->late, roots->late_count);
	if (late)
		*late = root;
	return late ? 0 : -ENOMEM;
}

void go_roots_add_unheld(struct go_roots *roots, uint64_t object)
{
	struct go_late_root *late = roots->late_count < MOST_UNHELD
					    ? ARRAY_APPEND(roots->late, roots->late_count)
					    : NULL;

	if (late)
		*late = (struct go_late_root){ object, 0, GO_UNTYPED, HEAP_ROOT_RUNTIME, true };
}

static void read_again(struct go_program *program, struct go_late_root *root)
{
	struct go_reference now;

	if (root->place &&
	    go_refer(program, pages_read_word(program->contents, root->place), GO_UNTYPED, &now))
		root->object = now.object;
}

int go_roots_add_late(struct go_roots *roots, struct heap_walk *walk)
{
	size_t kept = 0;
	bool has_others = false;

	pages_forget(roots->program->contents);
	for (size_t i = 0; i < roots->late_count; i++)
		read_again(roots->program, &roots->late[i]);
	for (size_t i = 0; i < roots->late_count; i++)
		has_others |= !roots->late[i].is_last_resort &&
			      !heap_is_reached(walk, roots->late[i].object);
	for (const struct go_late_root *root = roots->late; root < roots->late + roots->late_count;
	     root++) {
		if (root->is_last_resort && has_others)
			roots->late[kept++] = *root;
		else if (!root->is_last_resort || !heap_is_reached(walk, root->object))
			heap_root(walk, root->object, root->type, root->kind, root->label);
	}
	roots->late_count = kept;
	return 0;
}

struct global {
	const char *name; /* NULL if nothing names it */
	uint64_t start;
	uint32_t type;
};

static struct global global_at(struct go_program *program, uint64_t address)
{
	struct go_variable *variable = go_index_variable(&program->types.index, address);
	struct module_symbol symbol;
	Dwarf_Die entry;

	if (variable && !variable->name &&
	    go_index_entry(&program->types.index, variable->entry, &entry)) {
		variable->type = go_type_of(&program->types, go_entry_link(&entry, DW_AT_type));
		variable->name = strdup(dwarf_diename(&entry) ?: "?");
	}
	if (variable && variable->name &&
	    address - variable->address < program->types.items[variable->type].size)
		return (struct global){ variable->name, variable->address, variable->type };
	if (program->types.index.variable_count == 0 &&
	    module_symbol_at(program->module, address, &symbol) == 0)
		return (struct global){ symbol.name, symbol.address, GO_UNTYPED };
	return (struct global){ NULL, address, GO_UNTYPED };
}

static int add_global(struct go_roots *roots, struct heap_walk *walk, uint64_t address)
{
	struct go_program *program = roots->program;
	struct go_value value = { 0, pages_read_word(program->contents, address) };
	struct go_late_root root = { value.word, .kind = HEAP_ROOT_LIBRARY };
	struct global global;
	struct go_word word;

	if (!go_may_point(program, value.word))
		return 0;
	value.before = pages_read_word(program->contents, address - 8);
	value.after = pages_read_word(program->contents, address + 8);
	global = global_at(program, address - program->bias);
	word = go_type_word(&program->types, global.type, address - program->bias - global.start);
	root.label = global.start + 8ULL * word.slot;
	root.type = go_target(program, word, &value);
	root.place = root.type == GO_UNTYPED ? address : 0;
	/* A root's own path would always be taken, so the pool stands in between. */
	if (root.type == GO_POOLED) {
		root.object = address;
		root.type = GO_POOL;
	}
	if (!global.name)
		root.is_last_resort = program->types.index.variable_count > 0;
	else if (text_starts_with(global.name, "runtime."))
		root.kind = HEAP_ROOT_RUNTIME;
	else if (go_build_declares(&program->build, global.name))
		root.kind = HEAP_ROOT_GLOBAL;
	return add_root(roots, walk, root);
}

static int add_globals(struct go_roots *roots, struct heap_walk *walk, struct go_range range)
{
	int result = 0;

	for (uint64_t at = 0; result == 0 && at < range.size; at += 8) {
		if (at % (32 * KIB) == 0 && !heap_keep_going(walk))
			break;
		result = add_global(roots, walk, range.start + at);
	}
	return result;
}

/* Each has a heap of timers: a slice, which from 1.23 is inside a struct. */
static int add_timers(struct go_roots *roots, struct heap_walk *walk, uint64_t processor,
		      uint32_t type)
{
	struct go_types *types = &roots->program->types;

	type = go_type_field(types, type, "timers", &processor);
	if (types->items[type].form == GO_STRUCT)
		type = go_type_field(types, type, "heap", &processor);
	type = go_type_word(types, type, 0).target;
	if (type == GO_UNTYPED)
		return 0;
	return add_root(roots, walk,
			(struct go_late_root){ pages_read_word(roots->program->contents, processor),
					       LABEL_TIMERS, type, HEAP_ROOT_STACK });
}

/* A processor keeps recent pointers as numbers, so no path may go through it. The list is known by
 * its members: large objects that start with their own index. */
static int add_processors(struct go_roots *roots, struct heap_walk *walk, uint64_t address)
{
	struct go_program *program = roots->program;
	struct go_types *types = &program->types;
	uint64_t list[3];
	uint32_t type;
	int result = 0;

	if (pages_read(program->contents, address, list, sizeof(list)) < 0 || list[1] > list[2] ||
	    list[2] > MOST_PROCESSORS || !go_span_at(&program->spans, list[0]))
		return 0;
	type = go_type_word(types, global_at(program, address - program->bias).type, 0).target;
	type = go_type_word(types, types->items[type].element, 0).target;
	for (uint64_t i = 0; result == 0 && i < list[1]; i++) {
		uint64_t processor = pages_read_word(program->contents, list[0] + 8 * i);
		const struct go_span *span = go_span_at(&program->spans, processor);

		if (!span || span->object_size < LEAST_PROCESSOR_BYTES ||
		    pages_read_number(program->contents, processor, 4) != i)
			break;
		program->processor_size = span->object_size;
		if (!table_insert(&program->set_apart, go_span_object(span, processor)))
			return -ENOMEM;
		heap_root(walk, go_span_object(span, processor), type, HEAP_ROOT_RUNTIME, 0);
		result = add_timers(roots, walk, processor, type);
	}
	return result;
}

/* Many programs keep their state in locals of the main goroutine. Those last as globals do, so a
 * path from one is the same in each census, where other goroutines come and go. */
static enum heap_root_kind kind_of(const struct go_roots *roots, const struct goroutine *goroutine,
				   const struct go_stack *stack)
{
	if (goroutine->start == roots->goroutines.main_function)
		return HEAP_ROOT_LIBRARY;
	return stack->is_runtimes ? HEAP_ROOT_RUNTIME : HEAP_ROOT_STACK;
}

static int add_goroutine(struct go_roots *roots, struct heap_walk *walk, uint64_t address)
{
	__attribute__((cleanup(go_stack_clear))) struct go_stack stack = { 0 };
	struct go_program *program = roots->program;
	const struct go_span *span = go_span_at(&program->spans, address);
	struct goroutine goroutine;
	uint64_t object;
	int result;

	if (!span || !goroutine_read(&roots->goroutines, program->contents, address, &goroutine))
		return 0;
	object = go_span_object(span, address);
	program->goroutine_size = span->object_size;
	if (!table_insert(&program->set_apart, object))
		return -ENOMEM;
	result = go_stack_read(&roots->frames, &goroutine, &stack);
	heap_root(walk, object, GO_GOROUTINE,
		  stack.is_runtimes ? HEAP_ROOT_RUNTIME : HEAP_ROOT_STACK,
		  LABEL_FRAME | stack.name);
	for (const struct go_local *local = stack.locals;
	     result == 0 && local < stack.locals + stack.local_count; local++)
		result = add_root(roots, walk,
				  (struct go_late_root){ local->address, LABEL_FRAME | local->name,
							 local->target,
							 kind_of(roots, &goroutine, &stack) });
	return result;
}

int go_roots_add(struct go_roots *roots, struct heap_walk *walk)
{
	struct go_program *program = roots->program;
	uint64_t list[3];
	int result = 0;

	free(TAKE(roots->late));
	roots->late_count = 0;
	table_clear(&program->set_apart);
	if (!goroutines_list(&roots->goroutines, program->contents, list))
		return -EAGAIN;
	for (uint64_t i = 0; result == 0 && i < MIN(list[1], MOST_GOROUTINES); i++) {
		if (i % 64 == 0 && !heap_keep_going(walk))
			break;
		result = add_goroutine(roots, walk,
				       pages_read_word(program->contents, list[0] + 8 * i));
	}
	for (size_t i = 0; result == 0 && i < roots->processor_candidates.count; i++)
		result = add_processors(roots, walk, roots->processor_candidates.addresses[i]);
	for (size_t i = 0; result == 0 && i < COUNT(program->globals); i++)
		result = add_globals(roots, walk, program->globals[i]);
	return result;
}

void go_roots_name(struct go_roots *roots, uint64_t label, struct heap_name *name)
{
	struct global global;

	if (label == LABEL_TIMERS || label == LABEL_FRAME) {
		go_name_append(name, label == LABEL_TIMERS ? "pending timers" : "goroutine");
		return;
	}
	if (label & LABEL_FRAME) {
		*name = roots->frames.names[(uint32_t)label - 1];
		return;
	}
	global = global_at(roots->program, label);
	if (!global.name) {
		snprintf(name->text, sizeof(name->text), "global at 0x%" PRIx64, label);
		return;
	}
	go_name_append(name, global.name);
	go_type_path(&roots->program->types, global.type, (uint32_t)((label - global.start) / 8),
		     name);
}
