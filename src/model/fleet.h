/* Findings from many hosts and times, merged: each subject once, as last heard of, and each cause
 * once. Strings are as they came until fleet_finish() cleans them. */
#pragma once

#include "model/causes.h"
#include "model/selector.h"

#define FLEET_MOST_SUBJECTS 500000
/* An autoscaled host vanishes without a last word. Daemons repeat a leak every ten minutes, so one
 * that its own host has stopped repeating is missed sooner. */
#define FLEET_SILENT_SECONDS 3600.0
#define FLEET_UNREPEATED_SECONDS 1500.0

struct fleet {
	struct report report;	  /* its time is that of the newest evidence */
	struct table places;	  /* of each subject's finding */
	struct table hosts;	  /* when each was last heard of */
	size_t host_count;	  /* of those with a subject that is kept */
	struct selector selector; /* the subjects to keep */
	uint64_t records;	  /* the log lines and reports that were read */
	bool has_events;	  /* some of those are log lines */
	json_t *last_report;	  /* of those that were read; or NULL */
	struct cause *causes;	  /* worst first */
	size_t cause_count;
};

void fleet_init(struct fleet *fleet);
void fleet_clear(struct fleet *fleet);
/* Takes what it wants of a finding that has a host; the caller still clears it. -E2BIG past
 * FLEET_MOST_SUBJECTS. */
int fleet_add(struct fleet *fleet, struct finding *finding);
int fleet_finish(struct fleet *fleet); /* finds the causes; nothing may be added afterwards */

enum presence fleet_presence(const struct fleet *fleet, const struct finding *finding);
