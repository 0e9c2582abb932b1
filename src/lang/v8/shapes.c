#include "lang/v8/shapes.h"

#define MOST_SHAPES (1U << 21)
#define NO_POINTERS 1 /* as an end */
#define STREAM_CODE 8
#define STREAM_SIZE 24
#define SITE_NEXT_WORD 5

static void set_size(struct v8_shape *shape, unsigned header, unsigned unit, unsigned shift,
		     uint32_t mask)
{
	shape->header = header;
	shape->unit = unit;
	shape->shift = shift;
	shape->mask = mask;
}

static void set_array(struct v8_shape *shape, unsigned header)
{
	set_size(shape, header, V8_WORD, 32, INT32_MAX);
}

static void set_raw(struct v8_shape *shape, unsigned unit, unsigned shift, uint32_t mask)
{
	set_size(shape, V8_ITEMS, unit, shift, mask);
	shape->pointers_end = NO_POINTERS;
}

static bool is_plain_array(const struct v8 *v8, unsigned type)
{
	const struct v8_types *types = &v8->layout.types;

	/* Hash tables follow the fixed array, and transitions the weak one. */
	return (type >= types->fixed_array && type < types->byte_array) ||
	       v8_is_context(v8, type) || type - types->weak_array < 2 ||
	       type == types->trusted_array || type == types->trusted_weak_array ||
	       type == types->protected_array || type == types->protected_weak_array ||
	       type == types->embedder_data || type == types->feedback_cells;
}

/* The few types that are not here belong to WebAssembly and to debuggers, and count as two words.
 */
static void measure_variable(const struct v8 *v8, struct v8_shape *shape)
{
	const struct v8_types *types = &v8->layout.types;
	unsigned type = shape->type;

	shape->first_pointer = 2;
	if (type < V8_SYMBOL)
		set_raw(shape, type & V8_STRING_ONE_BYTE ? 1 : 2, 32, INT32_MAX);
	else if (is_plain_array(v8, type))
		set_array(shape, V8_ITEMS);
	else if (type == types->weak_list || type == types->array_list || type == types->match_info)
		set_array(shape, V8_ITEMS + V8_WORD);
	else if (type == types->boilerplate || type == types->script_contexts ||
		 type == types->arguments_map)
		set_array(shape, V8_ITEMS + 2 * V8_WORD);
	else if (type == types->property_array) /* the owner's hash is above the length */
		set_size(shape, V8_ITEMS, V8_WORD, 32, 1023);
	else if (type == types->descriptors || type == types->strong_descriptors)
		set_size(shape, v8->layout.offsets.descriptors, 3 * V8_WORD, 0, UINT16_MAX);
	else if (type == types->feedback)
		set_size(shape, v8->layout.version->feedback_slots, V8_WORD, 0, INT32_MAX);
	else if (type == types->double_array)
		set_raw(shape, sizeof(double), 32, INT32_MAX);
	else if (type == types->byte_array || type == types->trusted_bytes)
		set_raw(shape, 1, 32, INT32_MAX);
	else if (type == V8_BIG_INTEGER)
		set_raw(shape, V8_WORD, 1, INT32_MAX >> 1);
	else if (type == types->preparse || type == types->feedback - 1U) /* its metadata */
		set_raw(shape, 1, 0, INT32_MAX);
	else if (type == types->bytecode)
		set_size(shape, v8->layout.offsets.bytecodes, 1, 32, INT32_MAX);
	else
		set_size(shape, V8_ITEMS, 0, 0, 0);
}

/* Words that are not pointers are told from pointers by where they lead. Leaving out those that
 * are known saves the look. */
static void find_pointers(const struct v8 *v8, struct v8_shape *shape)
{
	const struct v8_types *types = &v8->layout.types;
	unsigned type = shape->type;

	if (type <= V8_SYMBOL)
		shape->first_pointer = 2;
	if (type == V8_NUMBER || type == V8_ODDBALL ||
	    (type < V8_SYMBOL && (type & V8_STRING_FORM) == V8_STRING_EXTERNAL))
		shape->pointers_end = NO_POINTERS;
	else if (type == types->map)
		shape->first_pointer = V8_MAP_PROTOTYPE / V8_WORD;
	else if (type == types->shared)
		shape->pointers_end = v8->layout.offsets.shared_script / V8_WORD + 1;
	else if (type == types->code || type == types->stream)
		shape->first_pointer = 1, shape->pointers_end = type == types->code ? 5 : 2;
	else if (type == types->bytecode)
		shape->pointers_end = v8->layout.version->bytecode_positions == 32 ? 5 : 6;
	else if (type == types->context_cell) /* the value, and not the number's bits after it */
		shape->pointers_end = 3;
	else if (type == types->weak_reference)
		shape->weak_words = 1 << V8_FIRST_FIELD / V8_WORD;
	else if (type == types->weak_cell) /* and the token that unregisters it */
		shape->weak_words = 3 << v8->layout.version->weak_cell_target / V8_WORD;
	else if (type == types->allocation_site)
		shape->weak_words = 1 << SITE_NEXT_WORD;
}

static enum v8_kind kind_of_object(const struct v8 *v8, unsigned type)
{
	const struct v8_types *types = &v8->layout.types;

