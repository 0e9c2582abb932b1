#include "judge/sites/listing.h"

#include "judge/thresholds.h"
#include "model/shape_table.h"

#include <string.h>

static const char *note_on(const struct claim *claim)
{
	static const char *const reasons[REASONS] = {
		[REASON_REPLACING] = "site_replacing",	   [REASON_MINOR] = "site_minor",
		[REASON_UNCOLLECTED] = "site_uncollected", [REASON_POOLED] = "site_pooled",
		[REASON_CACHED] = "site_cached",	   [REASON_BENEATH] = "site_beneath",
		[REASON_ONE_OF_MANY] = "site_one_of_many", [REASON_FITTED] = "site_fitted",
		[REASON_TOO_COARSE] = "go_samples_coarse", [REASON_OUTDATED] = "site_outdated",
		[REASON_TURNOVER] = "site_turnover",
	};
	static const char *const doubts[] = {
		[DOUBT_TOO_BRIEF] = "site_too_brief", [DOUBT_TOO_RARE] = "site_too_rare",
		[DOUBT_SLOWING] = "site_slowing",     [DOUBT_REWRITTEN] = "site_rewritten",
		[DOUBT_EMPTIED] = "site_emptied",     [DOUBT_UNEVEN] = "site_uneven",
	};
	const struct site_evidence *site = &claim->site;

	if (claim->reason)
		return reasons[claim->reason];
	if (site->doubt && claim->role != ROLE_LEAK)
		return doubts[site->doubt];
	if (site->merged)
		return site->example ? "site_example" : "site_merged";
	return claim->role == ROLE_LEAK && site->marks & MARK_THREAD_STACK ? "site_threads" : NULL;
}

static uint64_t whole(double number)
{
	return (uint64_t)fmin(fmax(round(number), 0), 0x1p56);
}

/* Calls from one line, or from one function where lines are unknown, are one site to a reader. So
 * are faults at any instructions of one function, as in memset. */
static bool read_alike(const struct site *a, const struct site *b)
{
	if (a->source != b->source || a->role != b->role || a->reachability != b->reachability ||
	    a->source == SOURCE_GO_HEAP || a->block_count + b->block_count > 0)
		return false;
	if (a->source == SOURCE_FAULT)
		return site_name_hash(a) == site_name_hash(b);
	for (size_t i = 0; i < MIN(a->frame_count, b->frame_count); i++) {
		const struct frame *x = &a->frames[i], *y = &b->frames[i];

		if (x->line != y->line || strcmp(x->function ?: "", y->function ?: "") != 0 ||
		    (!x->function && x->offset != y->offset))
			return false;
	}
	return a->frame_count == b->frame_count;
}

static bool join_site(const struct site *new, struct finding *finding)
{
	for (size_t i = 0; i < finding->site_count; i++) {
		struct site *site = &finding->sites[i];

		if (!read_alike(site, new))
			continue;
		site->smallest = MIN(site->smallest, new->smallest);
		site->largest = MAX(site->largest, new->largest);
		site->oldest_seconds = fmax(site->oldest_seconds, new->oldest_seconds);
		site->bytes += new->bytes;
		site->count += new->count;
		site->allocations += new->allocations;
		site->frees += new->frees;
		site->bytes_per_second += new->bytes_per_second;
		site->bytes_per_second_error =
			hypot(site->bytes_per_second_error, new->bytes_per_second_error);
		return true;
	}
	return false;
}

