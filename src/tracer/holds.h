/* The leashes on a launched command, which BPF may stop (bpf/holds.h), and on its descendants.
 *
 * Both ends of a pipe are set to send SIGCONT to a process group when the other end closes. So
 * however leakd dies, the kernel itself continues whatever was held. */
#pragma once

#include "tracer/probe/holding.h"

struct leashes {
	struct leash {
		pid_t group; /* 0 if it is free */
		int ends[2];
	} items[LEASHES];
};

/* Lets a group be held: one that is there, or that the process of this number may go on to found,
 * as timeout does. With every leash in use it does nothing. */
void leashes_tie(struct leashes *leashes, struct probe *probe, pid_t group);
void leashes_clear(struct leashes *leashes); /* sends nothing */

bool holds_is_stopped(pid_t pid);
/* Waits for each thread of a process that has been sent SIGSTOP. Returns whether it is stopped. */
bool holds_await_stop(pid_t pid);
/* Some programs, as sudo, stop themselves when their child stops. Continues one whose child has
 * ended. Any sooner, it would continue the child in the middle of a hold. */
void holds_continue_mimic(pid_t pid, const char *comm);
/* Whether it runs one of the system's own programs, as a shell, make or a compiler is. */
bool holds_is_tool(pid_t pid);
