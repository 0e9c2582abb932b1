/* The best that investigations have learned of one process, and how it joins the survey's finding.
 * Pure: no clock and no I/O. */
#pragma once

#include "judge/sites/history.h"

#define EXPLAINED_ENOUGH 0.7

/* All zero when there is none. */
struct traced {
	bool present;
	uint64_t serial; /* of the investigation that it came from */
	struct finding finding;
	struct site_history history; /* of all that were offered */
};

void traced_clear(struct traced *best);
/* Takes the finding, and leaves it empty, unless what is held is better. `growth` is the survey's
 * figure now. Returns whether it did. */
bool traced_offer(struct traced *best, struct finding *finding, uint64_t serial, bool final,
		  double growth);
/* The share of `growth` that it accounts for; 0 if it blames nothing. */
double traced_explains(const struct traced *best, double growth);
/* Whether it names a cause: a site, a holder or fragmentation. */
bool traced_names_cause(const struct traced *best);
/* Adds it to the survey's finding, whose verdict stands unless a cause makes a leak of growth. */
int traced_merge(const struct traced *best, struct finding *finding);
