/* Blocks are known from four sources: glibc's chunk headers, the ledger, the header of a chunk that
 * has its own mapping, and pymalloc's pools. The target changes its heap meanwhile, so the map only
 * says where to start: sizes, and whether a chunk is in use, are read when a pointer is followed.
 */
#include "heap/malloc/heap.h"

#define SEGMENT_SIZE (64 * KIB)
#define SEGMENT_WORDS (SEGMENT_SIZE / GRANULE / 64)
#define MOST_SEGMENTS 24000 /* 1.5 GiB of the target, in 37 MiB */
#define LOWEST_MAPPING (4 * GIB)
#define HIGHEST_MAPPING (1ULL << 48)

#define CHUNK_HEADER 16
#define SMALLEST_CHUNK 32
#define PREVIOUS_IN_USE 1
#define OWN_MAPPING 2
#define CHUNK_FLAGS 7ULL
#define CONVINCING_CHAIN 8	      /* chunks in a row that are unlikely to be chance */
#define FIRST_CHUNK_WITHIN (64 * KIB) /* past an arena, or a static program's early allocations */
#define MOST_NEW_CHUNKS 65536	      /* cut from one since the map was made */

#define HUGE_PAGES 1 /* in the first word of a mapped chunk */

#define CACHE_SMALL_LISTS 64 /* one for each size of chunk */
#define CACHE_MOST_LISTS 76

#define POOL_HEADER 48
#define POOL_SIZES_AT 36 /* the size class, the next offset and the greatest offset */
#define POOL_CLASSES 32

struct segment {
	uint64_t covering; /* the chunk that reaches into it from below, or 0 */
	uint64_t marks[MARK_COUNT][SEGMENT_WORDS];
};

static struct segment *find_segment(struct heap *heap, uint64_t address, bool create)
{
	uint64_t key = address / SEGMENT_SIZE + 1;
	struct segment **slot =
		create ? table_insert(&heap->segments, key) : table_find(&heap->segments, key);

	if (slot && !*slot)
		*slot = calloc(1, sizeof(**slot));
	heap->is_full |= create && !(slot && *slot);
	return slot ? *slot : NULL;
}

bool heap_mark(struct heap *heap, enum mark mark, uint64_t address)
{
	struct segment *segment = find_segment(heap, address, true);
	uint64_t granule = address % SEGMENT_SIZE / GRANULE, bit = 1ULL << granule % 64;

	if (!segment || segment->marks[mark][granule / 64] & bit)
		return false;
	segment->marks[mark][granule / 64] |= bit;
	return true;
}

void heap_unmark(struct heap *heap, enum mark mark, uint64_t address)
{
	struct segment *segment = find_segment(heap, address, false);
	uint64_t granule = address % SEGMENT_SIZE / GRANULE;

	if (segment)
		segment->marks[mark][granule / 64] &= ~(1ULL << granule % 64);
}

/* 0 if there is no chunk there. */
static uint64_t chunk_size(struct heap *heap, const struct area *area, uint64_t chunk)
{
	uint64_t field = reader_word(heap->reader, chunk + 8), size = field & ~CHUNK_FLAGS;

	return size >= SMALLEST_CHUNK && size % GRANULE == 0 && !(field & OWN_MAPPING) &&
			       size <= area->end - chunk
		       ? size
		       : 0;
}

/* The top chunk ends where the heap does, so no header says that it is in use. */
static bool is_in_use(struct heap *heap, const struct area *area, uint64_t chunk, uint64_t size)
{
	return chunk + size < area->end &&
	       reader_word(heap->reader, chunk + size + 8) & PREVIOUS_IN_USE;
}

static bool is_top(struct heap *heap, const struct area *area, uint64_t end)
{
	uint64_t entry = 0;

	if (end % PAGE_BYTES || (end < area->end && reader_word(heap->reader, end + 8)))
		return false;
	(void)memory_read_pagemap(heap->reader->pages->memory, end, &entry, 1);
	return end == area->end || !(entry & PAGE_SWAPPED);
}

