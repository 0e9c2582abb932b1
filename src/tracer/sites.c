#include "tracer/sites.h"

#define MIN_SPAN_IF_KNOWN 3 /* where a longer history has shown that the process grows */
#define SHARED_FRAMES 3
#define PROMINENT_SHARE 0.05 /* of what all sites gain or hold, for one to stand out */
#define EXAMPLE_SHARE 0.15   /* of a group's bytes, for one of its paths to stand for it */
#define MOST_KEPT 1000	     /* naming a stack takes time and memory */

struct grouping {
	struct stacks *stacks;
	struct table prominent;
};

static uint32_t group_of(uint32_t stack, void *context)
{
	struct grouping *grouping = context;

	if (stack == STACK_UNKNOWN || table_find(&grouping->prominent, stack))
		return 0;
	return stacks_cut(grouping->stacks, stack, SHARED_FRAMES);
}

/* After the heap's sites: adds the groups of those that begin alike and grow together. */
static int add_groups(const struct site_source *from, struct assess_rules rules,
		      struct trace_evidence *trace)
{
	struct grouping grouping = { from->session->stacks };
	size_t singles = trace->site_count, kept = singles;
	double rate = 0;
	int result;

	table_init(&grouping.prominent, 0, SIZE_MAX);
	for (size_t i = 0; i < singles; i++)
		rate += trace->sites[i].rate;
	for (struct site_evidence *site = trace->sites; site < trace->sites + singles; site++) {
		if (site->course == COURSE_GROWING && !site->replacing &&
		    site->rate >= PROMINENT_SHARE * rate)
			table_insert(&grouping.prominent, site->stack);
		site->group = group_of(site->stack, &grouping);
	}
	rules.grouping = group_of;
	rules.context = &grouping;
	result = ledger_assess(from->ledgers[rules.source], &rules, &trace->sites,
			       &trace->site_count);
	table_clear(&grouping.prominent);
	for (size_t i = singles; i < trace->site_count; i++)
		if (trace->sites[i].merged && trace->sites[i].course == COURSE_GROWING)
			trace->sites[kept++] = trace->sites[i];
	trace->site_count = kept;
	return result;
}

static int assess(const struct site_source *from, struct trace_evidence *trace)
{
	const struct ledger *const *ledgers = from->ledgers;
	struct assess_rules rules = {
		ledgers[SOURCE_KERNEL] ? SOURCE_KERNEL : SOURCE_MALLOC,
		from->session->options->known_to_grow ? MIN_SPAN_IF_KNOWN : TRACE_MIN_SPAN,
		trace->heap.slowdown,
	};
	int result =
		ledger_assess(ledgers[rules.source], &rules, &trace->sites, &trace->site_count);

	for (size_t i = 0; from->lost && i < trace->site_count; i++) {
		const struct amount *lost = table_find(from->lost, trace->sites[i].stack);

		trace->sites[i].lost = lost ? *lost : (struct amount){ 0 };
	}
	result = result ?: add_groups(from, rules, trace);
	if (result < 0 || rules.source == SOURCE_KERNEL)
		return result;
	ledger_measure_heap(ledgers[SOURCE_MALLOC], &trace->heap);
	buffers_measure(ledgers[SOURCE_MALLOC], ledgers[SOURCE_FAULT], trace->sites,
			trace->site_count);
	result = fresh_mark(ledgers[SOURCE_MALLOC], ledgers[SOURCE_FAULT], trace->sites,
			    trace->site_count);
	rules.slowdown = 1;
	for (rules.source = SOURCE_MMAP; result == 0 && rules.source <= SOURCE_FAULT;
	     rules.source++)
		result = ledger_assess(ledgers[rules.source], &rules, &trace->sites,
				       &trace->site_count);
	return result
		       ?: overlap_mark(ledgers[SOURCE_MMAP], ledgers[SOURCE_FAULT], trace->sites,
				       trace->site_count);
}

