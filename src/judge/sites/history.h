/* Go's sites, from one investigation to the next. Its profile counts all that is live, whenever it
 * was allocated, so two reports can be compared, and show what is too slow for either alone. */
#pragma once

#include "model/finding.h"

#define MOST_SITES_FOLLOWED 64

/* Starts as zeros. */
struct site_history {
	struct site_mark {
		uint64_t key, serial; /* of the site, and of the investigation that measured it */
		double time, bytes, freed_bytes;
		double seen_at;
		double rate, error, until; /* its last sure growth, and when that is out of date */
	} marks[MOST_SITES_FOLLOWED];
};

/* Gives a role and a rate to each site that has grown since an earlier investigation, and then
 * drops the hints at pages. `growth` is the survey's figure. */
int history_compare(struct site_history *history, struct finding *finding, uint64_t serial,
		    double growth);
/* Whether Go's profile has a hint in it. No hint at pages is as good. */
bool history_has_lead(const struct finding *finding);
