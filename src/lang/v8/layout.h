/* Where V8 keeps things, in one build. Most of it is read from the v8dbg_* symbols that Node
 * exports for debuggers; what those leave out comes from a table of versions. */
#pragma once

#include "target/image.h"

#define V8_WORD 8
#define V8_PAGE (256 * KIB) /* pages are aligned to this, and a large object's is longer */

/* Offsets that are the same in every known version. */
enum {
	V8_LENGTH = 8, /* of an array or a context */
	V8_ITEMS = 16, /* of an array, a context or a flat string */
	V8_PROPERTIES = 8,
	V8_ELEMENTS = 16,
	V8_FIRST_FIELD = 24, /* after those two */
	V8_MAP_WORDS = 8,
	V8_MAP_FIRST_PROPERTY = 9,
	V8_MAP_TYPE = 12,
	V8_MAP_BITS = 16,
	V8_MAP_PROTOTYPE = 24,
	V8_MAP_CONSTRUCTOR = 32,
	V8_MAP_DESCRIPTORS = 40,
	V8_CONTEXT_SCOPE = 16,
	V8_CONTEXT_PREVIOUS = 24,
	V8_CONTEXT_EXTENSION = 32,
	V8_GENERATOR_CONTEXT = 32, /* after its closure */
	V8_MODULE_EXPORTS = 8,
	V8_TABLE_ENTRIES = 3, /* the first item that is not a hash table's own */
	V8_GLOBAL_CELL_NAME = 8,
	V8_GLOBAL_CELL_VALUE = 24,
	V8_CELL_VALUE = 8,
	V8_SHARED_DATA = 8,
	V8_SCRIPT_SOURCE = 8,
	V8_SCRIPT_NAME = 16,
	V8_SCRIPT_FIRST_LINE = 24,
};

/* Instance types that are the same, and those that lie at a fixed distance from a named one. */
enum {
	V8_SYMBOL = 128, /* all below are strings */
	V8_BIG_INTEGER = 129,
	V8_NUMBER = 130,
	V8_ODDBALL = 131,
	V8_PLAIN_OBJECT = 1057,
	V8_PAST_ARRAY_WEAK_TABLE = 2,
	V8_PAST_ARRAY_DICTIONARY = 4,
	V8_PAST_CONTEXT_MODULE = 6,
	V8_PAST_CONTEXT_NATIVE = 7,
	V8_PAST_CONTEXT_SCRIPT = 8,
};

/* The low bits of a string's type. */
enum {
	V8_STRING_FLAT,
	V8_STRING_JOINED,
	V8_STRING_EXTERNAL,
	V8_STRING_SLICED,
	V8_STRING_THIN = 5,
	V8_STRING_FORM = 7,
	V8_STRING_ONE_BYTE = 8,
	V8_STRING_UNCACHED = 16,
};

/* Byte offsets in V8's C++ classes, and in objects that the symbols do not describe. */
struct v8_version {
	uint8_t major, minor;
	struct {
		bool apart; /* the header's second word points to the other fields */
		uint8_t heap, start, end;
	} page;
	struct {
		uint16_t isolate, state, counts;
		uint16_t limits; /* of a pointer to what holds the next two; 0 if the heap does */
		uint16_t limit;
		struct {
			uint16_t x86_64, arm64; /* 0 if it is not known */
		} live; /* it lies behind mutexes, whose size depends on the processor */
	} heap;
	struct {
		uint16_t isolate, exit_frame, entry;
	} thread; /* in the isolate */
	struct {
		uint8_t data, positions, flags;
		uint8_t sizes; /* of the instructions and their metadata; 0 if the stream has it */
	} code;
	uint8_t handle_space, feedback_slots, weak_cell_target, bytecode_positions;
	uint8_t position_flags; /* bits below the offset in an entry of a table of positions */
	uint8_t inlined_functions, inlining_positions; /* indexes in optimised code's data */
};

/* A type that this version lacks is 0xffff, which no object has. */
struct v8_types {
	uint16_t map, fixed_array, byte_array, double_array, weak_array, weak_list, array_list;
	uint16_t trusted_array, trusted_weak_array, trusted_bytes, protected_array;
	uint16_t protected_weak_array, embedder_data, feedback_cells, match_info, arguments_map;
	uint16_t boilerplate, script_contexts, property_array, descriptors, strong_descriptors;
	uint16_t first_context, last_context, context_cell, scope, shared, script, module;
	uint16_t bytecode, interpreter_data, code, stream, feedback, preparse, free_space;
	uint16_t first_uncompiled, allocation_site, reaction, capability, accessors, call_site;
	uint16_t error_stack, weak_cell, cell, property_cell;
	uint16_t proxy, global; /* from a proxy up, all are JavaScript's own objects */
	uint16_t function, bound_function, array_buffer, typed_array, array, promise,
		weak_reference;
	uint16_t async_function, async_generator;
};

struct v8_offsets {
	uint16_t function_shared, function_context, shared_name, shared_script;
	uint16_t buffer_length, buffer_store, bytecodes, descriptors;
	uint16_t scope_names;  /* in words, after the map */
	uint16_t instructions; /* in their stream, whose header is padded to suit the machine */
	uint16_t baseline_kind;
};

struct v8_layout {
	const struct v8_version *version;
	struct v8_types types;
	struct v8_offsets offsets;
};

/* -ENOTSUP, with the reason, for a version or a kind of build that is not known. */
int v8_layout_read(struct module *module, struct v8_layout *layout, struct error *error);
