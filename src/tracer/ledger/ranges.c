/* The ledger finds blocks by their start. This keeps them in order too, to find those that a
 * range overlaps. */
#include "tracer/ledger/ledger.h"

#include <search.h>

#define MOST_RANGES 131072 /* twice the kernel's usual limit on mappings */

struct range {
	uint64_t start, end;
};

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return (a->start >= b->end) - (a->end <= b->start);
}

void ranges_clear(struct ranges *ranges)
{
	tdestroy(TAKE(ranges->tree), free);
	ranges->count = 0;
}

static void insert(struct ranges *ranges, uint64_t start, uint64_t end)
{
	struct range *range = start < end ? malloc(sizeof(*range)) : NULL;
	struct range *const *node;

	if (!range)
		return;
	*range = (struct range){ start, end };
	node = tsearch(range, &ranges->tree, compare_ranges);
	if (node && *node == range)
		ranges->count++;
	else
		free(range);
}

/* Drops the ranges that the ledger has sampled away, or found gone. */
static void rebuild(struct ranges *ranges)
{
	struct outstanding block;

	ranges_clear(ranges);
	for (size_t cursor = 0; ledger_next(ranges->ledger, &cursor, &block);)
		insert(ranges, block.address, block.address + block.size);
}

void ranges_unmap(struct ranges *ranges, uint64_t start, uint64_t size)
{
	const struct range cut = { start, start + size };
	struct range *const *node;

	while (cut.start < cut.end && (node = tfind(&cut, &ranges->tree, compare_ranges))) {
		AUTO(free) struct range *range = *node;

		tdelete(range, &ranges->tree, compare_ranges);
		ranges->count--;
		ledger_trim(ranges->ledger, range->start, cut.start, cut.end);
		insert(ranges, range->start, cut.start);
		insert(ranges, cut.end, range->end);
	}
}

void ranges_map(struct ranges *ranges, const struct allocation *allocation, uint64_t old_size)
{
	ranges_unmap(ranges, allocation->old_address, old_size);
	ranges_unmap(ranges, allocation->address, allocation->size);
	ledger_allocate(ranges->ledger, allocation);
	if (ranges->count >= MIN(MOST_RANGES, 2 * ledger_block_count(ranges->ledger) + 1024))
		rebuild(ranges);
	else if (ledger_has(ranges->ledger, allocation->address))
		insert(ranges, allocation->address, allocation->address + allocation->size);
}
