/* The system calls behind uprobes. Each fails with a negative errno; fds are close-on-exec. */
#pragma once

#include "base/base.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>

/* BPF_LINK_CREATE's attributes for uprobe_multi, which Debian 12's headers predate. */
struct link_request {
	int program, target;
	uint32_t attach_type, link_flags;
	const char *path;
	const uint64_t *offsets, *reference_offsets, *cookies;
	uint32_t count, returns;
	pid_t pid, padding;
};

int kernel_link_uprobes(const struct link_request *request);
/* A disabled event, on the caller if `thread` is 0: probes trap, and run their program, for as long
 * as an event exists. It is never inherited, which would make the target's fork fail. */
int kernel_open_event(struct perf_event_attr attributes, pid_t thread);
/* The type of the perf events that a source such as "uprobe" makes. */
int kernel_event_source(const char *name);
/* Gives `event` its program; on failure closes it. Passes a negative `event` through. */
int kernel_set_program(int event, int program);
/* A child that has exited: a process id with no address space. It sends no SIGCHLD. Call this with
 * signals blocked. */
pid_t kernel_make_zombie(void);
void kernel_reap_zombie(pid_t zombie);

/* Kills its owner, and so its probes, unless it is pushed back in time. It is a timer that sends
 * SIGKILL, which the kernel delivers even when the owner is stopped, stuck or frozen. Zeroed, it
 * does nothing. */
struct dead_man {
	timer_t timer;
	bool exists;
};

int dead_man_init(struct dead_man *dead_man);
void dead_man_clear(struct dead_man *dead_man);
void dead_man_push(struct dead_man *dead_man, double seconds); /* 0 disarms it */

/* A thread that takes no signals, for calls that wait on the kernel. Zeroed, it is idle. */
struct helper {
	pthread_t thread;
	void (*run)(void *argument);
	void *argument;
	bool joinable;
	atomic_bool running;
};

int helper_start(struct helper *helper, void (*run)(void *argument), void *argument);
void helper_join(struct helper *helper);
