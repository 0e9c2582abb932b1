#include "daemon/turns.h"

#include <math.h>

#define HOUR 3600.0
#define OVERDUE_TURNS 10

static double first_turn(double min_span)
{
	return fmin(fmax(2 * min_span, 20), 180);
}

double turn_length(const struct turns *turns, double min_span)
{
	return ldexp(first_turn(min_span), (int)MIN(turns->taken, 3U));
}

bool turn_is_due(const struct turns *turns, double growth, bool near_limit, double min_span,
		 double now)
{
	bool settled = turns->settled_growth > 0;
	double rested = now - turns->ended_at;

	if (settled && growth > 2 * turns->settled_growth && rested >= first_turn(min_span))
		return true;
	/* What is attached to an OOM kill should be recent. */
	if (settled && near_limit && rested >= HOUR / 4)
		return true;
	return now >= turns->not_before;
}

void turn_end(struct turns *turns, enum turn_ending ending, double growth, double min_span,
	      double now)
{
	double rest = 0;

	if (ending == TURN_SETTLED)
		rest = ldexp(HOUR, (int)MIN(turns->taken, 3U));
	if (ending == TURN_FAILED)
		rest = fmin(ldexp(first_turn(min_span) / 4, (int)MIN(turns->failures, 12U)),
			    6 * HOUR);
	*turns = (struct turns){
		.taken = turns->taken + (ending != TURN_FAILED),
		.failures = ending == TURN_FAILED ? turns->failures + 1 : 0,
		.not_before = now + rest,
		.ended_at = now,
		.settled_growth = ending == TURN_SETTLED ? fmax(growth, 1) : 0,
	};
}

bool claim_is_urgent(const struct claim *claim)
{
	return claim->near_limit && claim->turns->taken == 0 && claim->turns->failures == 0;
}

enum place { PLACE_URGENT, PLACE_OVERDUE, PLACE_NEW, PLACE_NEW_WORKER, PLACE_AGAIN };

static enum place place_of(const struct claim *claim, double min_span, double now)
{
	if (claim_is_urgent(claim))
		return PLACE_URGENT;
	if (now - claim->turns->waiting_since > OVERDUE_TURNS * first_turn(min_span))
		return PLACE_OVERDUE;
	if (claim->turns->taken > 0 || claim->turns->failures > 0)
		return PLACE_AGAIN;
	return claim->service_known ? PLACE_NEW_WORKER : PLACE_NEW;
}

bool claim_goes_first(const struct claim *claim, const struct claim *other, double min_span,
		      double now)
{
	enum place place = place_of(claim, min_span, now);
	enum place other_place = place_of(other, min_span, now);

	if (place != other_place)
		return place < other_place;
	return (place == PLACE_OVERDUE || place == PLACE_AGAIN) &&
	       claim->turns->waiting_since < other->turns->waiting_since;
}
