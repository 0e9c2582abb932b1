/* Marks outwards from the roots, breadth first, so that a block is put down to its nearest root.
 * Kinds of evidence are taken in order of strength, and each gets only what the stronger left. */
#include "heap/malloc/scan.h"

#include "heap/malloc/heap.h"

#define MAPPING_SECONDS 2
#define MARKING_SECONDS 6
#define MOST_QUEUED (1 << 19)
#define MOST_PER_ROUND (128 * KIB) /* of one block, so that a huge table cannot fill the queue */
#define UNKNOWN_PORTION (2 * MIB)
/* Where a block's end is not known, this much is taken, and more while it is all pointers. */
#define GUESSED_SIZE 256

struct lead {
	uint64_t address;
	uint64_t end; /* 0, unless this is the rest of a large block */
	struct root root;
};

struct leads {
	struct lead *items;
	size_t count;
};

struct marker {
	struct heap heap;
	const struct standstill *still;
	struct sampled *samples;
	size_t sample_count, wanted;
	struct leads next, guesses;
	struct root root; /* of what is being read */
	bool is_guessing, overflowed;
};

static void add_lead(struct marker *marker, struct leads *leads, struct lead lead)
{
	marker->overflowed |=
		leads->count >= MOST_QUEUED || ARRAY_PUSH(leads->items, leads->count, lead) < 0;
}

/* A sample is credited here, so that it is found even when the queue is full. */
static void credit(struct marker *marker, uint64_t address, struct root root)
{
	size_t next = first_above(marker->samples, marker->sample_count, sizeof(*marker->samples),
				  address);
	struct sampled *sample = next ? &marker->samples[next - 1] : NULL;

	if (sample && sample->address == address && sample->root.kind == ROOT_NONE) {
		sample->root = root;
		marker->wanted--;
	}
}

static void follow(struct marker *marker, uint64_t address)
{
	if (!heap_may_hold(&marker->heap, address))
		return;
	credit(marker, address, marker->root);
	if (heap_mark(&marker->heap, MARK_QUEUED, address))
		add_lead(marker, &marker->next, (struct lead){ address, 0, marker->root });
}

/* Among globals, each word is a root of its own. */
static void follow_range(struct marker *marker, struct sweep sweep, bool globals)
{
	while (marker->wanted && reader_sweep(marker->heap.reader, &sweep)) {
		for (size_t i = 0; i < sweep.count; i++) {
			if (globals)
				marker->root.value = sweep.address + 8 * i;
			follow(marker, sweep.words[i]);
		}
	}
}

/* A guessed block ends at the first page that is absent. */
static void follow_guess(struct marker *marker, uint64_t start, uint64_t end)
{
	for (uint64_t address = start; address < end;) {
		struct sweep sweep = { address, MIN(end, (address | (PAGE_BYTES - 1)) + 1) };

		if (!reader_sweep(marker->heap.reader, &sweep))
			return;
		for (size_t i = 0; i < sweep.count; i++, address += 8) {
			if (address - start >= GUESSED_SIZE && sweep.words[i] &&
			    !areas_at(&marker->heap.areas, sweep.words[i]))
				return;
			if (address % GRANULE == 0 &&
			    !heap_mark(&marker->heap, MARK_SCANNED, address))
				return;
			follow(marker, sweep.words[i]);
		}
	}
}

static uint64_t next_block(const struct heap *heap, uint64_t address,
			   const struct owner_block **block)
{
	size_t next = first_above(heap->blocks, heap->block_count, sizeof(*heap->blocks), address);

	*block = next < heap->block_count ? &heap->blocks[next] : NULL;
	return *block ? (*block)->address : UINT64_MAX;
}

static void read_block(struct marker *marker, uint64_t start, uint64_t end)
{
	uint64_t stop = MIN(end, start + MOST_PER_ROUND);

	follow_range(marker, (struct sweep){ start, stop }, false);
	if (stop < end)
		add_lead(marker, &marker->next, (struct lead){ stop, end, marker->root });
}

/* Threads and the C library lead into the allocator's own tables, so no guess starts from them. */
static bool may_guess(const struct marker *marker, struct root root)
{
	return root.kind == ROOT_CONTAINER ||
	       (root.kind == ROOT_GLOBAL &&
		!areas_at(&marker->heap.areas, root.value)->has_allocator);
}

