/* From a subject's ledgers to the sites of its finding. */
#include "tracer/internal.h"

#include <math.h>
#include <string.h>

#define SOURCES (SOURCE_KERNEL + 1)
#define SHARED_FRAMES 3
#define EXAMPLE_SHARE 0.15 /* of a group's bytes, for one of its paths to stand for it */
#define MOST_LISTED 1000   /* naming a stack takes time and memory */

static const char merged_note[] = "Many call paths share these frames, and none of them is large "
				  "enough to judge alone.";
static const char example_note[] =
	"Several call paths share the first three frames and are counted together, as when a JIT "
	"compiler "
	"recompiles one. This is the longest of those that hold a large part.";
static const char thread_note[] =
	"These are the stacks of threads that this code created. They are "
	"still running, or ended and were never joined or detached.";

void assessments_clear(struct assessments *assessments)
{
	free(TAKE(assessments->sites));
	assessments->count = 0;
}

struct regrouping {
	struct stacks *stacks;
	struct table blamed;
};

static uint32_t group_unblamed(uint32_t stack, void *context)
{
	struct regrouping *regrouping = context;

	if (stack == STACK_UNKNOWN || table_find(&regrouping->blamed, stack))
		return 0;
	return stacks_cut(regrouping->stacks, stack, SHARED_FRAMES);
}

static void scale(struct assessments *heap, double factor)
{
	for (size_t i = 0; i < heap->count; i++) {
		struct assessment *site = &heap->sites[i];

		if (site->resized || !site->estimated)
			continue;
		site->bytes *= factor;
		site->count *= factor;
		site->rate *= factor;
		site->rate_error *= factor;
		site->count_rate *= factor;
	}
}

/* The group's fullest stack among those that hold much of it; 0 if it is spread too thinly. */
static uint32_t example_of(struct stacks *stacks, const struct assessments *all,
			   const struct assessment *group)
{
	location_t frames[LONGEST_STACK];
	uint32_t example = 0;
	size_t longest = SHARED_FRAMES;

	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++) {
		size_t depth;

		if (site->source != group->source || site->role == ROLE_LEAK ||
		    site->bytes < EXAMPLE_SHARE * group->bytes ||
		    stacks_cut(stacks, site->stack, SHARED_FRAMES) != group->stack)
			continue;
		depth = stacks_frames(stacks, site->stack, frames, COUNT(frames));
		if (depth > longest) {
			longest = depth;
			example = site->stack;
		}
	}
	return example;
}

/* A leak can be spread over more call paths than it has blocks, as under a recursive parser. */
static int add_merged_sites(const struct site_source *from, struct assess_rules rules,
			    double heap_scale, double least_rate, struct assessments *all)
{
	CLEARED(assessments) struct assessments groups = { 0 };
	struct regrouping regrouping = { from->stacks };
	int result;

	table_init(&regrouping.blamed, 0, SIZE_MAX);
	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++)
		if (site->source == rules.source && site->role == ROLE_LEAK)
			table_insert(&regrouping.blamed, site->stack);
	rules.grouping = group_unblamed;
	rules.context = &regrouping;
	result = ledger_assess(from->ledgers[rules.source], &rules, &groups.sites, &groups.count);
	table_clear(&regrouping.blamed);
	scale(&groups, heap_scale);
	for (size_t i = 0; result == 0 && i < groups.count; i++) {
		struct assessment *added;

		if (!groups.sites[i].merged || groups.sites[i].shape != SHAPE_GROWING ||
		    groups.sites[i].rate < least_rate)
			continue;
		groups.sites[i].example = example_of(from->stacks, all, &groups.sites[i]);
		added = ARRAY_APPEND(all->sites, all->count);
		if (!added)
			return -ENOMEM;
		*added = groups.sites[i];
	}
	return result;
}