static bool starts_chain(struct heap *heap, const struct area *area, uint64_t chunk)
{
	for (int i = 0; i < CONVINCING_CHAIN; i++) {
		uint64_t size = chunk_size(heap, area, chunk);

		if (!size)
			return i > 1 && is_top(heap, area, chunk);
		if (!is_in_use(heap, area, chunk, size) &&
		    reader_word(heap->reader, chunk + size) != size)
			return i > 0 && is_top(heap, area, chunk + size);
		chunk += size;
	}
	return true;
}

static uint64_t find_chain(struct heap *heap, const struct area *area, uint64_t from,
			   uint64_t within)
{
	for (uint64_t chunk = (from + GRANULE - 1) / GRANULE * GRANULE;
	     chunk < MIN(area->end, from + within) && reader_step(heap->reader); chunk += GRANULE)
		if (starts_chain(heap, area, chunk))
			return chunk;
	return 0;
}

/* Records chunks from `chunk` on, and returns where they end. Some room is kept for other marks. */
static uint64_t map_chain(struct heap *heap, const struct area *area, uint64_t chunk)
{
	for (uint64_t size; heap->segments.count < MOST_SEGMENTS * 7 / 8 &&
			    reader_step(heap->reader) && (size = chunk_size(heap, area, chunk));
	     chunk += size) {
		(void)heap_mark(heap, MARK_CHUNK, chunk);
		for (uint64_t start = (chunk / SEGMENT_SIZE + 1) * SEGMENT_SIZE;
		     start < chunk + size; start += SEGMENT_SIZE) {
			struct segment *segment = find_segment(heap, start, true);

			if (!segment)
				return chunk;
			segment->covering = chunk;
		}
	}
	return chunk;
}

/* Other allocators use the program break too. If glibc has it, a ledger's blocks are its chunks. */
static bool ledger_disagrees(struct heap *heap, const struct area *area)
{
	size_t first =
		first_above(heap->blocks, heap->block_count, sizeof(*heap->blocks), area->start);
	size_t count =
		first_above(heap->blocks, heap->block_count, sizeof(*heap->blocks), area->end) -
		first;
	size_t tried = MIN(count, 16), agreeing = 0;

	for (size_t i = 0; i < tried; i++) {
		const struct owner_block *block = &heap->blocks[first + i * count / tried];

		agreeing +=
			chunk_size(heap, area, block->address - CHUNK_HEADER) >= block->size + 8;
	}
	return 4 * agreeing < tried;
}

/* A chain breaks where the heap changed under it, or at a page in swap, and is picked up again. */
static int map_area(struct heap *heap, const struct area *area)
{
	uint64_t mapped = area->start;
	uint64_t chunk = area->kind == AREA_HEAP && !ledger_disagrees(heap, area)
				 ? find_chain(heap, area, mapped, FIRST_CHUNK_WITHIN)
				 : 0;

	while (chunk) {
		int result = areas_add(&heap->unknown, (struct area){ mapped, chunk, AREA_OTHER });

		if (result < 0)
			return result;
		mapped = map_chain(heap, area, chunk);
		if (mapped == chunk || is_top(heap, area, mapped))
			break;
		chunk = find_chain(heap, area, mapped, 16 * FIRST_CHUNK_WITHIN);
	}
	return areas_add(&heap->unknown, (struct area){ mapped, area->end, AREA_OTHER });
}

int heap_map(struct heap *heap)
{
	int result = 0;

	table_init(&heap->segments, sizeof(struct segment *), MOST_SEGMENTS);
	for (size_t i = 0; result == 0 && i < heap->areas.count; i++)
		if (heap->areas.items[i].kind >= AREA_HEAP)
			result = map_area(heap, &heap->areas.items[i]);
	return result;
}

void heap_clear(struct heap *heap)
{
	size_t cursor = 0;

	for (struct segment **slot; (slot = table_next(&heap->segments, &cursor, NULL));)
		free(*slot);
	table_clear(&heap->segments);
	free(TAKE(heap->areas.items));
	free(TAKE(heap->unknown.items));
}

