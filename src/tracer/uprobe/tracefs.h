/* Uprobes defined through tracefs, for kernels without uprobe_multi.
 *
 * The last perf event on a probe takes tens of milliseconds to close, and one at a time. So a
 * keeper event holds the definition and its program, and a burst opens and closes a second event,
 * which only writes and removes the traps. The keeper hangs on a thread that has exited: it matches
 * no address space, and goes when its fd does. */
#pragma once

#include "base/base.h"

struct probe_place {
	int file;
	uint64_t offset;
};

/* Any number of probes that are switched together. */
struct tracefs_event {
	char name[40]; /* empty until it is defined */
	uint64_t id;
	int keeper;
};

/* Opened once and kept, since a confined tracer can neither mount nor open a file for writing. */
struct tracefs {
	int root, definitions;
};

/* Uses a private mount if the usual one is missing. */
int tracefs_open(struct tracefs *tracefs);
/* Removes the definitions that killed tracers left in this PID namespace. They hold their files'
 * mounts busy. */
void tracefs_sweep(struct tracefs tracefs);
/* `program` may be -1. */
int tracefs_define(struct tracefs tracefs, const struct probe_place *places, size_t count,
		   bool returns, int program, struct tracefs_event *event);
void tracefs_remove(struct tracefs tracefs, struct tracefs_event *event);
/* Puts the traps in a thread's address space until the fd that it returns is closed. */
int tracefs_switch_on(const struct tracefs_event *event, pid_t thread);