int sites_visit_blocks(const struct site_source *from, enum source source,
		       struct trace_evidence *trace, block_visitor visit, void *context)
{
	CLEARED(table) struct table index;
	struct outstanding block;
	int result = 0;

	table_init(&index, sizeof(struct site_evidence *), SIZE_MAX);
	for (size_t i = 0; i < trace->site_count; i++) {
		struct site_evidence *site = &trace->sites[i], **place;

		if (site->source != source)
			continue;
		place = table_insert(&index, (uint64_t)site->merged << 32 | site->stack);
		if (!place)
			return -ENOMEM;
		*place = site;
	}
	for (size_t cursor = 0; from->ledgers[source] && result == 0 &&
				ledger_next(from->ledgers[source], &cursor, &block);) {
		struct site_evidence **own = table_find(&index, block.stack), **group = NULL;

		if (!own || (*own)->group != 0)
			group = table_find(&index,
					   1ULL << 32 | stacks_cut(from->session->stacks,
								   block.stack, SHARED_FRAMES));
		result = visit(
			&block,
			(struct site_evidence *[]){ own ? *own : NULL, group ? *group : NULL },
			context);
	}
	return result;
}

/* Keeps the oldest `most`, in order. */
static int list_block(struct site_evidence *site, const struct outstanding *block, size_t most)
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

static bool passes(const struct trace_filter *filter, const struct outstanding *block)
{
	return block->size >= filter->min_size && block->age >= filter->min_age &&
	       (filter->max_size == 0 || block->size <= filter->max_size);
}

/* Counts each block in its sites: as on record, and as left out by the filter. */
static int filter_block(const struct outstanding *block, struct site_evidence *const *sites,
			void *filter)
{
	for (int i = 0; i < 2; i++) {
		struct site_evidence *site = sites[i];

		if (!site)
			continue;
		site->recorded.bytes += block->weight * (double)block->size;
		site->recorded.count += block->weight;
		site->hidden.bytes +=
			passes(filter, block) ? 0 : block->weight * (double)block->size;
		site->hidden.count += passes(filter, block) ? 0 : block->weight;
	}
	return 0;
}

static int list_passing_block(const struct outstanding *block, struct site_evidence *const *sites,
			      void *context)
{
	const struct trace_filter *filter = context;
	int result = 0;

	for (int i = 0; result == 0 && i < 2; i++)
		if (sites[i] && sites[i]->named && passes(filter, block))
			result = list_block(sites[i], block, filter->blocks);
	return result;
}

/* Every process has small mappings that stay, such as its libraries' data. */
static bool could_be_listed(const struct site_evidence *site)
{
	if (site_shown(site).count < 0.5)
		return false;
	if (site_is_beneath(site))
		return site->rate > 0;
	return site->source != SOURCE_MMAP || site->course == COURSE_GROWING || site->bytes >= MIB;
}

static int compare_badness(const void *left, const void *right)
{
	const struct site_evidence *a = left, *b = right;
	const double a_keys[] = { a->lost.bytes,
				  site_is_suspect(a),
				  a->filling.bytes > 0 || a->merged,
				  a->course != COURSE_BOUNDED,
				  a->rate,
				  a->bytes };
	const double b_keys[] = { b->lost.bytes,
				  site_is_suspect(b),
				  b->filling.bytes > 0 || b->merged,
				  b->course != COURSE_BOUNDED,
				  b->rate,
				  b->bytes };

	return keys_compare(a_keys, b_keys, COUNT(a_keys));
}

/* The group's fullest stack among those that hold much of it; its own if it is spread too thinly.
 */
static uint32_t example_of(struct stacks *stacks, const struct trace_evidence *trace,
			   const struct site_evidence *group)
{
	location_t frames[LONGEST_STACK];
	uint32_t example = group->stack;
	size_t longest = SHARED_FRAMES;

	for (size_t i = 0; i < trace->site_count; i++) {
		const struct site_evidence *site = &trace->sites[i];
		size_t depth;

		if (site->group != group->stack || site->bytes < EXAMPLE_SHARE * group->bytes)
			continue;
		depth = stacks_frames(stacks, site->stack, frames, COUNT(frames));
		if (depth > longest) {
			longest = depth;
			example = site->stack;
		}
	}
	return example;
}

