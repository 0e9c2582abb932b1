/* A mapping and the faults that fill it are the same memory. Their rates need not show it, as
 * when growth comes in fits, but their addresses do. */
#include "tracer/ledger/ledger.h"

struct extent {
	uint64_t start, end;
};

struct page_count {
	double all, inside;
};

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
	qsort(extents, count, sizeof(*extents), compare_starts);
	for (size_t cursor = 0; ledger_next(pages, &cursor, &block);) {
		struct page_count *tally = table_find(by_faulter, block.stack);
		size_t next =
			tally ? first_above(extents, count, sizeof(*extents), block.address) : 0;

		if (!tally)
			continue;
		tally->all++;
		tally->inside += next && block.address < extents[next - 1].end;
	}
	return 0;
}

int overlap_mark(const struct ledger *ranges, const struct ledger *pages,
		 struct site_evidence *sites, size_t count)
{
	CLEARED(table) struct table mappers, by_faulter;
	double known = 0, all = 0; /* ranges on record, and with those that gaps and sampling hid */
	int result = 0;

	table_init(&mappers, 0, SIZE_MAX);
	table_init(&by_faulter, sizeof(struct page_count), SIZE_MAX);
	for (const struct site_evidence *site = sites; site < sites + count; site++) {
		bool maps = site->source == SOURCE_MMAP && !(site->marks & MARK_POOL);

		if (site->course != COURSE_GROWING || !(maps || site->source == SOURCE_FAULT))
			continue;
		if (!table_insert(maps ? &mappers : &by_faulter, site->stack))
			return -ENOMEM;
		known += maps ? site->kept : 0;
		all += maps ? site->count : 0;
	}
	if (mappers.count > 0 && by_faulter.count > 0)
		result = count_pages(ranges, &mappers, pages, &by_faulter);
	for (struct site_evidence *site = sites; site < sites + count; site++) {
		const struct page_count *tally = table_find(&by_faulter, site->stack);

		site->inside = site->source == SOURCE_FAULT && tally &&
			       tally->inside > 0.5 * (known < all ? known / all : 1) * tally->all;
	}
	return result;
}
