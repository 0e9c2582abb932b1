/* Runs a command under a trace. BPF stops it at its exec and again once its libraries are mapped,
 * so that the probes are in before its first allocation. */
#pragma once

#include "tracer/holds.h"
#include "tracer/target.h"

/* Sets `child` as soon as there is one, even if it then fails. */
int launch_command(struct targets *targets, pid_t *child, struct leashes *leashes,
		   struct error *error);
void launch_reap_orphans(pid_t child); /* but not the command itself */
/* If the command has ended in failure, says so in the report. */
void launch_check(const struct trace_options *options, pid_t child, struct trace_report *report);
/* What leakd started ends with the trace, as under timeout(1): asked, and never forced. */
void launch_end(const struct targets *targets, pid_t child);
