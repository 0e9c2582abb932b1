/* The types that the walker is told of. A Python type has several: one for each purpose, and one
 * for each module's dict, each closure's code and each frame's. */
#pragma once

#include "heap/reader.h"
#include "lang/cpython/heap/classes.h"

struct python_kind {
	const struct python_class *class; /* NULL for a running frame */
	enum purpose purpose;
	uint64_t subject; /* a code object, an old class, or a module's name; or 0 */
	uint64_t file;	  /* a module's */
	bool is_module, is_main;
};

/* On an edge, a number below this is a purpose. */
#define FIRST_KIND PURPOSE_COUNT

struct kinds {
	struct classes *classes;
	struct python_kind *items;
	size_t count;
	struct table numbers; /* of those with a subject */
};

void kinds_init(struct kinds *kinds, struct classes *classes);
void kinds_forget(struct kinds *kinds);
/* Both return a type, or 0 if there is no room for another. */
uint32_t kinds_add(struct kinds *kinds, struct python_kind kind);
uint32_t kind_of(struct kinds *kinds, uint64_t object, struct python_class *class,
		 enum purpose purpose);
unsigned kind_describe(struct kinds *kinds, uint32_t type, struct heap_name *name);
/* "serve()", with its file. Returns whether that is the application's own. */
bool code_describe(struct classes *classes, uint64_t code, struct heap_name *name);

static inline const struct python_kind *kind_at(const struct kinds *kinds, uint32_t type)
{
	return &kinds->items[type - FIRST_KIND];
}
