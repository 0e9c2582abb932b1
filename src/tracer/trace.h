/* One investigation: probes the processes in a scope, keeps their ledgers and hands over what it
 * saw. `leakd trace` runs it directly, and the daemon runs it in a child process. */
#pragma once

#include "tracer/options.h"

/* Runs to the end. SIGINT, SIGTERM and SIGHUP remove the probes at once, and end it with a final
 * report. If it is stopped or stuck while it holds probes, the calling process is killed. */
int trace_run(const struct trace_options *options, struct error *error);
