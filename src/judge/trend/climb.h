/* Looks for the growth that makes a leak. */
#pragma once

#include "judge/trend/view.h"

struct climb {
	double start;
	double bytes_per_second;
};

/* The longest steady climb that lasts to the end of `life`. False if there is none. */
bool climb_find(const struct life *life, const struct trend_rules *rules, struct climb *climb);
/* A weaker test, for a life that is one of several: it gained about as much from its first third to
 * its second as from there to its last. */
bool climb_find_rough(const struct life *life, const struct trend_rules *rules,
		      struct climb *climb);
/* The least change that means anything at this size. */
double least_change(const struct trend_rules *rules, double bytes);
