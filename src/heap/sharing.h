/* Finds how much of each branch other paths reach too. The rest is what the branch retains: what
 * would be freed with the objects at its end. References from the runtime's own roots and objects
 * do not count, since no change to the program would remove them. */
#pragma once

#include "heap/branches.h"

/* `members` is as branches_name() left it. It and the arrays of `paths` are used up as scratch. */
int sharing_measure(const struct graph *graph, const struct type_info *types, struct paths *paths,
		    uint32_t *members, struct census *census);
