/* `leakd watch`: surveys a scope, investigates its suspects in turn, and keeps what it finds. */
#pragma once

#include "daemon/consent.h"
#include "daemon/settings.h"

/* Fills zeroed settings afresh, for SIGHUP. */
struct settings_source {
	int (*load)(void *context, struct settings *settings, struct error *error);
	void *context;
};

/* Runs until the duration is over, SIGINT or SIGTERM. Takes the settings, and leaves them zeroed.
 * Logs its own failure. */
int daemon_run(struct settings *settings, const struct settings_source *source);

/* The child process of an investigation, which the daemon starts as `leakd investigate`. It reads
 * its job from standard input, and writes JSON lines to standard output. */
int daemon_investigate(void);

/* Has the daemon on `folder` act, and waits until it has; with none running, leaves word for the
 * next. `name` is the program to allow. `answer` gets a line for the user, on success too. */
int daemon_request(const char *folder, enum request request, const char *name,
		   struct error *answer);
