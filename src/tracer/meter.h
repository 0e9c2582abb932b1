/* What probes take from one process: its hits, the traps that its children inherit, and how far
 * bursts hold it back. Costs are seconds of CPU time. */
#pragma once

#include "tracer/ledger/ledger.h"
#include "tracer/pacer/gauge.h"
#include "tracer/pacer/pacer.h"
#include "tracer/session.h"

struct meter {
	const struct session *session;
	const struct process_counters *process;
	volatile struct process_slot *slot;
	struct gauge gauge;
	uint64_t hits, stepped_hits, walk_time, heir_time; /* the slot's, as last charged */
	double owed;					   /* found since then */

	pid_t *heirs; /* children forked since its traps were last cleared from them */
	size_t heir_count;
	double forked_at; /* of the first of those */

	/* Its page faults show its pace, inside bursts and overall. */
	uint64_t faults_at_start, faults_at_stop;
	double stopped_at;
	unsigned lagging_bursts; /* in which it fell clearly below its pace since the last */
	double faults, faults_in_bursts, faults_scaled_up;
};

/* Keeps all three pointers. */
void meter_init(struct meter *meter, const struct session *session,
		const struct process_counters *process, volatile struct process_slot *slot);
double meter_take_cost(struct meter *meter, const struct pacer *pacer); /* since the last call */
void meter_start(struct meter *meter, struct pacer *pacer); /* just before the pacer starts */
/* Before the pacer stops: the first, which tells the heap's ledger too, while the probes are still
 * in, and the second once they are out. */
void meter_read_pace(struct meter *meter, const struct pacer *pacer, double now,
		     struct ledger *heap);
void meter_stop(struct meter *meter, const struct pacer *pacer);
void meter_note_fork(struct meter *meter, pid_t child);
void meter_release_heirs(struct meter *meter); /* their traps are going */
/* Sets the sight's demand and slowdown. */
void meter_describe(const struct meter *meter, const struct pacer *pacer, struct heap_sight *sight);