static int add_site(const struct claim *claim, struct finding *finding)
{
	const struct site_evidence *seen = &claim->site;
	const struct site borrowed = {
		.source = seen->source,
		.role = claim->role,
		.reachability = seen->reachability,
		.estimated = seen->estimated,
		.truncated = seen->truncated,
		.bytes = whole(site_shown(seen).bytes),
		.count = whole(site_shown(seen).count),
		.allocations = seen->allocations,
		.frees = seen->frees,
		.smallest = seen->smallest,
		.largest = seen->largest,
		.bytes_per_second = seen->rate,
		.bytes_per_second_error = seen->estimated ? seen->rate_error : NAN,
		.oldest_seconds = seen->oldest,
		.note = seen->note,
		.held_by = seen->held_by,
		.frames = seen->frames,
		.frame_count = seen->frame_count,
		.blocks = seen->blocks,
		.block_count = seen->block_count,
	};
	const char *note = note_on(claim);
	struct site *site;

	if ((borrowed.count == 0 && borrowed.bytes == 0) || join_site(&borrowed, finding))
		return 0;
	site = ARRAY_APPEND(finding->sites, finding->site_count);
	if (!site || site_copy(&borrowed, site) < 0)
		return -ENOMEM;
	return note ? REMARK(&site->note, note) : 0;
}

static int add_holder(const struct holder *new, struct finding *finding)
{
	struct holder *holder;

	for (size_t i = 0; i < finding->holder_count; i++) {
		holder = &finding->holders[i];
		if (strcmp(holder->path ?: "", new->path ?: "") == 0) {
			holder->bytes_per_second += new->bytes_per_second;
			return 0;
		}
	}
	holder = ARRAY_APPEND(finding->holders, finding->holder_count);
	return holder ? shape_copy(&holder_shape, new, holder, strdup) : -ENOMEM;
}

static int compare_holders(const void *left, const void *right)
{
	return keys_compare(&((const struct holder *)left)->bytes_per_second,
			    &((const struct holder *)right)->bytes_per_second, 1);
}

static int add_holders(const struct hearing *hearing, struct finding *finding)
{
	int result = 0;

	FOR_EACH_CLAIM (claim, hearing) {
		for (size_t i = 0; claim->role == ROLE_LEAK && i < claim->site.holding_count; i++) {
			const struct holding *holding = &claim->site.holdings[i];
			const struct holder holder = { .path = holding->path,
						       .type = holding->type,
						       .items_per_second = NAN,
						       .bytes_per_second =
							       holding->share * claim->site.rate };

			result = result ?: add_holder(&holder, finding);
		}
	}
	if (finding->holder_count > 0)
		qsort(finding->holders, finding->holder_count, sizeof(struct holder),
		      compare_holders);
	while (finding->holder_count > MOST_ROOTS)
		shape_clear(&holder_shape, &finding->holders[--finding->holder_count]);
	return result;
}

static bool blames_go(const struct hearing *hearing)
{
	FOR_EACH_CLAIM (claim, hearing)
		if (claim->role == ROLE_LEAK && claim->site.source == SOURCE_GO_HEAP)
			return true;
	return false;
}

static bool is_unexplained(const struct hearing *hearing, double share)
{
	const struct growth *growth = &hearing->growth;

	return growth->rate > growth->error && !growth->levelled &&
	       hearing->cause.rate < share * growth->rate;
}

/* Pages and pools are worth listing only beside growth that the blamed sites leave unexplained.
 * Once Go's profile names the keeper, or the growth is holes, who first touched a page would only
 * mislead. */
static int add_sites(const struct hearing *hearing, struct finding *finding)
{
	bool pages = is_unexplained(hearing, WELL_EXPLAINED) && !blames_go(hearing) &&
		     hearing->cause.kind != KIND_FRAGMENTATION;
	int result = 0;

	finding->omitted_sites = hearing->trace->unlisted.sites;
	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->role != ROLE_LEAK && site_is_beneath(&claim->site) &&
		    !(pages && claim->role == ROLE_HINT &&
		      claim->site.rate >= LEAST_PAGE_SHARE * hearing->growth.rate))
			continue;
		if (claim->role != ROLE_LEAK && claim->site.marks & MARK_HOUSEKEEPING)
			continue;
		if (claim->site.named)
			result = result ?: add_site(claim, finding);
		else if (site_shown(&claim->site).count >= 0.5)
			finding->omitted_sites++;
	}
	finding_keep_top(finding, hearing->trace->most_listed);
	return result;
}