/* Each block is listed once: with its group if that is blamed, and otherwise by its own stack. */
static void settle_merged_sites(struct stacks *stacks, struct assessments *all)
{
	CLEARED(table) struct table groups;
	size_t kept = 0;

	table_init(&groups, sizeof(enum source), SIZE_MAX);
	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++) {
		enum source *source = site->merged && site->role == ROLE_LEAK
					      ? table_insert(&groups, site->stack)
					      : NULL;

		if (source)
			*source = site->source;
	}
	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++) {
		const enum source *group =
			table_find(&groups, stacks_cut(stacks, site->stack, SHARED_FRAMES));

		if (site->role == ROLE_LEAK || !(site->merged || (group && *group == site->source)))
			all->sites[kept++] = *site;
	}
	all->count = kept;
}

/* A slowdown is itself an estimate: it may bring rates up to the measured growth, never past it. */
static double limit_scale(const struct assessments *heap, double slowdown, double growth)
{
	double rate = 0;

	for (const struct assessment *site = heap->sites; site < heap->sites + heap->count; site++)
		rate += blame_likely_rate(site);
	return rate > 0 ? fmin(slowdown, fmax(1, growth / rate)) : slowdown;
}

/* A block names its owner better than the faults inside it do, so those do not count here. */
static void blame_buffers(const struct site_source *from, const struct circumstances *process,
			  struct assessments *all, struct blame *blame)
{
	double left = process->growth;

	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++)
		if (site->role == ROLE_LEAK && site->source != SOURCE_FAULT)
			left -= blame_footprint_rate(site);
	if (left > 0.25 * process->growth &&
	    buffers_assess(from->ledgers[SOURCE_MALLOC], from->ledgers[SOURCE_FAULT], left,
			   all->sites, all->count))
		*blame = blame_assign(all->sites, all->count, process);
}

int sites_assess(const struct site_source *from, const struct circumstances *process,
		 double min_span, double slowdown, struct assessments *all, struct blame *blame)
{
	const struct assess_rules heap = { from->ledgers[SOURCE_KERNEL] ? SOURCE_KERNEL
									: SOURCE_MALLOC,
					   min_span, slowdown };
	double heap_scale;
	size_t alone;
	int result;

	result = ledger_assess(from->ledgers[heap.source], &heap, &all->sites, &all->count);
	heap_scale = limit_scale(all, slowdown, process->growth);
	scale(all, heap_scale);
	for (enum source source = SOURCE_MMAP; result == 0 && source <= SOURCE_FAULT; source++)
		if (from->ledgers[source])
			result = ledger_assess(from->ledgers[source],
					       &(struct assess_rules){ source, min_span, 1 },
					       &all->sites, &all->count);
	if (result < 0)
		return result;
	*blame = blame_assign(all->sites, all->count, process);
	result = overlap_mark(from->ledgers[SOURCE_MMAP], from->ledgers[SOURCE_FAULT], all->sites,
			      all->count);
	if (result < 0)
		return result;
	if (TAKE_AND_SET(result, 0))
		*blame = blame_assign(all->sites, all->count, process);
	if (process->leaking && heap.source == SOURCE_MALLOC)
		blame_buffers(from, process, all, blame);
	alone = all->count;
	/* Estimates may hide a second leak in their errors, but only a large one is worth a claim.
	 */
	if (process->leaking && blame->rate < 0.95 * process->growth)
		result = add_merged_sites(
			from, heap, heap_scale,
			blame->rate < 0.7 * process->growth ? 0 : 0.15 * process->growth, all);
	if (result < 0)
		return result;
	if (all->count > alone) {
		*blame = blame_assign(all->sites, all->count, process);
		settle_merged_sites(from->stacks, all);
	}
	blame_reconcile(all->sites, all->count, process, blame);
	return 0;
}

size_t sites_find(const struct site_source *from, const struct assessments *listed,
		  enum source source, uint32_t stack)
{
	size_t group = SIZE_MAX;

	for (size_t i = 0; i < listed->count; i++) {
		const struct assessment *site = &listed->sites[i];

		if (site->source != source)
			continue;
		if (site->stack == stack)
			return i;
		if (site->merged && site->stack == stacks_cut(from->stacks, stack, SHARED_FRAMES))
			group = i;
	}
	return group;
}

