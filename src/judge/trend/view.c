#include "judge/trend/view.h"

#include "judge/thresholds.h"

#define FEWEST_CYCLES 2.5 /* with two, a single step would pass for a cycle on a slope */
#define MOST_CYCLES 8.0	  /* shorter ones leave a straight floor */
#define LAG_STEP 0.25

struct slice {
	double weight, time, bytes;
};

struct slicing {
	struct slice slices[MOST_POINTS];
	bool floors;  /* each slice has its lowest sample, and otherwise its mean */
	double slope; /* of the line that floors are measured from */
};

static void add(struct slicing *slicing, size_t index, struct sample sample, double weight)
{
	struct slice *slice = &slicing->slices[index];

	if (!slicing->floors) {
		slice->weight += weight;
		slice->time += (sample.time - slice->time) * weight / slice->weight;
		slice->bytes += (sample.bytes - slice->bytes) * weight / slice->weight;
	} else if (!slice->weight ||
		   sample.bytes - slice->bytes <= slicing->slope * (sample.time - slice->time)) {
		*slice = (struct slice){ weight, sample.time, sample.bytes };
	}
}

/* A flat run is known at every moment, so it counts in each slice that it crosses. Any other
 * bucket counts in one. */
static void slice_life(const struct life *life, double from, double to, size_t count,
		       struct slicing *slicing, struct view *view)
{
	bool floors = slicing->floors;
	double width = (to - from) / (double)count;

	view->count = 0;
	if (!(width > 0))
		return;
	for (const struct bucket *next = life->last + 1; next > life->first; next--) {
		const struct bucket *bucket = next - 1;
		double start = MAX(bucket->start, from), end = MIN(bucket_end(bucket), to);
		struct sample sample = { bucket_time(bucket, floors ? bucket->low_place
								    : bucket->mean_place),
					 floors ? bucket->low : bucket->mean };

		if (end < from)
			break;
		if (bucket->low != bucket->high || start >= end) {
			if (sample.time >= from && sample.time <= to)
				add(slicing, MIN((size_t)((sample.time - from) / width), count - 1),
				    sample, bucket->samples);
			continue;
		}
		for (size_t i = (size_t)((start - from) / width); i < count; i++) {
			double left = MAX(start, from + width * (double)i);
			double right = MIN(end, from + width * (double)(i + 1));

			if (left >= end)
				break;
			sample.time = floors ? right : (left + right) / 2;
			if (right > left)
				add(slicing, i, sample,
				    bucket->samples * (right - left) / bucket->length);
		}
	}
	for (const struct slice *slice = slicing->slices; slice < slicing->slices + count; slice++)
		if (slice->weight > 0)
			view->points[view->count++] = (struct sample){ slice->time, slice->bytes };
}

void view_means(const struct life *life, double from, double to, size_t slices, struct view *view)
{
	slice_life(life, from, to, slices, &(struct slicing){ .floors = false }, view);
}

void view_floors(const struct life *life, double from, double to, size_t slices, double slope,
		 struct view *view)
{
	slice_life(life, from, to, slices, &(struct slicing){ .floors = true, .slope = slope },
		   view);
}

struct line line_of_means(const struct life *life, double from, size_t slices)
{
	struct view view;

	view_means(life, from, life->end, slices, &view);
	return line_fit(view.points, view.count);
}

struct line line_of_floors(const struct life *life, double from, size_t slices)
{
	struct view view;

	view_floors(life, from, life->end, slices, 0, &view);
	return line_fit(view.points, view.count);
}

/* Interpolates `view` at MOST_POINTS even steps from its first point to its last. */
static void space_evenly(const struct view *view, struct view *even)
{
	const struct sample *left = view->points, *last = view->points + view->count - 1;
	double step = (last->time - left->time) / (MOST_POINTS - 1);

	for (even->count = 0; even->count < MOST_POINTS; even->count++) {
		double time = view->points[0].time + step * (double)even->count;
		double gap, rise;

		while (left + 1 < last && left[1].time < time)
			left++;
		gap = left[1].time - left->time;
		rise = gap > 0 ? (left[1].bytes - left->bytes) * (time - left->time) / gap : 0;
		even->points[even->count] = (struct sample){ time, left->bytes + rise };
	}
}

