/* Keeps a history in a bounded number of buckets. Equal samples share a bucket, so a flat series
 * needs one. When all are in use, the two neighbours that are narrowest for their age are merged:
 * the last minutes stay in detail, and the oldest days still have enough to show a daily cycle. */
#include "model/series.h"

#include <float.h>
#include <string.h>

#define FORMAT_VERSION 1
#define MOST_SAMPLES ((1U << 30) - 1)
#define MOST_SECONDS 1e15
/* A garbage collector gives memory back more often than this. */
#define LONGEST_COLLECTION_CYCLE (3 * 3600.0)
/* Among fewer samples, noise alone often makes the lowest. */
#define TELLING_SAMPLES 100
/* How much more a merge costs if it would forget a restart. */
#define RESTART_WORTH 1e4

struct saved {
	uint32_t version;
	uint16_t count, restarting;
	double last_time, last_bytes;
	struct bucket buckets[];
};

int series_new(struct series **series)
{
	*series = calloc(1, sizeof(**series));
	return *series ? 0 : -ENOMEM;
}

void series_free(struct series *series)
{
	if (series)
		free(series->buckets);
	free(series);
}

static uint16_t place_of(double time, double start, double length)
{
	double share = length > 0 ? (time - start) / length : 0;

	return (uint16_t)lround(fmin(fmax(share, 0), 1) * UINT16_MAX);
}

static void merge(struct bucket *older, const struct bucket *newer)
{
	const struct bucket *lower = newer->low <= older->low ? newer : older;
	double length = bucket_end(newer) - older->start;
	double samples = (double)older->samples + newer->samples;
	double share = newer->samples / samples;
	double low_at = bucket_time(lower, lower->low_place);
	double mean_at = bucket_time(older, older->mean_place) * (1 - share) +
			 bucket_time(newer, newer->mean_place) * share;

	older->low = lower->low;
	older->high = MAX(older->high, newer->high);
	older->mean = (float)(older->mean + ((double)newer->mean - older->mean) * share);
	older->low_place = place_of(low_at, older->start, length);
	older->mean_place = place_of(mean_at, older->start, length);
	older->length = (float)length;
	older->samples = (uint32_t)MIN(samples, MOST_SAMPLES);
}

/* Widths grow as the 3/4 power of age. */
static void merge_cheapest(struct series *series, double now)
{
	struct bucket *buckets = series->buckets;
	double least = INFINITY;
	size_t chosen = 0;

	for (size_t i = 0; i + 1 < series->count; i++) {
		double width = bucket_end(&buckets[i + 1]) - buckets[i].start;
		double age = now - buckets[i].start;
		double cost = width * width * width * width;

		if (buckets[i + 1].restarted || buckets[i + 1].collapsed)
			cost *= RESTART_WORTH;
		if (cost < least * age * age * age) {
			least = cost / (age * age * age);
			chosen = i;
		}
	}
	merge(&buckets[chosen], &buckets[chosen + 1]);
	series->count--;
	memmove(&buckets[chosen + 1], &buckets[chosen + 2],
		(series->count - chosen - 1) * sizeof(*buckets));
}

static int make_room(struct series *series, double now)
{
	size_t capacity = MIN(MAX(1, 2 * series->capacity), MOST_BUCKETS);
	struct bucket *buckets;

	if (series->count == MOST_BUCKETS)
		merge_cheapest(series, now);
	if (series->count < series->capacity)
		return 0;
	buckets = reallocarray(series->buckets, capacity, sizeof(*buckets));
	if (!buckets)
		return -ENOMEM;
	series->buckets = buckets;
	series->capacity = (uint16_t)capacity;
	return 0;
}

/* A sudden fall to almost nothing, or to well below anything seen for hours, is no collection. */
static bool is_collapse(const struct series *series, double time, double bytes)
{
	double fall = series->last_bytes - bytes, seen = 0;

	if (fall <= 0.05 * series->last_bytes)
		return false;
	if (bytes < series->last_bytes / 8)
		return true;
	for (size_t i = series->count; i-- > 0;) {
		const struct bucket *bucket = &series->buckets[i];

		if (bucket->low < bytes + fall / 4)
			return false;
		seen += bucket->samples;
		if (time - bucket->start >= LONGEST_COLLECTION_CYCLE && seen >= TELLING_SAMPLES)
			return true;
	}
	return false;
}

int series_add(struct series *series, double time, double bytes)
{
	struct bucket sample = { .start = time, .samples = 1 };
	struct bucket *last = series->count ? &series->buckets[series->count - 1] : NULL;

	if (!(fabs(time) <= MOST_SECONDS && fabs(bytes) <= FLT_MAX) ||
	    (last && time < series->last_time))
		return -EINVAL;
	sample.low = sample.mean = sample.high = (float)bytes;
	sample.restarted = last && series->restarting;
	sample.collapsed = last && is_collapse(series, time, bytes);
	if (last && !sample.restarted && last->low == sample.low && last->high == sample.low) {
		merge(last, &sample);
		last->mean_place = UINT16_MAX / 2;
	} else {
		int result = make_room(series, time);

		if (result < 0)
			return result;
		series->buckets[series->count++] = sample;
	}
	series->last_time = time;
	series->last_bytes = bytes;
	series->restarting = false;
	return 0;
}

void series_restart(struct series *series)
{
	series->restarting = true;
}

