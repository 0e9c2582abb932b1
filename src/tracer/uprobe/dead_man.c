/* A POSIX timer that sends SIGKILL. The kernel delivers it whatever state its owner is in. */
#include "tracer/uprobe/dead_man.h"

#include "base/base.h"

#include <signal.h>
#include <time.h>

struct dead_man {
	timer_t timer;
};

int dead_man_new(struct dead_man **dead_man)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGKILL };
	AUTO(free) struct dead_man *made = malloc(sizeof(*made));

	if (!made)
		return -ENOMEM;
	if (timer_create(CLOCK_MONOTONIC, &event, &made->timer) < 0)
		return -errno;
	*dead_man = TAKE(made);
	return 0;
}

void dead_man_free(struct dead_man *dead_man)
{
	if (dead_man)
		timer_delete(dead_man->timer);
	free(dead_man);
}

void dead_man_push(struct dead_man *dead_man, double seconds)
{
	uint64_t delay = seconds > 0 ? (uint64_t)(seconds * SECOND) + 1 : 0;
	struct itimerspec due = { .it_value = { (time_t)(delay / SECOND),
						(long)(delay % SECOND) } };

	timer_settime(dead_man->timer, 0, &due, NULL);
}
