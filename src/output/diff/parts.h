/* The steps of a comparison. */
#pragma once

#include "output/diff/diff.h"

enum { BEFORE, AFTER };

/* Groups one side's findings into comparisons, which `places` numbers from 1 by their names. A
 * service that runs is judged by its living processes, and one that does not by the last to end. */
int parties_make(struct diff *diff, struct table *places, int side);
/* Whether `after` has nothing but processes of `before` that have ended. */
bool party_merely_ended(const struct party *before, const struct party *after);

int comparison_match_sites(struct comparison *comparison);
