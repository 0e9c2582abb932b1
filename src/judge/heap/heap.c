#include "judge/heap/heap.h"

#include "judge/heap/censuses.h"
#include "judge/thresholds.h"

static const struct census *last_census(const struct heap_record *record)
{
	const struct census *last =
		record->census_count ? &record->censuses[record->census_count - 1] : NULL;

	return last && !last->partial ? last : NULL;
}

/* A census knows better than the runtime, whose figure may be old or include garbage. */
static double room_in(const struct heap_record *record, enum heap_pool pool)
{
	const struct heap_level *level = &record->signals.pools[pool];
	const struct census *census = pool == HEAP_POOL_OBJECTS ? last_census(record) : NULL;
	uint64_t live = census ? census->live_bytes - census->outside_bytes : level->live_bytes;

	return level->limit_bytes ? fmax((double)level->limit_bytes - (double)live, 1) : 0;
}

/* Dead objects, classes and buffers all stay until a full collection, so a climb shows a leak only
 * once it has outlived a few. */
static struct trend judge_pool(const struct evidence *evidence, enum heap_pool pool)
{
	const struct series *series = evidence->pools[pool];
	struct trend_rules rules = { evidence->min_span, .room = room_in(evidence->heap, pool) };
	struct trend trend = { VERDICT_UNDECIDED, 0, NAN, NAN, NAN };

	if (!series || series->count == 0)
		return trend;
	series_review(series, &rules, &trend);
	if (trend.verdict == VERDICT_LEAK &&
	    evidence->heap->full_collections < CONVINCING_COLLECTIONS)
		trend.verdict = VERDICT_UNDECIDED;
	/* With no collection, the figure has had no chance to move. */
	if (pool == HEAP_POOL_OBJECTS && evidence->heap->full_collections == 0 &&
	    (trend.verdict == VERDICT_STABLE || trend.verdict == VERDICT_PLATEAU))
		trend.verdict = VERDICT_UNDECIDED;
	return trend;
}

static bool is_level(const struct trend *trend)
{
	return trend->verdict == VERDICT_STABLE || trend->verdict == VERDICT_PLATEAU;
}

static int judge_objects(const struct evidence *evidence, struct heap_ruling *heap)
{
	struct trend signalled = judge_pool(evidence, HEAP_POOL_OBJECTS);
	int result = censuses_judge(evidence->heap, evidence->min_span, heap);
	double to_wall = isnan(evidence->to_wall) ? 0 : evidence->to_wall;

	if (result == -ENODATA) {
		heap->trend = signalled;
		heap->most_rate =
			is_level(&signalled) ? fmax(signalled.bytes_per_second, 0) : INFINITY;
		return 0;
	}
	heap->trend.started_at -= to_wall;
	heap->trend.levelled_off_at -= to_wall;
	/* Censuses that are too few or too uneven may yet bear the runtime's own figures out. */
	if (heap->trend.verdict == VERDICT_UNDECIDED && signalled.steady &&
	    heap->trend.bytes_per_second >= MOST_SHARE * signalled.bytes_per_second)
		heap->trend = trend_of_growth(signalled.verdict == VERDICT_LEAK ||
						      (!heap->trend.steady && heap->trend.rises &&
						       heap->explained >= CONFIRMING_SHARE),
					      signalled.started_at, heap->trend.bytes_per_second);
	return result;
}

static void forecast(const struct heap_record *record, enum heap_pool pool, double rate,
		     struct heap_ruling *heap)
{
	double room = room_in(record, pool);

	if (room > 0 && rate > 0 && !(heap->seconds_to_limit <= room / rate)) {
		heap->seconds_to_limit = room / rate;
		heap->limit_pool = pool;
	}
}

/* Buffers that objects own count as live, but not against the heap's limit. */
static double inside_rate(const struct heap_record *record, const struct heap_ruling *heap)
{
	const struct census *last = last_census(record), *first;

	if (!last || last == (first = &record->censuses[heap->first_census]) || first->partial)
		return heap->trend.bytes_per_second;
	return heap->trend.bytes_per_second -
	       fmax(0, (double)last->outside_bytes - (double)first->outside_bytes) /
		       (last->time - first->time);
}

/* A heap that has run into its limit stops growing, and that is no plateau. */
static void weigh_fullness(const struct evidence *evidence, struct heap_ruling *heap)
{
	const struct heap_record *record = evidence->heap;
	const struct series *live = evidence->pools[HEAP_POOL_OBJECTS];
	double limit = (double)record->signals.pools[HEAP_POOL_OBJECTS].limit_bytes;
	double began = live ? series_first_time(live) : NAN;
	double gain = live ? series_gain_since(live, began) : 0;

	heap->is_full = limit > 0 && room_in(record, HEAP_POOL_OBJECTS) < FULL_HEAP_ROOM * limit &&
			(last_census(record) || record->full_collections >= CONVINCING_COLLECTIONS);
	if (!heap->is_full || heap->trend.verdict == VERDICT_LEAK)
		return;
	if (gain >= FULL_HEAP_ROOM * limit && series_last_time(live) - began >= evidence->min_span)
		heap->trend = trend_of_growth(true, began, gain / (series_last_time(live) - began));
	else if (heap->trend.steady)
		heap->trend.verdict = VERDICT_LEAK;
	else
		heap->trend.verdict = VERDICT_UNDECIDED;
}

