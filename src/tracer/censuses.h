/* Follows a target's managed heap during a trace: its signals each second, and a census as often as
 * the budget allows. Both go into the program's evidence. */
#pragma once

#include "tracer/bursts.h"

void censuses_tend(struct bursts *bursts, struct target *target);
/* For the final report, unless the last one is recent. */
void censuses_finish(struct bursts *bursts, struct target *target);