/* The share of the growth that is blamed, or is in blocks that the probes saw and that could be it.
 */
static double share_seen(const struct hearing *hearing)
{
	double seen = hearing->trace->unlisted.rate;

	FOR_EACH_CLAIM (claim, hearing)
		if (claim->role == ROLE_LEAK ||
		    (claim->site.source == SOURCE_MALLOC && !claim->site.replacing))
			seen += blame_footprint_rate(&claim->site);
	return seen / hearing->growth.rate;
}

static bool lists_unnamed_code(const struct finding *finding)
{
	for (const struct site *site = finding->sites; site < finding->sites + finding->site_count;
	     site++)
		for (size_t i = 0; i < site->frame_count; i++)
			if (!site->frames[i].function &&
			    strcmp(site->frames[i].module ?: "", "[jit]") == 0)
				return true;
	return false;
}

static int add_remarks(const struct hearing *hearing, struct finding *finding)
{
	const struct trace_evidence *trace = hearing->trace;
	const struct growth *growth = &hearing->growth;
	int result = remarks_add_all(&finding->notes, &trace->notes);

	result = result ?: remarks_add_all(&finding->blind_spots, &trace->blind_spots);
	if (!lists_unnamed_code(finding))
		remarks_remove(&finding->blind_spots, "no_perf_map");
	if (trace->replaced)
		result = result ?: REMARK(&finding->notes, "program_replaced");
	if (blames_go(hearing))
		result = result ?: REMARK(&finding->notes, "go_counts_live_objects");
	if (hearing->cause.rate > 0 && growth->rate <= growth->error)
		result = result ?: REMARK(&finding->notes, "size_has_not_followed");
	if (!growth->climbing || !is_unexplained(hearing, WELL_EXPLAINED))
		return result;
	if (trace->subject.type == SUBJECT_PROCESS && trace->heap.seen && !trace->managed &&
	    hearing->cause.kind != KIND_FRAGMENTATION && share_seen(hearing) < MOST_SHARE)
		result = result
				 ?: REMARK(&finding->blind_spots, "growth_escapes_probes",
					   share_seen(hearing), trace->heap.exact);
	return result;
}

static bool has_counter(const struct finding *finding, const char *name)
{
	for (size_t i = 0; i < finding->counter_count; i++)
		if (strcmp(finding->counters[i].name, name) == 0)
			return true;
	return false;
}

/* What needs no judging. */
static int copy_facts(const struct trace_evidence *trace, struct finding *finding)
{
	int result = shape_copy(&cost_shape, &trace->cost, &finding->cost, strdup);

	result = result
			 ?: shape_copy(&texts_shape, &trace->allocators, &finding->allocators,
				       strdup);
	if (trace->runtime && !(finding->runtime = strdup(trace->runtime)))
		return -ENOMEM;
	for (size_t i = 0; result == 0 && i < trace->counter_count; i++) {
		const struct counter *counter = &trace->counters[i];

		if (counter->name && !has_counter(finding, counter->name))
			result = finding_add_counter(finding, counter->name, counter->is_bytes,
						     counter->value, counter->per_second);
	}
	return result;
}

int listing_write(struct hearing *hearing, struct finding *finding)
{
	double bytes = hearing->trace->unlisted.bytes, count = hearing->trace->unlisted.count,
	       share;
	bool estimated = false;

	FOR_EACH_CLAIM (claim, hearing) {
		if (claim->role != ROLE_LEAK && site_is_beneath(&claim->site))
			continue;
		bytes += claim->site.bytes;
		count += claim->site.count;
		estimated |= claim->site.estimated;
	}
	share = estimated ? fmin(1, (double)finding->bytes / bytes) : 1;
	finding->outstanding_bytes = whole(share * bytes);
	finding->outstanding_count = whole(share * count);
	return copy_facts(hearing->trace, finding) ?: add_sites(hearing, finding)
	       ?: add_holders(hearing, finding) ?: add_remarks(hearing, finding);
}
