/* Where the view's findings come from: the daemon's store, or a survey of its own. */
#pragma once

#include "output/phrase.h"
#include "store/store.h"
#include "survey/surveyor.h"

struct top_options {
	const char *folder;	  /* a store to show, whether or not its daemon runs; or NULL */
	const char *usual_folder; /* shown if its daemon runs; NULL for the default */
	struct scope scope;	  /* any but the host's is surveyed here, without the daemon */
	double interval;	  /* seconds between looks */
	double min_span;	  /* for a survey made here */
};

struct feed {
	struct store *store;
	struct surveyor *surveyor; /* when there is no store */
	struct report report;	   /* the latest look, with clean strings */
	struct phrase origin;	   /* says where that came from */
};

int feed_open(const struct top_options *options, struct feed *feed, struct error *error);
int feed_refresh(struct feed *feed, struct error *error); /* a failure keeps the last look */
void feed_clear(struct feed *feed);
