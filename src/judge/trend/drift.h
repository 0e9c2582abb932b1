/* Finds growth in a series too untidy for a straight line, and weighs any growth against the rest
 * of its life. */
#pragma once

#include "judge/trend/climb.h"

/* The longest stretch, ending now, in which later mostly means higher. False if there is none. */
bool drift_find(const struct life *life, const struct trend_rules *rules, struct climb *climb);
/* Whether it has taken the series far past what it used to hold, for how long it has lasted. */
bool climb_is_large(const struct life *life, const struct trend_rules *rules,
		    const struct climb *climb);
/* Whether it keeps its pace of late. One that does not may only be pausing. */
bool climb_goes_on(const struct life *life, const struct trend_rules *rules,
		   const struct climb *climb);
bool climb_has_stopped(const struct life *life, const struct trend_rules *rules,
		       const struct climb *climb);
