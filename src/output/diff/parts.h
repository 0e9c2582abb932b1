/* The steps of a comparison. */
#pragma once

#include "output/diff/diff.h"

enum { BEFORE, AFTER };

#define REMAINING_RATE 0.25  /* of the leak's: more is no fix, whatever the verdict */
#define WHOLLY_EXPLAINED 0.8 /* of the growth: what is not blamed then does not leak */

/* Groups one side's findings into comparisons, which `places` numbers from 1 by their names. A
 * service that runs is judged by its living processes, and one that does not by the last to end. A
 * fleet is judged by all, but for those of the earlier side, or its version, that are over. */
int parties_make(struct diff *diff, struct table *places, int side);
/* Whether `after` has nothing but processes of `before` that have ended. */
bool party_merely_ended(const struct party *before, const struct party *after);
/* Whether its blame is known to be complete, so that what is missing from it does not leak. In a
 * fleet some are always waiting for their turn, and most are enough. `party` may be NULL. */
bool party_names_its_leaks(const struct party *party, bool of_fleets,
			   bool (*names_its_leak)(const struct finding *member));

void tally_add(struct tally *tally, const struct finding *member, double bytes,
	       double bytes_per_second, double count_per_second);
void tally_take_mean(struct tally *tally);

int comparison_match_sites(struct comparison *comparison, bool of_fleets);
int comparison_match_holders(struct comparison *comparison, bool of_fleets);
