/* Judges a series of sizes, in three grades. One that `rises` is higher than a moment ago, as any
 * program is that starts. One that is `growing` has risen for min_span, and is worth investigating.
 * A leak is growth on which someone should act: it has lasted and is large beside the subject's own
 * past, its limit is near, or it has ended earlier lives. */
#pragma once

#include "model/series.h"

enum outcome {
	OUTCOME_UNCLEAR,
	OUTCOME_LEVELLED, /* it was stable, or a plateau */
	OUTCOME_CLIMBED,  /* to its end: roughly and by much, or steadily */
	OUTCOME_LEAKED,	  /* steadily, and by much */
};

/* One earlier life of a workload. Saved as it lies in memory. */
struct run {
	double seconds, bytes,
		bytes_per_second; /* its length, and its size and growth at the end */
	uint64_t version;	  /* of its program; 0 if unknown */
	uint32_t outcome;	  /* an enum outcome */
	uint32_t killed;	  /* by the OOM killer, SIGKILL or a crash */
};

#define MOST_RUNS 8

struct past {
	struct run runs[MOST_RUNS]; /* the latest first */
	uint64_t count;
};

/* What earlier lives say of the present one. */
enum precedent {
	PRECEDENT_NONE,
	PRECEDENT_GREW,	    /* they grew until they ended, and it follows them */
	PRECEDENT_WARMED,   /* they levelled off at a size that it has not passed */
	PRECEDENT_OUTGROWN, /* they levelled off, and it has grown past them */
};

struct trend {
	enum verdict verdict;	 /* never VERDICT_RECLAIMABLE: that takes more than one series */
	double bytes_per_second; /* the present growth, beneath any cycle; set for every verdict */
	double started_at;	 /* when the growth began, on the samples' clock, or NAN */
	double levelled_off_at;	 /* for a plateau, or NAN */
	double seconds_needed;	 /* when undecided: until more history settles it; or NAN */
	bool rises, growing;	 /* both are true of a leak */
	bool steady;		 /* it grows so evenly that chance is ruled out, as a leak does */
	enum precedent precedent;
	uint32_t precedents; /* how many lives set it */
};

static inline struct trend trend_of_growth(bool leaks, double started_at, double bytes_per_second)
{
	enum verdict verdict = leaks ? VERDICT_LEAK : VERDICT_UNDECIDED;

	return (struct trend){ verdict, bytes_per_second, started_at, NAN, NAN, true, true, true };
}

struct trend_rules {
	double min_span;     /* the least history, in seconds, that may be called a leak */
	double noise_bytes;  /* how far the counter may be off for no reason; 0 if exact */
	double room;	     /* bytes until the nearest limit; 0 if it has none */
	double besides;	     /* bytes outside the series that its growth is weighed against too */
	uint64_t version;    /* of the program, as in a run */
	bool hides_restarts; /* a sudden fall may be a restart, as in a file */
	const struct past *past; /* NULL for none but the lives in the series itself */
};

/* `trend` holds the last judgement of this series, or zeros: a leak lasts until its growth stops.
 */
void series_judge(const struct series *series, const struct trend_rules *rules,
		  struct trend *trend);
/* For a series that was not judged along the way: judges its recent past first, as if it had been.
 */
void series_review(const struct series *series, const struct trend_rules *rules,
		   struct trend *trend);
/* Sums up the last life of a series that is not empty, given its last judgement. */
struct run series_sum_up(const struct series *series, const struct trend_rules *rules,
			 const struct trend *trend);
