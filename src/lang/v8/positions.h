/* From a place in a function's code to a position in its source, in each of V8's tiers. */
#pragma once

#include "lang/v8/objects.h"

struct v8_position {
	uint64_t function;
	int32_t offset; /* in its script; -1 if not known */
};

/* How long each bytecode is: a row for each of three widths of operands. It may be empty. */
struct v8_bytecode_sizes {
	const uint8_t *sizes;
	size_t count; /* in a row */
};

struct v8_bytecode_sizes v8_bytecode_sizes(struct module *module);
/* `place` is the word that the interpreter keeps in the frame. */
struct v8_position v8_interpreted_position(struct v8 *v8, uint64_t function, uint64_t place);
/* For a lookup address in the code of `function`: the calls that were inlined there, innermost
 * first, and then its own position. Returns how many, from 1 to `most`. */
size_t v8_compiled_positions(struct v8 *v8, const struct v8_bytecode_sizes *sizes,
			     uint64_t function, uint64_t address, struct v8_position *positions,
			     size_t most);
