/* Findings from many hosts and times, merged: each subject once, as last heard of, and each cause
 * once. Strings are as they came until fleet_finish() cleans them. */
#pragma once

#include "model/selector.h"

#define FLEET_MOST_SUBJECTS 500000
/* An autoscaled host vanishes without a last word. Daemons repeat a leak far more often. */
#define FLEET_SILENT_SECONDS 3600.0

enum presence { PRESENCE_RUNNING, PRESENCE_SILENT, PRESENCE_ENDED, PRESENCES };

/* A cause's part in one host or version. */
struct portion {
	const char *name;
	size_t subjects;
	double bytes_per_second; /* of those that run */
};

struct portions {
	struct portion *items; /* worst first */
	size_t count;
};

/* A call path, a holder, or the growth of one program that neither explains. */
struct cause {
	const struct finding *example; /* the most urgent; one that runs, if any does */
	const struct site *site;       /* of the example; or NULL */
	const struct holder *holder;
	bool leaks; /* otherwise it only grows, or was killed for lack of memory */
	size_t subjects[PRESENCES], killed;
	double bytes_per_second[PRESENCES]; /* as last heard */
	double descriptors_per_second;	    /* of those that run, if it is a cause of descriptors */
	double seconds_to_limit;	    /* the soonest of those that run; or NAN */
	struct portions hosts, versions, programs;
	const struct finding *last_counted;
};

struct fleet {
	struct report report;	  /* its time is that of the newest evidence */
	struct table places;	  /* 1 + the index of each subject's finding */
	struct table hosts;	  /* a set */
	struct selector selector; /* the subjects to keep */
	uint64_t records;	  /* the log lines and reports that were read */
	struct cause *causes;	  /* worst first */
	size_t cause_count;
};

void fleet_init(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);
/* Takes what it wants of a finding that has a host; the caller still clears it. -E2BIG past
 * FLEET_MOST_SUBJECTS. */
int fleet_add(struct fleet *fleet, struct finding *finding);
int fleet_finish(struct fleet *fleet); /* finds the causes; nothing may be added afterwards */

enum presence fleet_presence(const struct fleet *fleet, const struct finding *finding);
/* `wanted` is an image, its tag, a version, the first digits of a build id, or a shell pattern. */
bool subject_has_version(const struct subject *subject, const char *wanted);
