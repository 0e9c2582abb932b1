/* The judge's part for a managed heap. A collector moves a process's size in steps, and hides a
 * leak in memory that it already has, so the verdict follows live bytes. Three steps: rule on the
 * heap alone, weigh that against the ruling on the process's size, and write the finding. */
#pragma once

#include "judge/ruling.h"

struct heap_ruling {
	struct trend trend;  /* its times are on the clock of the sizes */
	enum heap_pool pool; /* that the trend is of */
	double most_rate;    /* the fastest that live objects may be growing; infinite if unknown */
	double explained;    /* the share of the trend that holders account for */
	size_t first_census; /* that its rates come from */
	bool is_full;	     /* what is live leaves the collector next to no room */
	enum heap_pool limit_pool; /* whose limit comes first, */
	double seconds_to_limit;   /* and when; NAN if none does */
};

/* Reads `heap`, `pools`, `min_span` and `to_wall`. Only -ENOMEM can fail it. */
int heap_judge(const struct evidence *evidence, struct heap_ruling *heap);

enum heap_bearing {
	HEAP_ASIDE,    /* the ruling is of the process's size */
	HEAP_LEADS,    /* it is now of the heap */
	HEAP_INNOCENT, /* the size rises, and live objects do not */
	HEAP_UNSEEN,   /* the size cannot settle it, and the heap has not */
};

/* Changes the ruling on a process's size into that on the process. `native_rate` is the growth that
 * sites or counters have pinned on something else, or 0. Reads `heap`, `sizes` and `limit`. */
enum heap_bearing heap_weigh(const struct heap_ruling *heap, const struct evidence *evidence,
			     double native_rate, struct ruling *ruling);

/* Adds the heap, its holders and remarks to a finding whose ruling and sites are written. Where the
 * heap leads, the history and perhaps the limit become its own, and idle sites are dropped. */
int heap_write(const struct heap_ruling *heap, enum heap_bearing bearing,
	       const struct evidence *evidence, struct finding *finding);
