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

/* Says why a program that was too short to judge by its growth gets no answer. */
static int explain_doubt(const struct trace_evidence *trace, struct finding *finding)
{
	const struct exit_sight *sight = &trace->exit;

	if (sight->scanned)
		return !sight->whole ? REMARK(&finding->blind_spots, "exit_in_bursts")
		       : sight->unsure > 0
			       ? REMARK(&finding->blind_spots, "exit_unsure", sight->unsure)
			       : 0;
	if (!sight->awaited || !trace->subject.ended || finding->span_seconds >= TRACE_MIN_SPAN)
		return 0;
	return REMARK(&finding->blind_spots, trace->managed ? "exit_managed" : "exit_unseen");
}

int exits_judge(struct hearing *hearing, struct finding *finding)
{
	const struct exit_sight *sight = &hearing->trace->exit;
	struct cause *cause = &hearing->cause;
	bool is_sure = sight->whole && sight->unsure == 0;
	double bytes = 0;

	if (!sight->scanned)
		return explain_doubt(hearing->trace, finding);
	FOR_EACH_CLAIM (claim, hearing)
		if (claim->site.truncated && claim->site.frame_count > 0 &&
		    claim->site.lost.count > 0 && claim->role != ROLE_LEAK)
			join_cut_stack(hearing, &claim->site);
	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->site.lost.count > 0) {
			blame_lost(claim);
			bytes += claim->site.lost.bytes;
			cause->lost = true;
		} else if (is_sure && claim->role == ROLE_HINT &&
			   claim->site.doubt == DOUBT_TOO_BRIEF) {
			claim->role =
				ROLE_BOUNDED; /* the scan has answered what the record could not */
			claim->site.doubt = DOUBT_NONE;
		}
	}
	cause->clears = !cause->lost && is_sure && sight->copies == 0 && !sight->strays;
	if (sight->copies > 0 && REMARK(&finding->blind_spots, "exit_forked", sight->copies) < 0)
		return -ENOMEM;
	if (!cause->lost && !cause->clears)
		return explain_doubt(hearing->trace, finding);
	if (cause->lost && cause->kind == KIND_UNKNOWN) {
		cause->kind = KIND_HEAP;
		if (REMARK(&finding->advice, "advice_lost") < 0)
			return -ENOMEM;
	}
	return finding_add_counter(finding, LOST_AT_EXIT, true, bytes, NAN);
}
