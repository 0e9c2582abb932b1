/* Compares two reports, to answer "did the fix work?". Subjects are matched by the names that
 * operators give them, and stacks by function, so PIDs and builds may differ. */
#pragma once

#include "output/report.h"

/* Worst first. */
enum result {
	RESULT_NEW_LEAK,
	RESULT_FASTER,
	RESULT_STILL_LEAKING,
	RESULT_SLOWER,
	RESULT_UNDECIDED, /* it leaked, and the later evidence cannot say whether it still does */
	RESULT_GROWING,	  /* it did not leak, and now grows */
	RESULT_FIXED,
	RESULT_UNJUDGED, /* it did not leak, and has no verdict now */
	RESULT_NO_LEAK,	 /* on either side */
};

/* The subjects of one report that go by the same names: a service's workers, say. */
struct party {
	double last_seen;
	const struct finding **members; /* worst first */
	size_t member_count;
	double bytes, bytes_per_second; /* of all of them, times `weight` */
	double weight;			/* 1, or what makes a sum a mean */
};

enum fate { FATE_NEW, FATE_REMAINS, FATE_UNKNOWN, FATE_GONE };

/* A call path that is blamed on at least one side. Index 0 is before, and 1 after. */
struct site_change {
	uint64_t fingerprint;
	enum fate fate;
	const struct site *sites[2]; /* one that stands for each side, or NULL */
	double bytes[2], bytes_per_second[2];
	double count_per_second[2]; /* of descriptors */
};

struct comparison {
	struct party *sides[2]; /* one may be NULL */
	enum result result;
	const char *doubt; /* why it is undecided, or NULL */
	struct site_change *sites;
	size_t site_count;
};

struct diff {
	char *names[2];		  /* where the reports came from */
	struct report reports[2]; /* clean copies, which all the above point into */
	size_t party_counts[2];
	bool of_fleets;
	struct comparison *comparisons; /* worst first */
	size_t comparison_count;
};

struct diff_side {
	const char *name;
	const struct report *report;
	/* Then the figures are for one subject, since a canary has fewer than what it replaces. */
	bool is_fleet;
};

/* With `pair_lone_subjects`, two reports of one subject each are compared whatever their names. */
int diff_make(const struct diff_side sides[2], bool pair_lone_subjects, struct diff *diff);
void diff_clear(struct diff *diff);
int diff_print(const struct diff *diff, enum format format, FILE *out); /* text or JSON */

/* Reads the last of the JSON reports in a file, which may be "-" for standard input. */
int diff_load(const char *path, struct report *report, struct error *error);
