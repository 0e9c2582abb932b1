#include "lang/v8/positions.h"

#include "lang/language.h"
#include "lang/v8/shapes.h"

#define LONGEST_TABLE MIB
#define LONGEST_CODE (2 * MIB)
#define CODE_ALIGNMENT 32
#define CODE_KIND 15
#define PREFIXES 4	  /* the first bytecodes: wide, extra wide, and each for a debugger */
#define INLINING_BYTES 16 /* a position, and the index of the function that was inlined there */

/* Numbers of 7 bits a byte, in a ByteArray. */
struct numbers {
	struct v8 *v8;
	uint64_t array;
	size_t at, size;
};

static struct numbers numbers_in(struct v8 *v8, uint64_t array)
{
	unsigned type = v8_type(v8, array);
	bool is_bytes =
		type == v8->layout.types.byte_array || type == v8->layout.types.trusted_bytes;

	return (struct numbers){ v8, array, 0,
				 is_bytes ? MIN(v8_length(v8, array), LONGEST_TABLE) : 0 };
}

static uint64_t next_number(struct numbers *numbers)
{
	uint64_t number = 0, byte = 0x80;

	for (int shift = 0; byte & 0x80 && shift < 64 && numbers->at < numbers->size; shift += 7) {
		byte = v8_number(numbers->v8, numbers->array, V8_ITEMS + numbers->at++, 1);
		number |= (byte & 0x7f) << shift;
	}
	return number;
}

/* The packed position of the last entry at or before `offset`; 0 if there is none. An entry has the
 * differences from the one before. */
static uint64_t look_up(struct v8 *v8, uint64_t table, uint64_t offset)
{
	struct numbers numbers = numbers_in(v8, table);
	uint64_t at = 0, position = 0;

	while (numbers.at < numbers.size) {
		uint64_t zigzag;

		at += next_number(&numbers) >> v8->layout.version->position_flags;
		if (at > offset)
			break;
		zigzag = next_number(&numbers);
		position += zigzag >> 1 ^ -(zigzag & 1);
	}
	return position;
}

static int32_t script_offset(uint64_t packed)
{
	return packed & 1 ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1;
}

/* A function's data is its bytecode, or baseline code that has it, or a wrapper of it for perf. */
static uint64_t bytecode_in(struct v8 *v8, uint64_t data)
{
	const struct v8_types *types = &v8->layout.types;

	if (v8_type(v8, data) == types->code)
		data = v8_field(v8, data, v8->layout.version->code.data);
	if (v8_type(v8, data) == types->interpreter_data)
		data = v8_field(v8, data, V8_WORD);
	return v8_type(v8, data) == types->bytecode ? data : 0;
}

static int32_t bytecode_position(struct v8 *v8, uint64_t bytecode, uint64_t offset)
{
	return script_offset(look_up(
		v8, v8_field(v8, bytecode, v8->layout.version->bytecode_positions), offset));
}

struct v8_position v8_interpreted_position(struct v8 *v8, uint64_t function, uint64_t place)
{
	/* It counts from the tagged pointer to the bytecode's object. */
	int64_t offset = (int64_t)v8_integer(place) + 1 - v8->layout.offsets.bytecodes;
	uint64_t bytecode = bytecode_in(v8, v8_field(v8, function, V8_SHARED_DATA));

	return (struct v8_position){ function,
				     offset < 0 ? -1 : bytecode_position(v8, bytecode, offset) };
}

struct v8_bytecode_sizes v8_bytecode_sizes(struct module *module)
{
	struct module_symbol symbol;
	const uint8_t *sizes = NULL;
	size_t available = 0;

	if (module_find_symbol(module, "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE",
			       &symbol) == 0)
		sizes = module_bytes(module, symbol.address, &available);
	if (!sizes || symbol.size > available)
		return (struct v8_bytecode_sizes){ 0 };
	return (struct v8_bytecode_sizes){ sizes, symbol.size / 3 };
}

