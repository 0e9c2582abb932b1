/* What the operator has asked of the daemon. */
#pragma once

#include "model/suppressions.h"
#include "output/report.h"
#include "survey/survey.h"

enum mode { MODE_SURVEY, MODE_PROBE, MODE_SCAN };

/* Times are seconds. Strings belong to `strings`, or outlast the daemon. */
struct settings {
	struct scope scope;
	const char *state_folder;
	const char *listen;		/* HOST:PORT, or NULL */
	const char *token_file;		/* or NULL */
	const char *near_limit_command; /* for /bin/sh, or NULL */
	double duration;		/* 0 until a signal */
	double report_every, interval, min_span, retention;
	double budget; /* the share of a core that probes and censuses may take */
	enum mode mode;
	enum format format, log_format;
	bool show_command_lines;
	uint64_t store_size, investigation_memory;
	struct texts exclusions, allocators;
	struct suppressions *suppressions;
	struct texts strings;
};

void settings_clear(struct settings *settings);
/* For a reload: undoes, and logs, the changes that need a restart. Those settings then point into
 * the strings of the first settings, which must stay. */
void settings_keep_fixed(const struct settings *old, struct settings *fresh);
/* Whether an investigation that began under one would be wrong under the other. */
bool settings_probe_differently(const struct settings *one, const struct settings *other);
bool settings_allocators_differ(const struct settings *one, const struct settings *other);
