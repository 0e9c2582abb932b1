/* What a scan at a program's exit decides: blocks that nothing leads to are a leak, however few,
 * and a program that has none has passed. */
#pragma once

#include "judge/sites/blame.h"

/* After blame. Sets the cause's `lost` and `clears`, and adds the count and remarks to the finding.
 */
int exits_judge(struct hearing *hearing, struct finding *finding);
