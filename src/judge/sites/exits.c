#include "judge/sites/exits.h"

#include "judge/thresholds.h"

static bool begins(const struct site_evidence *cut, const struct site_evidence *whole)
{
	for (size_t i = 0; i < cut->frame_count; i++)
		if (i >= whole->frame_count || cut->frames[i].offset != whole->frames[i].offset)
			return false;
	return !whole->truncated && whole->lost.count > 0;
}

/* A program can allocate faster than leakd learns its frames, and those stacks are cut short. They
 * join the one whole stack that they could be. */
static void join_cut_stack(struct hearing *hearing, struct site_evidence *cut)
{
	struct site_evidence *whole = NULL;

	FOR_EACH_CLAIM (claim, hearing) {
		if (!begins(cut, &claim->site))
			continue;
		if (whole)
			return;
		whole = &claim->site;
	}
	if (!whole)
		return;
	whole->lost.bytes += cut->lost.bytes;
	whole->lost.count += cut->lost.count;
	whole->allocations += cut->allocations;
	whole->frees += cut->frees;
	cut->bytes -= TAKE_AND_SET(cut->lost.bytes, 0);
	cut->count -= TAKE_AND_SET(cut->lost.count, 0);
}

static void blame_lost(struct claim *claim)
{
	struct site_evidence *site = &claim->site;

	site->reachability = REACHABILITY_LOST;
	if (claim->role == ROLE_LEAK)
		return;
	*claim = (struct claim){ *site, ROLE_LEAK };
	site->bytes = site->lost.bytes;
	site->count = site->lost.count;
	site->rate = 0;
	site->estimated = false;
}

int exits_judge(struct hearing *hearing, struct finding *finding)
{
	const struct exit_sight *sight = &hearing->trace->exit;
	struct cause *cause = &hearing->cause;
	double unsure = (double)sight->unsure, bytes = 0;

	if (!sight->scanned)
		return 0;
	FOR_EACH_CLAIM (claim, hearing)
		if (claim->site.truncated && claim->site.frame_count > 0 &&
		    claim->site.lost.count > 0 && claim->role != ROLE_LEAK)
			join_cut_stack(hearing, &claim->site);
	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->site.lost.count <= BLOCKS_IN_REGISTERS * (double)sight->other_threads) {
			unsure += claim->site.lost.count;
			continue;
		}
		blame_lost(claim);
		bytes += claim->site.lost.bytes;
		cause->lost = true;
	}
	cause->clears = !cause->lost && sight->whole && unsure == 0 && sight->copies == 0;
	if (sight->copies > 0 && REMARK(&finding->blind_spots, "exit_forked", sight->copies) < 0)
		return -ENOMEM;
	if (!cause->lost && !cause->clears)
		return !sight->whole ? REMARK(&finding->blind_spots, "exit_in_bursts")
		       : unsure > 0  ? REMARK(&finding->blind_spots, "exit_unsure", unsure)
				     : 0;
	if (cause->lost && cause->kind == KIND_UNKNOWN)
		cause->kind = KIND_HEAP;
	FOR_EACH_CLAIM (claim, hearing) /* the scan has answered what a brief record could not */
		if (claim->role == ROLE_HINT && claim->site.doubt == DOUBT_TOO_BRIEF &&
		    sight->whole) {
			claim->role = ROLE_BOUNDED;
			claim->site.doubt = DOUBT_NONE;
		}
	return finding_add_counter(finding, LOST_AT_EXIT, true, bytes, NAN);
}
