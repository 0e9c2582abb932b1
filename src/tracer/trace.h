/* One investigation: probes the processes in a scope, keeps their ledgers and reports on them.
 * `leakd trace` runs it directly, and the daemon runs it in a child process. */
#pragma once

#include "output/report.h"
#include "survey/survey.h"
#include "tracer/uprobe/uprobe.h"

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
	double report_every;	       /* seconds; 0 for the final report alone */
	double budget; /* the share of a core that probes may take; 0 for no bound */
	bool owners;
	bool progress; /* draw a progress line on standard error */
	/* For the daemon: end once the sites explain the growth, and leave the probes that every
	 * process on the host pays for until the allocator has failed to explain it. */
	bool until_explained;
	double known_growth; /* bytes a second, from a longer history; 0 if there is none */
	const struct custom_allocator *customs;
	size_t custom_count;
	struct trace_filter filter;
	const struct suppressions *suppressions;
	/* Gets each report, and may change it. An error ends the trace. */
	int (*on_report)(struct report *report, bool final, void *context);
	void *context;
};

/* Runs to the end. SIGINT, SIGTERM and SIGHUP remove the probes at once, and end it with a final
 * report. If it is stopped or stuck while it holds probes, the calling process is killed. */
int trace_run(const struct trace_options *options, struct error *error);
