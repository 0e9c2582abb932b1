/* Each time a JIT compiler recompiles a function its stacks change, and inlining drops frames from
 * them. One leak then looks like several sites that stopped and one that has just begun. They are
 * joined when their stacks agree, and the older ones filled the time before the newest at its pace.
 */
#include "lang/language.h"

#include <string.h>

#define PACE_TOLERANCE 1.5
#define LEAST_SPAN 8 /* seconds, for a joined site to count as growing */
#define TOO_YOUNG 3  /* seconds: a site's own course says nothing yet */

static bool is_generated(const struct frame *frame)
{
	return frame->module && strcmp(frame->module, "[jit]") == 0;
}

static bool same_function(const struct frame *a, const struct frame *b)
{
	return strcmp(a->function ?: "", b->function ?: "") == 0;
}

/* How many native frames lie inside the innermost generated one; 0 if there is none. Each tier
 * enters native code through stubs of its own, so those do not count. */
static size_t native_depth(const struct site_evidence *site, const char *stubs)
{
	size_t depth = 0;

	while (depth < site->frame_count && !is_generated(&site->frames[depth]))
		depth++;
	if (depth == site->frame_count)
		return 0;
	while (stubs && depth > 0 &&
	       text_starts_with(site->frames[depth - 1].function ?: "", stubs))
		depth--;
	return depth;
}

static bool is_earlier_stack(const struct site_evidence *earlier, const struct site_evidence *later,
			     const char *stubs)
{
	size_t depth = native_depth(later, stubs), at = depth;

	if (depth == 0 || native_depth(earlier, stubs) < depth)
		return false;
	for (size_t i = 0; i < depth; i++)
		if (!same_function(&earlier->frames[i], &later->frames[i]))
			return false;
	for (const struct frame *frame = later->frames + depth;
	     frame < later->frames + later->frame_count; frame++) {
		if (!is_generated(frame) || !frame->function)
			continue;
		while (at < earlier->frame_count && !same_function(&earlier->frames[at], frame))
			at++;
		if (at++ >= earlier->frame_count)
			return false;
	}
	return true;
}

static bool keeps_blocks(const struct site_evidence *site)
{
	return site->source == SOURCE_MALLOC && site->bytes > 0 &&
	       10 * site->frees <= site->allocations;
}

/* A group stands for its members here, or their blocks would count twice. */
static bool is_in_a_group(const struct trace_evidence *evidence, const struct site_evidence *site)
{
	for (size_t i = 0; site->group != 0 && i < evidence->site_count; i++)
		if (evidence->sites[i].merged && evidence->sites[i].stack == site->group)
			return true;
	return false;
}

static void drop_members(struct trace_evidence *evidence, const struct site_evidence *group)
{
	for (size_t i = 0; group->merged && i < evidence->site_count; i++)
		if (evidence->sites[i].group == group->stack)
			evidence->sites[i].bytes = evidence->sites[i].count = 0;
}

static bool is_earlier_tier(const struct site_evidence *earlier, const struct site_evidence *later,
			    const char *stubs)
{
	return keeps_blocks(earlier) && earlier->oldest > later->oldest &&
	       earlier->smallest <= later->largest && later->smallest <= earlier->largest &&
	       is_earlier_stack(earlier, later, stubs);
}

/* The earlier tier that holds most, if together they lead up to `later` at its pace. */
static struct site_evidence *find_succession(struct trace_evidence *evidence,
					     const struct site_evidence *later, const char *stubs)
{
	double bytes = 0, oldest = 0, pace;
	struct site_evidence *largest = NULL;

	for (struct site_evidence *earlier = evidence->sites;
	     earlier < evidence->sites + evidence->site_count; earlier++) {
		if (!is_earlier_tier(earlier, later, stubs) || is_in_a_group(evidence, earlier))
			continue;
		bytes += earlier->bytes;
		oldest = MAX(oldest, earlier->oldest);
		largest = largest && largest->bytes >= earlier->bytes ? largest : earlier;
	}
	if (!largest)
		return NULL;
	pace = bytes / (oldest - later->oldest) / (later->bytes / later->oldest);
	return pace < PACE_TOLERANCE && pace > 1 / PACE_TOLERANCE ? largest : NULL;
}

static int join(struct trace_evidence *evidence, struct site_evidence *later,
		struct site_evidence *largest, const char *stubs)
{
	const struct site_evidence before = *later;
	struct frame *frames = largest->frames;
	size_t frame_count = largest->frame_count;
	bool growing = later->course == COURSE_GROWING;

	for (struct site_evidence *earlier = evidence->sites;
	     earlier < evidence->sites + evidence->site_count; earlier++) {
		if (earlier == later || !is_earlier_tier(earlier, &before, stubs) ||
		    is_in_a_group(evidence, earlier))
			continue;
		drop_members(evidence, earlier);
		growing |= earlier->course == COURSE_GROWING;
		later->estimated |= earlier->estimated;
		later->bytes += TAKE_AND_SET(earlier->bytes, 0);
		later->count += TAKE_AND_SET(earlier->count, 0);
		later->allocations += earlier->allocations;
		later->frees += earlier->frees;
		later->smallest = MIN(later->smallest, earlier->smallest);
		later->largest = MAX(later->largest, earlier->largest);
		later->oldest = MAX(later->oldest, earlier->oldest);
		if (later->reachability == REACHABILITY_UNKNOWN) {
			later->reachability = earlier->reachability;
			later->held_by = TAKE_AND_SET(earlier->held_by, (struct remarks){ 0 });
			later->holdings = TAKE(earlier->holdings);
			later->holding_count = TAKE_AND_SET(earlier->holding_count, 0);
		}
	}
	largest->frames = TAKE_AND_SET(later->frames, frames);
	largest->frame_count = TAKE_AND_SET(later->frame_count, frame_count);
	later->rate = later->bytes / later->oldest;
	later->count_rate = later->count / later->oldest;
	later->course = growing || later->oldest >= LEAST_SPAN ? COURSE_GROWING : COURSE_UNCLEAR;
	later->doubt = later->course == COURSE_GROWING ? DOUBT_NONE : DOUBT_TOO_BRIEF;
	later->doubtful |= !growing; /* no part showed that by itself */
	return REMARK(&later->note, "recompiled");
}

int tiers_join(struct trace_evidence *evidence, const char *stubs)
{
	struct site_evidence *kept = evidence->sites, *end = kept + evidence->site_count;
	int result = 0;

	for (struct site_evidence *later = evidence->sites; result == 0 && later < end; later++) {
		bool growing = later->course != COURSE_BOUNDED || later->oldest < TOO_YOUNG;
		struct site_evidence *largest =
			growing && keeps_blocks(later) && !is_in_a_group(evidence, later)
				? find_succession(evidence, later, stubs)
				: NULL;

		if (largest)
			result = join(evidence, later, largest, stubs);
	}
	for (struct site_evidence *site = evidence->sites; site < end; site++) {
		if (site->source == SOURCE_MALLOC && site->bytes == 0 && site->count == 0)
			site_evidence_clear(site);
		else
			*kept++ = *site;
	}
	evidence->site_count = (size_t)(kept - evidence->sites);
	return result;
}
