/* The bounded history of one quantity, from seconds to years: under 100 bytes while it is flat, and
 * at most about 4 KiB. Old samples are merged, so detail fades with age. */
#pragma once

#include "model/rate.h"

#include <math.h>

#define MOST_BUCKETS 128

/* A run of samples. Places within it are shares of its length, in 65,535ths. */
struct bucket {
	double start;
	float length;
	float low, mean, high;
	uint16_t low_place, mean_place;
	uint32_t samples : 30;
	uint32_t restarted : 1; /* it is known to begin a life */
	uint32_t collapsed : 1; /* it begins with a fall that may have been a restart */
};

struct series {
	struct bucket *buckets; /* oldest first */
	double last_time, last_bytes;
	uint16_t count, capacity;
	bool restarting;
};

static inline double bucket_end(const struct bucket *bucket)
{
	return bucket->start + bucket->length;
}

static inline double bucket_time(const struct bucket *bucket, uint16_t place)
{
	return bucket->start + bucket->length * (place * (1.0 / UINT16_MAX));
}

int series_new(struct series **series);
void series_free(struct series *series);
DEFINE_CLEANUP(struct series *, series_free)
/* Gaps are allowed. -EINVAL if time goes back, or a number is not finite. */
int series_add(struct series *series, double time, double bytes);
/* Says that the next sample is of a new process, which takes the place of the last. */
void series_restart(struct series *series);
/* Up to `most` samples spread over the whole history, in a new array that ARRAY_APPEND may grow. */
int series_outline(const struct series *series, size_t most, struct sample **samples,
		   size_t *count);
/* The line through the history from `time` on. */
struct line series_rate(const struct series *series, double time);
/* How far it has risen since `time`, or since it began if that is later; 0 if it is empty. */
double series_gain_since(const struct series *series, double time);
double series_first_time(const struct series *series); /* NAN if it is empty */
double series_last_time(const struct series *series);  /* NAN if it is empty */

/* The whole state as a new array of bytes that starts with its version, and back again. Loading
 * gives -EPROTONOSUPPORT for another version, and -EINVAL for damaged bytes. */
int series_save(const struct series *series, void **bytes, size_t *size);
int series_load(const void *bytes, size_t size, struct series **series);
