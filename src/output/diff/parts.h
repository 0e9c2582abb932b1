/* The steps of a comparison. */
#pragma once

#include "output/diff/diff.h"

enum { BEFORE, AFTER };

/* Groups a report's findings. A service that runs is judged by its living processes, and one that
 * does not by the last to end. The parties are sorted by key. */
int parties_make(const struct report *report, struct party **parties, size_t *count);
void parties_free(struct party *parties, size_t count);
/* Whether `after` has nothing but processes of `before` that have ended. */
bool party_merely_ended(const struct party *before, const struct party *after);

int comparison_match_sites(struct comparison *comparison);
