/* Brings a trace before the judge when no survey stands behind it. */
#pragma once

#include "model/suppressions.h"
#include "model/trace_evidence.h"

struct trace_rules {
	double known_growth; /* bytes a second, from a longer history; or 0 */
	const struct suppressions *suppressions;
	size_t top; /* sites to keep once suppressions have taken theirs; 0 for all */
	double known_descriptor_growth; /* likewise, in descriptors a second */
};

/* Overwrites `report`, which the caller clears whatever the result. Only -ENOMEM can fail it. */
int judge_traces(const struct trace_report *traces, const struct trace_rules *rules,
		 struct report *report);
