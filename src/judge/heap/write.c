#include "judge/heap/heap.h"
#include "judge/thresholds.h"
#include "model/holders.h"
#include "model/shape_table.h"

#include <string.h>

#define MOST_TYPES 50
#define LEAST_BRANCH_SHARE 0.005
#define CHART_SAMPLES 96

static int write_census(const struct heap_ruling *heap, const struct evidence *evidence,
			struct census *census)
{
	const struct heap_record *record = evidence->heap;
	const struct heap_level *level = &record->signals.pools[HEAP_POOL_OBJECTS];
	size_t count = record->census_count;

	census_clear(census);
	if (count > 0)
		return census_compare(record->censuses + heap->first_census,
				      count - heap->first_census, census);
	if (!record->runtime || (!level->live_bytes && heap->pool == HEAP_POOL_OBJECTS))
		return 0;
	census->live_bytes = level->live_bytes;
	census->limit_bytes = level->limit_bytes;
	if (heap->pool == HEAP_POOL_OBJECTS && (heap->trend.growing || isfinite(heap->most_rate)))
		census->live_bytes_per_second = heap->trend.bytes_per_second;
	census->runtime = strdup(record->runtime);
	return census->runtime ? 0 : -ENOMEM;
}

/* The heap's come first. Where they explain its growth, a scan of native memory has only found the
 * same objects by the runtime's own roots. */
static int write_holders(enum ranking ranking, bool replaces, struct finding *finding)
{
	struct holder *native = TAKE(finding->holders);
	size_t count = TAKE_AND_SET(finding->holder_count, 0);
	int result = finding_add_holders(finding, ranking);

	for (size_t i = 0; i < count; i++) {
		struct holder *kept =
			replaces ? NULL : ARRAY_APPEND(finding->holders, finding->holder_count);

		if (kept)
			*kept = native[i];
		else
			shape_clear(&holder_shape, &native[i]);
	}
	free(native);
	return result;
}

static int write_history(const struct heap_ruling *heap, const struct evidence *evidence,
			 struct finding *finding)
{
	const struct heap_record *record = evidence->heap;
	int result = 0;

	free(TAKE(finding->history));
	finding->history_count = 0;
	if (heap->pool != HEAP_POOL_OBJECTS || !(finding->heap.live_bytes_per_second > 0) ||
	    record->census_count < 2) {
		if (evidence->pools[heap->pool])
			result = series_outline(evidence->pools[heap->pool], CHART_SAMPLES,
						&finding->history, &finding->history_count);
		for (size_t i = 0; i < finding->history_count; i++)
			finding->history[i].time += evidence->to_wall;
		return result;
	}
	for (size_t i = 0; i < record->census_count; i++) {
		const struct census *census = &record->censuses[i];

		if (!census->partial && ARRAY_APPEND(finding->history, finding->history_count))
			finding->history[finding->history_count - 1] =
				(struct sample){ census->time, (double)census->live_bytes };
	}
	return 0;
}

static int write_lead(const struct heap_ruling *heap, const struct evidence *evidence,
		      struct finding *finding)
{
	const struct heap_level *pools = evidence->heap->signals.pools;
	struct census *census = &finding->heap;

	census->leads = true;
	census->pool = heap->pool;
	census->pool_bytes =
		heap->pool == HEAP_POOL_OBJECTS ? census->live_bytes : pools[heap->pool].live_bytes;
	if (finding->verdict == VERDICT_LEAK && heap->explained > 0)
		finding->explained = fmin(1, fmax(finding->explained, heap->explained));
	if (heap->seconds_to_limit <= finding->seconds_to_limit) {
		census->meets_limit = true;
		census->limit_pool = heap->limit_pool;
		finding->limit_bytes = pools[heap->limit_pool].limit_bytes;
		finding->limit_used_bytes = heap->limit_pool == HEAP_POOL_OBJECTS
						    ? census->live_bytes - census->outside_bytes
						    : pools[heap->limit_pool].live_bytes;
		free(TAKE(finding->limit_name));
		remarks_remove(&finding->notes, "kubelet_evicts");
	}
	return write_history(heap, evidence, finding);
}

