/* Blames single sites first. Where that leaves growth unexplained it tries blocks that fill from
 * inside, and then stacks that begin alike, taken together. */
#include "judge/sites/sites.h"

#include "judge/sites/estimates.h"
#include "judge/sites/exits.h"
#include "judge/sites/listing.h"
#include "judge/thresholds.h"

/* A block that is too new to have been seen filling must hold as much as the process has gained. */
static double filling_rate(const struct hearing *hearing, const struct filling *filling,
			   double left)
{
	if (filling->outgrew && filling->bytes >= left * hearing->trace->cost.traced_seconds)
		return left;
	return fmin(filling->rate, left);
}

/* A block names its owner better than the faults inside it do, so those do not count here. */
static void try_fillings(struct hearing *hearing)
{
	double left = hearing->growth.rate;

	FOR_EACH_CLAIM (claim, hearing)
		if (claim->role == ROLE_LEAK && claim->site.source != SOURCE_FAULT)
			left -= blame_footprint_rate(&claim->site);
	if (left <= LARGE_SHARE * hearing->growth.rate)
		return;
	FOR_EACH_CLAIM (claim, hearing) {
		struct site_evidence *site = &claim->site;
		double rate = filling_rate(hearing, &site->filling, left);

		if (rate < LARGE_SHARE * left)
			continue;
		site->course = COURSE_GROWING;
		site->rate = rate;
		site->rate_error = site->filling.precision * sqrt(rate);
		site->bytes = site->filling.bytes;
		site->count = 1;
		site->count_rate = 0;
		site->resized = site->estimated = site->doubtful = true;
		site->replacing = site->reusing = false;
	}
	blame_assign(hearing);
}

static bool is_member(const struct claim *claim, const struct claim *group)
{
	return !claim->site.merged && claim->site.group == group->site.stack;
}

/* Takes out of a group the members that are blamed alone. Returns whether enough is left. */
static bool keep_unblamed(const struct hearing *hearing, struct claim *group, double blamed)
{
	struct site_evidence *site = &group->site;
	double whole = site->rate, growth = hearing->growth.rate;

	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->role != ROLE_LEAK || claim->reason == REASON_ONE_OF_MANY ||
		    !is_member(claim, group))
			continue;
		site->allocations -= MIN(site->allocations, claim->site.allocations);
		site->frees -= MIN(site->frees, claim->site.frees);
		site->rate -= claim->site.rate;
		site->count_rate -= claim->site.count_rate;
		site->bytes -= claim->site.bytes;
		site->count -= claim->site.count;
	}
	/* Estimates may hide a second leak in their errors, but only a large one is worth a claim.
	 */
	return site->rate > LARGE_SHARE * whole &&
	       (blamed < WELL_EXPLAINED * growth || site->rate >= SECOND_LEAK_SHARE * growth);
}

/* Each block is listed once: with its group if that is blamed, and otherwise by its own stack. */
static void drop_doubles(struct hearing *hearing)
{
	size_t kept = 0;

	FOR_EACH_CLAIM (group, hearing) {
		if (!group->site.merged || group->role != ROLE_LEAK)
			continue;
		FOR_EACH_CLAIM (claim, hearing)
			claim->site.merged |= claim->role != ROLE_LEAK && is_member(claim, group);
	}
	FOR_EACH_CLAIM (claim, hearing)
		if (claim->role == ROLE_LEAK || !claim->site.merged)
			hearing->claims[kept++] = *claim;
	hearing->count = kept;
}

/* A leak can be spread over more call paths than it has blocks, as under a recursive parser. The
 * groups wait after the hearing's claims, up to `all`. */
static void try_groups(struct hearing *hearing, size_t all)
{
	double alone = 0; /* a group is a better answer than its parts */

	FOR_EACH_CLAIM (claim, hearing)
		if (claim->role == ROLE_LEAK && claim->reason != REASON_ONE_OF_MANY)
			alone += blame_footprint_rate(&claim->site);
	if (alone >= ALL_EXPLAINED * hearing->growth.rate)
		return;
	for (struct claim *group = hearing->claims + hearing->count; group < hearing->claims + all;
	     group++) {
		if (!keep_unblamed(hearing, group, alone))
			continue;
		FOR_EACH_CLAIM (claim,
				hearing) /* the group answers for these, as parts of one leak */
			claim->site.keeps &= !is_member(claim, group);
		hearing->claims[hearing->count++] = *group;
	}
	blame_assign(hearing);
	drop_doubles(hearing);
}

