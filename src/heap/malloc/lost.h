/* Finds the blocks that nothing leads to, in a process that is stopped. */
#pragma once

#include "heap/malloc/scan.h"

/* Sorts `blocks` by address, and gives each one's root in a new array in the same order.
 * `registers` are one thread's. Where others are alive, theirs may hold a site's newest block: what
 * only such a block leads to is ROOT_UNROOTED_BLOCK. Returns as scan_run(). */
int lost_find(const struct scan_target *target, struct owner_block *blocks, size_t count,
	      const struct registers *registers, struct sampled **roots);
