/* Says where a branch's objects were made, where the runtime samples its allocations. */
#pragma once

#include "heap/branches.h"

/* `members` is as branches_name() left it. */
int origins_name(struct heap_reader *reader, const struct graph *graph, const uint32_t *members,
		 struct census *census);
