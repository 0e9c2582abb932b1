#include "tracer/pacer/pacer.h"

#include <math.h>

/* Over any minute the cost is at most the refill, one bucket and one burst: 0.88 + 0.05 + 0.05. */
#define REFILL_SHARE 0.88
#define BUCKET_SECONDS 3

#define POLL_SECONDS 0.025
#define BUSY_SECONDS 0.06 /* of polls far over the budget, before a settled burst ends */
/* Where probes slow a target little, bursts are longer: until they cost about this much. */
#define LIGHT_BURST_COST 0.008
#define LONGEST_LIGHT_BURST 0.25
#define LIGHT_DEMAND 0.35
#define SHORTEST_GAP 0.03
#define DEMAND_SECONDS 2 /* how long a settled burst's demand is remembered */

static double refill_rate(const struct pacer *pacer)
{
	return REFILL_SHARE * pacer->share;
}

static double capacity(const struct pacer *pacer)
{
	return BUCKET_SECONDS * pacer->share;
}

/* From 0.5 to 1.5. */
static double jitter(struct pacer *pacer)
{
	return 0.5 + (double)hash_word(++pacer->random) * 0x1p-64;
}

void pacer_init(struct pacer *pacer, double now, double budget, double nominal, uint64_t seed)
{
	*pacer = (struct pacer){ .share = budget,
				 .budget = budget,
				 .nominal = nominal,
				 .accounted_at = now,
				 .due = now,
				 .random = seed };
	pacer->tokens = capacity(pacer);
}

void pacer_account(struct pacer *pacer, double now, double cost)
{
	double elapsed = now - pacer->accounted_at;

	pacer->tokens = fmin(capacity(pacer), pacer->tokens + elapsed * refill_rate(pacer)) - cost;
	pacer->spent += cost;
	pacer->burst_cost += cost;
	pacer->poll_cost += cost;
	/* Calls may come at any pace, and a shorter stretch would fall between a target's ticks. */
	if (pacer->settled && now - pacer->polled_at >= 0.8 * POLL_SECONDS) {
		double stretch = now - pacer->polled_at, demand = pacer->poll_cost / stretch;

		pacer->demand += (demand - pacer->demand) * fmin(1, stretch / DEMAND_SECONDS);
		if (demand <= 1.5 * pacer->budget)
			pacer->busy_since = now;
		pacer->polled_at = now;
		pacer->poll_cost = 0;
	}
	pacer->accounted_at = now;
}

bool pacer_may_start(struct pacer *pacer, double now)
{
	if (pacer->on || now < pacer->due)
		return false;
	if (pacer->share == 0 || pacer->tokens >= 0)
		return true;
	pacer->due = now + (SHORTEST_GAP - pacer->tokens / refill_rate(pacer)) * jitter(pacer);
	return false;
}

void pacer_start(struct pacer *pacer, double now)
{
	pacer->on = true;
	pacer->settled = false;
	pacer->since = now;
	pacer->burst_cost = 0;
	pacer->length = pacer->nominal;
	pacer->allowance = LIGHT_BURST_COST;
	/* A bucket that has filled means that something else holds bursts back, so each must see
	 * more. */
	if (pacer->demand < LIGHT_DEMAND && pacer->tokens > 0.9 * capacity(pacer))
		pacer->allowance = fmax(pacer->allowance, pacer->tokens / 4);
	if (pacer->share > 0 && pacer->starts > 0)
		pacer->length = fmax(pacer->nominal,
				     fmin(pacer->allowance / pacer->demand, LONGEST_LIGHT_BURST));
	/* Many busy threads multiply the cost of a burst. */
	if (pacer->share > 0 && pacer->demand * pacer->length > capacity(pacer))
		pacer->length = fmax(capacity(pacer) / pacer->demand, pacer->nominal / 10);
	pacer->starts++;
}

