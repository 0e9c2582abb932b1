/* What the judge has decided of a subject, and the one place where that becomes a finding. */
#pragma once

#include "judge/trend/trend.h"
#include "model/evidence.h"

struct ruling {
	struct trend trend;
	enum kind kind;
	double seconds_to_limit;
};

/* The one forecast. Infinite where there is no limit. */
static inline double limit_seconds(const struct limit *limit, double bytes_per_second)
{
	return limit_room(limit) / bytes_per_second;
}

/* Writes what needs no ruling: the subject, its sizes and its limit. */
int ruling_begin(const struct evidence *evidence, struct finding *finding);
int ruling_chart(const struct series *sizes, double to_wall, struct finding *finding);
int ruling_write(const struct ruling *ruling, const struct evidence *evidence,
		 struct finding *finding);
/* No site is to blame in a finding that is no leak. */
int ruling_withdraw_blame(struct finding *finding);
