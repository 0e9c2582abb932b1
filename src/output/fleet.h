/* Prints a fleet that is finished: one entry for each cause. */
#pragma once

#include "model/fleet.h"
#include "output/report.h"

/* JSON has every subject's finding too, and so can be merged again. Profiles have those that run.
 */
int fleet_print(const struct fleet *fleet, enum format format, FILE *out);
