/* When the JSON log repeats a subject's finding, so that any hour of it tells what leaks, why, and
 * whether it still runs. Times are seconds on survey_clock(). */
#pragma once

#include "model/finding.h"

struct status {
	uint64_t gist; /* of the finding that was last told; 0 before the first */
	double told_at, due_at, bytes_per_second;
};

/* If so, it is taken to be told. */
bool status_is_due(struct status *status, const struct finding *finding, double now,
		   double min_span);
