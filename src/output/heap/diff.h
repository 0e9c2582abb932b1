/* Compares two reports of `leakd heap`: which holders and types gained, and which lost. */
#pragma once

#include "output/diff/diff.h"

bool report_is_census(const struct report *report);
/* As text or JSON. There are rates only where both are of one process. */
int censuses_print(const struct diff_side sides[2], enum format format, FILE *out);
