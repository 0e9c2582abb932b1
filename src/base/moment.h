/* Dates and times of day, as ISO 8601, RFC 2822, date(1), browsers and spreadsheets write them. */
#pragma once

#include <stdbool.h>

struct moment {
	double seconds; /* since the epoch; since midnight if it has no date. No zone means UTC. */
	bool has_date, has_clock, has_zone;
};

bool moment_read(const char *text, bool month_first, struct moment *moment);
