/* The daemon's end of the control socket, which lies in the state folder and is its owner's alone.
 * A request is one packet: a digit for the enum request, then a name. The answer is one packet too:
 * '+' or '-', then a line. */
#pragma once

#include "daemon/consent.h"

#include <event2/event.h>
#include <sys/un.h>

#define MOST_CALLERS 8

/* Its owner sets the first four, and zeroes the rest. */
struct control {
	struct event_base *loop;
	int folder;
	int (*act)(enum request request, const char *name, struct error *answer, void *context);
	void *context;
	struct event *accepting;
	bool holding;
	struct caller {
		struct control *control;
		struct event *event; /* NULL for a free slot */
		bool waiting;
		int result;
		struct error answer;
	} callers[MOST_CALLERS];
};

struct sockaddr_un control_address(int folder);
int control_listen(struct control *control); /* unless it does already */
/* Answers wait while they are held, as that to a pause does until the probes are gone. */
void control_hold(struct control *control, bool holding);
void control_close(struct control *control);
