/* Judges a series of sizes. Pure: data in, verdict out, with no clock and no I/O. */
#pragma once

#include "model/finding.h"

struct trend_rules {
	double min_span;    /* the least history, in seconds, that may be called a leak */
	double noise_bytes; /* how far the counter may be off for no reason; 0 if it is exact */
};

struct trend {
	enum verdict verdict;	 /* never VERDICT_RECLAIMABLE: that takes more than one series */
	double bytes_per_second; /* the present growth, beneath any cycle; set for every verdict */
	double started_at;	 /* when the growth began, on the samples' clock, or NAN */
	double levelled_off_at;	 /* for a plateau, or NAN */
	double seconds_needed;	 /* when undecided, or NAN */
	bool growing;		 /* it rises now, whether or not that can be called a leak yet */
};

/* Bounded history of one series, from seconds to years: under 100 bytes while it is flat, and at
 * most about 4 KiB. Old samples are merged, so detail fades with age. */
struct series;

int series_new(struct series **series);
void series_free(struct series *series);
DEFINE_CLEANUP(struct series *, series_free)
/* Gaps are allowed. -EINVAL if time goes back, or a number is not finite. */
int series_add(struct series *series, double time, double bytes);
/* Says that the next sample is of a new process, which takes the place of the last. */
void series_restart(struct series *series);
void series_judge(const struct series *series, const struct trend_rules *rules,
		  struct trend *trend);
/* Up to `most` samples spread over the whole history, in a new array, for a chart. */
int series_outline(const struct series *series, size_t most, struct sample **samples,
		   size_t *count);

/* The whole state as a new array of bytes that starts with its version, and back again. Loading
 * gives -EPROTONOSUPPORT for another version, and -EINVAL for damaged bytes. */
int series_save(const struct series *series, void **bytes, size_t *size);
int series_load(const void *bytes, size_t size, struct series **series);
/* Adds `seconds` to every time, to move a loaded series on to another clock. */
void series_shift(struct series *series, double seconds);
/* How far it has risen since `time`, or since it began if that is later; 0 if it is empty. */
double series_gain_since(const struct series *series, double time);
double series_first_time(const struct series *series); /* NAN if it is empty */
double series_last_time(const struct series *series);  /* NAN if it is empty */
