/* `leakd trace --kernel`: one ledger for the kernel's objects, pages and per-CPU memory. */
#pragma once

#include "tracer/options.h"

int kernel_trace_run(const struct trace_options *options, struct error *error);
