/* Every number that a verdict, a kind or a role turns on, each with its reason. */
#pragma once

#include "base/base.h"

/* Page tables */

/* Two looks at page tables differ by about this much in a process that does nothing. */
#define LEAST_SHIFT (256.0 * KIB)
/* Growth is lazy freeing only if that is nearly all of it: the rest may be a leak. */
#define LAZY_SHARE 0.8
/* Heap sites that explain this much of the growth leave no room for another kind. */
#define HEAP_EXPLAINS_ALL 0.8

/* Traces */

/* A trace of seconds sees a counter's batching as at most this much growth. */
#define MOST_TRACE_NOISE (256.0 * KIB)
/* The error of a rate that a longer history gave, as a share of it. */
#define KNOWN_GROWTH_ERROR 0.1

/* Sites */
