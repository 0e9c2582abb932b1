/* `leakd top`: a live view of what grows. */
#pragma once

#include "survey/survey.h"

struct top_options {
	const char *folder;	  /* a store to show, whether or not its daemon runs; or NULL */
	const char *usual_folder; /* shown if its daemon runs; NULL for the default */
	struct scope scope;	  /* any but the host's is surveyed here, without the daemon */
	double interval;	  /* seconds between looks */
	double min_span;	  /* for a survey made here */
};

/* Takes over the terminal until the user quits. */
int top_run(const struct top_options *options, struct error *error);
