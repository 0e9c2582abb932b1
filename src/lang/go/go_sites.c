/* Turns Go's heap profile into sites. One sample stands for half a mebibyte, so a site is blamed
 * only when many agree, and one that cannot be cleared stays a hint. */
#include "lang/go/go.h"

#include <math.h>
#include <string.h>

#define LARGE_SHARE 0.05  /* of the live heap: such a site is cleared only by evidence */
#define GROWTH_SHARE 0.25 /* of the process's growth: what a site must be able to explain */
#define LEAST_KEPT_SAMPLES 20
#define KEPT_FOR_EACH_FREED 50
#define UNSEEN_SAMPLES 3 /* how many may be due, 1 time in 20, when none came */

struct judged {
	const struct go_site *site;
	struct growth growth;
	enum role role;
	double bytes;
	const char *reason;
};

static double read_span(const struct go_heap *heap)
{
	return heap->last_read_at - heap->first_read_at;
}

static bool has_collections(const struct go_heap *heap)
{
	return heap->total.collected.count >= 3 &&
	       growth_judge(&heap->total.collected).span >= read_span(heap) / 3;
}

/* For such a site, what it has allocated since the last collection is as good as live. */
static bool keeps_everything(const struct go_site *site)
{
	return site->now.live_samples >= LEAST_KEPT_SAMPLES &&
	       site->now.live_samples >= KEPT_FOR_EACH_FREED * site->now.freed_samples;
}

/* Published counts lag, and would not show that a site has stopped. */
static bool still_allocates(const struct go_heap *heap, const struct judged *judged)
{
	const struct growth_point *live = &judged->site->now.collected;
	double quiet = heap->last_read_at - judged->site->last_allocated_at;
	double usual_gap = live->chance / live->size / judged->growth.per_second;

	return quiet <= MIN(2 + 5 * usual_gap, read_span(heap) / 2);
}

/* Growth that other sites make up for is memory changing hands. */
static bool heap_rose_with(const struct go_heap *heap, const struct growth *growth)
{
	return growth_judge(&heap->total.collected).per_second > GROWTH_SHARE * growth->per_second;
}

static void judge_role(const struct go_heap *heap, const struct finding *finding,
		       struct judged *judged)
{
	const struct growth *growth = &judged->growth;
	bool collections = has_collections(heap);
	bool large = judged->bytes >= LARGE_SHARE * heap->total.now.collected.size;
	double most = growth->per_second +
		      MAX(growth->error, UNSEEN_SAMPLES * (double)heap->rate / growth->span);

	judged->role = ROLE_HINT;
	if (growth->steady && still_allocates(heap, judged) &&
	    (!collections || heap_rose_with(heap, growth))) {
		judged->role = ROLE_LEAK;
		judged->reason = keeps_everything(judged->site)
					 ? "It goes on allocating, and next to nothing that it "
					   "allocated has ever been freed."
					 : "It grew from one collection to the next.";
	} else if (growth->rose) {
		judged->reason = "It grew, but not surely or steadily enough to blame.";
	} else if (isnan(growth->per_second)) {
		judged->reason = "Go collected too seldom during the trace to tell if it grows.";
	} else if (large && finding->verdict == VERDICT_LEAK &&
		   most >= GROWTH_SHARE * finding->growth_bytes_per_second) {
		judged->reason = "Go's samples are too coarse to rule out slow growth here.";
	} else {
		judged->role = ROLE_BOUNDED;
		judged->reason = "Its samples show no growth.";
	}
}

static struct judged judge(const struct go_heap *heap, const struct finding *finding,
			   const struct go_site *site)
{
	struct judged judged = { site, { 0, NAN, NAN }, .bytes = site->now.collected.size };

	if (has_collections(heap))
		judged.growth = growth_judge(&site->collected);
	if (keeps_everything(site) && (!has_collections(heap) || judged.growth.rose))
		judged.growth = growth_judge(&site->arrived);
	if (heap->published[0] == 0)
		judged.bytes = site->now.arrived.size;
	judge_role(heap, finding, &judged);
	return judged;
}

static int leaks_then_largest(const void *left, const void *right)
{
	const struct judged *a = left, *b = right;

	if ((a->role == ROLE_LEAK) != (b->role == ROLE_LEAK))
		return a->role == ROLE_LEAK ? -1 : 1;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Go records an address for each inlined call too, so each stands for its innermost frame alone. */
static int add_frames(struct modules *modules, const struct go_site *from, struct site *site)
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
	/* Until 1.23 Go kept 32 frames, and since then 128. */
	site->truncated =
		(from->depth == 32 || from->depth >= 128) &&
		!text_starts_with(site->frames[from->depth - 1].function ?: "", "runtime.goexit");
	return 0;
}

