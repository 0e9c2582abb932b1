/* Weighs the sites that grow against what the process was measured to do. */
#include "tracer/ledger/ledger.h"

#include <math.h>

#define MINOR_SHARE 0.02 /* of the growth; less needs certain evidence to be blamed */
#define MINOR_MANAGED_SHARE 0.05
#define DOUBTFUL_SHARE 0.25
#define PARTS_SHARE 0.1
#define LEAST_PARTS 5
#define LEAST_PART_MOMENTS 4

static const char replacing[] = "Its blocks pile up, but the process does not grow to match: they "
				"may be replacing older ones, or be freed later.";
static const char minor[] = "It grows, but too little to account for the process's growth.";
static const char uncollected[] = "It grows, but the process as a whole does not yet: a garbage "
				  "collection may still free these blocks.";
static const char pooled[] = "It was first to need memory that an allocator hands out again, so "
			     "other code may be what keeps it.";
static const char cached[] = "It fills a cache that the kernel shrinks when memory is short.";
static const char one_of_many[] =
	"It is too small to judge alone, but one of many sites that keep their "
	"blocks and together grow with the process.";
static const char fitted[] =
	"Its rate is fitted to the measured growth, which its own estimate is within reach of. A "
	"smaller leak that no burst saw could be part of it.";
static const char beneath[] = "This is the memory beneath the sites that are blamed.";

/* Allocators put a header on a block and round it up. These are glibc's figures; others' are near.
 */
double blame_footprint_rate(const struct assessment *site)
{
	double size = site->count_rate > 0 ? site->rate / site->count_rate : 0;

	if (site->source != SOURCE_MALLOC || size <= 0)
		return site->rate;
	return site->count_rate * fmax(32, 16 * ceil((size + 8) / 16));
}

double blame_likely_rate(const struct assessment *site)
{
	if (site->shape == SHAPE_BOUNDED || site->reusing)
		return 0;
	if ((site->shape == SHAPE_GROWING && !site->doubtful) || site->frees == 0)
		return blame_footprint_rate(site);
	return fmax(0, site->rate - site->rate_error);
}

/* An unbroken record of blocks that nothing frees needs no support from the counters: a leak can
 * fill holes in the heap, or never be written to. */
static bool is_certain(const struct assessment *site, const struct circumstances *process)
{
	return site->source == SOURCE_MALLOC && process->heap_exact && !site->doubtful &&
	       !process->managed;
}

static int doubts_about(const struct assessment *site)
{
	return site->doubtful + site->replacing + site->reusing;
}