static const struct pool_range *pool_at(const struct marker *marker, uint64_t address)
{
	const struct pool_range *pools = marker->still->pools;
	size_t next = first_above(pools, marker->still->pool_count, sizeof(*pools), address);

	return next && address < pools[next - 1].end ? &pools[next - 1] : NULL;
}

static void read_unknown(struct marker *marker, struct lead lead, struct extent extent)
{
	const struct owner_block *block;

	if (!may_guess(marker, lead.root) || pool_at(marker, lead.address)) {
		heap_unmark(&marker->heap, MARK_QUEUED, lead.address);
	} else if (!marker->is_guessing) {
		add_lead(marker, &marker->guesses, lead);
	} else {
		marker->root.guessed = true;
		follow_guess(marker, extent.start - extent.start % GRANULE,
			     MIN(extent.end, next_block(&marker->heap, extent.start, &block)));
	}
}

static void open_lead(struct marker *marker, struct lead lead)
{
	struct extent extent;

	marker->root = lead.root;
	if (lead.end) {
		read_block(marker, lead.address, lead.end);
		return;
	}
	extent = heap_locate(&marker->heap, lead.address);
	if (extent.kind == EXTENT_UNKNOWN)
		read_unknown(marker, lead, extent);
	if (extent.kind != EXTENT_BLOCK)
		return;
	credit(marker, extent.start, lead.root);
	if (heap_mark(&marker->heap, MARK_SCANNED, extent.start))
		read_block(marker, extent.start, extent.end);
}

/* Each round reads memory afresh, so no block is seen as it was before the pointer to it was made.
 * Sorting a round puts the blocks of each page together. */
static void spread(struct marker *marker)
{
	struct reader *reader = marker->heap.reader;

	while (marker->next.count) {
		size_t count = TAKE_AND_SET(marker->next.count, 0);
		AUTO(free) struct lead *leads = TAKE(marker->next.items);

		pages_forget(reader->pages);
		qsort(leads, count, sizeof(*leads), compare_starts);
		for (size_t i = 0; i < count && marker->wanted && reader_step(reader); i++)
			open_lead(marker, leads[i]);
	}
}

static void start_from(struct marker *marker, enum area_kind kind, enum root_kind root)
{
	const struct areas *areas = &marker->heap.areas;

	for (size_t i = 0; i < areas->count && marker->wanted; i++) {
		const struct area *area = &areas->items[i];

		marker->root = (struct root){ root, .value = (uint64_t)area->thread };
		if (area->kind == kind)
			follow_range(marker, (struct sweep){ area->start, area->end },
				     kind == AREA_GLOBALS);
	}
	spread(marker);
}

static void sweep_unknown(struct marker *marker, uint64_t start, uint64_t end)
{
	const struct pool_range *pools = marker->still->pools;
	size_t count = marker->still->pool_count;

	for (uint64_t stop; start < end && marker->wanted && reader_step(marker->heap.reader);
	     start = stop) {
		size_t next = first_above(pools, count, sizeof(*pools), start);
		const struct pool_range *pool = pool_at(marker, start);

		stop = pool ? pool->end : MIN(end, start + UNKNOWN_PORTION);
		stop = next < count ? MIN(stop, pools[next].start) : stop;
		marker->root = (struct root){ ROOT_UNKNOWN_MEMORY };
		if (!pool)
			follow_range(marker, (struct sweep){ start, stop }, false);
		if (marker->next.count > MOST_QUEUED / 8)
			spread(marker);
	}
}

/* Any of it may be live, except the blocks that are known and were not reached. */
static void start_from_unknown(struct marker *marker, const struct area *area)
{
	const struct owner_block *block;

	for (uint64_t start = area->start; start < area->end;
	     start = MAX(start + 1, block->address + block->size)) {
		sweep_unknown(marker, start,
			      MIN(area->end, next_block(&marker->heap, start - 1, &block)));
		if (!block)
			break;
	}
	spread(marker);
}

