#include "lang/go/population.h"

#define LEAST_SPAN 4.0 /* seconds */
#define SURE 3.0       /* standard deviations */
#define LIKELY 1.96
#define WALK_VARIANCE 1.2 /* of a line through a random walk, over that of its two ends */
#define LEAST_PACE 0.3	  /* of the mean rate, which the early and the late part must each keep */
#define LEAST_RISES 4

void population_add(struct population *population, double time, struct headcount count)
{
	bool is_later = !(time <= series_last_time(&population->sizes));

	if (series_add(&population->sizes, is_later ? time : population->sizes.last_time,
		       count.size) < 0)
		return;
	population->looks += is_later;
	if (population->looks == 1)
		population->first = population->last = count;
	population->rises += count.size > population->last.size;
	population->falls += count.size < population->last.size;
	population->last = count;
}

void population_backdate(struct population *population, const struct population *whole)
{
	if (population->looks > 0 || whole->looks == 0)
		return;
	population_add(population, series_first_time(&whole->sizes), (struct headcount){ 0 });
	population_add(population, series_last_time(&whole->sizes), (struct headcount){ 0 });
}

/* What came by half time never went, and the last third set a new record. A cycle fails one of
 * these; so do a single step and a plateau. */
static bool kept_pace(const struct population *population, double span)
{
	const struct series *sizes = &population->sizes;
	const struct bucket *last = &sizes->buckets[sizes->count - 1];
	double start = series_first_time(sizes), lowest = INFINITY, highest = 0, middle = 0,
	       late = 0;
	double pace = LEAST_PACE * (population->last.size - population->first.size) / span;

	for (const struct bucket *bucket = sizes->buckets; bucket < last; bucket++) {
		double since = bucket->start - start;

		if (since <= span / 2 || middle == 0) {
			middle = fmin(bucket_end(bucket) - start, span / 2);
			lowest = INFINITY;
		}
		if (since <= span * 2 / 3 || late == 0) {
			late = fmin(bucket_end(bucket) - start, fmax(since, span * 2 / 3));
			highest = fmax(highest, bucket->high);
		}
		lowest = fmin(lowest, bucket->low);
	}
	return last->start - start > span * 2 / 3 &&
	       lowest - population->first.size > pace * middle &&
	       population->last.size - highest > pace * (span - late);
}

struct population_change population_change(const struct population *population)
{
	const struct headcount *first = &population->first, *last = &population->last;
	double span = fmax(0, series_last_time(&population->sizes) -
				      series_first_time(&population->sizes));
	struct population_change change = { span, NAN, NAN };
	bool only_rose = population->falls == 0 && population->rises >= LEAST_RISES;
	double both = first->chance + last->chance, chance, sampling;

	if (span == 0)
		return change;
	/* Members that were there all along add no doubt: only those that came or went do. */
	chance = last->chance - first->chance + 2 * (last->departed - first->departed);
	chance = fmax(0, fmin(both, chance));
	sampling = both > 0 ? chance * (first->sampling + last->sampling) / both : 0;
	change.per_second = series_rate(&population->sizes, -INFINITY).slope;
	change.error = LIKELY * sqrt(WALK_VARIANCE * sampling) / span;
	change.rose = change.per_second > change.error && last->size > first->size;
	change.steady = change.rose && population->looks >= 3 && span >= LEAST_SPAN &&
			last->size - first->size > SURE * sqrt(only_rose ? sampling : chance) &&
			kept_pace(population, span);
	return change;
}
