/* Looks in the target for what became of outstanding blocks and pages. Only hashes are kept. */
#pragma once

#include "tracer/program.h"

/* Looks at those that are due, or at all once the trace has finished, within about `most` reads. */
void readback_check(struct program *program, size_t most);
