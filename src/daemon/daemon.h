/* `leakd watch`: surveys a scope, investigates its suspects in turn, and keeps what it finds. */
#pragma once

#include "output/report.h"
#include "survey/survey.h"

enum mode { MODE_SURVEY, MODE_PROBE, MODE_SCAN };

/* Times are seconds. Strings belong to `strings`, or outlast the daemon. */
struct settings {
	struct scope scope;
	const char *state_folder;
	const char *listen;		/* HOST:PORT, or NULL */
	const char *near_limit_command; /* for /bin/sh, or NULL */
	double duration;		/* 0 until a signal */
	double report_every, interval, min_span, retention;
	double budget; /* the share of a core that probes may take */
	enum mode mode;
	enum format format;
	bool json_log;
	bool show_command_lines;
	uint64_t store_size, investigation_memory;
	struct texts exclusions, allocators;
	struct suppressions *suppressions;
	struct texts strings;
};

void settings_clear(struct settings *settings);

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

enum request { REQUEST_PAUSE, REQUEST_RESUME, REQUEST_ALLOW };

/* Has the daemon on `folder` act, and waits until it has; with none running, leaves word for the
 * next. `name` is the program to allow. `answer` gets a line for the user, on success too. */
int daemon_request(const char *folder, enum request request, const char *name,
		   struct error *answer);