static int gravity(const struct trend *trend)
{
	return trend->verdict == VERDICT_LEAK ? 2 : trend->growing;
}

int heap_judge(const struct evidence *evidence, struct heap_ruling *heap)
{
	*heap = (struct heap_ruling){ .most_rate = INFINITY, .seconds_to_limit = NAN };
	if (judge_objects(evidence, heap) < 0)
		return -ENOMEM;
	weigh_fullness(evidence, heap);
	if (heap->trend.growing)
		forecast(evidence->heap, HEAP_POOL_OBJECTS, inside_rate(evidence->heap, heap),
			 heap);
	for (enum heap_pool pool = HEAP_POOL_CLASSES; pool < HEAP_POOL_COUNT; pool++) {
		struct trend trend = judge_pool(evidence, pool);
		/* A census has counted the buffers that are live. */
		bool is_counted = pool == HEAP_POOL_BUFFERS && isfinite(heap->most_rate) &&
				  last_census(evidence->heap);

		if (!trend.steady || (is_counted && !heap->trend.growing))
			continue;
		forecast(evidence->heap, pool, trend.bytes_per_second, heap);
		if (!is_counted && gravity(&trend) > gravity(&heap->trend) &&
		    series_gain_since(evidence->pools[pool], trend.started_at) >= CREEP_BYTES) {
			heap->trend = trend;
			heap->pool = pool;
			heap->explained = 0;
		}
	}
	return 0;
}

/* The process's own limit counts where its size is seen to rise, or where the heap has none. */
static enum heap_bearing lead(const struct heap_ruling *heap, const struct evidence *evidence,
			      bool leaks, struct ruling *ruling)
{
	double rate = heap->trend.bytes_per_second;

	if (!ruling->trend.steady && rate > 0)
		ruling->seconds_to_limit = limit_seconds(&evidence->limit, rate);
	ruling->seconds_to_limit = fmin(ruling->seconds_to_limit, heap->seconds_to_limit);
	ruling->trend = trend_of_growth(
		leaks, fmin(heap->trend.started_at, ruling->trend.started_at), rate);
	ruling->kind = KIND_HEAP;
	return HEAP_LEADS;
}

/* A collector takes room for garbage early in a process's life, and only so much. */
static bool may_be_garbage(const struct evidence *evidence, const struct trend *size)
{
	const struct heap_record *record = evidence->heap;
	double seconds = series_last_time(evidence->sizes) - size->started_at;

	if (!record->keeps_garbage)
		return false;
	if (!record->most_used_bytes)
		return !(seconds >= LONGEST_HEAP_SIZING);
	return !(size->bytes_per_second * seconds >
		 GARBAGE_FACTOR * (double)record->most_used_bytes + GARBAGE_BYTES);
}

enum heap_bearing heap_weigh(const struct heap_ruling *heap, const struct evidence *evidence,
			     double native_rate, struct ruling *ruling)
{
	const struct trend *live = &heap->trend;
	struct trend *size = &ruling->trend;
	bool accounts = live->bytes_per_second >= LARGE_SHARE * size->bytes_per_second;
	/* A collector's tables grow a little along with the room that it takes. */
	bool is_native = native_rate >
			 (evidence->heap->keeps_garbage ? PARTS_SHARE * size->bytes_per_second : 0);

	if (size->verdict == VERDICT_LEAK && is_native &&
	    !(live->verdict == VERDICT_LEAK && live->bytes_per_second >= MOST_SHARE * native_rate))
		return HEAP_ASIDE;
	if (live->verdict == VERDICT_LEAK)
		return lead(heap, evidence, true, ruling);
	if (size->steady && live->rises && accounts)
		return lead(heap, evidence,
			    size->verdict == VERDICT_LEAK
				    ? live->steady || heap->explained >= CONFIRMING_SHARE
				    : !live->steady && heap->explained >= CONFIRMING_SHARE,
			    ruling);
	if (size->verdict == VERDICT_LEAK && may_be_garbage(evidence, size))
		size->verdict = VERDICT_UNDECIDED;
	if (size->rises && heap->most_rate < LARGE_SHARE * size->bytes_per_second &&
	    heap->pool == HEAP_POOL_OBJECTS && !heap->is_full) {
		ruling->kind = ruling->kind == KIND_HEAP ? KIND_UNKNOWN : ruling->kind;
		return HEAP_INNOCENT;
	}
	if (live->growing && size->verdict != VERDICT_LEAK)
		return lead(heap, evidence, false, ruling);
	if (is_level(live) || (!evidence->heap->keeps_garbage && !live->rises))
		return HEAP_ASIDE;
	if (is_level(size))
		*size = (struct trend){ VERDICT_UNDECIDED, size->bytes_per_second, NAN, NAN,
					live->seconds_needed };
	return HEAP_UNSEEN;
}
