/* The daemon's log: one line for each event in a subject's life, as text or as JSON. */
#pragma once

#include "output/phrase.h"
#include "output/report.h"

enum occasion {
	OCCASION_VERDICT,
	OCCASION_NEAR_LIMIT,
	OCCASION_PRESSURE,
	OCCASION_ENDED,
	OCCASION_STATUS, /* no event, but what a reader of the JSON log needs to keep up */
};

void announce(enum occasion occasion, const struct finding *finding, enum format format);
struct phrase announce_blame(const struct finding *finding); /* "; 3 MiB/h allocated in f"; or "" */
