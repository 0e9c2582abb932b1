#include "daemon/heaps/rota.h"

#include <math.h>

#define NEWCOMERS_CREDIT 200.0 /* seconds of the budget: a dozen ordinary services at once */
#define URGENT_CREDIT 2.0      /* times that, for one that is near its limit */
#define NEWCOMERS_SHARE 0.25   /* of the budget, while they have to wait */
#define LARGEST_NEWCOMER 0.125 /* of their credit; the rest of its cost is its own debt */
#define EARLY_CENSUSES 3       /* with one more at min_span, the fewest that can give a verdict */
#define EARLY_WEIGHT 4.0
#define MOST_SIGNALS_SHARE 0.4 /* of the budget, for all open readers together */
#define RAREST_SPANS 6.0
#define FIRST_RETRY_SPANS (1.0 / 32)

static const struct pace {
	double soonest, latest; /* between censuses, in min_spans */
	double slowing;		/* in between, this share of how long the concern has lasted */
	double signals_share;	/* of the budget, that its signals may take */
	double weight;		/* of its debt */
} paces[] = {
	[CONCERN_NONE] = { 1.0 / 2, RAREST_SPANS, 1.0 / 2, 0.01, 1 },
	[CONCERN_NAMED] = { 1.0 / 4, 2, 1.0 / 4, 0.02, 1 },
	[CONCERN_UNKNOWN] = { 1.0 / 5, 2, 1.0 / 5, 0.02, 2 },
	[CONCERN_RISING] = { 1.0 / 8, 1, 1.0 / 12, 0.05, 6 },
	[CONCERN_NEAR] = { 1.0 / 20, 1.0 / 4, 1.0 / 12, 0.1, 24 },
};

void place_set_concern(struct place *place, enum concern concern, double now)
{
	if (concern != place->concern || place->concern_since == 0)
		place->concern_since = now;
	place->concern = concern;
}

/* Where the budget is short, enough censuses of each are worth more than many of the cheapest. */
static double weight_of(const struct place *place)
{
	bool is_early = place->censuses < (place->concern >= CONCERN_RISING ? EARLY_CENSUSES : 2);

	return paces[place->concern].weight * (is_early ? EARLY_WEIGHT : 1);
}

static double pay_debt(double *debt, double offered)
{
	double paid = fmin(*debt, offered);

	*debt -= paid;
	return paid;
}

/* Each round clears a debt, or spends all that is left. */
void rota_pay(struct rota *rota, double seconds)
{
	while (seconds > 1e-9) {
		double weights = 0, newcomers = rota->newcomers_debt > 0, each;

		for (size_t i = 0; i < rota->count; i++)
			if (rota->places[i]->debt > 0)
				weights += weight_of(rota->places[i]);
		if (rota->newcomers_debt >= NEWCOMERS_CREDIT * rota->budget)
			newcomers = fmax(1, weights * NEWCOMERS_SHARE / (1 - NEWCOMERS_SHARE));
		if (weights + newcomers == 0)
			return;
		each = seconds / (weights + newcomers);
		seconds -= pay_debt(&rota->newcomers_debt, each * newcomers);
		for (size_t i = 0; i < rota->count; i++)
			seconds -=
				pay_debt(&rota->places[i]->debt, each * weight_of(rota->places[i]));
	}
}

static double setup_left(const struct place *place)
{
	return place->has_reader ? 0 : place->setup_cost;
}

static double census_spacing(const struct rota *rota, const struct place *place, double now)
{
	const struct pace *pace = &paces[place->concern];
	double spacing = fmax(
		pace->soonest * rota->min_span,
		fmin(pace->slowing * (now - place->concern_since), pace->latest * rota->min_span));

	/* Partial censuses cannot be compared, so more of them would show nothing. */
	return fmax(place->partial ? RAREST_SPANS * rota->min_span : spacing, rota->interval);
}

/* What each heap's signals take their share of. Open readers give theirs whatever they owe, so
 * their shares must not add up to the whole budget. */
static double signals_budget(const struct rota *rota)
{
	double shares = 0;

	for (size_t i = 0; i < rota->count; i++)
		if (rota->places[i]->has_reader)
			shares += paces[rota->places[i]->concern].signals_share;
	return rota->budget / fmax(1, shares / MOST_SIGNALS_SHARE);
}

static double signals_spacing(const struct rota *rota, const struct place *place, double budget)
{
	return fmax(rota->interval, (place->signals_cost + setup_left(place)) /
					    (paces[place->concern].signals_share * budget));
}

static double verdict_time(const struct rota *rota, const struct place *place)
{
	return place->first_counted_at + rota->min_span;
}

static double census_due(const struct rota *rota, const struct place *place, double now)
{
	/* Errands start with surveys, so half an interval early is on time. */
	double due = place->counted_at + census_spacing(rota, place, now) - rota->interval / 2;
	double verdict_at = verdict_time(rota, place);

	if (!place->walkable)
		return INFINITY;
	if (place->censuses == 0)
		return place->concern_since;
	/* The first that can give a verdict is not left to chance. */
	if (!place->partial && place->counted_at < verdict_at &&
	    due > verdict_at - census_spacing(rota, place, now) / 2)
		return verdict_at;
	return due;
}

