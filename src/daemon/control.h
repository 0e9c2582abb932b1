/* The daemon's end of the control socket, which lies in the state folder and is its owner's alone.
 * A request is one packet: a digit for the enum request, then a name. The answer is one packet too:
 * '+' or '-', then a line. The connection ends once the request has taken effect. */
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
	int held[MOST_CALLERS];
	size_t held_count;
};

struct sockaddr_un control_address(int folder);
int control_listen(struct control *control); /* unless it does already */
/* Callers wait while they are held, as one that pauses does until the probes are gone. */
void control_hold(struct control *control, bool holding);
void control_close(struct control *control);