/* 0 if it is not known. */
static size_t size_of_bytecode(struct v8 *v8, const struct v8_bytecode_sizes *sizes,
			       uint64_t bytecode, size_t offset)
{
	size_t both = v8_number(v8, bytecode, v8->layout.offsets.bytecodes + offset, 2);
	bool has_prefix = (both & 0xff) < PREFIXES;
	size_t operation = has_prefix ? both >> 8 : both & 0xff;

	if (operation >= sizes->count)
		return 0;
	return has_prefix +
	       sizes->sizes[(has_prefix ? 1 + both % 2 : 0) * sizes->count + operation];
}

/* Baseline code has the length of its prologue, and then that of each bytecode's instructions. */
static int32_t baseline_position(struct v8 *v8, const struct v8_bytecode_sizes *sizes,
				 uint64_t code, uint64_t offset)
{
	struct numbers lengths =
		numbers_in(v8, v8_field(v8, code, v8->layout.version->code.positions));
	uint64_t bytecode = bytecode_in(v8, code), end = next_number(&lengths);

	for (size_t at = 0, size = 1; end <= offset && size > 0 && lengths.at < lengths.size;
	     at += size) {
		end += next_number(&lengths);
		if (end > offset)
			return bytecode_position(v8, bytecode, at);
		size = size_of_bytecode(v8, sizes, bytecode, at);
	}
	return -1;
}

/* The function's own code may have been replaced since, so the stream is found by its header. */
static uint64_t stream_around(struct v8 *v8, uint64_t address)
{
	uint64_t header = v8->layout.offsets.instructions;
	uint64_t start = address & -CODE_ALIGNMENT;

	for (; address - start < LONGEST_CODE && v8_borrow(v8, start - header, V8_WORD);
	     start -= CODE_ALIGNMENT) {
		uint64_t stream = start - header + 1;

		if (v8_type(v8, stream) == v8->layout.types.stream)
			return address - stream < v8_stream_bytes(v8, stream) ? stream : 0;
	}
	return 0;
}

static size_t optimised_positions(struct v8 *v8, uint64_t function, uint64_t code, uint64_t offset,
				  struct v8_position *positions, size_t most)
{
	const struct v8_version *version = v8->layout.version;
	uint64_t data = v8_field(v8, code, version->code.data);
	uint64_t functions = v8_item(v8, data, version->inlined_functions);
	uint64_t calls = v8_item(v8, data, version->inlining_positions);
	uint64_t packed = look_up(v8, v8_field(v8, code, version->code.positions), offset);
	size_t count = 0;

	for (uint16_t call; (call = packed >> 31) != 0 && count + 1 < most; count++) {
		size_t at = V8_ITEMS + (call - 1UL) * INLINING_BYTES;
		int32_t index = (int32_t)v8_number(v8, calls, at + V8_WORD, 4);

		/* They are held weakly. A function that is inlined in itself has no index. */
		positions[count] =
			(struct v8_position){ index < 0 ? function
							: v8_item(v8, functions, index) & ~2ULL,
					      script_offset(packed) };
		packed = v8_field(v8, calls, at);
	}
	positions[count] =
		(struct v8_position){ function,
				      (uint16_t)(packed >> 31) ? -1 : script_offset(packed) };
	return count + 1;
}

size_t v8_compiled_positions(struct v8 *v8, const struct v8_bytecode_sizes *sizes,
			     uint64_t function, uint64_t address, struct v8_position *positions,
			     size_t most)
{
	const struct v8_version *version = v8->layout.version;
	uint64_t stream = stream_around(v8, address), code = v8_stream_code(v8, stream);
	uint64_t offset = address - (stream - 1 + v8->layout.offsets.instructions);

	positions[0] = (struct v8_position){ function, -1 };
	if (!code)
		return 1;
	if ((v8_number(v8, code, version->code.flags, 1) & CODE_KIND) !=
	    v8->layout.offsets.baseline_kind)
		return optimised_positions(v8, function, code, offset, positions, most);
	positions[0].offset = baseline_position(v8, sizes, code, offset);
	return 1;
}
