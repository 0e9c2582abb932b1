/* Follows the processes in a trace's scope as they come and go, and keeps what was seen of those
 * that have gone. */
#pragma once

#include "tracer/bursts.h"
#include "tracer/holds.h"

struct roll {
	struct bursts *bursts;
	struct survey *survey;
	pid_t launched;
	struct leashes leashes;
	struct table refused;	      /* processes in scope that cannot be traced */
	struct trace_report ended;    /* targets that are gone, and the trace's counts */
	struct trace_evidence family; /* the sizes of all in scope together */
	uint64_t programs;   /* other than tools, that a launched command's descendants have run */
	uint64_t passers_by; /* targets that ended too soon to be worth keeping */
	double discover_at, count_at;
	double listing_cpu; /* seconds that the last listing of the scope took */
};

/* `roll` starts with its bursts. */
int scope_open(struct roll *roll, struct error *error);
void scope_clear(struct roll *roll);
void scope_discover(struct roll *roll);
/* Before a target is set up: keeps the evidence of the program that an exec has replaced. */
void scope_begin_program(struct roll *roll, struct target *target);
/* Takes in the launched command's descendants that are held at an exec, or lets them go on. */
void scope_admit(struct roll *roll);
/* Scans a target that is held at its exit, keeps its evidence and lets it go. */
void scope_examine(struct roll *roll, struct target *target);
/* Lets go of all that is held, and holds no more. */
void scope_release(struct roll *roll);
void scope_retire(struct roll *roll, struct target *target);
/* Hands over the evidence of the living and the gone. Returns as session_deliver(). */
int scope_report(struct roll *roll, bool with_owners, bool final, struct error *error);