static bool has_own_frame(const struct site *site)
{
	for (size_t i = 0; i < site->frame_count; i++)
		if (site->frames[i].own)
			return true;
	return false;
}

/* The collector's and the compiler's stacks are no hint, nor is who first touched a page of
 * garbage. Beside a named holder, only a site that has a fair part of the growth says anything. */
static bool is_idle(const struct site *site, const struct finding *finding,
		    enum heap_bearing bearing, bool is_named)
{
	if (site->source == SOURCE_GO_HEAP)
		return false;
	if (site->role == ROLE_LEAK)
		return is_named && site->bytes_per_second <
					   MINOR_MANAGED_SHARE * finding->growth_bytes_per_second;
	if (bearing == HEAP_LEADS)
		return is_named || site->role == ROLE_BOUNDED || !has_own_frame(site);
	if (has_own_frame(site))
		return bearing == HEAP_INNOCENT && site->source == SOURCE_FAULT &&
		       finding->verdict != VERDICT_LEAK;
	return site->source != SOURCE_MALLOC ||
	       (site->role == ROLE_HINT &&
		site->bytes_per_second < PARTS_SHARE * finding->growth_bytes_per_second);
}

static void drop_idle_sites(enum heap_bearing bearing, bool is_named, struct finding *finding)
{
	size_t kept = 0;

	for (size_t i = 0; i < finding->site_count; i++) {
		if (is_idle(&finding->sites[i], finding, bearing, is_named))
			site_clear(&finding->sites[i]);
		else
			finding->sites[kept++] = finding->sites[i];
	}
	finding->omitted_sites += finding->site_count - kept;
	finding->site_count = kept;
}

/* Without Go's profile, pages are all that says where its objects are made, and a stripped
 * program's holder is only an address. */
static bool names_code(const struct finding *finding)
{
	return finding->holder_count > 0 && finding->holders[0].root != STEP_RUNTIME &&
	       !remarks_find(&finding->blind_spots, "go_sampling_off") &&
	       !remarks_find(&finding->blind_spots, "go_profile_unrecognised");
}

static int write_remarks(const struct heap_ruling *heap, enum heap_bearing bearing,
			 const struct heap_record *record, struct finding *finding)
{
	const struct census *census = &finding->heap;
	int result = 0;

	if (heap->is_full)
		result = REMARK(&finding->notes, "heap_is_full");
	if (bearing == HEAP_INNOCENT && (finding->growing || finding->verdict == VERDICT_LEAK))
		result = result
				 ?: REMARK(&finding->notes, "live_heap_is_flat",
					   record->keeps_garbage);
	if (census->partial)
		result = result
				 ?: REMARK(&finding->blind_spots, "census_partial", census->objects,
					   census->partial - CUT_OBJECTS);
	if (record->is_unreadable)
		result = result ?: REMARK(&finding->blind_spots, "heap_unreadable");
	else if (bearing == HEAP_UNSEEN && !isfinite(heap->most_rate))
		result = result ?: REMARK(&finding->blind_spots, "heap_unsettled");
	return result;
}

int heap_write(const struct heap_ruling *heap, enum heap_bearing bearing,
	       const struct evidence *evidence, struct finding *finding)
{
	bool leads = bearing == HEAP_LEADS, of_objects = heap->pool == HEAP_POOL_OBJECTS;
	bool explains = leads && heap->explained >= CONFIRMING_SHARE;
	int result = write_census(heap, evidence, &finding->heap);

	if (result == 0 && of_objects && finding->heap.live_bytes_per_second > 0 &&
	    (leads || heap->trend.verdict == VERDICT_LEAK) && !(heap->is_full && !explains))
		result = write_holders(BY_GROWTH, explains, finding);
	else if (result == 0 && ((leads && of_objects) || heap->is_full))
		result = write_holders(BY_SIZE, false, finding);
	if (result == 0 && leads)
		result = write_lead(heap, evidence, finding);
	if (!evidence->heap->is_unreadable)
		drop_idle_sites(bearing, explains && names_code(finding), finding);
	return result ?: census_trim(&finding->heap, MOST_TYPES, LEAST_BRANCH_SHARE)
			 ?: write_remarks(heap, bearing, evidence->heap, finding);
}
