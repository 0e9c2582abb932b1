/* Names the heavy groups, and makes the census's tree of them. Groups whose steps have one name
 * become one branch, and a very light one is counted in the branch above it. */
#pragma once

#include "heap/groups.h"

/* Afterwards `groups->members` holds 1 + a branch's index in place of each group, or 0 where the
 * node is in none. The census's types are still as types_describe() left them. */
int branches_name(struct heap_reader *reader, const struct graph *graph,
		  const struct type_info *types, struct grouping *groups, uint64_t least_bytes,
		  struct census *census);