bool pacer_must_stop(struct pacer *pacer, double now)
{
	bool lenient = now < pacer->lenient_until;
	double demand;

	if (!pacer->on || now < pacer->since + fmin(pacer->length, pacer->nominal))
		return false;
	if (now < pacer->since + pacer->length && pacer->burst_cost < 2 * pacer->allowance)
		return false;
	if (pacer->settled)
		return pacer->share > 0 &&
		       (pacer->tokens < 0 ||
			(!lenient && pacer->polled_at - pacer->busy_since >= BUSY_SECONDS));
	demand = pacer->burst_cost / (now - pacer->since);
	pacer->demand = pacer->starts > 1 ? 0.7 * pacer->demand + 0.3 * demand : demand;
	/* The first burst also pays for learning stacks, so it gets the benefit of the doubt. */
	if (pacer->share > 0 &&
	    (lenient || (pacer->starts == 1 && demand < fmax(0.2, 4 * pacer->budget))))
		pacer->demand = demand = fmin(demand, 0.5 * refill_rate(pacer));
	pacer->settled =
		pacer->share == 0 ||
		(pacer->tokens > 0 && fmax(demand, pacer->demand) < 0.8 * refill_rate(pacer));
	pacer->busy_since = pacer->polled_at = now;
	pacer->poll_cost = 0;
	return !pacer->settled;
}

void pacer_stop(struct pacer *pacer, double now)
{
	double gap = 0;

	if (pacer->settled) /* it has turned busy, and the average has yet to show it */
		pacer->demand = fmax(pacer->demand, 2 * refill_rate(pacer));
	else if (pacer->burst_cost > capacity(pacer) &&
		 now > pacer->since) /* too dear to average */
		pacer->demand = fmax(pacer->demand, pacer->burst_cost / (now - pacer->since));
	if (pacer->share > 0) {
		double length =
			pacer->settled ? pacer->nominal : fmin(pacer->length, now - pacer->since);
		double cost = pacer->settled ? pacer->demand * length : pacer->burst_cost;

		/* Mostly by the average, so that a gap says little about the burst before it. A
		 * full bucket shortens gaps, and an empty one lengthens them. */
		cost = 0.75 * pacer->demand * length + 0.25 * cost;
		gap = cost / refill_rate(pacer) *
			      (1.4 - 0.8 * fmax(0, pacer->tokens) / capacity(pacer)) -
		      length;
	}
	pacer->due = now + fmax(gap, SHORTEST_GAP) * jitter(pacer);
	pacer->on = pacer->settled = false;
	pacer->stops++;
}

bool pacer_is_brief(const struct pacer *pacer)
{
	return pacer->on && !pacer->settled && pacer->length <= 2 * pacer->nominal;
}

double pacer_next_time(const struct pacer *pacer)
{
	if (!pacer->on)
		return pacer->due;
	if (pacer->settled)
		return pacer->polled_at + POLL_SECONDS;
	return fmin(pacer->accounted_at + POLL_SECONDS, pacer->since + pacer->length);
}

static double wish_of(const struct pacer *pacer, double most)
{
	return fmin(most, 2 * pacer->demand);
}

/* Gives each the least of its wish and a common level, and the remainder in equal parts. */
static void fill_evenly(struct pacer *const *pacers, size_t count, double budget)
{
	double low = 0, high = budget, given = 0;

	for (int round = 0; round < 30; round++) {
		double level = (low + high) / 2, sum = 0;

		for (size_t i = 0; i < count; i++)
			sum += wish_of(pacers[i], level);
		/* A tenth stays to be shared out, so that none has nothing. */
		*(sum > 0.9 * budget ? &high : &low) = level;
	}
	for (size_t i = 0; i < count; i++)
		given += wish_of(pacers[i], low);
	for (size_t i = 0; i < count; i++)
		pacers[i]->share = wish_of(pacers[i], low) + (budget - given) / (double)count;
}

void pacer_divide(struct pacer *const *pacers, size_t count, size_t minor_count, double budget)
{
	double minor_wish = 0, major_wish = 0, minor;

	if (budget == 0)
		return;
	for (size_t i = 0; i < count; i++)
		*(i < minor_count ? &minor_wish : &major_wish) += wish_of(pacers[i], budget);
	minor = fmax(fmin(minor_wish + 0.05 * budget, budget / 3), (budget - major_wish) * 2 / 3);
	fill_evenly(pacers, minor_count, minor);
	fill_evenly(pacers + minor_count, count - minor_count, budget - minor);
	for (size_t i = 0; i < count; i++)
		pacers[i]->tokens = fmin(pacers[i]->tokens, capacity(pacers[i]));
}
