/* Matches an observation to the subjects already known, and adds to their histories. */
#pragma once

#include "judge/monitor/roster.h"

int intake(struct monitor *monitor, const struct observation *observation);
