/* Judges a series of sizes. Pure: data in, verdict out, with no clock and no I/O. */
#pragma once

#include "model/series.h"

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

void series_judge(const struct series *series, const struct trend_rules *rules,
		  struct trend *trend);
