/* The system calls behind uprobes. Each fails with a negative errno; fds are close-on-exec. */
#pragma once

#include "base/base.h"

#include <linux/perf_event.h>
#include <pthread.h>
#include <stdatomic.h>

struct link_request {
	int program;
	unsigned attach_type;
	const char *path;
	const uint64_t *offsets;
	size_t count;
	bool returns;
	pid_t pid;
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
