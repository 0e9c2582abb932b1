#include "tracer/readback.h"

#include <string.h>

#define HASHED_BYTES 64
#define GLIBC_PREVIOUS_IN_USE 1
#define GLIBC_MAPPED 2
#define HUGE_PAGE (2 * MIB)
#define PAGEMAP_BATCH 512
#define PAGEMAP_BATCHES 16 /* a larger range is sampled */

struct round {
	struct program *program;
	size_t reads_left;
	struct table heap_mappings; /* by their starts */
};

static void round_clear(struct round *round)
{
	table_clear(&round->heap_mappings);
}

static bool spend_read(struct round *round)
{
	if (round->reads_left == 0)
		return false;
	round->reads_left--;
	return true;
}

/* glibc keeps a block's size before it, and whether it is in use in the header of the next. One
 * in a per-thread cache still looks in use, but has been written to. */
static bool glibc_has_freed(struct memory *memory, uint64_t address, uint64_t size)
{
	uint64_t header, chunk, next;

	if (memory_read(memory, address - 8, &header, sizeof(header)) < 0 || header & GLIBC_MAPPED)
		return false;
	chunk = header & ~15ULL;
	if (chunk < size || chunk > size + getpagesize() + 64)
		return true;
	return memory_read(memory, address - 8 + chunk, &next, sizeof(next)) == 0 &&
	       !(next & GLIBC_PREVIOUS_IN_USE);
}

static bool check_block(uint64_t address, uint64_t size, bool seen, struct look *look,
			void *context)
{
	struct round *round = context;
	struct memory *memory = round->program->memory;
	size_t to_page_end = getpagesize() - address % getpagesize();
	size_t length = MIN(MIN(size, HASHED_BYTES), to_page_end);
	uint8_t bytes[HASHED_BYTES];
	uint64_t page;
	int result = spend_read(round) ? memory_read(memory, address, bytes, length) : -EAGAIN;

	if (result == -EFAULT) {
		/* A page that is neither there nor in swap was given back, or has never been used.
		 */
		if ((seen || !image_mapping_at(round->program->image, address)) &&
		    memory_read_pagemap(memory, address, &page, 1) == 0 &&
		    !(page & (PAGE_PRESENT | PAGE_SWAPPED)))
			look->result = LOOK_GONE;
		return true;
	}
	if (result < 0)
		return false;
	look->result =
		round->program->plan.layout == HEAP_GLIBC && glibc_has_freed(memory, address, size)
			? LOOK_GONE
			: LOOK_PRESENT;
	look->contents = (uint32_t)hash_bytes(0, bytes, length);
	explicit_bzero(bytes, sizeof(bytes));
	return true;
}

/* As a process's size counts it: a file's pages can be dropped, so they do not. */
static bool is_held(uint64_t page, const struct mapping *mapping)
{
	return page & (PAGE_PRESENT | PAGE_SWAPPED) &&
	       ((mapping && mapping->shared_memory) || !(page & PAGE_FILE_OR_SHARED));
}

static bool check_range(uint64_t address, uint64_t size, bool seen, struct look *look,
			void *context)
{
	struct round *round = context;
	const struct mapping *mapping = image_mapping_at(round->program->image, address);
	uint64_t pages = size / getpagesize(), looked = 0, held = 0, entries[PAGEMAP_BATCH];
	uint64_t stride = MAX(PAGEMAP_BATCH, pages / PAGEMAP_BATCHES);

	if (round->reads_left == 0)
		return false;
	for (uint64_t first = 0; first < pages; first += stride) {
		size_t count = MIN(PAGEMAP_BATCH, pages - first);
		int result = memory_read_pagemap(round->program->memory,
						 address + first * getpagesize(), entries, count);

		spend_read(round);
		if (result < 0)
			return result == -EFAULT;
		for (size_t i = 0; i < count; i++)
			held += is_held(entries[i], mapping);
		looked += count;
	}
	look->result = held == 0 && seen && !mapping ? LOOK_GONE : LOOK_PRESENT;
	look->share = looked > 0 ? (double)held / (double)looked : 0;
	return true;
}

/* One fault brought in the whole of a huge page, if its frames are in a row and no neighbour has
 * a fault of its own. */
static bool is_huge(struct round *round, uint64_t address, uint64_t entry)
{
	uint64_t size = getpagesize(), start = address & -HUGE_PAGE, pages = HUGE_PAGE / size;
	uint64_t frame = entry & PAGE_FRAME_MASK, index = (address - start) / size;
	uint64_t entries[HUGE_PAGE / (4 * KIB)];

	if (!(entry & PAGE_PRESENT) || frame == 0 || frame % pages != index ||
	    ledger_has(round->program->ledgers[SOURCE_FAULT], address ^ size) ||
	    memory_read_pagemap(round->program->memory, start, entries, pages) < 0)
		return false;
	for (uint64_t i = 0; i < pages; i++)
		if ((entries[i] & PAGE_FRAME_MASK) != frame - index + i)
			return false;
	return true;
}

static bool check_page(uint64_t address, uint64_t size, bool seen, struct look *look, void *context)
{
	struct round *round = context;
	const struct mapping *mapping = image_mapping_at(round->program->image, address);
	uint64_t entry = 0;

	(void)seen;
	if (!spend_read(round) ||
	    memory_read_pagemap(round->program->memory, address, &entry, 1) == -ESRCH)
		return false;
	look->result = is_held(entry, mapping) ? LOOK_PRESENT : LOOK_GONE;
	if (mapping && (strcmp(mapping->path, "[heap]") == 0 ||
			table_find(&round->heap_mappings, mapping->start)))
		look->marks = MARK_POOL;
	if (is_huge(round, address, entry))
		look->share = (double)HUGE_PAGE / (double)size;
	return true;
}

static void find_heap_mappings(struct round *round)
{
	const uint64_t *example;

	for (size_t at = 0; (example = table_next(&round->program->heap_regions, &at, NULL));) {
		const struct mapping *mapping = image_mapping_at(round->program->image, *example);

		if (mapping)
			table_insert(&round->heap_mappings, mapping->start);
	}
}

void readback_check(struct program *program, size_t most)
{
	static const ledger_checker checkers[LAYERS] = { check_block, check_range, check_page };
	CLEARED(round) struct round round = { .program = program };
	struct ledger *const *ledgers = program->ledgers;
	bool finished = program->session->finished;
	double now = session_clock();

	table_init(&round.heap_mappings, 0, SIZE_MAX);
	if (ledger_block_count(ledgers[SOURCE_FAULT]) > 0)
		find_heap_mappings(&round);
	for (int layer = 0; layer < LAYERS; layer++) {
		if (!finished)
			ledger_advance(ledgers[layer], now);
		else if (layer == SOURCE_MALLOC && ledger_coverage(ledgers[layer]).exact)
			continue;
		/* A page's look is one short read, and a block's is up to six. */
		round.reads_left = layer == SOURCE_MALLOC ? most / 2 : 2 * most;
		ledger_check(ledgers[layer], finished, checkers[layer], &round);
	}
}
