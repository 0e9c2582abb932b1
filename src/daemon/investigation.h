/* The daemon's hold on an investigation's process: starts it, reads its lines, and kills it if it
 * falls silent, outgrows its memory or is slow to stop.
 *
 * The job, a JSON object, has parent and memory, and for a trace pid, start_ticks, budget, growth,
 * owners, allocators, barred and name; with no pid, the child only tries the kernel out. Each line
 * back is an object with one of: program and path; report and final; error. */
#pragma once

#include "model/finding.h"

#include <event2/event.h>

struct investigation;

struct investigation_outcome {
	struct error failure; /* why it ended without a final report; or empty */
	bool refused;	      /* the failure is in its own words */
	const char *stopped;  /* the reason that it was given to stop; or NULL */
	uint64_t program;     /* its target's executable; 0 if it got no further */
	char *path;
	int crash_signal; /* that its target died of */
};

struct investigation_listener {
	void (*on_attach)(void *context);
	void (*on_report)(struct report *report, bool final, void *context);
	/* The process is gone. May free the investigation. */
	void (*on_end)(const struct investigation_outcome *outcome, void *context);
	void *context;
};

int investigation_start(struct event_base *loop, json_t *job, uint64_t memory,
			const struct investigation_listener *listener,
			struct investigation **investigation);
void investigation_free(struct investigation *investigation); /* kills it if it is running */
DEFINE_CLEANUP(struct investigation *, investigation_free)
pid_t investigation_pid(const struct investigation *investigation);
/* Asks for the final report, and kills it after `grace` seconds. `reason` is not copied. */
void investigation_stop(struct investigation *investigation, const char *reason, double grace);
/* Takes its wait status. */
void investigation_reaped(struct investigation *investigation, int status);
