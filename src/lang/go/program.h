/* A running Go program, and where a word of its memory leads.
 *
 * Go says of each span whether its objects can hold pointers. Each word there that points into an
 * object is taken to hold it, so types are needed only for names. */
#pragma once

#include "binary/go_table.h"
#include "lang/go/go.h"
#include "lang/go/spans.h"
#include "lang/go/types.h"

struct go_range {
	uint64_t start, size;
};

struct go_program {
	struct module *module;
	const struct go_table *table;
	struct go_build build;
	uint64_t bias;
	bool is_arm64;
	struct go_range code, globals[2]; /* the variables that can hold pointers */
	uint64_t first_type;		  /* runtime.types, or 0 */
	struct pages *contents;		  /* of objects; the spans have a cache of their own */
	struct go_types types;
	struct table dynamic_types; /* by an interface's first word */
	struct table set_apart; /* goroutines and processors, which only their own roots lead to */
	uint64_t goroutine_size, processor_size;
	struct go_spans spans;
};

/* A word, with those on either side: an interface's type comes before, and a length after. */
struct go_value {
	uint64_t before, word, after;
};

struct go_reference {
	uint64_t object;
	uint32_t type;
	bool is_vague;	 /* another may know its type better */
	bool is_suspect; /* it is unlike its type: the pointer may have outlived another object */
	uint64_t leaf_bytes; /* its size, if it is small, and has no pointers and no name */
};

static inline const struct go_range *go_globals_at(const struct go_program *program,
						   uint64_t address)
{
	for (size_t i = 0; i < COUNT(program->globals); i++)
		if (address - program->globals[i].start < program->globals[i].size)
			return &program->globals[i];
	return NULL;
}

/* A quick test, which most numbers fail. */
static inline bool go_may_point(const struct go_program *program, uint64_t word)
{
	return word - program->spans.low < program->spans.extent || go_globals_at(program, word);
}

/* The type that the runtime describes at an address, or GO_UNTYPED. */
uint32_t go_runtime_type(struct go_program *program, uint64_t address);
/* What a word points to, as far as its type and an interface's first word say. */
uint32_t go_target(struct go_program *program, struct go_word word, const struct go_value *value);
/* False if no object is there. What the linker laid out for a variable to point to is one too. */
bool go_refer(struct go_program *program, uint64_t address, uint32_t target,
	      struct go_reference *reference);
/* Whether an object with `room` for contents is what Go allocates for a value of `size`. */
bool go_size_fits(uint64_t size, uint64_t room);
