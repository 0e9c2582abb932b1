/* Finds why blocks of the native heap are still there, by reading a running target. A scan is
 * paced, bounded in time and memory, and touches no page that is not resident. */
#pragma once

#include "heap/malloc/scan.h"
#include "model/trace_evidence.h"

/* Sets the reachability and holdings of the sites that `blocks` refer to, and adds blind spots.
 * `blocks` is what the ledger knows, which is seldom the whole heap. */
int owners_find(const struct scan_target *target, const struct owner_block *blocks, size_t count,
		struct trace_evidence *evidence);
