#include "lang/v8/names.h"

#include "lang/v8/functions.h"
#include "lang/v8/properties.h"

#define DEEPEST_NESTING 1024
#define MANY_OBJECTS 16 /* the name of a type with fewer is not worth another census */
#define KEYS_SHOWN 3
#define SYMBOL_DESCRIPTION 16

static void set_text(struct heap_name *name, const char *text)
{
	snprintf(name->text, sizeof(name->text), "%s", text);
}

static bool name_key(struct v8_names *names, uint64_t key, char *text, size_t size)
{
	if (v8_type(names->v8, key) == V8_SYMBOL)
		key = v8_field(names->v8, key, SYMBOL_DESCRIPTION);
	return v8_vocabulary_has(&names->vocabulary, names->v8, key, false) &&
	       v8_text(names->v8, key, text, size);
}

/* An object that has no class goes by its first properties: {id, name, …}. */
static void name_literal(struct v8_names *names, uint64_t map, struct heap_name *name)
{
	unsigned count = v8_property_count(names->v8, map), shown = 0;
	char key[40], keys[KEYS_SHOWN * (sizeof(key) + 2)] = "";

	for (; shown < MIN(count, KEYS_SHOWN) &&
	       name_key(names, v8_property_at(names->v8, map, shown).key, key, sizeof(key));
	     shown++)
		snprintf(keys + strlen(keys), sizeof(keys) - strlen(keys), "%s%s",
			 shown ? ", " : "", key);
	if (shown == 0)
		set_text(name, "Object");
	else
		snprintf(name->text, sizeof(name->text), "{%s%s}", keys,
			 shown < count ? ", …" : "");
}

/* A package's file from the package's name on, and the application's with no directory, unless the
 * file's own name says nothing. Returns whether it is the application's. */
static bool name_place(struct v8 *v8, uint64_t script, struct heap_name *name)
{
	char path[1024];
	bool is_own = v8_script_path(v8, script, path, sizeof(path));
	const char *start = path, *slash = strrchr(path, '/');

	for (const char *found; (found = strstr(start, "node_modules/"));)
		start = found + strlen("node_modules/");
	if (is_own && slash && text_starts_with(slash, "/index."))
		slash = memrchr(path, '/', slash - path);
	if (is_own && slash)
		start = slash + 1;
	snprintf(name->place, sizeof(name->place), "%.*s", (int)sizeof(name->place) - 1, start);
	return is_own;
}

static void name_object(struct v8_names *names, const struct v8_shape *shape,
			struct heap_name *name)
{
	struct v8 *v8 = names->v8;
	uint64_t constructor = v8_constructor_of(v8, shape->map);

	if (shape->type == v8->layout.types.proxy)
		set_text(name, "Proxy");
	else if (shape->type == v8->layout.types.bound_function)
		set_text(name, "(bound function)");
	else if (!v8_function_name(v8, constructor, name->text, sizeof(name->text)) ||
		 strcmp(name->text, "Object") == 0)
		name_literal(names, shape->map, name);
	else if (shape->type == v8->layout.types.typed_array && !strcmp(name->text, "FastBuffer"))
		set_text(name, "Buffer");
	else
		name_place(v8, v8_function_script(v8, constructor), name);
}

static bool name_function(struct v8 *v8, uint64_t function, const char *prefix,
			  struct heap_name *name)
{
	bool is_own = name_place(v8, v8_function_script(v8, function), name);
	char text[100];

	if (v8_function_name(v8, function, text, sizeof(text)))
		snprintf(name->text, sizeof(name->text), "%s%s()", prefix, text);
	else if (name->place[0])
		snprintf(name->text, sizeof(name->text), "%s(function in %.100s)", prefix,
			 name->place);
	else
		snprintf(name->text, sizeof(name->text), "%s(function)", prefix);
	return is_own;
}

/* The only context of a scope is as good as a module's: a program that lives inside main(), or in a
 * bundle's wrapper, has its variables there. One that is young belongs to a passing call. */
