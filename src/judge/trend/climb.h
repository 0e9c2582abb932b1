/* Looks for steady growth that lasts to the end of a life. */
#pragma once

#include "judge/trend/view.h"

#define SHRINK 0.85 /* from one stretch that is tried to the next */

struct climb {
	double start;
	double bytes_per_second;
};

/* The longest steady climb. False if there is none. */
bool climb_find(const struct life *life, const struct trend_rules *rules, struct climb *climb);
/* A weaker test, for a life that is one of several: it gained about as much from its first third to
 * its second as from there to its last. */
bool climb_find_rough(const struct life *life, const struct trend_rules *rules,
		      struct climb *climb);