static int name(const struct site_source *from, const struct trace_evidence *trace,
		struct site_evidence *site)
{
	struct stacks *stacks = from->session->stacks;
	uint32_t shown = site->merged ? example_of(stacks, trace, site) : site->stack;
	location_t frames[LONGEST_STACK];
	size_t count = stacks_frames(stacks, shown, frames, COUNT(frames));
	struct site described = { .truncated = !stacks_is_complete(stacks, shown) };
	int result = modules_describe(from->session->modules, frames, count, &described);

	site->example = shown != site->stack;
	site->truncated = described.truncated;
	site->frames = described.frames;
	site->frame_count = described.frame_count;
	from->pause(from->context);
	return result;
}

/* Which suspects will be blamed is not known yet, and pages are listed only if too few are. So
 * twice as many suspects are named as a report lists, and the pages apart. So is any site that
 * holds much of the heap, however many slight hints rank above it. */
static void choose_named(struct trace_evidence *trace, size_t top)
{
	size_t named[2] = { 0 };
	double heap = 0;

	for (size_t i = 0; i < trace->site_count; i++)
		if (trace->sites[i].source == SOURCE_MALLOC && !trace->sites[i].merged)
			heap += trace->sites[i].bytes;
	if (trace->site_count > 0)
		qsort(trace->sites, trace->site_count, sizeof(*trace->sites), compare_badness);
	for (size_t i = 0; i < trace->site_count; i++) {
		struct site_evidence *site = &trace->sites[i];
		size_t *count = &named[site_is_beneath(site)];
		size_t most = site_is_suspect(site) && !site_is_beneath(site) ? 2 * top : top;
		bool is_heavy =
			site->source == SOURCE_MALLOC && site->bytes >= PROMINENT_SHARE * heap;

		site->named = could_be_listed(site) && (*count < MIN(most, MOST_KEPT) || is_heavy);
		*count += site->named;
	}
}

/* The judge needs the others only for their rates. */
static void drop_least(struct trace_evidence *trace)
{
	struct remainder *rest = &trace->unlisted;
	size_t kept = 0;

	for (size_t i = 0; i < trace->site_count; i++) {
		const struct site_evidence *site = &trace->sites[i];

		if (site->named || ((site->rate > 0 || site->lost.count > 0) && kept < MOST_KEPT)) {
			trace->sites[kept++] = *site;
		} else if (!site_is_beneath(site) && !site->merged) {
			rest->sites += could_be_listed(site);
			rest->bytes += site->bytes;
			rest->count += site->count;
			rest->rate += site->source == SOURCE_MALLOC ? site->rate : 0;
		}
	}
	trace->site_count = kept;
}

int sites_gather(const struct site_source *from, struct trace_evidence *trace)
{
	struct trace_filter filter = from->session->options->filter;
	bool filters = filter.min_size > 0 || filter.max_size > 0 || filter.min_age > 0;
	int result = assess(from, trace);

	trace->most_listed = filter.top;
	for (enum source source = 0; filters && result == 0 && source < SOURCES; source++)
		result = sites_visit_blocks(from, source, trace, filter_block, &filter);
	choose_named(trace, filter.top > 0 ? filter.top : MOST_KEPT);
	for (size_t i = 0; result == 0 && i < trace->site_count; i++)
		result = trace->sites[i].named ? name(from, trace, &trace->sites[i]) : 0;
	drop_least(trace);
	for (enum source source = 0; filter.blocks > 0 && result == 0 && source < SOURCES; source++)
		result = sites_visit_blocks(from, source, trace, list_passing_block, &filter);
	return result;
}