static double even_at(const struct view *even, double place)
{
	int whole = MIN((int)place, MOST_POINTS - 2);
	const struct sample *left = &even->points[whole];

	return left->bytes + (left[1].bytes - left->bytes) * (place - whole);
}

/* How much the change over `lag` steps varies: hardly at all, if `lag` is the period. */
static double change_variance(const struct view *even, double lag, double *mean)
{
	double sum = 0, squares = 0;
	int count = (int)(MOST_POINTS - lag);

	for (int i = 0; i < count; i++) {
		double change = even_at(even, i + lag) - even->points[i].bytes;

		sum += change;
		squares += change * change;
	}
	*mean = sum / count;
	return squares / count - *mean * *mean;
}

/* Whether most of the growth came in moments. Two stairs are no cycle, however they are spaced. */
static bool is_stairs(const struct view *even, double gain)
{
	double largest = 0, fall = 0;

	for (int i = 2; i < MOST_POINTS; i++) {
		largest = MAX(largest, even->points[i].bytes - even->points[i - 2].bytes);
		fall = MAX(fall, even->points[i - 2].bytes - even->points[i].bytes);
	}
	return largest > gain / 2 && fall < largest / 8;
}

bool view_without_cycle(const struct life *life, double from, double to, struct view *view)
{
	double least = INFINITY, period = 0, gain = 0, mean;
	struct view even;

	view_means(life, from, to, MOST_POINTS, view);
	if (view->count < MOST_POINTS / 4)
		return false;
	space_evenly(view, &even);
	for (int step = (int)(MOST_POINTS / MOST_CYCLES / LAG_STEP);
	     step * LAG_STEP <= MOST_POINTS / FEWEST_CYCLES; step++) {
		double variance = change_variance(&even, step * LAG_STEP, &mean);

		if (variance < least) {
			least = variance;
			period = step * LAG_STEP;
			gain = mean;
		}
	}
	if (!(period > 0 && 12 * least < change_variance(&even, period / 2, &mean)) ||
	    is_stairs(&even, gain))
		return false;
	*view = even;
	for (int i = 0; i < MOST_POINTS; i++) {
		double phase = fmod(i, period), sum = 0;
		int turns = 0;

		for (; phase + turns * period <= MOST_POINTS - 1; turns++)
			sum += even_at(&even, phase + turns * period) -
			       gain * (phase / period + turns);
		view->points[i].bytes += even.points[0].bytes - sum / turns;
	}
	return true;
}

double life_largest_fall(const struct life *life, double until, double held)
{
	double peak = -INFINITY, fall = 0;

	for (const struct bucket *bucket = life->first;
	     bucket <= life->last && bucket->start <= until; bucket++) {
		double level = bucket->low;

		fall = MAX(fall, peak - bucket->low);
		/* A wide bucket may hide a rise that lasted that long. */
		if (bucket->length > held) {
			peak = MAX(peak, bucket->high);
			continue;
		}
		for (const struct bucket *next = bucket + 1;
		     level > peak && next <= life->last && next->start < bucket->start + held;
		     next++)
			level = MIN(level, next->low);
		peak = MAX(peak, level);
	}
	return fall;
}

bool life_has_precedent(const struct life *life, double from, double rise)
{
	double length = life->end - from;

	return length < OUTLASTING * (life->end - life->start) &&
	       rise < 2 * life_largest_fall(life, from + length / 8, length / 8);
}

double least_change(const struct trend_rules *rules, double bytes)
{
	return MAX(rules->noise_bytes, LEAST_SHARE * fabs(bytes));
}