static uint64_t mapped_chunk_before(struct heap *heap, uint64_t address)
{
	const struct segment *segment = find_segment(heap, address, false);
	uint64_t granule = address % SEGMENT_SIZE / GRANULE;

	if (!segment)
		return 0;
	for (uint64_t word = granule / 64 + 1, mask = ~0ULL >> (63 - granule % 64); word-- > 0;
	     mask = ~0ULL) {
		uint64_t bits = segment->marks[MARK_CHUNK][word] & mask;

		if (bits)
			return address - address % SEGMENT_SIZE +
			       (word * 64 + 63 - (uint64_t)__builtin_clzll(bits)) * GRANULE;
	}
	return segment->covering;
}

/* A chunk's last word is also the start of the next one's header. glibc's lists point there, and
 * leave such pointers all over reused memory. So one counts only if the word is a link itself. */
static bool is_last_word_link(struct heap *heap, const struct area *area, uint64_t next)
{
	uint64_t size = chunk_size(heap, area, next), link = reader_word(heap->reader, next);

	return size && is_in_use(heap, area, next, size) && link % GRANULE == 0 &&
	       areas_at(&heap->areas, link);
}

/* A thread's cache of freed chunks has a count for each list, and then the lists. */
static const struct cache_layout {
	size_t lists, count_size;
	bool counts_room; /* how many more a list may take, and not how many it has */
} cache_layouts[] = {
	{ CACHE_SMALL_LISTS, 1 },      /* glibc 2.26 */
	{ CACHE_SMALL_LISTS, 2 },      /* from 2.30 */
	{ CACHE_MOST_LISTS, 2, true }, /* from 2.42 */
};

/* The chunks in such a cache pass for being in use, and still hold their old pointers. */
static bool is_thread_cache(struct heap *heap, uint64_t chunk, uint64_t size)
{
	struct pages *pages = heap->reader->pages;
	int filled = 0, wrong = 0;

	for (const struct cache_layout *layout = cache_layouts;
	     layout < cache_layouts + COUNT(cache_layouts); layout++) {
		uint64_t counts = chunk + CHUNK_HEADER,
			 lists = counts + layout->lists * layout->count_size;

		if (size != (layout->lists * (layout->count_size + 8) + 8 + GRANULE - 1) / GRANULE *
				    GRANULE)
			continue;
		for (size_t i = 0; i < layout->lists && wrong <= 1; i++) {
			uint64_t count = pages_read_number(pages, counts + i * layout->count_size,
							   layout->count_size);
			uint64_t first = pages_read_word(pages, lists + 8 * i);
			bool fits = !first || i >= CACHE_SMALL_LISTS ||
				    (pages_read_word(pages, first - 8) & ~CHUNK_FLAGS) ==
					    SMALLEST_CHUNK + i * GRANULE;

			fits &= layout->counts_room ? count || first : !count == !first;
			filled += fits && first;
			wrong += !fits;
		}
	}
	return wrong <= 1 && filled > wrong;
}

static struct extent locate_chunk(struct heap *heap, const struct area *area, uint64_t address)
{
	uint64_t chunk = mapped_chunk_before(heap, address - 1);

	for (int i = 0; chunk && i < MOST_NEW_CHUNKS; i++) {
		uint64_t size = chunk_size(heap, area, chunk), next = chunk + size;

		if (!size)
			break;
		if (address <= next) {
			if (address < chunk + CHUNK_HEADER || !is_in_use(heap, area, chunk, size) ||
			    is_thread_cache(heap, chunk, size) ||
			    (address == next && !is_last_word_link(heap, area, next)))
				return (struct extent){ EXTENT_NONE };
			return (struct extent){ EXTENT_BLOCK, chunk + CHUNK_HEADER, next + 8 };
		}
		chunk = next;
		(void)heap_mark(heap, MARK_CHUNK, chunk);
	}
	return (struct extent){ EXTENT_UNKNOWN };
}

