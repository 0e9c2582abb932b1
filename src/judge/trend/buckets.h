/* How a series is kept, for the files that judge it. */
#pragma once

#include "judge/trend/trend.h"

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

/* The buckets from one start of a process to the next. Never empty. */
struct life {
	const struct bucket *first, *last;
	double start, end;
};

static inline double bucket_end(const struct bucket *bucket)
{
	return bucket->start + bucket->length;
}

static inline double bucket_time(const struct bucket *bucket, uint16_t place)
{
	return bucket->start + bucket->length * (place * (1.0 / UINT16_MAX));
}
