/* The names and traits of the types that a walk met. */
#pragma once

#include "heap/graph.h"

struct type_info {
	unsigned traits;
	uint32_t row; /* in the census's types, which those of one name share */
};

/* Fills the census's types, in no order. Returns a new array by type, or NULL if out of memory. */
struct type_info *types_describe(struct heap_reader *reader, const struct graph *graph,
				 struct census *census);
