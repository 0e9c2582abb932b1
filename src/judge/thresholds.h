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

/* Rates from probes and from counters agree only roughly, so sites are weighed in coarse shares. */
#define MOST_SHARE 0.5
#define LARGE_SHARE 0.25
/* A site with less of the growth needs certain evidence; a collector's steps add to the noise. */
#define MINOR_SHARE 0.02
#define MINOR_MANAGED_SHARE 0.05
/* A site that needs the counters' support must fit this far into the growth that is left. */
#define LEAST_ROOM 0.6
/* With this many blocks left, a small site is no accident of timing. */
#define MANY_BLOCKS 100
/* Sites too small to judge alone are one leak if this many, seen at this many separate times, make
 * up this much of the growth. */
#define LEAST_PARTS 5
#define LEAST_PART_MOMENTS 4
#define PARTS_SHARE 0.1
/* A heap whose live bytes gain less than this share of its growth is mostly gaining holes. */
#define HOLLOW_SHARE 0.3
/* Any heap that is in use drifts. Holes are a leak once they have added this share of its size. */
#define LEAST_FRAGMENTED_SHARE 0.1
/* Once sites explain this much, the rest may be their error: pages are no help, and only a large
 * second leak is worth a claim. At the higher share none is looked for. */
#define WELL_EXPLAINED 0.7
#define SECOND_LEAK_SHARE 0.15
#define ALL_EXPLAINED 0.95
/* Pages of a smaller share of the growth are touched by every program. */
#define LEAST_PAGE_SHARE 0.03
/* Work that a burst puts off is at most this share, or the target would have shown as slowed. */
#define MOST_LAG 0.5
/* A smaller correction is within what a reader rounds away. */
#define NOTABLE_FIT 0.05
/* A container with less of the growth is listed only while it gains an item a second. */
#define LEAST_HOLDER_SHARE 0.01
/* More roots than these are the same leak seen from its edges. */
#define MOST_ROOTS 5
/* Fewer new processes are a pool's ordinary breathing. */
#define LEAST_NEWCOMERS 4
/* Uncounted pages include the counted ones and are noisier, so they must clearly grow faster. */
#define REMAINDER_MARGIN 1.5
