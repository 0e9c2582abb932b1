#include "judge/ruling.h"

#include <string.h>

enum { CHART_SAMPLES = 96 };

int ruling_chart(const struct series *sizes, double to_wall, struct finding *finding)
{
	int result =
		series_outline(sizes, CHART_SAMPLES, &finding->history, &finding->history_count);

	for (size_t i = 0; i < finding->history_count && !isnan(to_wall); i++)
		finding->history[i].time += to_wall;
	return result;
}

int ruling_begin(const struct evidence *evidence, struct finding *finding)
{
	const struct series *sizes = evidence->sizes;
	const struct limit *limit = &evidence->limit;
	int result = subject_copy(evidence->subject, &finding->subject);

	finding->limit_bytes = limit->bytes;
	finding->limit_used_bytes = limit->used;
	if (limit->name && !(finding->limit_name = strdup(limit->name)))
		return -ENOMEM;
	if (result < 0 || !sizes)
		return result;
	result = ruling_chart(sizes, evidence->to_wall, finding);
	finding->time = series_last_time(sizes) + evidence->to_wall;
	finding->span_seconds = series_last_time(sizes) - series_first_time(sizes);
	finding->bytes = (uint64_t)fmin(fmax(sizes->last_bytes, 0), 0x1p62);
	return result;
}

int ruling_write(const struct ruling *ruling, const struct evidence *evidence,
		 struct finding *finding)
{
	const struct trend *trend = &ruling->trend;

	finding->verdict = trend->verdict;
	finding->kind = ruling->kind;
	finding->growing = trend->verdict == VERDICT_UNDECIDED && trend->growing;
	finding->growth_bytes_per_second = trend->bytes_per_second;
	if (trend->verdict == VERDICT_LEAK || finding->growing)
		finding->growing_since = trend->started_at + evidence->to_wall;
	if (trend->verdict == VERDICT_UNDECIDED && trend->seconds_needed > 0)
		finding->seconds_needed = trend->seconds_needed;
	if (trend->verdict == VERDICT_PLATEAU)
		finding->levelled_off_at = trend->levelled_off_at + evidence->to_wall;
	if (!isfinite(ruling->seconds_to_limit))
		return 0;
	finding->seconds_to_limit = ruling->seconds_to_limit;
	return evidence->limit.evicts ? REMARK(&finding->notes, "kubelet_evicts") : 0;
}

int ruling_withdraw_blame(struct finding *finding)
{
	bool levelled = finding->verdict == VERDICT_PLATEAU || finding->verdict == VERDICT_STABLE;
	int result = 0;

	for (size_t i = 0; i < finding->site_count; i++) {
		struct site *site = &finding->sites[i];
		bool leaks = site->source == SOURCE_DESCRIPTOR ? finding->descriptors.leaks
							       : finding->verdict == VERDICT_LEAK;

		if (site->role != ROLE_LEAK || leaks)
			continue;
		site->role = levelled ? ROLE_BOUNDED : ROLE_HINT;
		remarks_clear(&site->note);
		result = MIN(REMARK(&site->note, "blame_withdrawn", levelled), 0) ?: result;
		if (finding->verdict != VERDICT_LEAK)
			finding->explained = NAN;
	}
	finding_sort_sites(finding);
	return result;
}