double series_first_time(const struct series *series)
{
	return series->count ? series->buckets[0].start : NAN;
}

double series_last_time(const struct series *series)
{
	return series->count ? series->last_time : NAN;
}

double series_gain_since(const struct series *series, double time)
{
	for (size_t i = 0; i < series->count; i++)
		if (bucket_end(&series->buckets[i]) >= time)
			return series->last_bytes - series->buckets[i].mean;
	return 0;
}

/* The corners of the history: both ends of each flat run, and the centre of any other bucket. */
static size_t list_corners(const struct series *series, struct sample *corners)
{
	size_t count = 0;

	for (size_t i = 0; i < series->count; i++) {
		const struct bucket *bucket = &series->buckets[i];
		bool last = i + 1 == series->count;

		if (bucket->length > 0 && (bucket->low == bucket->high || i == 0))
			corners[count++] = (struct sample){ bucket->start, bucket->mean };
		if (last)
			corners[count++] = (struct sample){ series->last_time, series->last_bytes };
		else if (bucket->low == bucket->high)
			corners[count++] = (struct sample){ bucket_end(bucket), bucket->mean };
		else
			corners[count++] = (struct sample){ bucket_time(bucket, bucket->mean_place),
							    bucket->mean };
	}
	return count;
}

/* Keeps up to `most` of the corners from `from` on, spread evenly over that time. */
static size_t spread_corners(const struct series *series, double from, size_t most,
			     struct sample corners[2 * MOST_BUCKETS])
{
	size_t total = list_corners(series, corners), first = 0, kept = 0;

	/* A flat run that began earlier still holds at `from`. */
	while (first < total && corners[first].time < from) {
		if (first + 1 < total && corners[first + 1].time > from &&
		    corners[first + 1].bytes == corners[first].bytes)
			corners[first].time = from;
		else
			first++;
	}
	for (size_t i = first; i < total && kept < most; i++) {
		double due =
			from + (series->last_time - from) * (double)kept / (double)MAX(most - 1, 1);

		if (total - first <= most || i + 1 == total ||
		    (kept + 1 < most && corners[i].time >= due))
			corners[kept++] = corners[i];
	}
	return kept;
}

int series_outline(const struct series *series, size_t most, struct sample **samples, size_t *count)
{
	struct sample corners[2 * MOST_BUCKETS];
	size_t kept = spread_corners(series, series_first_time(series), most, corners), made = 0;
	AUTO(free) struct sample *outline = NULL;

	for (size_t i = 0; i < kept; i++)
		if (ARRAY_PUSH(outline, made, corners[i]) < 0)
			return -ENOMEM;
	*samples = TAKE(outline);
	*count = kept;
	return 0;
}

struct line series_rate(const struct series *series, double time)
{
	struct sample corners[2 * MOST_BUCKETS];
	double from = fmax(time, series_first_time(series));

	return line_fit(corners, spread_corners(series, from, MOST_BUCKETS / 2, corners));
}

int series_save(const struct series *series, void **bytes, size_t *size)
{
	size_t length = series->count * sizeof(struct bucket);
	struct saved *saved = calloc(1, sizeof(*saved) + length);

	if (!saved)
		return -ENOMEM;
	*saved = (struct saved){ FORMAT_VERSION, series->count, series->restarting,
				 series->last_time, series->last_bytes };
	if (length)
		memcpy(saved->buckets, series->buckets, length);
	*bytes = saved;
	*size = sizeof(*saved) + length;
	return 0;
}

static bool is_sound(const struct series *series)
{
	double time = -MOST_SECONDS;

	for (size_t i = 0; i < series->count; i++) {
		const struct bucket *bucket = &series->buckets[i];

		if (!(bucket->start >= time && bucket->length >= 0 &&
		      bucket->length <= 2 * MOST_SECONDS && bucket->low >= -FLT_MAX &&
		      bucket->low <= bucket->mean && bucket->mean <= bucket->high &&
		      bucket->high <= FLT_MAX && bucket->samples > 0))
			return false;
		time = bucket->start;
	}
	return series->last_time >= time && series->last_time <= MOST_SECONDS &&
	       fabs(series->last_bytes) <= FLT_MAX;
}

int series_load(const void *bytes, size_t size, struct series **series)
{
	AUTO(series_free) struct series *loaded = NULL;
	struct saved saved;

	if (size < sizeof(saved))
		return -EINVAL;
	memcpy(&saved, bytes, sizeof(saved));
	if (saved.version != FORMAT_VERSION)
		return -EPROTONOSUPPORT;
	if (saved.count > MOST_BUCKETS ||
	    size != sizeof(saved) + saved.count * sizeof(struct bucket))
		return -EINVAL;
	if (series_new(&loaded) < 0)
		return -ENOMEM;
	if (saved.count) {
		loaded->buckets = calloc(saved.count, sizeof(struct bucket));
		if (!loaded->buckets)
			return -ENOMEM;
		memcpy(loaded->buckets, (const char *)bytes + sizeof(saved), size - sizeof(saved));
	}
	loaded->count = loaded->capacity = saved.count;
	loaded->restarting = saved.restarting;
	loaded->last_time = saved.last_time;
	loaded->last_bytes = saved.last_bytes;
	if (!is_sound(loaded))
		return -EINVAL;
	*series = TAKE(loaded);
	return 0;
}