	if (v8_is_function(v8, type))
		return V8_KIND_CLOSURE;
	if (type >= types->async_function - 1U && type <= types->async_generator)
		return V8_KIND_GENERATOR;
	if (type == types->array_buffer)
		return V8_KIND_BUFFER;
	return type == types->global ? V8_KIND_GLOBAL : V8_KIND_OBJECT;
}

static enum v8_kind kind_of(const struct v8 *v8, unsigned type)
{
	const struct v8_types *types = &v8->layout.types;

	if (type < V8_SYMBOL)
		return V8_KIND_STRING;
	if (type <= V8_NUMBER)
		return V8_KIND_VALUE;
	if (type >= types->proxy)
		return kind_of_object(v8, type);
	if (v8_is_context(v8, type) && type - types->first_context != V8_PAST_CONTEXT_NATIVE)
		return V8_KIND_CONTEXT;
	if (type - types->fixed_array == V8_PAST_ARRAY_WEAK_TABLE)
		return V8_KIND_WEAK_TABLE;
	if (type == types->property_array)
		return V8_KIND_PROPERTIES;
	if ((type >= types->fixed_array && type < types->byte_array) || type == types->byte_array ||
	    type == types->double_array || type == types->arguments_map ||
	    type == types->context_cell || type == types->reaction || type == types->capability ||
	    type == types->accessors || type == types->call_site || type == types->error_stack ||
	    type == types->weak_cell)
		return V8_KIND_PART;
	if (type == types->stream)
		return V8_KIND_STREAM;
	return type == types->scope ? V8_KIND_SCOPE : V8_KIND_RUNTIME;
}

static bool read_map(struct v8 *v8, uint64_t map, struct v8_shape *shape)
{
	unsigned words = v8_number(v8, map, V8_MAP_WORDS, 1);

	*shape = (struct v8_shape){ map, .header = words * V8_WORD, .first_pointer = 1,
				    .type = v8_number(v8, map, V8_MAP_TYPE, 2) };
	/* Fillers come just before free space. */
	if (v8_type(v8, map) != v8->layout.types.map ||
	    v8->layout.types.free_space - (unsigned)shape->type < 2)
		return false;
	shape->kind = kind_of(v8, shape->type);
	if (words == 0)
		measure_variable(v8, shape);
	find_pointers(v8, shape);
	return true;
}

static bool read_variant(struct v8_shapes *shapes, uint64_t key, uint32_t base,
			 struct v8_shape *shape)
{
	const struct v8_types *types = &shapes->v8->layout.types;

	*shape = shapes->items[base];
	shape->source = key;
	shape->count = 0;
	return v8_type(shapes->v8, key) ==
	       (shape->kind == V8_KIND_CONTEXT ? types->scope : types->shared);
}

uint32_t v8_shapes_look_up(struct v8_shapes *shapes, uint64_t key, uint32_t base)
{
	/* An address has 47 bits. The closures of one function may have several maps. */
	uint64_t both = base ? hash_word(key) + base : key;
	uint32_t *number = v8_is_object(key) ? table_find(&shapes->numbers, both) : NULL;
	struct v8_shape shape, *added;

	if (number)
		return *number;
	if (!v8_is_object(key) || key & V8_COPIED ||
	    !(base ? read_variant(shapes, key, base, &shape) : read_map(shapes->v8, key, &shape)))
		return 0;
	number = table_insert(&shapes->numbers, both);
	added = number ? ARRAY_APPEND(shapes->items, shapes->count) : NULL;
	if (!added)
		return 0;
	*added = shape;
	return *number = shapes->count - 1;
}

int v8_shapes_reset(struct v8_shapes *shapes, struct v8 *v8)
{
	v8_shapes_clear(shapes);
	shapes->v8 = v8;
	while (shapes->count <= V8_STRING_PIECE)
		if (!ARRAY_APPEND(shapes->items, shapes->count))
			return -ENOMEM;
	shapes->items[V8_STRING_PIECE].kind = V8_KIND_PART;
	return 0;
}

void v8_shapes_clear(struct v8_shapes *shapes)
{
	table_clear(&shapes->numbers);
	free(shapes->items);
	memset(shapes, 0, sizeof(*shapes));
	table_init(&shapes->numbers, sizeof(uint32_t), MOST_SHAPES);
}

uint64_t v8_stream_code(struct v8 *v8, uint64_t stream)
{
	const struct v8_types *types = &v8->layout.types;

	if (v8_type(v8, stream) != types->stream)
		return 0;
	return types->stream == types->code ? stream
					    : v8_typed_field(v8, stream, STREAM_CODE, types->code);
}

uint64_t v8_stream_bytes(struct v8 *v8, uint64_t stream)
{
	const struct v8_version *version = v8->layout.version;
	uint64_t sizes = version->code.sizes
				 ? v8_field(v8, v8_stream_code(v8, stream), version->code.sizes)
				 : v8_number(v8, stream, STREAM_SIZE, 4);

	return (v8->layout.offsets.instructions + (sizes & UINT32_MAX) + (sizes >> 32) + 7) & ~7ULL;
}
