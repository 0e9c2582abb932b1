/* Names for what a walk found, all from the program's code. */
#pragma once

#include "heap/reader.h"
#include "lang/v8/shapes.h"
#include "lang/v8/vocabulary.h"

/* From this slot up, a module's context leads to its exports, and a global object to its variables.
 * The rest of the number is an index in their table. */
#define V8_TABLE_SLOTS 0x8000U

struct v8_names {
	struct v8 *v8;
	struct v8_shapes *shapes;
	const struct table *key_slots;	 /* the visitor's */
	struct v8_vocabulary vocabulary; /* kept from one census to the next */
	uint64_t misses; /* as struct v8 counts them, in names that matter to this census */
};

/* The table of variables that a global object or a module's context has; or 0. */
uint64_t v8_variable_table(struct v8 *v8, const struct v8_shape *shape, uint64_t object);

/* Called after a walk, before the others. */
void v8_names_prepare(struct v8_names *names, const uint64_t *scripts, size_t script_count);
/* These three are as struct heap_methods has them. A label is a function, or 0. */
unsigned v8_name_type(struct v8_names *names, uint32_t type, struct heap_name *name);
void v8_name_root(struct v8_names *names, uint64_t label, struct heap_name *name);
void v8_name_edge(struct v8_names *names, const struct heap_step *step, struct heap_name *name);
