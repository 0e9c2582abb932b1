/* Turns Go's heap profile into sites. One sample stands for half a mebibyte, so a site counts as
 * growing only when many agree, and a large one says how much they could hide. */
#include "lang/go/go.h"

#include <math.h>

#define LARGE_SHARE 0.05  /* of the live heap: such a site is cleared only by evidence */
#define GROWTH_SHARE 0.25 /* of a site's growth, which the whole heap must show too */
#define LEAST_KEPT_SAMPLES 20
#define MOST_NAMED 32 /* sites, apart from those that grow */
#define KEPT_FOR_EACH_FREED 50
#define UNSEEN_SAMPLES 3 /* how many may be due, 1 time in 20, when none came */

static double read_span(const struct go_heap *heap)
{
	return heap->last_read_at - heap->first_read_at;
}

static bool has_collections(const struct go_heap *heap)
{
	return heap->total.collected.looks >= 3 &&
	       population_change(&heap->total.collected).span >= read_span(heap) / 3;
}

/* For such a site, what it has allocated since the last collection is as good as live. */
static bool keeps_everything(const struct go_site *site)
{
	return site->now.live_samples >= LEAST_KEPT_SAMPLES &&
	       site->now.live_samples >= KEPT_FOR_EACH_FREED * site->now.freed_samples;
}

/* Published counts lag, and would not show that a site has stopped. */
static bool still_allocates(const struct go_heap *heap, const struct go_site *site, double rate)
{
	const struct headcount *live = &site->now.collected;
	double quiet = heap->last_read_at - site->last_allocated_at;
	double usual_gap = live->chance / live->size / rate;

	return quiet <= MIN(2 + 5 * usual_gap, read_span(heap) / 2);
}

/* Growth that other sites make up for is memory changing hands. */
static bool heap_rose_with(const struct go_heap *heap, double rate)
{
	return population_change(&heap->total.collected).per_second > GROWTH_SHARE * rate;
}

struct measured {
	const struct go_site *site;
	struct population_change growth;
	enum course course;
	double bytes;
};

static struct measured measure(const struct go_heap *heap, bool collections,
			       const struct go_site *site)
{
	struct measured measured = {
		site,
		{ 0, NAN, NAN },
		COURSE_BOUNDED,
		(heap->published[0] ? site->now.collected : site->now.arrived).size
	};
	struct population_change *growth = &measured.growth;

	if (collections)
		*growth = population_change(&site->collected);
	if (keeps_everything(site) && (!collections || growth->rose))
		*growth = population_change(&site->arrived);
	if (growth->steady && still_allocates(heap, site, growth->per_second) &&
	    (!collections || heap_rose_with(heap, growth->per_second)))
		measured.course = COURSE_GROWING;
	else if (growth->rose || isnan(growth->per_second))
		measured.course = COURSE_UNCLEAR;
	return measured;
}

static int growing_then_largest(const void *left, const void *right)
{
	const struct measured *a = left, *b = right;

	return keys_compare((double[]){ a->course == COURSE_GROWING, a->bytes },
			    (double[]){ b->course == COURSE_GROWING, b->bytes }, 2);
}

/* Go records an address for each inlined call too, so each stands for its innermost frame alone. */
static int add_frames(struct modules *modules, const struct go_site *from,
		      struct site_evidence *site)
{
	for (size_t i = 0; i < from->depth; i++) {
		struct site described = { 0 };
		int result = modules_describe(modules, &from->locations[i], 1, &described);
		struct frame *frame = result == 0 && described.frame_count > 0
					      ? ARRAY_APPEND(site->frames, site->frame_count)
					      : NULL;

		if (frame)
			*frame = TAKE_AND_SET(described.frames[0], (struct frame){ 0 });
		site_clear(&described);
		if (!frame)
			return result < 0 ? result : -ENOMEM;
	}
	site->truncated =
		from->truncated && from->depth > 0 &&
		!text_starts_with(site->frames[from->depth - 1].function ?: "", "runtime.goexit");
	return 0;
}

