#include "judge/heap/censuses.h"

#include "judge/thresholds.h"
#include "model/holders.h"

struct course_of {
	struct sample points[MOST_CENSUSES];
	size_t count;
};

static double span_of(const struct course_of *course)
{
	return course->points[course->count - 1].time - course->points[0].time;
}

static double slope_of(const struct course_of *course, size_t first, size_t end)
{
	return line_fit(course->points + first, end - first).slope;
}

/* Whether it has lost much of its pace, as a warm-up does, or has stopped. */
static bool is_slowing(const struct course_of *course)
{
	size_t count = course->count, middle = (count - 1) / 2;

	return count > 2 &&
	       (slope_of(course, middle, count) <
			CENSUS_KEPT_PACE * slope_of(course, 0, middle + 1) ||
		slope_of(course, count - 2, count) < STILL_PACE * slope_of(course, 0, count));
}

static bool is_steady(const struct course_of *course)
{
	static const double clarities[] = CENSUS_CLARITIES;
	struct line line = line_fit(course->points, course->count);
	size_t falls = 0, count = course->count;

	for (size_t i = 1; i < count; i++)
		falls += course->points[i].bytes <= course->points[i - 1].bytes;
	return count >= FEWEST_CENSUSES && falls <= count / CENSUSES_FOR_A_FALL &&
	       line.slope > clarities[MIN(count - FEWEST_CENSUSES, COUNT(clarities) - 1)] *
				    line.slope_error &&
	       slope_of(course, 0, (count + 1) / 2) >= HALF_PACE * line.slope &&
	       !is_slowing(course);
}

/* Compiled code and hidden classes pile up for hours in a healthy process. */
static double own_bytes(const struct census *census)
{
	double bytes = (double)census->live_bytes;

	for (size_t i = 0; i < census->type_count; i++)
		bytes -= census->types[i].of_runtime ? (double)census->types[i].bytes : 0;
	return bytes;
}

/* Of the holder with this key, or for 0, of all that is the program's own. */
static int follow(const struct census *censuses, size_t count, uint64_t key,
		  struct course_of *course)
{
	course->count = 0;
	for (const struct census *census = censuses; census < censuses + count; census++) {
		double bytes = key ? census_bytes_at(census, key) : own_bytes(census);

		if (isnan(bytes))
			return -ENOMEM;
		if (!census->partial && course->count < MOST_CENSUSES)
			course->points[course->count++] = (struct sample){ census->time, bytes };
	}
	return 0;
}

static bool is_creep(double rate, double gain, double size)
{
	return gain < LEAST_HEAP_GAIN ||
	       (rate < CREEP_RATE && gain < CREEP_BYTES && gain < CREEP_SHARE * size);
}

/* Requests in flight shake the total, so one holder that climbs steadily is enough, provided that
 * it is not merely taking objects over from another. */
static int find_steady_holders(const struct census *censuses, size_t count, double *rate,
			       struct heap_ruling *heap)
{
	CLEARED(finding) struct finding finding = { 0 };
	double held = 0;

	*rate = 0;
	if (census_compare(censuses, count, &finding.heap) < 0 ||
	    finding_add_holders(&finding, BY_GROWTH) < 0)
		return -ENOMEM;
	for (size_t i = 0; i < finding.holder_count; i++) {
		const struct holder *holder = &finding.holders[i];
		struct course_of course;

		if (follow(censuses, count, holder->key, &course) < 0)
			return -ENOMEM;
		held += holder->bytes_per_second;
		if (is_steady(&course) &&
		    holder->bytes_per_second >= MOST_SHARE * slope_of(&course, 0, course.count))
			*rate += holder->bytes_per_second;
	}
	heap->explained = held > 0 ? held / finding.heap.live_bytes_per_second : 0;
	heap->trend.bytes_per_second = finding.heap.live_bytes_per_second;
	return 0;
}

