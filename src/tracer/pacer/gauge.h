/* Corrects the model of a hit's cost by what the target really paid. Pure.
 *
 * Threads in one probe wait for each other, so a hit is at first taken to cost as many times more
 * as there are cores in use. Then the target's own clocks decide: what it uses in a burst beyond
 * its pace between bursts is the least that the burst cost it. A target that already fills its
 * cores can use no more, but its time moves into the kernel, so that clock is followed too. */
#pragma once

#include "base/base.h"

enum { CLOCK_ALL, CLOCK_KERNEL, CLOCKS };

struct usage {
	double time;
	double cpu[CLOCKS];
	double most_cores; /* its threads, or the machine's CPUs if those are fewer */
};

enum stretch { STRETCH_REST, STRETCH_BURST, STRETCH_SETTLED };

/* Starts as zeros. Every sum fades. */
struct gauge {
	struct usage last;
	double rest_cores, probed_cores; /* in use, in the latest stretch of each kind */
	double modelled, charged;	 /* since the last reading */
	double rest_seconds, rest_cpu[CLOCKS];
	/* Of measured over expected costs, weighted by the expected. */
	double weight, weight_squares, sum[CLOCKS], squares[CLOCKS];
};

/* What to charge for hits that would cost `modelled` seconds in a process with one thread. */
double gauge_cost(struct gauge *gauge, double modelled);
/* Ends a stretch. Returns what it cost beyond what was charged for it. */
double gauge_read(struct gauge *gauge, const struct usage *usage, enum stretch stretch);
/* The most cores that a first burst could take; 0 if too few threads run for that to matter. */
double gauge_worst_demand(const struct gauge *gauge);
/* In a long stretch: enough has been spent, for long enough, that a reading could show it. */
bool gauge_wants_reading(const struct gauge *gauge, double now);