static uint64_t whole(double number)
{
	return (uint64_t)MIN(number + 0.5, (double)(1ULL << 56));
}

static const char *reason_of(const struct measured *measured)
{
	if (measured->course == COURSE_GROWING)
		return keeps_everything(measured->site) ? "go_never_frees" : "go_grew";
	if (measured->course == COURSE_BOUNDED)
		return "go_no_growth";
	return measured->growth.rose ? "go_grew_unevenly" : "go_collected_seldom";
}

static int add_site(const struct go_heap *heap, struct modules *modules,
		    const struct measured *measured, struct trace_evidence *evidence)
{
	const struct go_tally *now = &measured->site->now;
	const struct population_change *growth = &measured->growth;
	struct site_evidence *site = ARRAY_APPEND(evidence->sites, evidence->site_count);
	double share = measured->bytes / MAX(1, heap->total.now.collected.size);
	int result;

	if (!site)
		return -ENOMEM;
	*site = (struct site_evidence){
		.source = SOURCE_GO_HEAP,
		.course = measured->course,
		.estimated = heap->rate != 1,
		.bytes = measured->bytes,
		.count = heap->published[0] ? now->blocks : now->allocations,
		.allocations = whole(now->allocations),
		.frees = whole(now->frees),
		.smallest = now->smallest,
		.largest = now->largest,
		.rate = growth->rose ? growth->per_second : 0,
		.rate_error = growth->rose ? growth->error : NAN,
		.oldest = NAN,
		.named = true,
	};
	if (site->course == COURSE_BOUNDED && share >= LARGE_SHARE)
		site->unseen_rate =
			growth->per_second +
			MAX(growth->error, UNSEEN_SAMPLES * (double)heap->rate / growth->span);
	if (heap->published[0])
		result = REMARK(&site->note, "go_share", share < 0.01, MAX(0.01, share))
				 ?: REMARK(&site->note, reason_of(measured));
	else
		result = REMARK(&site->note, "go_uncollected");
	return result ?: add_frames(modules, measured->site, site);
}

static int add_sites(const struct go_heap *heap, struct modules *modules,
		     struct trace_evidence *evidence)
{
	AUTO(free) struct measured *all = calloc(heap->sites.count + 1, sizeof(*all));
	size_t count = 0, cursor = 0, others = 0;
	bool collections = has_collections(heap);
	int result = 0;

	if (!all)
		return -ENOMEM;
	for (const struct go_site *site; (site = table_next(&heap->sites, &cursor, NULL));) {
		all[count] = measure(heap, collections, site);
		count += all[count].bytes > 0;
	}
	qsort(all, count, sizeof(*all), growing_then_largest);
	for (size_t i = 0; result == 0 && i < count; i++) {
		if (all[i].course == COURSE_GROWING || others++ < MOST_NAMED) {
			result = add_site(heap, modules, &all[i], evidence);
			continue;
		}
		evidence->unlisted.sites++;
		evidence->unlisted.bytes += all[i].bytes;
		evidence->unlisted.count += all[i].site->now.blocks;
	}
	return result;
}

int go_heap_add_evidence(const struct go_heap *heap, const struct process *process,
			 struct trace_evidence *evidence)
{
	struct population_change total = population_change(&heap->total.collected);
	int result;

	if (heap->unrecognised)
		return REMARK(&evidence->blind_spots, "go_profile_unrecognised");
	if (heap->rate == 0)
		return REMARK(&evidence->blind_spots,
			      heap->rate_known ? "go_sampling_off" : "go_profile_unread");
	result = add_sites(heap, process->modules, evidence);
	if (result == 0 && heap->published[0] > 0)
		result = evidence_add_counter(
			evidence, "go_live_heap", true, heap->total.now.collected.size,
			fabs(total.per_second) <= total.error ? 0 : total.per_second);
	if (result == 0 && heap->incomplete)
		result = REMARK(&evidence->blind_spots, "go_profile_partial");
	if (result == 0 && !has_collections(heap))
		result = REMARK(&evidence->blind_spots, "go_few_collections", read_span(heap));
	return result;
}
