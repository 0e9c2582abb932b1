/* All that is known of one subject, as plain data: measurements, and never a verdict or a sentence.
 * Whoever asks the judge fills one in from what the collectors gave. It owns nothing that it points
 * to, and whatever is unknown is NULL or zero. */
#pragma once

#include "model/counters.h"
#include "model/heap_record.h"
#include "model/series.h"

struct suppressions;   /* model/suppressions.h */
struct trace_evidence; /* model/trace_evidence.h */

/* The most that a subject, and all that share the limit with it, may hold. */
struct limit {
	char *name;	      /* a cgroup's path, or "host"; NULL for one that the user gave */
	uint64_t bytes, used; /* no bytes is no limit */
	bool evicts;	      /* it is where the kubelet evicts pods, short of the kernel's limit */
};

/* A group's own limit, with no name. `swap_free` is what the groups around it may still swap out,
 * and is lowered to what it may. */
struct limit limit_of(const struct group_counters *group, uint64_t *swap_free);
double limit_room(const struct limit *limit); /* infinite where there is no limit */

/* What the kernel's page tables say of a process at one moment. */
struct memory_detail {
	double time; /* on the clock of the sizes */
	uint64_t anonymous, shared, swap;
	uint64_t lazy_free;	/* given up with MADV_FREE, and still counted as resident */
	uint64_t private_dirty; /* written, and mapped by no other process */
	uint64_t proportional;	/* anonymous, with each page divided among those that map it */
	uint64_t faults;
};

struct memory_detail memory_detail_of(double time, const struct process_counters *counters,
				      const struct process_detail *detail);

struct descriptor_evidence {
	const struct series *counts; /* NULL if they were not counted */
	const struct descriptor_look *first, *last;
	double known_rate; /* at which a longer history has shown them to grow */
};

struct evidence {
	const struct subject *subject;
	double min_span; /* the least history, in seconds, that may be called a leak */
	double to_wall;	 /* turns a time below into seconds since the epoch; NAN if nothing does */

	const struct series *sizes;
	double noise_bytes;  /* how far a size may be off for no reason; 0 if it is exact */
	bool hides_restarts; /* the sizes come from a file, where a sudden fall may be a restart */
	bool reclaimable;    /* the sizes are of a cache that the kernel shrinks when it must */
	bool piling;	     /* the sizes are the sum of a family of processes whose number rises */
	bool may_pile;	     /* its family gains processes, and their sum cannot be judged yet */
	double known_growth; /* bytes a second at which a longer history has shown it to climb */
	struct limit limit;  /* the nearest */

	const struct memory_detail *first_detail, *last_detail; /* as a trace began, and now */
	const struct trace_evidence *trace;			/* what probes and scans saw */
	const struct heap_record *heap;		     /* of a managed one, if it was looked at */
	const struct series *pools[HEAP_POOL_COUNT]; /* its signals' live bytes, where not 0 */
	struct descriptor_evidence descriptors;
	const struct suppressions *suppressions; /* the leaks that the operator accepts */
};
