/* Rations CPU time: a token bucket. Work is charged after it is done, so the balance can go below
 * zero, and work that can be put off then waits. Over any stretch, what is spent is at most the
 * refill, one bucket and the last job. Pure: times and costs are seconds, given by the caller. */
#pragma once

#include <stdbool.h>

struct allowance {
	double share;	 /* of a core: the refill. 0 for no bound. It may be changed at any time. */
	double capacity; /* the most that can be saved up */
	double balance;	 /* in hand, as of `at` */
	double at;
};

struct allowance allowance_full(double now, double share, double capacity);
/* Refills up to `now`, and then takes out `cost`. */
void allowance_charge(struct allowance *allowance, double now, double cost);
/* How long after `now` it is out of debt; 0 if it is. */
double allowance_wait(const struct allowance *allowance, double now);

static inline bool allowance_permits(const struct allowance *allowance, double now)
{
	return allowance_wait(allowance, now) == 0;
}
