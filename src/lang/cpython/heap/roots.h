/* Where a walk of CPython's heap starts: each module's dict, and each thread's frames. */
#pragma once

#include "lang/cpython/heap/kinds.h"

#define MOST_INTERPRETERS 16

/* Returns how many there are. */
size_t roots_find_interpreters(const struct classes *classes,
			       uint64_t interpreters[MOST_INTERPRETERS]);
/* Its sys.modules; 0 until it has started. */
uint64_t roots_find_modules(struct classes *classes, uint64_t interpreter);
/* A frame's label is its code object. */
void roots_add(struct kinds *kinds, struct heap_walk *walk, uint64_t interpreter);