/* By layer; within one, the better evidence first, and then the closer fit to the growth. */
static int compare_claims(const void *left, const void *right, void *growth)
{
	const struct assessment *a = left, *b = right;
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

static struct pools pools_of(const struct assessment *sites, size_t count)
{
	struct pools pools = { 0 };

	for (const struct assessment *site = sites; site < sites + count; site++) {
		if (!(site->marks & MARK_POOL))
			continue;
		*(site->source == SOURCE_MMAP ? &pools.mapped : &pools.faulted) += site->rate;
		if (site->marks & MARK_IN_ALLOCATOR)
			pools.extended += site->rate;
	}
	return pools;
}

/* Many small sites can make one leak, as the parts of a lost object do. */
static bool stands_alone(const struct assessment *site, const struct circumstances *process,
			 double blamed)
{
	if (is_certain(site, process))
		return site->frees == 0 || site->resized || site->count >= 100;
	if (site->source == SOURCE_MMAP || site->source == SOURCE_FAULT || site->count < 100)
		return false;
	if (process->heap_exact)
		return !site->doubtful;
	return site->frees == 0 && (blamed > 0.25 * process->growth || process->slowed);
}

/* Why a growing site is not blamed, or NULL if it is. `blamed` is the rate blamed so far. */
static const char *objection_to(const struct assessment *site, const struct circumstances *process,
				const struct pools *pools, double blamed)
{
	double rate = blame_footprint_rate(site), growth = process->growth;
	double room = growth + process->growth_error - blamed;
	bool in_heap = site->source == SOURCE_MALLOC || site->source == SOURCE_KERNEL;

	if (process->reclaimable)
		return cached;
	if (site->marks & MARK_POOL)
		return pooled;
	if (site->inside)
		return beneath;
	if (site->source == SOURCE_FAULT &&
	    (process->managed || !process->allocator_seen || pools->mapped > 0.5 * rate))
		return pooled;
	if (process->managed && !process->leaking)
		return uncollected;
	if (!is_certain(site, process)) {
		if (growth <= process->growth_error)
			return replacing;
		if (!in_heap && room < 0.6 * rate)
			return blamed > 0 ? beneath : replacing;
		if (site->doubtful ? room < 0.6 * (rate - site->rate_error) : growth < 0.25 * rate)
			return replacing;
	}
	if (site->doubtful && site->estimated &&
	    rate - site->rate_error / 2 < DOUBTFUL_SHARE * growth)
		return minor;
	if (rate >= (process->managed ? MINOR_MANAGED_SHARE : MINOR_SHARE) * growth)
		return NULL;
	return stands_alone(site, process, blamed) ? NULL : minor;
}

static enum kind kind_of(const struct assessment *site)
{
	if (site->source == SOURCE_KERNEL)
		return KIND_KERNEL_SLAB;
	if (site->source == SOURCE_MALLOC)
		return KIND_HEAP;
	return site->marks & MARK_THREAD_STACK ? KIND_THREAD_STACKS : KIND_MAPPING;
}

/* Where the blamed sites fall short, the pages that allocators took say what kind of growth it is.
 * If every block was seen and live blocks still do not account for them, the rest is holes. */
static enum kind kind_of_unblamed(const struct assessment *sites, size_t count,
				  const struct circumstances *process, const struct pools *pools)
{
	double live = 0, growth = process->growth;

	for (const struct assessment *site = sites; site < sites + count; site++)
		if (site->source == SOURCE_MALLOC)
			live += blame_footprint_rate(site);
	if (fmax(pools->mapped, pools->faulted) < 0.5 * growth)
		return process->managed ? KIND_HEAP : KIND_UNKNOWN;
	/* Old blocks that are only now being written to fault as well, but extend nothing. */
	if (process->allocator_seen && process->heap_exact && !process->managed &&
	    live < 0.3 * growth && pools->extended > 0.02 * growth)
		return KIND_FRAGMENTATION;
	return KIND_HEAP;
}

/* How far a blamed site's rate may be from the truth, in bytes a second. */
static double leeway_of(const struct assessment *site, const struct circumstances *process,
			bool upwards)
{
	if (site->role != ROLE_LEAK || !site->estimated)
		return 0;
	if (!upwards)
		return fmin(1.5 * site->rate_error, 0.5 * site->rate);
	if (process->managed) /* its own heap may be the rest of the growth */
		return 0;
	return site->rate_error +
	       (site->source == SOURCE_MALLOC && !site->resized ? process->lag * site->rate : 0);
}

void blame_reconcile(struct assessment *sites, size_t count, const struct circumstances *process,
		     struct blame *blame)
{
	double gap = process->growth - blame->rate, leeway = 0;
	bool upwards = gap > 0;

	for (const struct assessment *site = sites; site < sites + count; site++) {
		leeway += leeway_of(site, process, upwards);
		if (upwards && site->role == ROLE_HINT && site->source == SOURCE_MALLOC &&
		    !site->replacing) /* it may be the rest */
			gap = fmax(0, gap - site->rate);
	}
	if (!process->leaking || fabs(gap) >= leeway)
		return;
	for (struct assessment *site = sites; site < sites + count; site++) {
		double part = gap * leeway_of(site, process, upwards) / leeway;
		double factor = part != 0 ? 1 + part / blame_footprint_rate(site) : 1;

		if (fabs(factor - 1) > 0.05 && !site->reason)
			site->reason = fitted;
		site->rate_error = fmax(site->rate_error, fabs(factor - 1) * site->rate);
		site->rate *= factor;
		site->count_rate *= factor;
		site->bytes *= site->resized ? 1 : factor;
		site->count *= site->resized ? 1 : factor;
		blame->rate += part;
	}
}

static bool is_part(const struct assessment *site)
{
	return site->source == SOURCE_MALLOC && site->role == ROLE_HINT && site->keeps &&
	       !site->merged && (site->shape != SHAPE_GROWING || site->reason == minor);
}

/* A lost object can be a hundred small blocks from as many sites, none of which stands out. They
 * are blamed together if the process grows by that much more than is explained. Returns their rate.
 */
static double blame_parts(struct assessment *sites, size_t count,
			  const struct circumstances *process, double blamed)
{
	double rate = 0, doubtful = 0, room = process->growth - blamed;
	uint32_t moments = 0;
	size_t parts = 0;

	for (const struct assessment *site = sites; site < sites + count; site++) {
		if (!is_part(site))
			continue;
		rate += blame_footprint_rate(site);
		doubtful += site->doubtful ? blame_footprint_rate(site) : 0;
		moments |= site->moments;
		parts++;
	}
	if (!process->leaking || process->reclaimable || parts < LEAST_PARTS ||
	    __builtin_popcount(moments) < LEAST_PART_MOMENTS ||
	    rate < (doubtful > 0.5 * rate ? DOUBTFUL_SHARE : PARTS_SHARE) * process->growth ||
	    room < 0.5 * rate)
		return 0;
	for (struct assessment *site = sites; site < sites + count; site++) {
		if (!is_part(site))
			continue;
		site->role = ROLE_LEAK;
		site->reason = site->shape == SHAPE_GROWING ? NULL : one_of_many;
	}
	return rate;
}

struct blame blame_assign(struct assessment *sites, size_t count,
			  const struct circumstances *process)
{
	double by_kind[KIND_PROCESSES + 1] = { 0 };
	struct pools pools = pools_of(sites, count);
	struct blame blame = { 0 };
	double parts;

	if (count > 0)
		qsort_r(sites, count, sizeof(*sites), compare_claims, &(double){ process->growth });
	for (struct assessment *site = sites; site < sites + count; site++) {
		site->role = site->shape == SHAPE_BOUNDED ? ROLE_BOUNDED : ROLE_HINT;
		if (site->shape != SHAPE_GROWING)
			continue;
		site->reason = objection_to(site, process, &pools, blame.rate);
		if (site->reason)
			continue;
		site->role = ROLE_LEAK;
		blame.rate += blame_footprint_rate(site);
		by_kind[kind_of(site)] += blame_footprint_rate(site);
		if (by_kind[kind_of(site)] > by_kind[blame.kind])
			blame.kind = kind_of(site);
	}
	parts = blame_parts(sites, count, process, blame.rate);
	blame.rate += parts;
	if (parts > 0 && by_kind[KIND_HEAP] + parts > by_kind[blame.kind])
		blame.kind = KIND_HEAP;
	if (process->leaking && blame.rate < 0.3 * process->growth) {
		enum kind kind = kind_of_unblamed(sites, count, process, &pools);

		blame.kind = kind != KIND_UNKNOWN ? kind : blame.kind;
	}
	return blame;
}
