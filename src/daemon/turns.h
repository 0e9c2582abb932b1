/* Whose turn it is to be investigated. One suspect is probed at a time, with the whole budget:
 * shared out, it would push quiet processes from exact figures to estimates. Pure: no clock and no
 * I/O. Times are seconds. */
#pragma once

#include "base/base.h"

/* One suspect's turns so far. All zero before the first. */
struct turns {
	unsigned taken, failures; /* the failures are those in a row */
	double waiting_since;	  /* 0 unless it is in the queue */
	double not_before;
	double ended_at;
	double settled_growth; /* the rate that its last turn left nothing to learn about; or 0 */
};

enum turn_ending {
	TURN_SETTLED,	  /* the trace ended by itself, with a cause */
	TURN_INTERRUPTED, /* it was stopped */
	TURN_FAILED,	  /* it broke, or gave up */
};

struct claim {
	const struct turns *turns;
	bool near_limit;
	bool service_known; /* a process of the same service has had its growth explained */
};

/* How long a suspect may keep others waiting. It doubles with each turn, since a trace starts from
 * nothing, and a rare leak needs a long one. */
double turn_length(const struct turns *turns, double min_span);
bool turn_is_due(const struct turns *turns, double growth, bool near_limit, double min_span,
		 double now);
void turn_end(struct turns *turns, enum turn_ending ending, double growth, double min_span,
	      double now);
/* It may be killed before anything is known of it. */
bool claim_is_urgent(const struct claim *claim);
/* Whether `claim` goes before `other`, which the survey ranked as the more urgent. */
bool claim_goes_first(const struct claim *claim, const struct claim *other, double min_span,
		      double now);
