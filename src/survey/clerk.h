/* Answers a monitor's questions without waiting for any target.
 *
 * From the first question that may wait, a thread asks and answers while the caller stands by. If
 * one read takes too long, the caller leaves the thread to it and starts another for the rest. The
 * late answer is heard in a later call. Only one thread at a time touches the monitor. */
#pragma once

#include "judge/monitor/monitor.h"

#define MOST_STALLED 64

struct clerk {
	struct monitor *monitor;
	/* `context` is NULL for a question that may wait. */
	void (*answer)(void *context, struct question *question);
	void *context;
	struct errand *stalled[MOST_STALLED];
	size_t stalled_count;
};

/* Gives each read 50 ms, and all that may wait a second. The monitor asks again for the rest. */
void clerk_answer_all(struct clerk *clerk);
void clerk_clear(struct clerk *clerk); /* does not wait for stalled reads */