static struct extent locate_in_ledger(struct heap *heap, uint64_t address)
{
	size_t next = first_above(heap->blocks, heap->block_count, sizeof(*heap->blocks), address);
	const struct owner_block *block = next ? &heap->blocks[next - 1] : NULL;

	if (!block || address - block->address >= MAX(block->size, 1))
		return (struct extent){ EXTENT_UNKNOWN };
	return (struct extent){ EXTENT_BLOCK, block->address, block->address + block->size };
}

/* What a chunk has beyond the size that was asked for is left over from its last use. */
static uint64_t end_without_slack(struct heap *heap, struct extent chunk)
{
	struct extent block = locate_in_ledger(heap, chunk.start);

	return block.start == chunk.start && chunk.end - block.end < SMALLEST_CHUNK ? block.end
										    : chunk.end;
}

/* From glibc 2.43 such a chunk's size stops one header short of its mapping's end. */
static struct extent locate_own_mapping(struct heap *heap, uint64_t address)
{
	uint64_t page = address - address % PAGE_BYTES;
	uint64_t size = reader_word(heap->reader, page + 8) - OWN_MAPPING;

	size += size % PAGE_BYTES ? CHUNK_HEADER : 0;
	if (reader_word(heap->reader, page) > HUGE_PAGES || size % PAGE_BYTES || !size ||
	    size >= 1024 * GIB)
		return (struct extent){ EXTENT_UNKNOWN };
	return (struct extent){ EXTENT_BLOCK, page + CHUNK_HEADER, page + size };
}

/* Pools are 4 KiB up to Python 3.9, and 16 KiB since. */
static struct extent locate_in_pool(struct heap *heap, uint64_t address)
{
	for (uint64_t pool_size = 4 * KIB; pool_size <= 16 * KIB; pool_size *= 4) {
		uint64_t pool = address - address % pool_size, size, start;
		uint32_t sizes[3];

		if (!reader_copy(heap->reader, pool + POOL_SIZES_AT, sizes, sizeof(sizes)) ||
		    sizes[0] >= POOL_CLASSES)
			continue;
		size = (sizes[0] + 1) * GRANULE;
		if (sizes[2] != pool_size - size)
			continue;
		if (address < pool + POOL_HEADER)
			return (struct extent){ EXTENT_NONE };
		start = address - (address - pool - POOL_HEADER) % size;
		return (struct extent){ EXTENT_BLOCK, start, start + size };
	}
	return (struct extent){ EXTENT_UNKNOWN };
}

/* A large block may have been given a mapping since the mappings were read. */
bool heap_may_hold(const struct heap *heap, uint64_t address)
{
	const struct area *area;

	if (address < SEGMENT_SIZE || address >= HIGHEST_MAPPING)
		return false;
	area = areas_at(&heap->areas, address);
	return area ? area->kind >= AREA_HEAP
		    : address > LOWEST_MAPPING && address % PAGE_BYTES == CHUNK_HEADER;
}

struct extent heap_locate(struct heap *heap, uint64_t address)
{
	static struct extent (*const locators[])(
		struct heap *, uint64_t) = { locate_in_ledger, locate_own_mapping, locate_in_pool };
	const struct area *area = areas_at(&heap->areas, address);
	struct extent extent = { EXTENT_UNKNOWN };

	if (area && area->kind == AREA_HEAP && !areas_at(&heap->unknown, address))
		extent = locate_chunk(heap, area, address);
	if (extent.kind == EXTENT_BLOCK)
		extent.end = end_without_slack(heap, extent);
	for (size_t i = 0; i < COUNT(locators) && extent.kind == EXTENT_UNKNOWN; i++)
		extent = locators[i](heap, address);
	if (extent.kind == EXTENT_UNKNOWN)
		extent = (struct extent){ area ? EXTENT_UNKNOWN : EXTENT_NONE, address,
					  area ? area->end : address };
	return extent;
}