static unsigned describe_context(struct v8 *v8, const struct v8_shape *shape,
				 struct heap_name *name)
{
	unsigned outer = v8_type(v8, v8_field(v8, shape->first, V8_CONTEXT_PREVIOUS)) -
			 v8->layout.types.first_context;
	bool is_top = outer == V8_PAST_CONTEXT_NATIVE || outer == V8_PAST_CONTEXT_SCRIPT;
	bool is_placed = shape->script ||
			 shape->type == v8->layout.types.first_context + V8_PAST_CONTEXT_SCRIPT;

	if (shape->count == 1 && is_placed && (is_top || !(shape->first & V8_COPIED)))
		return HEAP_SCOPE | (name_place(v8, shape->script, name) ? 0 : HEAP_LIBRARY);
	set_text(name, "(closure's variables)");
	return HEAP_INTERNAL;
}

static const char *name_of_part(const struct v8_types *types, unsigned type)
{
	if (type < V8_SYMBOL)
		return "string";
	if (type == types->reaction || type == types->capability)
		return "(promise's reaction)";
	if (type == types->call_site || type == types->error_stack)
		return "(stack trace)";
	if (type == types->property_array || type == types->accessors)
		return "(properties)";
	if (type == types->context_cell)
		return "(closure's variables)";
	if (type == types->weak_cell)
		return "(finalizer)";
	return type > types->fixed_array && type < types->byte_array ? "(hash table)"
								     : "(elements)";
}

static const char *name_of_runtime(const struct v8_types *types, unsigned type)
{
	if (type == types->map || type == types->descriptors)
		return "(hidden classes)";
	if (type == types->bytecode || type == types->code || type == types->stream ||
	    type == types->shared || type == types->scope || type == types->feedback ||
	    type == types->script || type - types->first_uncompiled < 4)
		return "(compiled code)";
	return "(V8's own)";
}

static unsigned name_type(struct v8_names *names, uint32_t type, struct heap_name *name)
{
	const struct v8_shape *shape = &names->shapes->items[type];
	const struct v8_types *types = &names->v8->layout.types;

	switch (shape->kind) {
	case V8_KIND_STRING:
		set_text(name, "string");
		return 0;
	case V8_KIND_VALUE:
		set_text(name, shape->type == V8_SYMBOL	  ? "symbol"
			       : shape->type == V8_NUMBER ? "number"
							  : "bigint");
		return 0;
	case V8_KIND_OBJECT:
	case V8_KIND_BUFFER:
		name_object(names, shape, name);
		return 0;
	case V8_KIND_GLOBAL: /* most of its variables are Node's */
		set_text(name, "globalThis");
		return v8_is_main_global(names->v8, shape->first) ? HEAP_SCOPE | HEAP_LIBRARY : 0;
	case V8_KIND_CLOSURE:
		name_function(names->v8, shape->source, "", name);
		return 0;
	case V8_KIND_GENERATOR:
		if (name_function(names->v8, shape->source, "suspended ", name) &&
		    shape->count == 1 && !(shape->first & V8_COPIED))
			return HEAP_SCOPE;
		return 0;
	case V8_KIND_CONTEXT:
		return describe_context(names->v8, shape, name);
	case V8_KIND_PART:
	case V8_KIND_PROPERTIES:
	case V8_KIND_WEAK_TABLE:
		set_text(name, name_of_part(types, shape->type));
		return HEAP_INTERNAL;
	default:
		set_text(name, name_of_runtime(types, shape->type));
		return HEAP_RUNTIME;
	}
}

/* An address that now holds something else counts as a miss. */
static void expect_type(struct v8 *v8, uint64_t object, unsigned type)
{
	v8->misses += object && v8_type(v8, object) != type;
}

