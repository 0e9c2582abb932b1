/* Scans a process that is held at its exit, for the blocks that it has lost. */
#pragma once

#include "tracer/bursts.h"

/* Leaves what it found in the program's `lost` and in its evidence. */
int exit_scan(struct bursts *bursts, struct target *target);
