/* Brings estimates from bursts into line with the counters, which are more precise. */
#pragma once

#include "judge/sites/blame.h"

/* Before blame: allows for a target that ran slower in bursts than between them. `gain` is how
 * far its size rose during the trace. `trace` is the hearing's own copy, whose sums it corrects
 * too. */
void estimates_scale(struct hearing *hearing, struct trace_evidence *trace, double gain);
/* After blame: where the blamed estimates' own leeway can account for all that they differ from the
 * growth, each takes its part. Then none is left above the growth, or above `size` in bytes. */
void estimates_fit(struct hearing *hearing, double size);
