/* One program's descriptors: how many it has, and which stacks opened those that are still open.
 *
 * While the channel is on, a number that is used again replaces its record. While it is off that
 * goes unseen, so a record outlives its burst only with an identity, read while it was on. */
#pragma once

#include "tracer/sites.h"

struct openings {
	pid_t pid;
	struct table by_number;
	struct descriptor_marks marks;
	unsigned thinnings;  /* each halves the numbers that are followed */
	int least, most;     /* of the counts so far */
	double climbs_until; /* they keep reaching new heights, so their openers are the question */
	bool rising;	     /* enough for the channel to be worth its cost */
	bool near_limit;     /* it may be about to fail, and close them all on its way out */
	double began,
		watched; /* when the channel was first on, and for how long before `on_since` */
	double on_since; /* 0 while it is off */
	double count_at, look_at, first_counted;
};

void openings_init(struct openings *openings, pid_t pid, bool known_to_rise);
void openings_clear(struct openings *openings);
/* Counts them if that is due, and looks closer at a count that has risen. */
void openings_tend(struct openings *openings, const struct session *session,
		   struct trace_evidence *noted);
void openings_add(struct openings *openings, int number, uint32_t stack, double time);
void openings_remove(struct openings *openings, int number);
void openings_begin(struct openings *openings, double time); /* the channel is on */
void openings_identify(struct openings *openings);	     /* just before it goes off */
void openings_end(struct openings *openings, double time);   /* and once its events are in */
void openings_note_loss(struct openings *openings);	     /* events were dropped */
/* Adds the stacks that opened the most. Without `alive`, none is looked at again. */
int openings_gather(struct openings *openings, const struct site_source *from, bool alive,
		    struct trace_evidence *trace);
