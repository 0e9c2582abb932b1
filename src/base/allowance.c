#include "base/allowance.h"

#include <math.h>

struct allowance allowance_full(double now, double share, double capacity)
{
	return (struct allowance){ share, capacity, capacity, now };
}

static double balance_at(const struct allowance *allowance, double now)
{
	return fmin(allowance->capacity,
		    allowance->balance + fmax(0, now - allowance->at) * allowance->share);
}

void allowance_charge(struct allowance *allowance, double now, double cost)
{
	if (allowance->share > 0)
		allowance->balance = balance_at(allowance, now) - cost;
	allowance->at = now;
}

double allowance_wait(const struct allowance *allowance, double now)
{
	return allowance->share > 0 ? fmax(0, -balance_at(allowance, now)) / allowance->share : 0;
}
