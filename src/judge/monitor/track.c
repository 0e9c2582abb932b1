#include "judge/monitor/track.h"

enum {
	JUDGEMENTS_PER_SPAN = 10,
	SPANS_WHEN_SETTLED = 2, /* between judgements of a series that stands still */
	SURGE_RISES = 3,
	SURGE_PAUSES = 2, /* a batched counter stands still now and then */
	CLEAR_OF_NOISE = 4,
};

void track_clear(struct track *track)
{
	series_free(track->series);
	*track = (struct track){ 0 };
}

static void follow_surge(struct track_facts *is, double time, double value, double noise)
{
	bool rose = value > is->value;

	is->rises += rose;
	is->pauses = rose ? 0 : is->pauses + 1;
	if (is->rises == 0 || is->pauses > SURGE_PAUSES || value < is->value - noise) {
		is->rises = 0;
		is->surge_value = value;
		is->surge_at = time;
		is->peak_before_surge = MAX(is->peak, value);
	}
	is->peak = MAX(is->peak, value);
	is->surge_pace = 0;
	if (is->rises >= SURGE_RISES && value > is->peak_before_surge + CLEAR_OF_NOISE * noise)
		is->surge_pace = (value - is->surge_value) / (time - is->surge_at);
}

/* Growth that has taken half the room it had will not be there to judge after min_span. */
static bool judge_in_haste(struct track *track, const struct trend_rules *rules)
{
	struct track_facts *is = &track->is;
	double span = is->time - (is->surge_pace > 0 ? is->surge_at : is->first_time);
	double pace = track_pace(track);
	struct trend_rules shorter = { MIN(0.9 * span, rules->min_span), rules->noise_bytes };
	struct trend trend = { 0 };

	if (pace <= 0 || rules->room == 0 || is->trend.precedent == PRECEDENT_WARMED ||
	    (is->trend.verdict == VERDICT_LEAK && pace < 2 * is->trend.bytes_per_second))
		return false;
	if (!is->hasty && rules->room / pace > MIN(span, rules->min_span))
		return false;
	series_judge(track->series, &shorter, &trend);
	if (trend.steady)
		is->trend = trend_of_growth(true, trend.started_at,
					    MAX(trend.bytes_per_second, is->surge_pace));
	return trend.steady;
}

void track_judge(struct track *track, const struct trend_rules *rules)
{
	struct track_facts *is = &track->is;

	is->trend.steady &= !is->hasty; /* it has not lasted, so it must be found afresh */
	(is->judged_at ? series_judge : series_review)(track->series, rules, &is->trend);
	is->judged_at = is->time;
	is->judged_value = is->value;
	is->hasty = judge_in_haste(track, rules);
}

static bool is_due(const struct track_facts *is, const struct trend_rules *rules)
{
	double waited = is->time - is->judged_at, moved = fabs(is->value - is->judged_value);
	bool settled = is->trend.verdict == VERDICT_STABLE || is->trend.verdict == VERDICT_PLATEAU;

	if (settled && moved < rules->noise_bytes / 2)
		return waited >= SPANS_WHEN_SETTLED * rules->min_span;
	return waited >= rules->min_span / JUDGEMENTS_PER_SPAN || is->hasty ||
	       (rules->past && is->time - is->first_time < rules->min_span &&
		(rules->past->runs[0].outcome >= OUTCOME_CLIMBED ||
		 is->judged_at == is->first_time)) ||
	       (is->trend.verdict == VERDICT_UNDECIDED && waited >= is->trend.seconds_needed) ||
	       moved > MIN(rules->room ?: INFINITY, MAX(is->value, 64 * MIB)) / 16;
}

int track_add(struct track *track, double time, double value, const struct trend_rules *rules)
{
	struct track_facts *is = &track->is;
	bool first = is->first_time == 0;
	int result = track->series ? 0 : series_new(&track->series);

	result = result ?: series_add(track->series, time, value);
	if (result < 0)
		return result;
	if (first)
		*is = (struct track_facts){ .first_time = series_first_time(track->series),
					    .value = value };
	follow_surge(is, time, value, rules->noise_bytes);
	is->time = time;
	is->value = value;
	if (first || is_due(is, rules))
		track_judge(track, rules);
	return 0;
}

bool track_rises(const struct track *track)
{
	return track->is.trend.rises || track->is.surge_pace > 0;
}

double track_pace(const struct track *track)
{
	const struct trend *trend = &track->is.trend;

	return MAX(trend->rises ? trend->bytes_per_second : 0, track->is.surge_pace);
}

double track_rate(const struct track *track)
{
	return MAX(track_pace(track), track->is.trend.bytes_per_second);
}
