/* Keeps repeated reading of a target cheap. */
#pragma once

#include "target/pages.h"

/* Lets a job use a share of one core. Starts as zeros. */
struct pace {
	double debt; /* seconds of CPU time */
	double checked_at, started_cpu;
};

/* Whether the job may run now. If so, pace_end() follows it. */
bool pace_begin(struct pace *pace, double share, double seconds);
void pace_end(struct pace *pace);
