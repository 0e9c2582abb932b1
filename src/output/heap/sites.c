#include "output/heap/print.h"

#include <math.h>
#include <string.h>

#define LEAST_GROWING 0.01 /* of the heap's growth, for a path to be blamed */

/* What ends at a branch, and does not go on to one below it. */
struct remainder {
	double bytes, bytes_per_second;
};

static int add_frame(struct site *site, const char *name, const char *file)
{
	struct frame *frame = ARRAY_APPEND(site->frames, site->frame_count);

	if (!frame)
		return -ENOMEM;
	frame->function = strdup(name);
	frame->file = file ? strdup(file) : NULL;
	return frame->function ? 0 : -ENOMEM;
}

/* `number` counts from 1; 0 is for what lies under no branch. */
static int add_site(struct finding *finding, uint32_t number, struct remainder remainder)
{
	const struct census *heap = &finding->heap;
	struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);
	bool leaks = finding->verdict == VERDICT_LEAK &&
		     remainder.bytes_per_second >= LEAST_GROWING * heap->live_bytes_per_second;
	int result = 0;

	if (!site)
		return -ENOMEM;
	*site = (struct site){ SOURCE_CENSUS, leaks ? ROLE_LEAK : ROLE_BOUNDED,
			       .bytes = (uint64_t)fmin(remainder.bytes, 0x1p62),
			       .count = number ? heap->tree[number - 1].count : 0,
			       .bytes_per_second = leaks ? remainder.bytes_per_second : 0 };
	if (!number)
		return add_frame(site, "(smaller holders)", NULL);
	for (; number && result == 0; number = heap->tree[number - 1].parent)
		result = add_frame(site, phrase_branch(&heap->tree[number - 1]).text,
				   heap->tree[number - 1].place);
	return result;
}

static int put_paths(struct finding *finding)
{
	const struct census *heap = &finding->heap;
	AUTO(free) struct remainder *left = calloc(heap->branch_count + 1, sizeof(*left));
	int result = 0;

	if (!left)
		return -ENOMEM;
	left[0] = (struct remainder){ (double)heap->live_bytes, heap->live_bytes_per_second };
	for (size_t i = 0; i < heap->branch_count; i++) {
		const struct branch *branch = &heap->tree[i];
		double rate = isfinite(branch->bytes_per_second) ? branch->bytes_per_second : 0;

		left[i + 1] = (struct remainder){ (double)branch->bytes, rate };
		left[branch->parent].bytes -= (double)branch->bytes;
		left[branch->parent].bytes_per_second -= rate;
	}
	for (uint32_t i = 0; result == 0 && i <= heap->branch_count; i++)
		if (left[i].bytes > 0)
			result = add_site(finding, i, left[i]);
	return result;
}

/* A log has no room for the tree. */
static int put_holders(struct finding *finding)
{
	for (size_t i = 0; i < finding->holder_count; i++) {
		const struct holder *holder = &finding->holders[i];
		struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);
		bool leaks = finding->verdict == VERDICT_LEAK && holder->bytes_per_second > 0;

		if (!site)
			return -ENOMEM;
		*site = (struct site){ SOURCE_CENSUS, leaks ? ROLE_LEAK : ROLE_BOUNDED,
				       .bytes = holder->bytes, .count = holder->count,
				       .bytes_per_second = leaks ? holder->bytes_per_second : 0 };
		if (add_frame(site, holder->path ?: "(unnamed)", holder->place) < 0)
			return -ENOMEM;
	}
	return 0;
}

int report_put_paths_for_sites(struct report *report)
{
	for (size_t index = 0; index < report->finding_count; index++) {
		struct finding *finding = &report->findings[index];
		bool blames_site = false;

		for (size_t i = 0; i < finding->site_count; i++)
			blames_site |= finding->sites[i].role == ROLE_LEAK;
		if (!finding_is_of_heap(finding) || blames_site ||
		    finding->heap.branch_count + finding->holder_count == 0)
			continue;
		while (finding->site_count > 0)
			site_clear(&finding->sites[--finding->site_count]);
		if ((finding->heap.branch_count ? put_paths : put_holders)(finding) < 0)
			return -ENOMEM;
	}
	return 0;
}
