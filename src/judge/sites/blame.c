#include "judge/sites/blame.h"

#include "judge/thresholds.h"

/* Allocators put a header on a block and round it up. These are glibc's figures; others' are near.
 */
double blame_footprint(double bytes, double count)
{
	return bytes > 0 && count > 0 ? count * fmax(32, 16 * ceil((bytes / count + 8) / 16))
				      : bytes;
}

double blame_footprint_rate(const struct site_evidence *site)
{
	return site->source == SOURCE_MALLOC ? blame_footprint(site->rate, site->count_rate)
					     : site->rate;
}

bool blame_is_certain(const struct hearing *hearing, const struct site_evidence *site)
{
	return site->source == SOURCE_MALLOC && hearing->trace->heap.exact && !site->doubtful &&
	       !hearing->trace->managed;
}

/* The fastest that the heap's live bytes can be growing; NAN if frees do not tell their sizes. */
static double most_live_rate(const struct hearing *hearing)
{
	return hearing->trace->heap.net_rate + hearing->trace->heap.net_rate_error;
}

/* Where frees tell no sizes, as only glibc's do, a heap that fragments looks like one whose blocks
 * get larger. If an old block goes for each new one that stays, neither is shown. */
static bool only_turns_over(const struct hearing *hearing, double count_rate)
{
	return isnan(hearing->trace->heap.net_rate) &&
	       hearing->trace->heap.most_count_change < HOLLOW_SHARE * count_rate;
}

static int doubts_about(const struct site_evidence *site)
{
	return site->doubtful + site->replacing + site->reusing;
}

/* By layer; within one, the better evidence first, and then the closer fit to the growth. */
static int compare_claims(const void *left, const void *right, void *growth)
{
	const struct site_evidence *a = left, *b = right;
	double a_misfit = fabs(a->rate - *(double *)growth),
	       b_misfit = fabs(b->rate - *(double *)growth);

	if (a->source != b->source)
		return (int)a->source - (int)b->source;
	if (doubts_about(a) != doubts_about(b))
		return doubts_about(a) - doubts_about(b);
	return (a_misfit > b_misfit) - (a_misfit < b_misfit);
}

/* The growth of what allocators and runtimes took for their pools, in bytes a second. */
struct pools {
	double mapped, faulted;
	double extended; /* by the allocator's own writes */
};

static struct pools pools_of(const struct hearing *hearing)
{
	struct pools pools = { 0 };

	FOR_EACH_CLAIM (claim, hearing) {
		const struct site_evidence *site = &claim->site;

		if (site->marks & MARK_POOL)
			*(site->source == SOURCE_MMAP ? &pools.mapped : &pools.faulted) +=
				site->rate;
		if (site->marks & MARK_IN_ALLOCATOR)
			pools.extended += site->rate;
	}
	return pools;
}

/* Many small sites can make one leak, as the parts of a lost object do. */
static bool stands_alone(const struct hearing *hearing, const struct site_evidence *site)
{
	if (blame_is_certain(hearing, site))
		return site->frees == 0 || site->resized || site->count >= MANY_BLOCKS;
	if (site->source == SOURCE_MMAP || site->source == SOURCE_FAULT ||
	    site->count < MANY_BLOCKS)
		return false;
	if (hearing->trace->heap.exact)
		return !site->doubtful;
	return site->frees == 0 && (hearing->cause.rate > LARGE_SHARE * hearing->growth.rate ||
				    hearing->trace->heap.slowed);
}

/* Whether the growth that is not yet blamed has no room for a site that needs its support. */
static bool lacks_room(const struct hearing *hearing, const struct site_evidence *site)
{
	double rate = blame_footprint_rate(site), growth = hearing->growth.rate;
	double room = growth + hearing->growth.error - hearing->cause.rate;

	if (growth <= hearing->growth.error)
		return true;
	if (site->source == SOURCE_MALLOC && only_turns_over(hearing, site->count_rate))
		return true;
	if (!site->doubtful)
		return growth < LARGE_SHARE * rate;
	/* A heap that fragments grows, but what replaces its blocks adds no live bytes. */
	if (site->source == SOURCE_MALLOC && site->replacing &&
	    most_live_rate(hearing) < HOLLOW_SHARE * fmin(site->rate, growth))
		return true;
	return room < LEAST_ROOM * (rate - site->rate_error);
}

/* Why a growing site is not blamed, if it is not. */
static enum reason objection_to(const struct hearing *hearing, const struct site_evidence *site,
				const struct pools *pools, bool mapping_blamed)
{
	const struct trace_evidence *trace = hearing->trace;
	double rate = blame_footprint_rate(site), growth = hearing->growth.rate;
	double room = growth + hearing->growth.error - hearing->cause.rate;

	if (site->source ==
	    SOURCE_GO_HEAP) /* these are live objects, by the collector's own count */
		return REASON_NONE;
	if (hearing->growth.reclaimable)
		return REASON_CACHED;
	if (site->marks & MARK_POOL)
		return REASON_POOLED;
	if (site->inside && mapping_blamed)
		return REASON_BENEATH;
	if (site->source == SOURCE_FAULT &&
	    (trace->managed || !trace->heap.seen || pools->mapped > MOST_SHARE * rate))
		return REASON_POOLED;
	if (trace->managed && !hearing->growth.climbing)
		return REASON_UNCOLLECTED;
	if ((site->source == SOURCE_MMAP || site->source == SOURCE_FAULT) &&
	    room < LEAST_ROOM * rate)
		return hearing->cause.rate > 0 ? REASON_BENEATH : REASON_REPLACING;
	if (!blame_is_certain(hearing, site) && lacks_room(hearing, site))
		return REASON_REPLACING;
	if (site->doubtful && site->estimated && rate - site->rate_error / 2 < LARGE_SHARE * growth)
		return REASON_MINOR;
	if (rate >= (trace->managed ? MINOR_MANAGED_SHARE : MINOR_SHARE) * growth)
		return REASON_NONE;
	return stands_alone(hearing, site) ? REASON_NONE : REASON_MINOR;
}

