/* A mapping and the faults that fill it are the same memory. Their rates need not show it, as
 * when growth comes in fits, but their addresses do. */
#include "tracer/ledger/ledger.h"

struct extent {
	uint64_t start, end;
};

struct page_count {
	double all, inside;
};

static int compare_extents(const void *left, const void *right)
{
	const struct extent *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

static int list_stacks(const struct assessment *sites, size_t count, struct table *mappers,
		       struct table *faulters)
{
	for (const struct assessment *site = sites; site < sites + count; site++) {
		if (site->source == SOURCE_MMAP && site->role == ROLE_LEAK &&
		    !table_insert(mappers, site->stack))
			return -ENOMEM;
		if (site->source == SOURCE_FAULT && site->shape == SHAPE_GROWING &&
		    !table_insert(faulters, site->stack))
			return -ENOMEM;
	}
	return 0;
}

/* Counts the pages of the stacks in `by_faulter`. */
static int count_pages(const struct ledger *ranges, const struct table *mappers,
		       const struct ledger *pages, struct table *by_faulter)
{
	AUTO(free) struct extent *extents = calloc(ledger_block_count(ranges), sizeof(*extents));
	struct outstanding block;
	size_t count = 0;

	if (!extents)
		return -ENOMEM;
	for (size_t cursor = 0; ledger_next(ranges, &cursor, &block);)
		if (table_find(mappers, block.stack))
			extents[count++] =
				(struct extent){ block.address, block.address + block.size };
	qsort(extents, count, sizeof(*extents), compare_extents);
	for (size_t cursor = 0; ledger_next(pages, &cursor, &block);) {
		struct page_count *tally = table_find(by_faulter, block.stack);
		const struct extent page = { block.address, block.address + 1 };

		if (!tally)
			continue;
		tally->all++;
		tally->inside +=
			!!bsearch(&page, extents, count, sizeof(*extents), compare_extents);
	}
	return 0;
}

/* The share of the blamed sites' ranges that is on record, between gaps and sampling. */
static double share_on_record(const struct assessment *sites, size_t count)
{
	double known = 0, all = 0;

	for (const struct assessment *site = sites; site < sites + count; site++) {
		if (site->source == SOURCE_MMAP && site->role == ROLE_LEAK) {
			known += site->blocks;
			all += site->count;
		}
	}
	return known < all ? known / all : 1;
}

int overlap_mark(const struct ledger *ranges, const struct ledger *pages, struct assessment *sites,
		 size_t count)
{
	CLEARED(table) struct table mappers, by_faulter;
	double share = share_on_record(sites, count);
	bool any = false;
	int result;

	table_init(&mappers, 0, SIZE_MAX);
	table_init(&by_faulter, sizeof(struct page_count), SIZE_MAX);
	result = list_stacks(sites, count, &mappers, &by_faulter);
	if (result < 0 || mappers.count == 0 || by_faulter.count == 0)
		return result;
	result = count_pages(ranges, &mappers, pages, &by_faulter);
	for (struct assessment *site = sites; result == 0 && site < sites + count; site++) {
		const struct page_count *tally = table_find(&by_faulter, site->stack);

		if (site->source == SOURCE_FAULT && tally &&
		    tally->inside > 0.5 * share * tally->all)
			site->inside = any = true;
	}
	return result < 0 ? result : any;
}
