/* Every number that a verdict, a kind or a role turns on, each with its reason. */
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
/* Ordinary services wander by a few percent with the day's load; less is enough once it has lasted
 * for LONG_SECONDS. Order alone is believed only over most of a life. */
#define DRIFT_GAIN 0.06
#define LONG_DRIFT_GAIN 0.04
#define DRIFT_SHARE 0.7
/* Growth over this share of a life has outlasted all that came before it: no earlier hump or fall
 * explains it. */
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
/* No daily cycle or warm-up climbs steadily for two days, or in life after life. */
#define PERSISTENT_SECONDS (2 * 86400.0)
#define PERSISTENT_FACTOR 1.12
/* A forecast is believed this many times as far ahead as a climb or a drift has lasted, and a limit
 * that is more than a day away can wait for more evidence. */
#define FORECAST_REACH 4
#define DRIFT_REACH 0.25
#define LONGEST_REACH 86400.0
/* A forecast that rests on growth this much faster than the finding's own needs explaining. */
#define FASTER_FACTOR 1.25

/* The end of growth */

/* Below this share of its pace, a climb stands still. */
#define STILL_PACE 0.25
/* It has stopped after standing still this many times as long as it ever did on the way, and for at
 * least this share of its length, which is half an hour after a day. */
#define LONG_PAUSE 2.5
#define LEAST_PAUSE_SHARE 0.02
/* Nights differ in length by less than this factor. */
#define USUAL_REST 1.5
/* Beneath a daily cycle it has stopped once it has been behind the day before for this long, and by
 * this many times the most that any hour is out. A quiet day falls behind for less time. */
#define LEAST_DAILY_PAUSE (8 * 3600.0)
#define DAILY_CLARITY 4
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
/* In a shorter trace, any queue seems to grow. */
#define CONFIRMING_SECONDS 6
/* Growth this many times the traced rate has a cause that the trace did not see. */
#define OUTRUN_FACTOR 1.5

/* Processes and groups under watch */

/* A limit this near calls for the operator's command; it is no longer near at twice as far. */
#define NEAR_SECONDS 600.0
/* A program that starts has seldom gained this much while rising in this many surveys. */
#define RUNAWAY_BYTES (256.0 * MIB)
#define RUNAWAY_RISES 8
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

/* Descriptors */

/* Requests in flight move a count by this much. */
#define DESCRIPTOR_NOISE 8
/* A pool that fills looks like a leak until it stops, and few hold more than this. */
#define POOL_DESCRIPTORS 128
/* From this share of RLIMIT_NOFILE on, a burst of work may reach it; at the second, calls fail. */
#define NEAR_DESCRIPTOR_SHARE 0.8
#define SPENT_SHARE 0.99
/* Types are told from a sample, which errs by less than this share of the growth. */
#define LEAST_TYPE_SHARE 0.1
/* A stack is blamed for this share of the growth, left open at this many separate times. */
#define LEAST_OPENER_SHARE 0.05
#define LEAST_OPENER_MOMENTS 3
/* Bursts that saw less than this share of them may have missed most of those times. */
#define THIN_OPENER_SAMPLE 0.25
/* Standard errors by which a sample of openings may fall short of the count, and be all of it. */
#define OPENER_SAMPLING_ERRORS 3
/* The kernel's objects differ in size by this factor between versions and protocols. */
#define KERNEL_ESTIMATE_SLACK 1.5
/* What the kernel lets one queue by default: a TCP socket; a pipe or a Unix socket. */
#define FULLEST_SOCKET (6.0 * MIB)
#define FULLEST_PIPE (256.0 * KIB)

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
/* A heap that cannot be probed may be drifting too, or leaking: it must have added half as much. */
#define LEAST_UNPROBED_SHARE 0.05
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
/* More roots than these are the same leak seen from its edges. */
#define MOST_ROOTS 5
/* Fewer new processes are a pool's ordinary breathing. */
#define LEAST_NEWCOMERS 4
/* Uncounted pages include the counted ones and are noisier, so they must clearly grow faster. */
#define REMAINDER_MARGIN 1.5

/* Managed heaps */

/* Three points that rise may be chance. The slope, in standard errors, that noise reaches about
 * once in a thousand times with four censuses, with five, and with more. */
#define FEWEST_CENSUSES 4
#define CENSUS_CLARITIES                                                                           \
	{                                                                                          \
		20, 10, 7                                                                          \
	}
/* Among this many, one may catch a burst of work and be followed by a fall. */
#define CENSUSES_FOR_A_FALL 7
/* A table that doubles early makes a leak seem to slow by this much. */
#define CENSUS_KEPT_PACE 0.6
/* Work in progress moves a live heap by this much. One holder's steady gain counts from less. */
#define LEAST_HEAP_GAIN (256.0 * KIB)
#define LEAST_HEAP_SHARE 0.005
#define LEAST_HELD_GAIN (32.0 * KIB)
/* One full collection may come before garbage is found, and the next may find it. */
#define CONVINCING_COLLECTIONS 3
/* With less of its limit free, a collector does little but collect. */
#define FULL_HEAP_ROOM 0.1
/* A collector keeps up to this many times what it uses, and its compiler this much besides. */
#define GARBAGE_FACTOR 4
#define GARBAGE_BYTES (128.0 * MIB)
/* A heap that cannot be read has found its size within this. */
#define LONGEST_HEAP_SIZING 3600.0

/* Go's sites, between investigations. */
/* What one sample of its profile stands for, unless the program has changed that. */
#define GO_SAMPLE_BYTES (512.0 * KIB)
/* Closer reports may describe the same collection. */
#define LEAST_COMPARED_SECONDS 60
/* Fewer come by chance to one of some dozens of sites. */
#define LEAST_SAMPLES_GAINED 6
/* Chance gives the first to one site in 300, and the second to one in 18. */
#define SURE_DEVIATIONS 2.75
#define LIKELY_DEVIATIONS 1.6
