#include "tracer/pacer/gauge.h"

#include <math.h>

#define MEMORY 0.95 /* of each burst's weight, kept at the next */
#define LEAST_BURSTS 2.5
#define LEAST_COST 0.002 /* a CPU clock moves by whole ticks, and cannot show less */
#define LEAST_STRETCH 0.1
#define SEVERAL_CORES 1.5

/* The ratio that one clock shows, less one standard error. */
static double least_ratio(const struct gauge *gauge, int clock, double bursts)
{
	double mean = gauge->sum[clock] / gauge->weight;

	return mean -
	       sqrt(fmax(0, gauge->squares[clock] / gauge->weight - mean * mean) / (bursts - 1));
}

static double contention(const struct gauge *gauge)
{
	return fmax(1, fmax(gauge->rest_cores, gauge->probed_cores));
}

static double factor(const struct gauge *gauge)
{
	double bursts =
		gauge->weight > 0 ? gauge->weight * gauge->weight / gauge->weight_squares : 0;

	if (bursts < LEAST_BURSTS)
		return contention(gauge);
	return fmax(1, contention(gauge) * fmax(least_ratio(gauge, CLOCK_ALL, bursts),
						least_ratio(gauge, CLOCK_KERNEL, bursts)));
}

double gauge_cost(struct gauge *gauge, double modelled)
{
	double cost = modelled * factor(gauge);

	gauge->modelled += modelled;
	gauge->charged += cost;
	return cost;
}

static void learn(struct gauge *gauge, const struct usage *used)
{
	double expected = gauge->modelled * contention(gauge);

	if (expected < LEAST_COST || gauge->rest_seconds <= 0)
		return;
	gauge->weight = MEMORY * gauge->weight + expected;
	gauge->weight_squares = MEMORY * MEMORY * gauge->weight_squares + expected * expected;
	for (int clock = 0; clock < CLOCKS; clock++) {
		double paid = used->cpu[clock] -
			      used->time * gauge->rest_cpu[clock] / gauge->rest_seconds;

		gauge->sum[clock] = MEMORY * gauge->sum[clock] + paid;
		gauge->squares[clock] = MEMORY * gauge->squares[clock] + paid * paid / expected;
	}
}

double gauge_read(struct gauge *gauge, const struct usage *usage, enum stretch stretch)
{
	struct usage before = TAKE_AND_SET(gauge->last, *usage),
		     used = { usage->time - before.time };
	double cores, owed = 0;

	for (int clock = 0; clock < CLOCKS; clock++)
		used.cpu[clock] = usage->cpu[clock] - before.cpu[clock];
	if (before.time > 0 && used.time > 0 && used.cpu[CLOCK_ALL] >= 0) {
		cores = fmin(used.cpu[CLOCK_ALL] / used.time, usage->most_cores);
		*(stretch == STRETCH_REST ? &gauge->rest_cores : &gauge->probed_cores) = cores;
		if (stretch == STRETCH_SETTLED)
			gauge->rest_cores = 0;
		if (stretch == STRETCH_BURST)
			learn(gauge, &used);
		for (int clock = 0; stretch == STRETCH_REST && clock < CLOCKS; clock++)
			gauge->rest_cpu[clock] = MEMORY * gauge->rest_cpu[clock] + used.cpu[clock];
		if (stretch == STRETCH_REST)
			gauge->rest_seconds = MEMORY * gauge->rest_seconds + used.time;
		/* It cannot have paid more than it used. */
		owed = fmin(gauge->modelled * factor(gauge), used.cpu[CLOCK_ALL]) - gauge->charged;
	}
	gauge->modelled = gauge->charged = 0;
	return fmax(0, owed);
}

double gauge_worst_demand(const struct gauge *gauge)
{
	return gauge->rest_cores >= SEVERAL_CORES ? gauge->last.most_cores : 0;
}

bool gauge_wants_reading(const struct gauge *gauge, double now)
{
	return gauge->modelled >= LEAST_COST && now >= gauge->last.time + LEAST_STRETCH;
}
