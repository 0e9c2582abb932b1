/* When each managed heap is read. Pure: no clock and no I/O. Times and costs are seconds.
 *
 * A heap is due as often as the concern for it asks, but not before it has paid for its last
 * census. The budget pays off all debts side by side, so a large heap delays only itself. What a
 * first look will cost is not known, so newcomers run up one debt together, and wait when it is
 * high. */
#pragma once

#include "base/base.h"

enum concern {
	CONCERN_NONE,	 /* it holds its level */
	CONCERN_NAMED,	 /* it leaks, and its holder is known */
	CONCERN_UNKNOWN, /* it has too little history to say */
	CONCERN_RISING,
	CONCERN_NEAR, /* it rises, and its limit is minutes away */
};

enum errand { ERRAND_NONE, ERRAND_SIGNALS, ERRAND_CENSUS };

/* One process's place. Before its first look, which is for signals, it is all zero but for the
 * censuses that an earlier run took. */
struct place {
	enum concern concern;
	double concern_since;
	bool has_reader; /* one is open, so a look needs no setting up */
	bool away;	 /* on an errand */
	bool seen, has_signals, walkable, partial;
	unsigned censuses, failures; /* the failures are those in a row */
	double setup_cost, signals_cost, census_cost;
	double sampled_at, counted_at, first_counted_at, not_before;
	double debt;
};

struct rota {
	double budget, interval, min_span; /* as in the settings; they may change at any time */
	struct place **places;		   /* not owned */
	size_t count;
	double newcomers_debt;
};

/* What came of an errand. */
struct errand_result {
	enum errand errand;
	double setup_cost, cost;
	bool failed, has_signals, walkable, partial;
	bool overflowed; /* it failed for want of memory */
};

void place_set_concern(struct place *place, enum concern concern, double now);
/* Divides CPU time among the debts. What none of them needs is not saved up. */
void rota_pay(struct rota *rota, double seconds);
/* The errand that should start now, and whose it is. While another is `busy` with a census or with
 * setting up, only open readers are asked for signals. */
enum errand rota_next(const struct rota *rota, bool busy, double now, struct place **place);
void rota_done(struct rota *rota, struct place *place, const struct errand_result *result,
	       double now);
void rota_leave(struct rota *rota, double debt); /* what a place or its reader owes stays behind */
/* The share of a core that a trace may have: what heaps do not need, and at least half. */
double rota_trace_budget(const struct rota *rota, double now);