static bool passes(const struct trace_filter *filter, const struct outstanding *block)
{
	return block->size >= filter->min_size && block->age >= filter->min_age &&
	       (filter->max_size == 0 || block->size <= filter->max_size);
}

struct tally {
	double bytes, count, passing_bytes, passing_count;
};

/* Cuts each site's bytes and count down to the blocks that pass the filter. */
static int apply_filter(const struct site_source *from, enum source source, struct assessments *all)
{
	CLEARED(table) struct table tallies;
	struct outstanding block;

	table_init(&tallies, sizeof(struct tally), SIZE_MAX);
	for (size_t cursor = 0; ledger_next(from->ledgers[source], &cursor, &block);) {
		uint32_t stacks[] = { block.stack,
				      stacks_cut(from->stacks, block.stack, SHARED_FRAMES) };
		bool passing = passes(&from->options->filter, &block);

		for (uint64_t merged = 0; merged < COUNT(stacks); merged++) {
			struct tally *tally = table_insert(&tallies, merged << 32 | stacks[merged]);

			if (!tally)
				return -ENOMEM;
			tally->bytes += block.weight * (double)block.size;
			tally->count += block.weight;
			tally->passing_bytes += passing * block.weight * (double)block.size;
			tally->passing_count += passing * block.weight;
		}
	}
	for (struct assessment *site = all->sites; site < all->sites + all->count; site++) {
		const struct tally *tally =
			table_find(&tallies, (uint64_t)site->merged << 32 | site->stack);

		if (site->source != source)
			continue;
		site->bytes *= tally ? tally->passing_bytes / fmax(tally->bytes, 1) : 0;
		site->count *= tally ? tally->passing_count / tally->count : 0;
	}
	return 0;
}

/* Keeps the oldest `most`, in order. */
static int list_block(struct site *site, const struct outstanding *block, size_t most)
{
	size_t at;

	if (site->block_count < most) {
		if (!ARRAY_APPEND(site->blocks, site->block_count))
			return -ENOMEM;
	} else if (site->blocks[most - 1].age_seconds >= block->age) {
		return 0;
	}
	for (at = site->block_count - 1; at > 0 && site->blocks[at - 1].age_seconds < block->age;
	     at--)
		site->blocks[at] = site->blocks[at - 1];
	site->blocks[at] = (struct block){ block->address, block->size, block->age };
	return 0;
}

static int list_blocks(const struct site_source *from, enum source source,
		       const struct assessments *listed, struct finding *finding)
{
	const struct trace_filter *filter = &from->options->filter;
	struct outstanding block;
	int result = 0;

	for (size_t at = 0; result == 0 && ledger_next(from->ledgers[source], &at, &block);) {
		size_t index = passes(filter, &block)
				       ? sites_find(from, listed, source, block.stack)
				       : SIZE_MAX;

		if (index != SIZE_MAX)
			result = list_block(&finding->sites[index], &block, filter->blocks);
	}
	return result;
}

static int describe(const struct site_source *from, const struct assessment *judged,
		    struct site *site)
{
	location_t frames[LONGEST_STACK];
	uint32_t shown = judged->example ?: judged->stack;
	size_t count = stacks_frames(from->stacks, shown, frames, COUNT(frames));
	const char *note = judged->reason;

	if (!note && judged->merged)
		note = judged->example ? example_note : merged_note;
	if (!note && judged->role == ROLE_LEAK && judged->marks & MARK_THREAD_STACK)
		note = thread_note;
	*site = (struct site){ .source = judged->source,
			       .role = judged->role,
			       .estimated = judged->estimated,
			       .truncated = !stacks_is_complete(from->stacks, shown),
			       .bytes = (uint64_t)round(judged->bytes),
			       .count = (uint64_t)round(judged->count),
			       .allocations = judged->allocations,
			       .frees = judged->frees,
			       .smallest = judged->smallest,
			       .largest = judged->largest,
			       .bytes_per_second = judged->rate,
			       .bytes_per_second_error =
				       judged->estimated ? judged->rate_error : NAN,
			       .oldest_seconds = judged->oldest };
	if (note)
		remarks_add_sentence(&site->note, "%s", note);
	return modules_describe(from->modules, frames, count, site);
}

