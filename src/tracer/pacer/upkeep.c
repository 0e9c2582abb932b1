#include "tracer/pacer/pacer.h"

#include <math.h>

#define REFILL_SHARE 0.8
#define BUCKET_SECONDS 5
#define PATIENCE_SECONDS 5
#define LEAST_RECOVERY 0.25 /* of the refill */

void upkeep_init(struct upkeep *upkeep, double now, double budget)
{
	*upkeep = (struct upkeep){ allowance_full(now, REFILL_SHARE * budget,
						  BUCKET_SECONDS * budget),
				   .checked_at = now };
}

/* Polling and reports cannot wait. Where they alone take the refill, a debt is never repaid, and a
 * trace that honoured it would cost as much and see nothing. */
static void end_starvation(struct upkeep *upkeep, double now)
{
	struct allowance *own = &upkeep->allowance;
	double waited = now - upkeep->checked_at;

	if (own->balance < 0 && upkeep->balance_when_checked < 0) {
		if (waited < PATIENCE_SECONDS)
			return;
		if (own->balance - upkeep->balance_when_checked <
		    LEAST_RECOVERY * own->share * waited) {
			own->balance = own->capacity / 2;
			upkeep->overruns++;
		}
	}
	upkeep->checked_at = now;
	upkeep->balance_when_checked = own->balance;
}

void upkeep_account(struct upkeep *upkeep, double now, double used, bool excused)
{
	struct allowance *own = &upkeep->allowance;
	double least = excused ? fmin(own->balance, -own->capacity) : -INFINITY, lent;

	allowance_charge(own, now, used);
	lent = fmin(upkeep->credit, fmax(0, -own->balance));
	upkeep->credit -= lent;
	own->balance = fmax(least, own->balance + lent);
	end_starvation(upkeep, now);
}
