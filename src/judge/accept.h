/* What suppressions make of a finding. */
#pragma once

#include "model/suppressions.h"

/* Removes the matching sites and counts them. A leak that they alone explain stops being one.
 * `suppressions` may be NULL. */
void suppressions_apply(const struct suppressions *suppressions, struct finding *finding);