static enum kind kind_of(const struct site_evidence *site)
{
	if (site->source == SOURCE_KERNEL)
		return KIND_KERNEL_SLAB;
	if (site->source == SOURCE_MALLOC || site->source == SOURCE_GO_HEAP)
		return KIND_HEAP;
	return site->marks & MARK_THREAD_STACK ? KIND_THREAD_STACKS : KIND_MAPPING;
}

/* Where the blamed sites fall short, the pages that allocators took say what kind of growth it is.
 * If live blocks cannot account for them, the rest is holes. */
static enum kind kind_of_unblamed(const struct hearing *hearing, const struct pools *pools)
{
	const struct trace_evidence *trace = hearing->trace;
	double live = trace->heap.exact ? trace->unlisted.rate : INFINITY;
	double growth = hearing->growth.rate;

	if (trace->subject.type == SUBJECT_HOST)
		return KIND_KERNEL_SLAB;
	FOR_EACH_CLAIM (claim, hearing)
		if (claim->site.source == SOURCE_MALLOC && !claim->site.merged)
			live += blame_footprint_rate(&claim->site);
	if (fmax(pools->mapped, pools->faulted) < MOST_SHARE * growth)
		return trace->managed ? KIND_HEAP : hearing->cause.kind;
	/* Old blocks that are only now being written to fault as well, but extend nothing. */
	if (trace->heap.seen && !trace->managed &&
	    fmin(live, most_live_rate(hearing)) < HOLLOW_SHARE * growth &&
	    pools->extended > MINOR_SHARE * growth)
		return KIND_FRAGMENTATION;
	return KIND_HEAP;
}

static bool is_part(const struct claim *claim)
{
	const struct site_evidence *site = &claim->site;

	return site->source == SOURCE_MALLOC && claim->role == ROLE_HINT && site->keeps &&
	       !site->merged && (site->course != COURSE_GROWING || claim->reason == REASON_MINOR);
}

/* A lost object can be a hundred small blocks from as many sites, none of which stands out. They
 * are blamed together if the process grows by that much more than is explained. Returns their rate.
 */
static double blame_parts(struct hearing *hearing)
{
	double rate = 0, count_rate = 0, doubtful = 0, growth = hearing->growth.rate;
	uint32_t moments = 0;
	size_t parts = 0;

	FOR_EACH_CLAIM (claim, hearing) {
		if (!is_part(claim))
			continue;
		rate += blame_footprint_rate(&claim->site);
		doubtful += claim->site.doubtful ? blame_footprint_rate(&claim->site) : 0;
		count_rate += claim->site.count_rate;
		moments |= claim->site.moments;
		parts++;
	}
	if (!hearing->growth.climbing || hearing->growth.reclaimable || parts < LEAST_PARTS ||
	    __builtin_popcount(moments) < LEAST_PART_MOMENTS ||
	    rate < (doubtful > MOST_SHARE * rate ? LARGE_SHARE : PARTS_SHARE) * growth ||
	    growth - hearing->cause.rate < MOST_SHARE * rate ||
	    only_turns_over(hearing, count_rate) ||
	    (doubtful > MOST_SHARE * rate && most_live_rate(hearing) < HOLLOW_SHARE * rate))
		return 0;
	FOR_EACH_CLAIM (claim, hearing) {
		if (!is_part(claim))
			continue;
		claim->role = ROLE_LEAK;
		claim->reason =
			claim->site.course == COURSE_GROWING ? REASON_NONE : REASON_ONE_OF_MANY;
	}
	return rate;
}

void blame_assign(struct hearing *hearing)
{
	double by_kind[KIND_PROCESSES + 1] = { 0 }, growth = hearing->growth.rate, parts;
	struct pools pools = pools_of(hearing);
	struct cause *cause = &hearing->cause;
	bool mapping_blamed = false;

	*cause = (struct cause){ 0 };
	qsort_r(hearing->claims, hearing->count, sizeof(struct claim), compare_claims, &growth);
	FOR_EACH_CLAIM (claim, hearing) {
		const struct site_evidence *site = &claim->site;
		bool coarse = hearing->growth.climbing && site->unseen_rate > LARGE_SHARE * growth;

		claim->role = site->course == COURSE_BOUNDED && !coarse ? ROLE_BOUNDED : ROLE_HINT;
		claim->reason = coarse ? REASON_TOO_COARSE : REASON_NONE;
		if (site->course != COURSE_GROWING)
			continue;
		claim->reason = objection_to(hearing, site, &pools, mapping_blamed);
		if (claim->reason != REASON_NONE)
			continue;
		claim->role = ROLE_LEAK;
		mapping_blamed |= site->source == SOURCE_MMAP;
		cause->rate += blame_footprint_rate(site);
		by_kind[kind_of(site)] += blame_footprint_rate(site);
		if (by_kind[kind_of(site)] > by_kind[cause->kind])
			cause->kind = kind_of(site);
	}
	parts = blame_parts(hearing);
	cause->rate += parts;
	if (parts > 0 && by_kind[KIND_HEAP] + parts > by_kind[cause->kind])
		cause->kind = KIND_HEAP;
	if (hearing->growth.climbing && cause->rate < HOLLOW_SHARE * growth)
		cause->kind = kind_of_unblamed(hearing, &pools);
}
