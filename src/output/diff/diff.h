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
	size_t member_count, leaking;
	/* Of all of them; in a fleet, the mean of those that leak, if any does. */
	double bytes, bytes_per_second, descriptors_per_second;
};

enum fate { FATE_NEW, FATE_REMAINS, FATE_UNKNOWN, FATE_GONE };

/* Of the members that have a site or holder: their sum, or in a fleet their mean. */
struct tally {
	double bytes, bytes_per_second, count_per_second;
	size_t members;
	const struct finding *last_counted;
};

/* A call path that is blamed on at least one side. Index 0 is before, and 1 after. */
struct site_change {
	uint64_t fingerprint, address;
	enum fate fate;
	const struct site *sites[2]; /* one that stands for each side, or NULL */
	struct tally tallies[2];
};

/* The same of a holder. */
struct holder_change {
	uint64_t hash;
	enum fate fate;
	const struct holder *holders[2];
	bool is_blamed[2];
	struct tally tallies[2];
};

struct comparison {
	struct party *sides[2]; /* one may be NULL */
	enum result result;
	const char *doubt; /* why it is undecided, or NULL */
	struct site_change *sites;
	size_t site_count;
	struct holder_change *holders;
	size_t holder_count;
};

struct diff {
	char *names[2];		  /* where the reports came from */
	struct report reports[2]; /* clean copies, which all the above point into */
	size_t party_counts[2];
	bool of_fleets;
	enum pairing { BY_NAMES, BY_PROGRAM_AND_SERVICE, BY_PROGRAM_ALONE } pairing;
	struct comparison *comparisons; /* worst first */
	size_t comparison_count;
};

struct diff_side {
	const char *name;
	const struct report *report;
	/* Then the figures are for one subject, since a canary has fewer than what it replaces. */
	bool is_fleet;
	bool is_version; /* of a fleet: then a canary may run under another name, too */
};

/* With `pair_lone_subjects`, two reports of one subject each are compared whatever their names. */
int diff_make(const struct diff_side sides[2], bool pair_lone_subjects, struct diff *diff);
void diff_clear(struct diff *diff);
int diff_print(const struct diff *diff, enum format format, FILE *out); /* text or JSON */

/* Reads the last of the JSON reports in a file, which may be "-" for standard input. */
int diff_load(const char *path, struct report *report, struct error *error);