static void expect_shape(struct v8 *v8, const struct v8_shape *shape)
{
	const struct v8_types *types = &v8->layout.types;

	expect_type(v8, shape->map, types->map);
	expect_type(v8, shape->script, types->script);
	expect_type(v8, shape->source,
		    shape->kind == V8_KIND_CONTEXT ? types->scope : types->shared);
}

unsigned v8_name_type(struct v8_names *names, uint32_t type, struct heap_name *name)
{
	const struct v8_shape *shape = &names->shapes->items[type];
	uint64_t before = names->v8->misses;
	unsigned traits = name_type(names, type, name);

	if (!(traits & (HEAP_INTERNAL | HEAP_RUNTIME)))
		expect_shape(names->v8, shape);
	if (shape->count >= MANY_OBJECTS || shape->kind == V8_KIND_CONTEXT)
		names->misses += names->v8->misses - before;
	return traits;
}

void v8_name_root(struct v8_names *names, uint64_t label, struct heap_name *name)
{
	if (label)
		name_function(names->v8, label, "a local of ", name);
	else
		set_text(name, "a local");
}

uint64_t v8_variable_table(struct v8 *v8, const struct v8_shape *shape, uint64_t object)
{
	const struct v8_types *types = &v8->layout.types;

	if (shape->kind == V8_KIND_GLOBAL)
		return v8_field(v8, object, V8_PROPERTIES);
	if (shape->type != types->first_context + V8_PAST_CONTEXT_MODULE)
		return 0;
	return v8_field(v8, v8_typed_field(v8, object, V8_CONTEXT_EXTENSION, types->module),
			V8_MODULE_EXPORTS);
}

static void name_variable(struct v8_names *names, const struct v8_shape *shape,
			  const struct heap_step *step, struct heap_name *name)
{
	struct v8 *v8 = names->v8;
	uint64_t table = v8_variable_table(v8, shape, step->from + 1), key;
	size_t index = step->slot - V8_TABLE_SLOTS;

	if (shape->kind == V8_KIND_GLOBAL) {
		key = v8_field(v8, v8_item(v8, table, index), V8_GLOBAL_CELL_NAME);
		name_key(names, key, name->text, sizeof(name->text));
		return;
	}
	key = step->slot >= V8_TABLE_SLOTS
		      ? v8_item(v8, table, index - 1)
		      : v8_scope_variable(v8, shape->source, v8_length(v8, step->from + 1),
					  step->slot - V8_ITEMS / V8_WORD);
	/* The compiler's own variables start with a dot. */
	if (v8_text(v8, key, name->text, sizeof(name->text)) && name->text[0] == '.')
		name->text[0] = '\0';
	name_place(v8, shape->script, name);
}

static const char *name_of_field(const struct v8_types *types, unsigned type, unsigned slot)
{
	if (type == types->typed_array && slot == V8_FIRST_FIELD / V8_WORD)
		return "buffer";
	if (type == types->bound_function && slot == V8_FIRST_FIELD / V8_WORD + 1)
		return "this";
	return "";
}

/* A dictionary's keys are often data, and Node's own code has most common words. */
static void name_entry(struct v8_names *names, uint32_t slot, struct heap_name *name)
{
	const uint32_t *known;
	size_t cursor = 0;
	uint64_t key;

	while ((known = table_next(names->key_slots, &cursor, &key)))
		if (*known == slot && v8_vocabulary_has(&names->vocabulary, names->v8, key, true))
			v8_text(names->v8, key, name->text, sizeof(name->text));
}

