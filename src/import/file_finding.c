#include "import/trend_file.h"
#include "judge/trend/trend.h"

#include <math.h>

#define CHART_POINTS 240
/* The rules know a few sizes in bytes, so percentages of an unknown whole are judged as if of this.
 */
#define NOMINAL_WHOLE (2.0 * GIB)

/* A size of zero means that nothing was running. */
static int fill_series(const struct trend_file *file, double scale, struct series *series)
{
	bool running = false;

	for (const struct sample *sample = file->samples; sample < file->samples + file->count;
	     sample++) {
		int result = 0;

		if (running && sample->bytes == 0)
			series_restart(series);
		else
			result = series_add(series, sample->time, sample->bytes * scale);
		if (result < 0)
			return result;
		running |= sample->bytes > 0;
	}
	return 0;
}

/* Exports are rounded, to "1.21 GiB" for one, and a change of one digit means little. */
static double find_rounding(const struct trend_file *file)
{
	double least = INFINITY;

	for (const struct sample *sample = file->samples + 1; sample < file->samples + file->count;
	     sample++)
		if (sample->bytes != sample[-1].bytes)
			least = fmin(least, fabs(sample->bytes - sample[-1].bytes));
	return fmin(least, file->samples[file->count - 1].bytes / 100);
}

static int add_notes(const struct trend_file *file, const struct trend *trend, double min_span,
		     struct finding *finding)
{
	double end = file->samples[file->count - 1].time;
	int result = 0;

	result |= remarks_add_all(&finding->notes, &file->notes);
	if (finding->span_seconds < min_span)
		result |= texts_add(&finding->notes,
				    "The file covers less than --min-span, which is %s.",
				    format_duration(min_span).text);
	if (trend->verdict == VERDICT_LEAK)
		result |= texts_add(&finding->notes, "It has grown for the last %s of the file.",
				    format_duration(end - trend->started_at).text);
	if (trend->verdict == VERDICT_PLATEAU && !file->is_dated)
		result |= texts_add(
			&finding->notes, "It levelled off %s after the first row.",
			format_duration(trend->levelled_off_at - file->samples[0].time).text);
	return result < 0 ? -ENOMEM : 0;
}

int trend_file_judge(const struct trend_file *file, const struct trend_file_options *options,
		     struct finding *finding)
{
	const struct sample *last = &file->samples[file->count - 1];
	double limit = options->limit	  ? (double)options->limit
		       : file->is_percent ? NOMINAL_WHOLE
					  : NAN;
	double scale = file->is_percent ? limit / 100 : 1;
	struct trend_rules rules = { options->min_span, find_rounding(file) * scale };
	AUTO(series_free) struct series *series = NULL;
	struct trend trend;
	int result = series_new(&series);

	if (result == 0)
		result = fill_series(file, scale, series);
	if (result < 0)
		return result;
	series_judge(series, &rules, &trend);
	finding->subject.type = SUBJECT_SERIES;
	finding->verdict = trend.verdict;
	finding->span_seconds = last->time - file->samples[0].time;
	finding->seconds_needed = trend.seconds_needed;
	finding->time = file->is_dated ? last->time : NAN;
	finding->levelled_off_at = file->is_dated ? trend.levelled_off_at : NAN;
	if (trend.growing && trend.bytes_per_second > 0 && !isnan(limit))
		finding->seconds_to_limit =
			fmax(limit - last->bytes * scale, 0) / trend.bytes_per_second;
	result = add_notes(file, &trend, options->min_span, finding);
	if (result < 0)
		return result;
	if (file->is_percent && !options->limit)
		return texts_add(&finding->notes,
				 "Now %.3g%%, changing by %+.2g points a day. For bytes, give the "
				 "whole with --limit.",
				 last->bytes, trend.bytes_per_second / scale * 86400);
	finding->bytes = (uint64_t)fmin(last->bytes * scale, 0x1p62);
	finding->growth_bytes_per_second = trend.bytes_per_second;
	finding->limit_bytes = options->limit;
	finding->limit_used_bytes = options->limit ? finding->bytes : 0;
	return series_outline(series, CHART_POINTS, &finding->history, &finding->history_count);
}
