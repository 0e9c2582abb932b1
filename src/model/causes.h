/* What the findings of many subjects blame, with each cause once. */
#pragma once

#include "model/finding.h"

enum presence { PRESENCE_RUNNING, PRESENCE_SILENT, PRESENCE_ENDED, PRESENCES };

/* A cause's part in one host, version, program or service. */
struct portion {
	char *name;
	size_t subjects;
	double bytes_per_second; /* of those that run */
};

struct portions {
	struct portion *items; /* worst first */
	size_t count;
};

enum breakdown { BY_PROGRAM, BY_SERVICE, BY_HOST, BY_VERSION, BREAKDOWNS };

/* A holder, a call path, or the growth of one program that neither explains. */
struct cause {
	const struct finding *example; /* the most urgent; one that runs, if any does */
	const struct holder *holder;   /* or NULL */
	const struct site *site;       /* as best named; with a holder, what fills it. Or NULL. */
	bool leaks; /* otherwise it only grows, or was killed for lack of memory */
	enum kind kind;
	size_t subjects[PRESENCES], killed;
	double bytes_per_second[PRESENCES]; /* as last heard */
	double descriptors_per_second;	    /* of those that run, if it is a cause of descriptors */
	const struct finding *soonest;	    /* of those that run, the first to reach a limit */
	double seconds_to_limit;	    /* of that one, from the report's time; or NAN */
	struct portions portions[BREAKDOWNS];
	const struct finding *last_counted;
};

/* The causes point into the report, which is sorted; `presences` has one for each of its findings.
 * They come worst first, and are to be freed even on failure. */
int causes_find(const struct report *report, const enum presence *presences, struct cause **causes,
		size_t *count);
void causes_free(struct cause *causes, size_t count);
