/* Follows the monitor's subjects from their first survey until a while after their last, puts their
 * findings together, and logs what is news. A subject that never grows costs one small record.
 * Times are seconds on survey_clock(). */
#pragma once

#include "daemon/consent.h"
#include "daemon/settings.h"
#include "daemon/status.h"
#include "daemon/turns.h"
#include "judge/traced.h"
#include "output/phrase.h"
#include "survey/surveyor.h"

#define MOST_QUIET_HEAPS 256 /* the censuses of each are kept in memory */

/* What is known of a subject that has been a suspect. */
struct dossier {
	struct turns turns;
	struct traced evidence;
	uint64_t program;   /* its executable's identity; 0 until an investigation has read it */
	struct phrase name; /* as it would be barred; set with `program` */
	int crash_signal;
	bool scanned;		 /* its last investigation looked for owners */
	bool suppressed;	 /* the operator has accepted its leak */
	struct remarks obstacle; /* why its last turn was missed or cut short */
};

struct record {
	struct monitor_entry entry; /* in the last survey that listed it */
	uint64_t survey;	    /* that one's number */
	uint64_t departure;	    /* its place among those that grew and ended */
	uint64_t batch; /* the store's transaction that last wrote it; 0 if it must be written */
	uint64_t written_bytes;
	double written_at, state_written_at, changed_at, alarmed_at, leaked_at;
	enum verdict verdict, logged; /* with what its traces showed */
	bool changed;		      /* since it was written */
	bool grew;
	bool alarm_due; /* the near-limit command has yet to run for it */
	bool printed;	/* since it ended */
	struct status status;
	struct dossier *dossier;
	struct finding *last; /* the survey's, once it has ended */
};

struct records {
	const struct settings *settings;
	const struct consent *consent;
	struct surveyor *surveyor;
	struct monitor *monitor; /* the surveyor's */
	struct table table;	 /* of struct record */
	uint64_t surveys, living, undecided, departures, oom_kills;
	uint64_t lost_events, table_overflows; /* of all investigations */
	uint64_t unread_heaps; /* processes that may have one, and have had no look */
	unsigned steady_told;  /* in this survey */
	double surveyed_at;
	struct error cannot_probe; /* the kernel's refusal; or empty */
	struct remarks troubles;   /* why findings may be missing */
};

/* Takes a survey. */
int records_survey(struct records *records, struct error *error);
void records_clear(struct records *records);
/* Whether anything may be probed. If not, adds the reason to `why`, which may be NULL. */
bool records_may_probe(const struct records *records, struct remarks *why);
void records_summarise(const struct records *records, struct report *report); /* no findings */
/* The summary, and the subjects that grew: with `again`, also those whose end has been printed. */
int records_gather(struct records *records, bool again, struct report *report);

struct dossier *record_dossier(struct record *record); /* made if need be; NULL without memory */
/* Initialises `finding`, which the caller clears whatever the result. */
int record_finding(const struct records *records, struct record *record, struct finding *finding);
/* Brings its verdict up to date. `changes` is a set of enum change. */
void record_review(struct records *records, struct record *record, unsigned changes);
/* The host may go with the daemon, so a JSON log gets the latest of whatever grew and still runs.
 */
void records_say_last_word(struct records *records);
/* Takes the sites and holders of a finding that an earlier run stored. */
void record_restore(struct record *record, struct finding *stored);
