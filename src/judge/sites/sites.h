/* The judge's part that gives each traced site its role. Only judge() calls it. */
#pragma once

#include "model/evidence.h"

/* What the subject's size alone shows. */
struct growth {
	double rate;	  /* bytes a second */
	double error;	  /* how far the counters may have that wrong */
	bool climbing;	  /* steadily, and for long enough that sites may confirm a leak */
	bool levelled;	  /* it grew, and has stopped */
	bool reclaimable; /* it is a cache of the kernel's */
};

struct cause {
	double rate; /* of the blamed sites, with the allocator's overhead */
	enum kind kind;
	bool lost, clears; /* a scan at its exit found lost blocks, or surely none */
	bool confirms;	   /* it is a leak, whatever the curve alone would be called */
};

/* Writes all of the finding that comes from evidence->trace: sites with their roles, holders,
 * totals, runtime, allocators, cost and remarks. */
int sites_judge(const struct evidence *evidence, const struct growth *growth,
		struct finding *finding, struct cause *cause);
