/* Puts a file's series before the judge. */
#include "import/trend_file.h"
#include "judge/judge.h"

#include <string.h>

/* The rules know a few sizes in bytes, so shares of an unknown whole are judged as if of this. */
#define NOMINAL_WHOLE (2.0 * GIB)

/* Exports are rounded, to "1.21 GiB" for one, and a change of one digit means little. */
static double find_rounding(const struct file_series *read)
{
	double least = read->samples[read->count - 1].size / 100;

	for (size_t i = 1; i < read->count; i++)
		if (read->samples[i].size != read->samples[i - 1].size)
			least = fmin(least,
				     fabs(read->samples[i].size - read->samples[i - 1].size));
	return least;
}

static int judge_series(const struct file_series *read, const struct trend_file_options *options,
			struct evidence evidence, struct finding *finding)
{
	bool is_percent = read->dimension == DIMENSION_PERCENT;
	double limit = (double)options->limit
			       ?: is_percent ? NOMINAL_WHOLE
					     : fmin(fmax(read->limit, 0), 0x1p62);
	double scale = is_percent ? limit / 100 : 1;
	AUTO(series_free) struct series *sizes = NULL;
	int result = series_new(&sizes);

	/* A size of zero means that nothing was running. */
	for (size_t i = 0; result == 0 && i < read->count; i++) {
		if (read->samples[i].size > 0 || read->largest == 0)
			result = series_add(sizes, read->samples[i].time,
					    fmin(read->samples[i].size * scale, 0x1p62));
		else if (sizes->count)
			series_restart(sizes);
	}
	if (result < 0)
		return result;
	evidence.sizes = sizes;
	evidence.noise_bytes = find_rounding(read) * scale;
	evidence.reclaimable = read->is_cache;
	evidence.limit = (struct limit){ NULL, (uint64_t)limit,
					 limit > 0 ? (uint64_t)sizes->last_bytes : 0 };
	result = judge(&evidence, finding);
	if (result == 0 && finding->span_seconds < options->min_span)
		result = REMARK(&finding->notes, "shorter_than_min_span", options->min_span);
	if (result == 0 && finding->time > finding->growing_since)
		result = REMARK(&finding->notes, "grown_for",
				finding->time - finding->growing_since);
	if (result == 0 && finding->time < EARLIEST_EPOCH && finding->verdict == VERDICT_PLATEAU)
		result = REMARK(&finding->notes, "levelled_off_after",
				finding->levelled_off_at - read->samples->time);
	if (finding->time < EARLIEST_EPOCH)
		finding->time = finding->growing_since = finding->levelled_off_at = NAN;
	if (result < 0 || !is_percent || options->limit)
		return result;
	result = REMARK(&finding->notes, "percentages_only", sizes->last_bytes / scale,
			finding->growth_bytes_per_second / scale * 86400);
	finding->bytes = finding->limit_bytes = finding->limit_used_bytes = 0;
	finding->history_count = 0;
	finding->growth_bytes_per_second = NAN;
	return result;
}

int trend_file_judge(const struct trend_file *file, const char *file_name,
		     const struct trend_file_options *options, struct report *report)
{
	double latest = NAN;
	int result = remarks_add_all(&report->notes, &file->notes);

	for (size_t i = 0; result == 0 && i < file->count; i++) {
		const struct file_series *read = &file->series[i];
		AUTO(free)
		char *name = text_format("%s%s%s", read->name, *read->name ? "in " : "", file_name);
		const struct subject subject = { .type = SUBJECT_SERIES, .name = name };
		const struct evidence evidence = { &subject, options->min_span,
						   .hides_restarts = true };
		struct finding *finding;

		/* Kernel threads have no size. */
		if (read->largest == 0 && file->count > 1)
			continue;
		finding = name ? report_add_finding(report) : NULL;
		if (!finding)
			return -ENOMEM;
		result = judge_series(read, options, evidence, finding);
		latest = fmax(latest, finding->time);
	}
	report->time = latest > 0 ? latest : report->time;
	report->subjects = report->finding_count;
	report_sort_findings(report);
	return result;
}
