/* Judges a few censuses. They are exact and far apart, unlike the samples that trends are made of.
 */
#pragma once

#include "judge/heap/heap.h"

/* Sets the trend, `most_rate`, `explained` and `first_census`. The trend's times are the censuses'.
 * -ENODATA with fewer than two whole ones. */
int censuses_judge(const struct heap_record *record, double min_span, struct heap_ruling *heap);
