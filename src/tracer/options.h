/* What a trace is asked to do. */
#pragma once

#include "model/trace_evidence.h"
#include "survey/survey.h"
#include "tracer/uprobe/plan.h"

/* What a report lists. Verdicts do not depend on it. */
struct trace_filter {
	size_t top;		     /* sites in each finding; 0 for all */
	uint64_t min_size, max_size; /* of a block; 0 for no bound */
	double min_age;
	size_t blocks; /* individual blocks to list for each site */
};

struct trace_options {
	struct scope scope;
	uint64_t start_ticks; /* of scope.pid, to refuse a reused PID; 0 for whichever has it */
	char *const *command; /* launch this instead, and trace it and its descendants */
	bool command_output_to_errors; /* keeps standard output for the reports alone */
	bool kernel;		       /* trace the kernel's allocations instead */
	double duration;	       /* seconds; 0 until a signal or the targets' exit */
	double budget; /* the share of a core that probes may take; 0 for no bound */
	/* The command is a test, whose answer matters more than its speed: its programs are
	 * followed in full for a while, whatever the budget, and so are their forks. */
	bool gate;
	bool owners;
	bool censuses; /* of managed heaps, within the budget unless `owners` insists */
	bool progress; /* draw a progress line on standard error */
	/* For the daemon: it says nothing, takes less memory and scans for owners only at its end.
	 */
	bool unattended;
	bool known_to_grow; /* from a longer history, so that a shorter look at its sites will do */
	bool descriptors_grow; /* likewise, however slowly */
	const struct custom_allocator *customs;
	size_t custom_count;
	struct trace_filter filter;

	/* Gets the evidence so far, which lasts for the call. 1 ends the trace with a final report,
	 * and an error without one. It may change the two fields below. */
	int (*on_report)(const struct trace_report *report, bool final, void *context);
	double report_every; /* seconds; 0 for the final report alone */
	bool heap_only;	     /* leaves out the probes that every process on the host pays for */
	void *context;
};
