/* The leash on a launched command, which BPF may stop (bpf/holds.h), and on its descendants.
 *
 * Both ends of a pipe are set to send SIGCONT to leakd's process group when the other end closes.
 * So however leakd dies, the kernel itself continues whatever was held. */
#pragma once

#include "base/base.h"

struct leash {
	int ends[2];
	bool tied;
};

int leash_tie(struct leash *leash);
void leash_clear(struct leash *leash); /* sends nothing */

/* Waits a little for a process that has been sent SIGSTOP. Returns whether it is stopped. */
bool holds_await_stop(pid_t pid);
/* Whether it runs one of the system's own programs, as a shell, make or a compiler is. */
bool holds_is_tool(pid_t pid);