static void name_edge(struct v8_names *names, const struct heap_step *step, struct heap_name *name)
{
	struct v8 *v8 = names->v8;
	const struct v8_shape *from = &names->shapes->items[step->from_type];
	bool in_object = from->kind != V8_KIND_PROPERTIES;
	const struct v8_shape *owner = in_object ? from : &names->shapes->items[step->owner_type];

	if (from->kind == V8_KIND_CONTEXT ||
	    (from->kind == V8_KIND_GLOBAL && step->slot >= V8_TABLE_SLOTS)) {
		name_variable(names, from, step, name);
		return;
	}
	if (from->type == v8->layout.types.fixed_array + V8_PAST_ARRAY_DICTIONARY) {
		name_entry(names, step->slot, name);
		return;
	}
	if (owner->type <= v8->layout.types.proxy)
		return;
	for (unsigned i = 0, count = v8_property_count(v8, owner->map); i < count; i++) {
		struct v8_property property = v8_property_at(v8, owner->map, i);

		if (property.slot == (int32_t)step->slot && property.in_object == in_object) {
			name_key(names, property.key, name->text, sizeof(name->text));
			return;
		}
	}
	if (in_object)
		set_text(name, name_of_field(&v8->layout.types, owner->type, step->slot));
}

void v8_name_edge(struct v8_names *names, const struct heap_step *step, struct heap_name *name)
{
	uint64_t before = names->v8->misses;

	expect_shape(names->v8, &names->shapes->items[step->from_type]);
	expect_shape(names->v8, &names->shapes->items[step->owner_type]);
	name_edge(names, step, name);
	names->misses += names->v8->misses - before;
}

/* A scope does not know its script, but the functions made in it do. */
static void place_scopes(struct v8_shapes *shapes, uint64_t context, uint64_t script)
{
	for (int i = 0; i < DEEPEST_NESTING; i++) {
		uint32_t base = v8_shape_of(shapes, v8_field(shapes->v8, context, 0)), number = 0;

		if (shapes->items[base].kind == V8_KIND_CONTEXT)
			number = v8_shapes_look_up(
				shapes, v8_field(shapes->v8, context, V8_CONTEXT_SCOPE), base);
		if (!number || shapes->items[number].script)
			return;
		shapes->items[number].script = script;
		context = v8_field(shapes->v8, context, V8_CONTEXT_PREVIOUS);
	}
}

/* A module that is loaded over and over has new scopes each time. They are what leaks, and not
 * where a path starts, so they count as instances of one. Names are shared within an isolate only.
 */
static void join_reloaded_scopes(struct v8_shapes *shapes)
{
	__attribute__((cleanup(table_clear))) struct table firsts;
	struct v8 *v8 = shapes->v8;

	table_init(&firsts, sizeof(struct v8_shape *), shapes->count);
	for (struct v8_shape *shape = shapes->items; shape < shapes->items + shapes->count;
	     shape++) {
		struct v8_shape **first;
		uint32_t slots;
		char path[1024];

		if (!shape->script || shape->count != 1)
			continue;
		slots = v8_length(v8, shape->first);
		v8_script_path(v8, shape->script, path, sizeof(path));
		first = table_insert(
			&firsts,
			hash_bytes(v8_scope_variable(v8, shape->source, slots, slots - 1) + slots,
				   path, strlen(path)) |
				1);
		if (first && !*first)
			*first = shape;
		else if (first && (*first)->script != shape->script)
			shape->count = ++(*first)->count;
	}
}

void v8_names_prepare(struct v8_names *names, const uint64_t *scripts, size_t script_count)
{
	struct v8_shapes *shapes = names->shapes;
	struct v8 *v8 = names->v8;

	v8->misses = 0;
	for (size_t i = 0; i < script_count; i++)
		v8_vocabulary_add(&names->vocabulary, v8, scripts[i]);
	names->misses = v8->misses;
	for (size_t i = 0; i < shapes->count; i++) {
		const struct v8_shape shape = shapes->items[i];
		size_t context = shape.kind == V8_KIND_CLOSURE ? v8->layout.offsets.function_context
							       : V8_GENERATOR_CONTEXT;
		uint64_t script = 0;

		if (shape.source && shape.kind != V8_KIND_CONTEXT)
			script = v8_function_script(v8, shape.source);
		if (script && v8_string_length(v8, v8_field(v8, script, V8_SCRIPT_NAME)) > 0)
			place_scopes(shapes, v8_field(v8, shape.first, context), script);
	}
	join_reloaded_scopes(shapes);
}
