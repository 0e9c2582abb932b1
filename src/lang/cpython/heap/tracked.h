/* Finds what only C code holds. The collector lists every container. One that no root leads to is
 * garbage if all its references come from others like it, and is held from outside if not. */
#pragma once

#include "heap/reader.h"
#include "lang/cpython/heap/links.h"

/* Sets the size of the collector's header, which Python 2 has in two lengths. */
void tracked_measure_header(struct classes *classes, uint64_t container);
/* Adds those that are held as the runtime's roots. The lists' heads are looked for in `states`. */
void tracked_add_roots(struct classes *classes, struct heap_walk *walk, const uint64_t *states,
		       size_t state_count);
