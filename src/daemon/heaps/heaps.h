/* Reads the managed heaps in the scope, by the rules in rota.h, and tells the monitor what it read.
 * A small process costs nothing here, and a native program one look for all its processes. */
#pragma once

#include "daemon/heaps/rota.h"
#include "daemon/inquiry.h"

/* Its owner sets the first, and zeroes the rest. */
struct heaps {
	struct inquiry *inquiry; /* with which it shares the loop, the budget and the memory */

	struct rota rota;
	struct table members; /* by key */
	struct table natives; /* programs that were found to have no managed heap */
	struct table
		closed;	 /* readers that have yet to be reaped, to what they have been charged */
	double began_at; /* reading; 0 while it does none */
	double paid_at, paid_for_traces;
	uint64_t censuses, failures;
	double cpu_seconds;
	bool stopped;
};

void heaps_review(struct heaps *heaps); /* after a survey, or a change of settings or consent */
void heaps_stop(struct heaps *heaps);	/* for good; frees all that it holds */
/* For any child, with its wait status and CPU time. Returns whether it was a reader. */
bool heaps_reaped(struct heaps *heaps, pid_t pid, int status, double cpu_seconds);
/* Whether censuses explain this suspect's growth, or have yet to say if they do. */
bool heaps_claim(const struct heaps *heaps, uint64_t key);
double heaps_trace_budget(const struct heaps *heaps);
