#pragma once

#include "model/finding.h"

#include <event2/buffer.h>
#include <event2/event.h>

#define LONGEST_LINE (4 * MIB)

/* A `leakd investigate` process, and the lines that it writes. Its owner sets the first three, and
 * zeroes the rest. */
struct worker {
	event_callback_fn on_readable, on_check;
	void *context;
	pid_t pid;			  /* 0 once it has been reaped */
	struct event *reading, *checking; /* the second is a timer, which the owner sets */
	struct evbuffer *input;
};

/* Takes both `ends` of a pipe or socket, of which the second becomes its standard output. The job
 * gains `parent` and `memory`. The caller clears the worker whatever the result. */
int worker_start(struct worker *worker, struct event_base *loop, const int ends[2], json_t *job,
		 uint64_t memory);
/* Reads all that there is for now, or until more than LONGEST_LINE waits. Returns as read(). */
int worker_read(struct worker *worker);
void worker_clear(struct worker *worker); /* kills it if it is running */

/* Starts a program in a process group of its own, with default signal handling, `input` as its
 * standard input, and `output` as its standard output. Returns its PID or a negative errno. */
pid_t launch_with_input(const char *path, char *const *words, const json_t *input, int output);
/* How the OOM killer ranks a process: from -1000, never, to 1000, first. */
void launch_set_oom_score(pid_t pid, int score);
/* Where the kernel kills all of this cgroup at once, as in a pod, exempts the caller, so that an
 * investigation that outgrows the limit dies alone. Elsewhere it does nothing. */
void launch_outlive_group(void);
/* A wait status in words: "exited with status 1", "was killed by SIGSEGV". */
struct label launch_describe_status(int status);