static uint64_t whole(double number)
{
	return (uint64_t)MIN(number + 0.5, (double)(1ULL << 56));
}

static int add_site(const struct go_heap *heap, struct modules *modules,
		    const struct judged *judged, struct finding *finding)
{
	const struct go_tally *now = &judged->site->now;
	struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);
	bool rose = judged->growth.rose, collected = heap->published[0] > 0;
	double percent = 100 * judged->bytes / MAX(1, heap->total.now.collected.size);

	if (!site)
		return -ENOMEM;
	*site = (struct site){
		.source = SOURCE_GO_HEAP,
		.role = judged->role,
		.estimated = heap->rate != 1,
		.bytes = whole(judged->bytes),
		.count = whole(collected ? now->blocks : now->allocations),
		.allocations = whole(now->allocations),
		.frees = whole(now->frees),
		.smallest = now->smallest,
		.largest = now->largest,
		.bytes_per_second = rose ? judged->growth.per_second : 0,
		.bytes_per_second_error = rose ? judged->growth.error : NAN,
		.oldest_seconds = NAN,
	};
	int result =
		collected
			? remarks_add_sentence(
				  &site->note, "It holds %s%.0f%% of Go's live heap. %s",
				  percent < 1 ? "under " : "", MAX(1, percent), judged->reason)
			: remarks_add_sentence(&site->note,
					       "Go has not collected yet, so this may be garbage.");
	return result == 0 ? add_frames(modules, judged->site, site) : -ENOMEM;
}

static int add_sites(const struct go_heap *heap, struct modules *modules, struct finding *finding)
{
	AUTO(free) struct judged *all = calloc(heap->sites.count + 1, sizeof(*all));
	size_t count = 0, cursor = 0, others = 0;
	int result = 0;

	if (!all)
		return -ENOMEM;
	for (struct go_site **site; (site = table_next(&heap->sites, &cursor, NULL));) {
		all[count] = judge(heap, finding, *site);
		count += all[count].bytes > 0;
	}
	qsort(all, count, sizeof(*all), leaks_then_largest);
	for (size_t i = 0; result == 0 && i < count; i++) {
		finding->outstanding_bytes += whole(all[i].bytes);
		finding->outstanding_count += whole(all[i].site->now.blocks);
		if (all[i].role == ROLE_LEAK || others++ < GO_MOST_SHOWN)
			result = add_site(heap, modules, &all[i], finding);
		else
			finding->omitted_sites++;
	}
	return result;
}

static const char *why_unreadable(const struct go_heap *heap)
{
	if (heap->unrecognised)
		return "Go's heap profile is not where or as leakd expects it in this binary, so "
		       "stacks on Go's heap are only hints. net/http/pprof serves the profile.";
	if (!heap->rate_known)
		return "Go's heap profile was not read before the process ended.";
	if (heap->rate == 0)
		return "Go's heap sampling is off, as the linker leaves it when no profiler is "
		       "linked in, so stacks on Go's heap are only hints. Rebuild with import _ "
		       "\"net/http/pprof\", which opens no port of its own.";
	return NULL;
}

static int add_blind_spots(const struct go_heap *heap, struct remarks *blind_spots)
{
	int result = 0;

	if (heap->incomplete)
		result = texts_add(blind_spots,
				   "Part of Go's heap profile could not be read, or is beyond the "
				   "131,072 buckets and 4,096 live stacks that leakd follows.");
	if (result < 0 || has_collections(heap))
		return result;
	return texts_add(blind_spots,
			 "Go's heap profile settles only at collections, and too few came in %s to "
			 "compare. Go collects at least every 2 min: trace for 10 min.",
			 format_duration(read_span(heap)).text);
}

int go_heap_conclude(const struct go_heap *heap, const struct process *process,
		     struct finding *finding)
{
	const char *reason = why_unreadable(heap);
	struct growth total = growth_judge(&heap->total.collected);
	int result;

	if (reason)
		return texts_add(&finding->blind_spots, "%s", reason);
	result = add_sites(heap, process->modules, finding);
	if (result == 0 && heap->published[0] > 0)
		result = finding_add_counter(
			finding, "go_live_heap", true, heap->total.now.collected.size,
			fabs(total.per_second) <= total.error ? 0 : total.per_second);
	return result < 0 ? result : add_blind_spots(heap, &finding->blind_spots);
}
