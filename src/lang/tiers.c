/* Each time a JIT compiler recompiles a function its stacks change, and inlining drops frames from
 * them. One leak then looks like several sites that stopped and one that has just begun. They are
 * joined when their stacks agree, and the older ones filled the time before the newest at its pace.
 */
#include "lang/language.h"

#include <string.h>

#define PACE_TOLERANCE 1.5
#define LEAST_SPAN 8	  /* seconds, for a joined site to be blamed */
#define TOO_YOUNG 3	  /* seconds: a site's own role says nothing yet */
#define GROWTH_SHARE 0.25 /* of the process's growth, likewise */

static bool is_generated(const struct frame *frame)
{
	return frame->module && strcmp(frame->module, "[jit]") == 0;
}

static bool same_function(const struct frame *a, const struct frame *b)
{
	return strcmp(a->function ?: "", b->function ?: "") == 0;
}

/* How many native frames lie inside the innermost generated one; 0 if there is none. V8 enters
 * native code through different stubs from each tier, so those do not count. */
static size_t native_depth(const struct site *site)
{
	size_t depth = 0;

	while (depth < site->frame_count && !is_generated(&site->frames[depth]))
		depth++;
	if (depth == site->frame_count)
		return 0;
	while (depth > 0 && text_starts_with(site->frames[depth - 1].function ?: "", "Builtins_"))
		depth--;
	return depth;
}

static bool is_earlier_stack(const struct site *earlier, const struct site *later)
{
	size_t depth = native_depth(later), at = depth;

	if (depth == 0 || native_depth(earlier) < depth)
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

static bool keeps_blocks(const struct site *site)
{
	return site->source == SOURCE_MALLOC && site->bytes > 0 &&
	       10 * site->frees <= site->allocations;
}

static bool is_earlier_tier(const struct site *earlier, const struct site *later)
{
	return keeps_blocks(earlier) && earlier->oldest_seconds > later->oldest_seconds &&
	       earlier->smallest <= later->largest && later->smallest <= earlier->largest &&
	       is_earlier_stack(earlier, later);
}

/* The earlier tier that holds most, if together they lead up to `later` at its pace. */
static struct site *find_succession(struct finding *finding, const struct site *later)
{
	double bytes = 0, oldest = 0, pace;
	struct site *largest = NULL;

	for (struct site *earlier = finding->sites; earlier < finding->sites + finding->site_count;
	     earlier++) {
		if (!is_earlier_tier(earlier, later))
			continue;
		bytes += (double)earlier->bytes;
		oldest = MAX(oldest, earlier->oldest_seconds);
		largest = largest && largest->bytes >= earlier->bytes ? largest : earlier;
	}
	if (!largest)
		return NULL;
	pace = bytes / (oldest - later->oldest_seconds) /
	       ((double)later->bytes / later->oldest_seconds);
	return pace < PACE_TOLERANCE && pace > 1 / PACE_TOLERANCE ? largest : NULL;
}

static void join(struct finding *finding, struct site *later, struct site *largest)
{
	const struct site before = *later;
	struct frame *frames = largest->frames;
	size_t frame_count = largest->frame_count;
	double rate;

	for (struct site *earlier = finding->sites; earlier < finding->sites + finding->site_count;
	     earlier++) {
		if (earlier == later || !is_earlier_tier(earlier, &before))
			continue;
		later->role = earlier->role == ROLE_LEAK ? ROLE_LEAK : later->role;
		later->estimated |= earlier->estimated;
		later->bytes += TAKE_AND_SET(earlier->bytes, 0);
		later->count += TAKE_AND_SET(earlier->count, 0);
		later->allocations += earlier->allocations;
		later->frees += earlier->frees;
		later->smallest = MIN(later->smallest, earlier->smallest);
		later->largest = MAX(later->largest, earlier->largest);
		later->oldest_seconds = MAX(later->oldest_seconds, earlier->oldest_seconds);
		if (later->reachability == REACHABILITY_UNKNOWN) {
			later->reachability = earlier->reachability;
			later->held_by = later->held_by ?: TAKE(earlier->held_by);
		}
	}
	largest->frames = TAKE_AND_SET(later->frames, frames);
	largest->frame_count = TAKE_AND_SET(later->frame_count, frame_count);
	rate = (double)later->bytes / later->oldest_seconds;
	later->bytes_per_second = rate;
	if (finding->verdict == VERDICT_LEAK && later->oldest_seconds >= LEAST_SPAN &&
	    rate >= GROWTH_SHARE * finding->growth_bytes_per_second)
		later->role = ROLE_LEAK;
	later->role = MAX(later->role, ROLE_HINT);
	remarks_clear(&later->note);
	remarks_add_sentence(&later->note,
			     "This path was recompiled during the trace. Its forms are counted "
			     "together, under the stack that it had before.");
}

static bool was_joined(const struct site *site)
{
	return site->source == SOURCE_MALLOC && site->bytes == 0 && site->count == 0;
}

void finding_join_tiers(struct finding *finding)
{
	for (struct site *later = finding->sites; later < finding->sites + finding->site_count;
	     later++) {
		bool growing = later->role != ROLE_BOUNDED || later->oldest_seconds < TOO_YOUNG;
		struct site *largest =
			growing && keeps_blocks(later) ? find_succession(finding, later) : NULL;

		if (largest)
			join(finding, later, largest);
	}
	finding_drop_sites(finding, was_joined);
}
