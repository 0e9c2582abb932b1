/* Keeps a structure under the path that it had in the last census. The shortest path to it may be
 * through a snapshot or a cache that is there in one census and gone in the next, and a holder that
 * changes its name has no rate of growth. */
#pragma once

#include "heap/groups.h"

/* A bit for each precedent on the way to a holder that is still there, but has lost much. Others
 * are not favoured, so that a heap that has not changed gets the paths that it got before. */
uint32_t precedents_overtaken(const struct heap_precedent precedents[HEAP_PRECEDENTS],
			      const struct grouping *groups);
void precedents_note(struct heap_precedent precedents[HEAP_PRECEDENTS],
		     const struct grouping *groups, uint64_t heap_bytes);