/* Where the growth is holes, a site whose blocks replace older ones holds no more than it did. */
static void clear_replacers(struct hearing *hearing)
{
	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->role == ROLE_LEAK || !claim->site.replacing)
			continue;
		claim->role = ROLE_BOUNDED;
		claim->reason = REASON_TURNOVER;
		claim->site.rate = claim->site.rate_error = 0;
	}
}

/* The daemon keeps a trace for long after it was made. */
static void withdraw_blame(struct hearing *hearing)
{
	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->site.course != COURSE_GROWING && claim->role != ROLE_LEAK)
			continue;
		claim->role = hearing->growth.levelled ? ROLE_BOUNDED : ROLE_HINT;
		claim->reason = REASON_OUTDATED;
	}
	hearing->cause = (struct cause){ 0 };
}

static double most_pool_rate(const struct hearing *hearing)
{
	double rate = 0;

	FOR_EACH_CLAIM (claim, hearing)
		if (claim->site.marks & MARK_POOL)
			rate += claim->site.rate + claim->site.rate_error;
	return rate;
}

/* Whether the trace shows more than a curve could. Where no allocator can be probed, pages that are
 * taken and kept at the pace of the growth are all that there is to see. */
static bool confirms(const struct hearing *hearing, const struct finding *finding)
{
	const struct trace_evidence *trace = hearing->trace;
	double growth = hearing->growth.rate;
	double added = growth * finding->span_seconds / (double)finding->bytes;

	if (hearing->cause.rate > 0 || !hearing->growth.climbing)
		return hearing->cause.rate > 0;
	if (hearing->cause.kind == KIND_FRAGMENTATION)
		return added >= LEAST_FRAGMENTED_SHARE;
	if (trace->managed || most_pool_rate(hearing) < MOST_SHARE * growth)
		return false;
	if (!trace->heap.seen)
		return added >= LEAST_UNPROBED_SHARE;
	/* Bursts can miss a rare call altogether. Leak or holes, this much is a leak either way. */
	return !trace->heap.exact && added >= LEAST_FRAGMENTED_SHARE;
}

int sites_judge(const struct evidence *evidence, const struct growth *growth,
		struct finding *finding, struct cause *cause)
{
	struct trace_evidence corrected = *evidence->trace,
			      *trace = &corrected; /* a shallow copy */
	AUTO(free) struct claim *claims = calloc(trace->site_count + 1, sizeof(*claims));
	struct hearing hearing = { trace, *growth, claims, trace->site_count };
	size_t singles = 0, groups = trace->site_count;

	if (!claims)
		return -ENOMEM;
	for (size_t i = 0; i < trace->site_count; i++)
		claims[trace->sites[i].merged ? --groups : singles++].site = trace->sites[i];
	if (evidence->piling) /* the growth is not this process's own */
		hearing.growth = (struct growth){ .error = growth->error };
	estimates_scale(&hearing, trace,
			series_gain_since(evidence->sizes, trace->time - evidence->to_wall -
								   trace->cost.traced_seconds));
	hearing.count = singles;
	blame_assign(&hearing);
	if (hearing.growth.climbing) {
		try_fillings(&hearing);
		try_groups(&hearing, trace->site_count);
	} else if (finding->time - trace->time > evidence->min_span) {
		withdraw_blame(&hearing);
	}
	if (hearing.cause.kind == KIND_FRAGMENTATION)
		clear_replacers(&hearing);
	estimates_fit(&hearing, (double)finding->bytes);
	if (exits_judge(&hearing, finding) < 0)
		return -ENOMEM;
	*cause = hearing.cause;
	cause->kind = evidence->piling ? KIND_PROCESSES : cause->kind;
	cause->confirms = evidence->piling || cause->lost || confirms(&hearing, finding);
	return listing_write(&hearing, finding);
}
