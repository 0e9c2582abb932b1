#include "tracer/pacer/pacer.h"

#include <math.h>

#define MEMORY 0.95 /* of each burst's weight, kept at the next */
#define LEAST_BURSTS 2.5
#define LEAST_COST 0.002 /* a CPU clock moves by whole ticks, and cannot show less */
#define LARGEST_FACTOR 4

void gauge_rest(struct gauge *gauge, double seconds, double cpu)
{
	gauge->rest_seconds = MEMORY * gauge->rest_seconds + seconds;
	gauge->rest_cpu = MEMORY * gauge->rest_cpu + cpu;
}

void gauge_burst(struct gauge *gauge, double seconds, double cpu, double modelled)
{
	double ratio;

	if (modelled < LEAST_COST || gauge->rest_seconds <= 0)
		return;
	ratio = (cpu - seconds * gauge->rest_cpu / gauge->rest_seconds) / modelled;
	gauge->count = MEMORY * gauge->count + 1;
	gauge->sum = MEMORY * gauge->sum + ratio;
	gauge->squares = MEMORY * gauge->squares + ratio * ratio;
}

double gauge_factor(const struct gauge *gauge)
{
	double mean, variance;

	if (gauge->count < LEAST_BURSTS)
		return 1;
	mean = gauge->sum / gauge->count;
	variance = fmax(0, gauge->squares / gauge->count - mean * mean);
	return fmin(fmax(mean - sqrt(variance / (gauge->count - 1)), 1), LARGEST_FACTOR);
}
