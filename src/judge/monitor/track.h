/* A series with its latest judgement. It is kept judged at little cost, and growth that cannot wait
 * for min_span is noticed. */
#pragma once

#include "judge/trend/trend.h"
#include "model/evidence.h"

struct track {
	struct series *series;
	struct track_facts {
		struct trend trend;
		double value, time, first_time;
		double judged_value, judged_at;
		/* A surge is an unbroken rise. It shows sudden growth before a long history can. */
		double surge_value, surge_at, peak_before_surge, peak;
		double surge_pace; /* 0 unless it has gone past every earlier peak */
		uint32_t rises, pauses;
		bool hasty; /* called a leak before min_span, because its limit is near */
	} is;
};

int track_add(struct track *track, double time, double value, const struct trend_rules *rules);
void track_judge(struct track *track, const struct trend_rules *rules);
void track_clear(struct track *track);
bool track_rises(const struct track *track);
double track_pace(const struct track *track); /* its growth if it rises, and otherwise 0 */
double track_rate(const struct track *track); /* that, or its trend's if that is more */
