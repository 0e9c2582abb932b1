/* Weighs the sites that grow against what the process was measured to do. */
#pragma once

#include "judge/sites/sites.h"
#include "model/trace_evidence.h"

/* Why a site has its role, where its course does not say. */
enum reason {
	REASON_NONE,
	REASON_REPLACING,   /* the process does not grow to match */
	REASON_TURNOVER,    /* it replaces blocks in a heap that only fragments */
	REASON_MINOR,	    /* too little of the growth */
	REASON_UNCOLLECTED, /* a garbage collection may still free it */
	REASON_POOLED,	    /* it was only first to need an allocator's memory */
	REASON_CACHED,	    /* the kernel can take it back */
	REASON_BENEATH,	    /* the same memory as a blamed site's */
	REASON_ONE_OF_MANY, /* blamed with others */
	REASON_FITTED,	    /* its estimate was moved to the measured growth */
	REASON_TOO_COARSE,  /* its samples could hide much of the growth */
	REASON_OUTDATED,    /* it grew when it was traced, and the process no longer does */
	REASONS,
};

struct claim {
	struct site_evidence site; /* a shallow copy, whose figures the judge may correct */
	enum role role;
	enum reason reason;
};

/* One trace's sites, and what they are held against. */
struct hearing {
	const struct trace_evidence *trace;
	struct growth growth;
	struct claim *claims;
	size_t count;
	struct cause cause;
	/* What would bring the heap's estimated bytes to the measured gain, where a slowdown has
	 * scaled them; otherwise 0. */
	double bytes_fit;
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_CLAIM(name, hearing)                                                              \
	for (struct claim *name = (hearing)->claims; name < (hearing)->claims + (hearing)->count;  \
	     name++)
/* NOLINTEND(bugprone-macro-parentheses) */

double blame_footprint(double bytes,
		       double count); /* of heap blocks, with the allocator's overhead */
/* The site's rate with the allocator's overhead, which is how the counters see it. */
double blame_footprint_rate(const struct site_evidence *site);
/* An unbroken record of blocks that nothing frees needs no support from the counters: a leak can
 * fill holes in the heap, or never be written to. */
bool blame_is_certain(const struct hearing *hearing, const struct site_evidence *site);
/* Gives each claim its role, and the hearing its cause. Each byte is blamed once: on the heap
 * before the mapping beneath it, and on a mapping before its faults. */
void blame_assign(struct hearing *hearing);
