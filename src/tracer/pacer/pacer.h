/* Decides when a set of probes may be on, so that what they cost stays within a share of a core.
 * Pure: times and costs are seconds, given by the caller.
 *
 * It is a token bucket. Probes that cost less than their share stay on. The others run in short
 * bursts, with gaps drawn at random so that they cannot keep step with periodic work. */
#pragma once

#include "base/allowance.h"
#include "base/base.h"

struct pacer {
	double share;	/* of a core, its part of the budget; 0 for no bound */
	double budget;	/* the whole budget, against which it counts as busy */
	double nominal; /* the length of a burst that it can afford in full */
	double tokens;	/* seconds of cost in hand */
	double demand;	/* what it would cost, as a share of a core, if it stayed on */
	bool on;
	bool settled;	      /* on for as long as it stays cheap */
	double since, length; /* of this burst, as planned */
	double due;	      /* when to start again */
	double burst_cost, allowance, accounted_at;
	double poll_cost, polled_at, busy_since;
	double lenient_until; /* until then only running out of tokens stops it */
	uint64_t random;
	uint64_t starts, stops;
	double spent;
};

void pacer_init(struct pacer *pacer, double now, double budget, double nominal, uint64_t seed);
/* Adds what the probes have cost since the last call. */
void pacer_account(struct pacer *pacer, double now, double cost);
bool pacer_may_start(struct pacer *pacer, double now);
void pacer_start(struct pacer *pacer, double now);
bool pacer_must_stop(struct pacer *pacer, double now);
void pacer_stop(struct pacer *pacer, double now);
bool pacer_is_brief(const struct pacer *pacer);	   /* in a burst that must end on time */
double pacer_next_time(const struct pacer *pacer); /* when to account and ask again */

/* Divides a budget. Each gets its demand and a margin if that is within a fair part, and the rest
 * share what is left. The first `minor_count` together take at most a third from the others. */
void pacer_divide(struct pacer *const *pacers, size_t count, size_t minor_count, double budget);

/* leakd's own CPU time. Work that can be put off waits while the allowance is in debt. */
struct upkeep {
	struct allowance allowance;
	double credit; /* lent once, and never repaid */
	double checked_at, balance_when_checked;
	unsigned overruns; /* times that the work which cannot wait left room for nothing else */
};

void upkeep_init(struct upkeep *upkeep, double now, double budget);
/* Adds the CPU seconds used since the last call. `excused` work cannot make a deep debt. */
void upkeep_account(struct upkeep *upkeep, double now, double used, bool excused);