static double signals_due(const struct rota *rota, const struct place *place, double budget)
{
	if (!place->seen)
		return place->concern_since;
	return place->has_signals ? place->sampled_at + signals_spacing(rota, place, budget) -
					    rota->interval / 2
				  : INFINITY;
}

static bool is_newcomer(const struct place *place, enum errand errand)
{
	return errand == ERRAND_CENSUS ? place->census_cost == 0 : !place->seen;
}

/* Once in a process's life, the census that an alert may be waiting for is given on credit. */
static bool awaits_verdict(const struct rota *rota, const struct place *place, double now)
{
	double verdict_at = verdict_time(rota, place);

	return place->concern >= CONCERN_RISING && place->censuses >= EARLY_CENSUSES &&
	       place->failures == 0 && place->counted_at < verdict_at && now >= verdict_at;
}

static bool can_afford(const struct rota *rota, const struct place *place, enum errand errand)
{
	double credit = NEWCOMERS_CREDIT * (place->concern == CONCERN_NEAR ? URGENT_CREDIT : 1);

	/* Its signals may have added a trifle since the debts were last paid. */
	if (place->debt > place->signals_cost)
		return false;
	return !is_newcomer(place, errand) || rota->newcomers_debt < credit * rota->budget;
}

static enum errand errand_of(const struct rota *rota, const struct place *place, bool busy,
			     double now, double for_signals, double *due)
{
	if (place->away)
		return ERRAND_NONE;
	busy |= now < place->not_before;
	*due = census_due(rota, place, now);
	if (!busy && *due <= now &&
	    (can_afford(rota, place, ERRAND_CENSUS) || awaits_verdict(rota, place, now)))
		return ERRAND_CENSUS;
	*due = signals_due(rota, place, for_signals);
	if (*due <= now &&
	    (place->has_reader || (!busy && can_afford(rota, place, ERRAND_SIGNALS))))
		return ERRAND_SIGNALS;
	return ERRAND_NONE;
}

/* Concern buys a head start and no more, so that all get their turn; but a near limit is first. */
static double rank_of(const struct rota *rota, const struct place *place, double due)
{
	if (place->concern == CONCERN_NEAR)
		return -1 / fmax(due, 1);
	return due + rota->min_span / paces[place->concern].weight;
}

enum errand rota_next(const struct rota *rota, bool busy, double now, struct place **place)
{
	enum errand chosen = ERRAND_NONE;
	double best = INFINITY, for_signals = signals_budget(rota);

	for (size_t i = 0; i < rota->count; i++) {
		double due;
		enum errand errand = errand_of(rota, rota->places[i], busy, now, for_signals, &due);

		if (errand == ERRAND_NONE || rank_of(rota, rota->places[i], due) >= best)
			continue;
		best = rank_of(rota, rota->places[i], due);
		chosen = errand;
		*place = rota->places[i];
	}
	return chosen;
}

void rota_done(struct rota *rota, struct place *place, const struct errand_result *result,
	       double now)
{
	double cost = result->setup_cost + result->cost, shared = 0;

	if (is_newcomer(place, result->errand))
		shared = fmin(cost, LARGEST_NEWCOMER * NEWCOMERS_CREDIT * rota->budget);
	rota->newcomers_debt += shared;
	place->debt += cost - shared;
	if (result->failed) {
		place->not_before =
			now + fmax(rota->interval / 2,
				   fmin(ldexp(FIRST_RETRY_SPANS, (int)MIN(place->failures, 16U)),
					RAREST_SPANS) *
					   rota->min_span);
		place->failures++;
		place->sampled_at = now;
		return;
	}
	if (result->errand == ERRAND_CENSUS || !place->seen || !place->walkable)
		place->failures = 0;
	place->seen = true;
	place->has_signals = result->has_signals;
	place->walkable = result->walkable;
	place->sampled_at = now;
	if (result->setup_cost > 0)
		place->setup_cost = result->setup_cost;
	if (result->errand == ERRAND_SIGNALS) {
		place->signals_cost = result->cost;
		return;
	}
	if (place->censuses++ == 0)
		place->first_counted_at = now;
	place->counted_at = now;
	place->census_cost = result->cost;
	place->partial = result->partial;
}

void rota_leave(struct rota *rota, double debt)
{
	rota->newcomers_debt += debt;
}

double rota_trace_budget(const struct rota *rota, double now)
{
	double needed = 0, for_signals = signals_budget(rota);

	for (size_t i = 0; i < rota->count; i++) {
		const struct place *place = rota->places[i];

		if (place->walkable)
			needed += (place->census_cost + setup_left(place)) /
				  census_spacing(rota, place, now);
		if (place->has_signals)
			needed += (place->signals_cost + setup_left(place)) /
				  signals_spacing(rota, place, for_signals);
	}
	return fmax(rota->budget - needed, rota->budget / 2);
}