static int compare_badness(const void *left, const void *right)
{
	const struct assessment *a = left, *b = right;

	if (a->role != b->role)
		return (int)b->role - (int)a->role;
	if (a->rate != b->rate)
		return a->rate < b->rate ? 1 : -1;
	return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Pages and pools lie beneath the heap's blocks, and only help where those do not explain it. */
static bool is_beneath(const struct assessment *site)
{
	return site->role != ROLE_LEAK && (site->source == SOURCE_FAULT || site->marks & MARK_POOL);
}

/* Every process has small mappings that stay, such as its libraries' data. */
static bool is_incidental(const struct assessment *site)
{
	return site->source == SOURCE_MMAP && site->shape != SHAPE_GROWING && site->bytes < MIB;
}

/* Faults at different instructions of one function, as in memset, are one site to a reader. */
static void join_last_fault_site(struct finding *finding, struct assessments *listed)
{
	struct site *last = &finding->sites[finding->site_count - 1];

	for (struct site *site = finding->sites; last->source == SOURCE_FAULT && site < last;
	     site++) {
		if (site->source != SOURCE_FAULT || site->role != last->role ||
		    site_fingerprint(site) != site_fingerprint(last))
			continue;
		site->bytes += last->bytes;
		site->count += last->count;
		site->allocations += last->allocations;
		site->frees += last->frees;
		site->bytes_per_second += last->bytes_per_second;
		site->bytes_per_second_error =
			hypot(site->bytes_per_second_error, last->bytes_per_second_error);
		site_clear(last);
		finding->site_count--;
		listed->count--;
		return;
	}
}

int sites_list(const struct site_source *from, struct assessments *all, double least_page_rate,
	       struct finding *finding, struct assessments *listed)
{
	const struct trace_options *options = from->options;
	const struct trace_filter *filter = &options->filter;
	size_t most = filter->top > 0 ? MIN(filter->top, MOST_LISTED) : MOST_LISTED;
	bool filtered = filter->min_size > 0 || filter->max_size > 0 || filter->min_age > 0;
	int result = 0;

	for (const struct assessment *site = all->sites; site < all->sites + all->count; site++) {
		finding->outstanding_bytes += is_beneath(site) ? 0 : (uint64_t)round(site->bytes);
		finding->outstanding_count += is_beneath(site) ? 0 : (uint64_t)round(site->count);
	}
	for (enum source source = 0; filtered && result == 0 && source < SOURCES; source++)
		if (from->ledgers[source])
			result = apply_filter(from, source, all);
	if (all->count > 0)
		qsort(all->sites, all->count, sizeof(*all->sites), compare_badness);
	for (size_t i = 0; result == 0 && i < all->count; i++) {
		const struct assessment *judged = &all->sites[i];
		struct assessment *copy;
		struct site *site;

		if (judged->count < 0.5 || is_incidental(judged) ||
		    (is_beneath(judged) &&
		     !(judged->rate >= least_page_rate && judged->role == ROLE_HINT)))
			continue;
		/* A suppression needs a stack's names, and may make room for another. */
		if (listed->count >= (options->suppressions ? MOST_LISTED : most)) {
			finding->omitted_sites++;
			continue;
		}
		copy = ARRAY_APPEND(listed->sites, listed->count);
		site = copy ? ARRAY_APPEND(finding->sites, finding->site_count) : NULL;
		if (!site)
			return -ENOMEM;
		*copy = *judged;
		result = describe(from, judged, site);
		join_last_fault_site(finding, listed);
		from->pause(from->context);
	}
	for (enum source source = 0; filter->blocks > 0 && result == 0 && source < SOURCES;
	     source++)
		if (from->ledgers[source])
			result = list_blocks(from, source, listed, finding);
	return result;
}

void sites_keep_top(struct finding *finding, size_t top)
{
	finding_sort_sites(finding);
	for (; top > 0 && finding->site_count > top; finding->omitted_sites++)
		site_clear(&finding->sites[--finding->site_count]);
}
