/* Every number that a verdict or a kind turns on, each with its reason. Those for
 * the roles of sites are in sites/thresholds.h. */
#pragma once

#include "base/base.h"

/* Change that means anything */

/* Sizes are kept as floats and exports are rounded, so a smaller share of a size is no change. */
#define LEAST_SHARE 1e-3
/* Healthy runtimes creep for hours as they compile code and touch their heaps' last pages. A climb
 * that is below all three of these is such a creep. */
#define CREEP_RATE (8.0 * KIB)
#define CREEP_BYTES (16.0 * MIB)
#define CREEP_SHARE 0.05

/* Growing: a steady climb, or a drift */

/* A climb's slope, in standard errors, that a random walk seldom reaches in each kind of view. */
#define CLARITY_OF_MEANS 11
#define CLARITY_OF_FLOORS 14
#define CLARITY_OF_FEW_FLOORS 30
#define CLARITY_WITHOUT_CYCLE 16
/* Each half of a rise keeps this share of its pace: a step grows in one half or neither. */
#define HALF_PACE 0.4
/* The second half of a climb keeps this share of the first's pace: a warm-up slows more. */
#define KEPT_PACE 0.7
/* Kendall's tau over a dozen slices, which noise passes once in a thousand times. */
#define DRIFT_ORDER 0.65
/* Ordinary services wander by a few percent all day. */
#define DRIFT_GAIN 0.045
/* Growth over this share of a life has outlasted all that came before it: no earlier hump or fall
 * explains it. Order alone is believed only over so much. */
#define OUTLASTING 0.6

/* A leak: growth that is large for how long it has lasted, or is near its limit */

/* Load and caches add half to a size within hours, and seldom double it within minutes. */
#define SUDDEN_FACTOR 2.0
#define LASTING_FACTOR 1.6
#define LASTING_SPANS 3	  /* of min_span */
#define LASTING_SHARE 0.2 /* of the life */
/* The upward side of a daily cycle is over within this, so after it a quarter more is enough. */
#define LONG_SECONDS (14 * 3600.0)
#define LONG_FACTOR 1.25
/* A forecast is believed this many times as far ahead as the growth has lasted, and a limit that is
 * more than a day away can wait for more evidence. */
#define FORECAST_REACH 4
#define LONGEST_REACH 86400.0

/* The end of growth */

/* Below this share of its pace, a climb stands still. */
#define STILL_PACE 0.25
/* It has stopped after standing still this many times as long as it ever did on the way, and for at
 * least this share of its length, which is half an hour after a day. */
#define LONG_PAUSE 2.5
#define LEAST_PAUSE_SHARE 0.02
/* A collector or an allocator rests for ten seconds between steps, so no plateau is shorter. */
#define LEAST_PLATEAU_SECONDS 20.0

/* Earlier lives */

/* One life that grew may be chance, and so may one that did not. */
#define HABIT_LIVES 2
/* A warm-up may end this far above where earlier ones did. */
#define WARM_UP_MARGIN 1.1

/* Confirmation by a trace */

/* Sites confirm growth as a leak when they account for this share of it. */
#define CONFIRMING_SHARE 0.5
/* Fragmentation has no site to show, and any busy heap frays a little: it must add this share. */
#define FRAGMENTATION_GAIN 0.05
/* Growth this many times the traced rate has a cause that the trace did not see. */
#define OUTRUN_FACTOR 1.5

/* Processes and groups under watch */

/* A limit this near calls for the operator's command; it is no longer near at twice as far. */
#define NEAR_SECONDS 600.0
/* A rise in a count explains growth if each new one brings at most this: a default thread stack,
 * and a mapping smaller than an allocator's arena. */
#define LARGEST_STACK (8.0 * MIB)
#define LARGEST_MAPPING (16.0 * MIB)
#define FEWEST_NEW 4
/* Past this share of a group's gain, its growth is that of cgroups in it. */
#define INNER_SHARE 0.8
/* Page tables, inodes and buffer heads grow along with the memory that they describe. */
#define KERNEL_OVERHEAD 0.05
#define SOCKET_OVERHEAD 0.5
/* One part of a group is small to begin with, so it is weighed with this share of the whole. */
#define WHOLE_SHARE (1.0 / 16)
/* So many more descriptors than at first may be what holds a cgroup's slab. */
#define MANY_DESCRIPTORS 128
/* The shares of time spent waiting for memory at which pressure begins and ends. */
#define PRESSURE_BEGINS 0.10
#define PRESSURE_ENDS 0.02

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
