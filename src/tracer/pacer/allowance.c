#include "tracer/pacer/pacer.h"

#include <math.h>

#define REFILL_SHARE 0.8
#define BUCKET_SECONDS 5
#define PATIENCE_SECONDS 5
#define LEAST_RECOVERY 0.25 /* of the refill */

void allowance_init(struct allowance *allowance, double now, double budget)
{
	*allowance = (struct allowance){ .budget = budget,
					 .tokens = BUCKET_SECONDS * budget,
					 .accounted_at = now,
					 .checked_at = now };
}

/* Polling and reports cannot wait. Where they alone take the refill, a debt is never repaid, and a
 * trace that honoured it would cost as much and see nothing. */
static void end_starvation(struct allowance *allowance, double now)
{
	double waited = now - allowance->checked_at;

	if (allowance->tokens < 0 && allowance->tokens_when_checked < 0) {
		if (waited < PATIENCE_SECONDS)
			return;
		if (allowance->tokens - allowance->tokens_when_checked <
		    LEAST_RECOVERY * REFILL_SHARE * allowance->budget * waited) {
			allowance->tokens = BUCKET_SECONDS * allowance->budget / 2;
			allowance->overruns++;
		}
	}
	allowance->checked_at = now;
	allowance->tokens_when_checked = allowance->tokens;
}

void allowance_account(struct allowance *allowance, double now, double used, bool excused)
{
	double bucket = BUCKET_SECONDS * allowance->budget;
	double least = excused ? fmin(allowance->tokens, -bucket) : -INFINITY, lent;

	if (allowance->budget == 0)
		return;
	allowance->tokens +=
		(now - allowance->accounted_at) * REFILL_SHARE * allowance->budget - used;
	lent = fmin(allowance->credit, fmax(0, -allowance->tokens));
	allowance->credit -= lent;
	allowance->tokens = fmax(least, fmin(bucket, allowance->tokens + lent));
	allowance->accounted_at = now;
	end_starvation(allowance, now);
}

double allowance_wait(const struct allowance *allowance)
{
	return allowance->tokens < 0 ? -allowance->tokens / (REFILL_SHARE * allowance->budget) : 0;
}
