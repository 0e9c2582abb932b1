/* Puts together what a trace has seen of one target: sizes, sites, runtimes and owners, and what it
 * missed. */
#pragma once

#include "tracer/bursts.h"

/* Overwrites `trace`, which the caller clears whatever the result. */
int gather_target(struct bursts *bursts, struct target *target, bool with_owners,
		  struct trace_evidence *trace);
/* Adds its lost events and its tables' overflows to the report's. */
void gather_losses(const struct target *target, struct trace_report *report);
