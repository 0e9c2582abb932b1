/* The best that investigations have learned of one process, and how it joins the survey's finding.
 * Pure: no clock and no I/O. */
#pragma once

#include "model/finding.h"

#define EXPLAINED_ENOUGH 0.7

/* All zero when there is none. */
struct evidence {
	bool present;
	uint64_t serial; /* of the investigation that it came from */
	struct finding finding;
};

void evidence_clear(struct evidence *evidence);
/* Takes the finding, and leaves it empty, unless what is held is better. `growth` is the survey's
 * figure now. Returns whether it did. */
bool evidence_offer(struct evidence *evidence, struct finding *finding, uint64_t serial, bool final,
		    double growth);
/* The share of `growth` that it accounts for; 0 if it blames nothing. */
double evidence_explains(const struct evidence *evidence, double growth);
/* Whether it names a cause: a site, a holder or fragmentation. */
bool evidence_names_cause(const struct evidence *evidence);
/* Adds it to the survey's finding, whose verdict stands. */
int evidence_merge(const struct evidence *evidence, struct finding *finding);