static void judge_level(const struct course_of *own, double min_span, struct heap_ruling *heap)
{
	size_t middle = (own->count - 1) / 2;
	struct line line = line_fit(own->points, own->count);
	double span = span_of(own), size = own->points[own->count - 1].bytes;
	double least = fmax(LEAST_HEAP_GAIN, LEAST_HEAP_SHARE * size);
	double flat_for = own->points[own->count - 1].time - own->points[middle].time;
	struct trend *trend = &heap->trend;

	if (span < MOST_SHARE * min_span) {
		trend->seconds_needed = min_span - span;
		trend->rises = line.slope * span > least;
	} else if (line.slope * span <= least ||
		   (own->count >= FEWEST_CENSUSES && line.slope < line.slope_error / 2)) {
		trend->verdict = VERDICT_STABLE;
	} else if (own->count >= FEWEST_CENSUSES &&
		   slope_of(own, middle, own->count) * flat_for <= least / 2) {
		trend->verdict =
			flat_for >= LEAST_PLATEAU_SECONDS ? VERDICT_PLATEAU : VERDICT_UNDECIDED;
		trend->levelled_off_at = own->points[middle].time;
		trend->bytes_per_second = slope_of(own, middle, own->count);
		heap->most_rate = least / flat_for;
	} else {
		trend->rises =
			!is_slowing(own) && (own->count == 2 || line.slope > 2 * line.slope_error);
	}
}

static int judge_from(const struct heap_record *record, size_t first, double min_span,
		      struct heap_ruling *heap)
{
	const struct census *censuses = record->censuses + first;
	size_t count = record->census_count - first;
	double held_steadily, span, rate, size;
	struct course_of own;
	struct line line;

	if (follow(censuses, count, 0, &own) < 0 || own.count < 2 || censuses[count - 1].partial)
		return -ENODATA;
	heap->first_census = first;
	heap->trend = (struct trend){ VERDICT_UNDECIDED, 0, NAN, NAN, NAN };
	if (find_steady_holders(censuses, count, &held_steadily, heap) < 0)
		return -ENOMEM;
	line = line_fit(own.points, own.count);
	span = span_of(&own);
	size = own.points[own.count - 1].bytes;
	rate = heap->trend.bytes_per_second;
	heap->most_rate = fmax(line.slope, 0) + (own.count > 2 ? 2 * line.slope_error : 0);
	if (span >= min_span && held_steadily > 0 &&
	    held_steadily >= CONFIRMING_SHARE * line.slope &&
	    held_steadily * span >= LEAST_HELD_GAIN)
		heap->trend = trend_of_growth(!is_creep(held_steadily, held_steadily * span, size),
					      own.points[0].time, rate);
	else if (span >= min_span && rate > 0 && is_steady(&own) &&
		 !is_creep(line.slope, line.slope * span, size))
		heap->trend = trend_of_growth(heap->explained >= CONFIRMING_SHARE ||
						      size >= LASTING_FACTOR * own.points[0].bytes,
					      own.points[0].time, rate);
	else
		judge_level(&own, min_span, heap);
	return 0;
}

/* A warm-up or a quiet start hides a later climb, so the later half is judged by itself too. */
int censuses_judge(const struct heap_record *record, double min_span, struct heap_ruling *heap)
{
	size_t count = record->census_count;
	int result = count < 2 ? -ENODATA : judge_from(record, 0, min_span, heap);
	struct heap_ruling later = *heap;

	if (result < 0 || heap->trend.verdict == VERDICT_LEAK || count <= FEWEST_CENSUSES + 1)
		return result;
	result = judge_from(record, MIN(count / 2, count - FEWEST_CENSUSES - 1), min_span, &later);
	if (result == 0 && later.trend.steady &&
	    (later.trend.verdict == VERDICT_LEAK || !heap->trend.steady))
		*heap = later;
	return result == -ENOMEM ? result : 0;
}
