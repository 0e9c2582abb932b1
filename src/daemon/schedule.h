/* Starts and stops investigations, by the rules in turns.h. */
#pragma once

#include "daemon/heaps/heaps.h"

struct schedule {
	struct inquiry inquiry;
	struct heaps heaps;
	double suspect_at;	 /* when the running one's subject was last a suspect */
	uint64_t held_at_survey; /* none starts until this one is past */
};

void schedule_review(struct schedule *schedule); /* after a survey, or when one has ended */