/* The end of a thread's storage is a guess, and in a static program the heap comes right after it.
 * No pointer is followed into a root, so a block there would always look lost. */
static void credit_overlapped(struct marker *marker)
{
	for (size_t i = 0; i < marker->sample_count; i++) {
		const struct area *area = areas_at(&marker->heap.areas, marker->samples[i].address);

		if (area && area->kind == AREA_THREAD_STORAGE)
			credit(marker, marker->samples[i].address,
			       (struct root){ ROOT_THREAD_STORAGE,
					      .value = (uint64_t)area->thread });
	}
}

static void mark(const struct scan *scan, struct marker *marker)
{
	for (size_t i = 0; i < scan->target->container_count; i++) {
		marker->root = (struct root){ ROOT_CONTAINER, .value = i };
		follow(marker, scan->target->containers[i].address);
	}
	start_from(marker, AREA_GLOBALS, ROOT_GLOBAL);
	credit_overlapped(marker);
	start_from(marker, AREA_THREAD_STORAGE, ROOT_THREAD_STORAGE);
	marker->root = (struct root){ ROOT_STACK, .value = (uint64_t)scan->target->pid };
	for (size_t i = 0; i < scan->still.register_count; i++)
		follow(marker, scan->still.registers[i]);
	start_from(marker, AREA_STACK, ROOT_STACK);
	marker->is_guessing = true;
	marker->next = TAKE_AND_SET(marker->guesses, (struct leads){ 0 });
	spread(marker);
	for (size_t i = 0; i < marker->heap.unknown.count; i++)
		start_from_unknown(marker, &marker->heap.unknown.items[i]);
	for (size_t i = 0; i < scan->unrooted_count; i++) {
		marker->root = (struct root){ ROOT_UNROOTED_BLOCK, .value = scan->unrooted[i] };
		follow(marker, scan->unrooted[i]);
		spread(marker);
	}
}

/* A small block whose size has changed is another block. A large one may have grown in place. */
static bool is_reused(const struct heap *heap, struct extent extent)
{
	const struct owner_block *block;
	uint64_t size = extent.end - extent.start;

	return next_block(heap, extent.start - 1, &block) == extent.start && block &&
	       block->size < PAGE_BYTES / 4 &&
	       (size < block->size || size > block->size + 4ULL * GRANULE);
}

/* Nothing points to a block that has been freed since the ledger saw it, and it is not lost. */
static void drop_freed(struct marker *marker)
{
	for (struct sampled *sample = marker->samples;
	     sample < marker->samples + marker->sample_count; sample++) {
		struct extent extent;

		if (sample->root.kind != ROOT_NONE && sample->root.kind != ROOT_UNROOTED_BLOCK)
			continue;
		extent = heap_locate(&marker->heap, sample->address);
		if (extent.kind != EXTENT_BLOCK || extent.start != sample->address ||
		    is_reused(&marker->heap, extent) ||
		    !areas_at(&marker->heap.areas, sample->address)) {
			marker->wanted -= sample->root.kind == ROOT_NONE;
			sample->root = (struct root){ ROOT_FREED };
		}
	}
}

int scan_run(const struct scan *scan, struct sampled *samples, size_t count)
{
	const struct scan_target *target = scan->target;
	struct marker marker = { { target->reader, .blocks = scan->blocks,
				   .block_count = scan->block_count },
				 &scan->still,
				 samples,
				 count,
				 count };
	int result = image_refresh(target->image);

	for (size_t i = 0; i < count; i++)
		samples[i].root = (struct root){ ROOT_NONE };
	reader_begin(target->reader, MAPPING_SECONDS);
	if (result >= 0)
		result = areas_find(target->image, target->pid, target->reader, &marker.heap.areas);
	result = result ?: heap_map(&marker.heap);
	if (result == 0) {
		drop_freed(&marker);
		reader_begin(target->reader, MARKING_SECONDS);
		mark(scan, &marker);
		if (!reader_step(target->reader) || marker.overflowed || marker.heap.is_full)
			result = SCAN_CUT_SHORT;
		else if (target->reader->pages->met_swap)
			result = SCAN_MET_SWAP;
		drop_freed(&marker);
	}
	heap_clear(&marker.heap);
	return result;
}
