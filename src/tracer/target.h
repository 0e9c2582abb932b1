/* The processes that are being traced. */
#pragma once

#include "tracer/meter.h"
#include "tracer/program.h"

#define BURST_SECONDS 0.018

struct target {
	struct subject subject;
	struct process_counters counters; /* the latest */
	int pidfd, slot_index;
	volatile struct process_slot *slot;
	struct process_slot noticed; /* the slot's counts, as last acted on */
	struct program *program;     /* NULL until it is set up */
	struct error refusal;	     /* why it could not be */
	bool needs_setup, held, gone;
	bool arrived;	     /* a launched command ran it, and it was held from its start */
	bool examined;	     /* at its exit, and its evidence is kept */
	bool tool;	     /* a system program within a launched command */
	bool in_full;	     /* it is a gate's, and outside the budget for now */
	struct table copies; /* the PIDs of its forks that have not been held since */
	uint32_t burst;	     /* the number of its latest */
	bool founder;	     /* in scope from the start */
	bool tried;	     /* its probes have been started, or could not be */
	uint64_t first_size;
	struct pacer pacer;
	struct meter meter;
	double burst_began, longest_burst;
	double sample_at, tend_at, joined_at;
};

struct targets {
	struct session *session;
	int epoll;			     /* wakes with a target as its data when that exits */
	struct target *items[PROCESS_SLOTS]; /* by slot */
	size_t slots_used;		     /* no target has a slot past this many */
	size_t count, ever;
	pid_t *arrivals; /* descendants of a launched command that are held, and are no targets yet
			  */
	size_t arrival_count;
	uint64_t arrived; /* ever */
};

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_TARGET(name, targets)                                                             \
	for (struct target *const *at = (targets)->items, *name;                                   \
	     at < (targets)->items + (targets)->slots_used; at++)                                  \
		if ((name = *at))
/* NOLINTEND(bugprone-macro-parentheses) */

int targets_add(struct targets *targets, pid_t pid, struct target **target, struct error *error);
void targets_remove(struct targets *targets, struct target *target); /* its probes must be off */
/* A process has been held, so its parent need no longer answer for it. */
void targets_note_hold(struct targets *targets, pid_t pid);
/* A probe_handler: gives an event to the target that it is about. */
void targets_take_event(const struct event_head *event, void *targets);
