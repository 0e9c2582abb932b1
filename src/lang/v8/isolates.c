/* No symbol describes V8's C++ classes. They point back at each other, though, so each is believed
 * only if it points to the one that led to it. */
#include "lang/v8/isolates.h"

#include "unwind/machine.h"

#include <elf.h>

#define PAGE_YOUNG 0x18 /* FROM_PAGE and TO_PAGE */
#define LONGEST_PAGE_HEADER                                                                        \
	(192 * KIB) /* a page of code has a guard of the machine's page size                       \
		     */
#define LARGEST_PAGE (16 * GIB)
#define LARGEST_ISOLATE (128 * KIB) /* before its heap, and again after */
#define MARK_COMPACT 2		    /* as the state of a heap */

/* A block of global handles: 256 nodes, and then a link, its owner and its space. */
#define NODE_BYTES 32
#define NODE_FLAGS 11
#define NODE_STATE 3
#define NODE_STRONG 1
#define BLOCK_NEXT (256UL * NODE_BYTES)
#define BLOCK_SPACE (BLOCK_NEXT + 16)
#define MOST_BLOCKS 65536

#define RUNNING_FRAMES (16 * KIB)
#define DEEPEST_STACK MIB

bool v8_page_read(const struct v8_version *version, struct pages *pages, uint64_t base,
		  struct v8_page *page)
{
	uint64_t fields = version->page.apart ? pages_read_word(pages, base + V8_WORD) : base;
	uint64_t flags = pages_read_word(pages, base + (version->page.apart ? 0 : V8_WORD));

	if (flags == 0 && !version->page.apart && pages_read_word(pages, base) == 0)
		return false;
	page->heap = pages_read_word(pages, fields + version->page.heap);
	page->start = pages_read_word(pages, fields + version->page.start);
	page->end = pages_read_word(pages, fields + version->page.end);
	/* A large object has a page to itself, and stays there. */
	page->moves = flags & PAGE_YOUNG && page->end - base == V8_PAGE;
	return page->heap != 0 && page->start - base - 1 < LONGEST_PAGE_HEADER &&
	       page->end - page->start - 1 < LARGEST_PAGE;
}

static uint64_t read_word(const struct v8_isolates *isolates, uint64_t address)
{
	uint64_t word;

	return memory_read(isolates->memory, address, &word, sizeof(word)) == 0 ? word : 0;
}

static uint64_t find_handles(const struct v8_version *version, struct pages *pages,
			     const struct v8_isolate *isolate)
{
	for (uint64_t slot = isolate->heap; slot < isolate->heap + LARGEST_ISOLATE;
	     slot += V8_WORD) {
		uint64_t owner = pages_read_word(pages, slot), space, block;

		if (owner % V8_WORD != 0 || owner < PAGE_BYTES ||
		    pages_read_word(pages, owner) != isolate->address)
			continue;
		space = pages_read_word(pages, owner + version->handle_space);
		block = pages_read_word(pages, space + V8_WORD);
		/* From 11 the traced handles have another shape, and before it they come second. */
		if (pages_read_word(pages, space) == owner &&
		    pages_read_word(pages, block + BLOCK_SPACE) == space)
			return space;
	}
	return 0;
}

static void add_isolate(struct v8_isolates *isolates, struct pages *pages, uint64_t heap)
{
	const struct v8_version *version = isolates->version;
	struct v8_isolate isolate = { pages_read_word(pages, heap + version->heap.isolate), heap };

	for (size_t i = 0; i < isolates->count; i++)
		if (isolates->items[i].heap == heap)
			return;
	if (isolates->count == V8_MOST_ISOLATES || heap - isolate.address > LARGEST_ISOLATE ||
	    pages_read_word(pages, isolate.address + V8_WORD) != isolate.address)
		return;
	isolate.handles = find_handles(version, pages, &isolate);
	if (isolate.handles)
		isolates->items[isolates->count++] = isolate;
}

void v8_isolates_find(struct v8_isolates *isolates, struct pages *pages,
		      const struct mapping *mappings, size_t mapping_count)
{
	uint64_t latest = 0;

	isolates->count = 0;
	for (const struct mapping *mapping = mappings; mapping < mappings + mapping_count;
	     mapping++) {
		struct v8_page page;

		if (mapping->start % V8_PAGE != 0 || !mapping->writable || mapping->inode != 0 ||
		    !v8_page_read(isolates->version, pages, mapping->start, &page) ||
		    page.heap == latest)
			continue;
		latest = page.heap;
		add_isolate(isolates, pages, page.heap);
	}
}

struct v8_counts v8_isolate_counts(const struct v8_isolates *isolates, size_t index)
{
	uint64_t both =
		read_word(isolates, isolates->items[index].heap + isolates->version->heap.counts);

	return (struct v8_counts){ (uint32_t)both, both >> 32 };
}

bool v8_isolate_is_compacting(const struct v8_isolates *isolates, size_t index)
{
	uint32_t state =
		read_word(isolates, isolates->items[index].heap + isolates->version->heap.state);

	return state == MARK_COMPACT;
}

/* The limit is believed if the one for the heap and its embedder together follows, at twice that.
 */
struct heap_level v8_isolate_level(const struct v8_isolates *isolates, size_t index)
{
	const struct v8_version *version = isolates->version;
	uint64_t heap = isolates->items[index].heap;
	uint64_t holder =
		version->heap.limits ? read_word(isolates, heap + version->heap.limits) : heap;
	uint64_t limit = read_word(isolates, holder + version->heap.limit);
	uint16_t live_at = machine_native()->elf_machine == EM_AARCH64 ? version->heap.live.arm64
								       : version->heap.live.x86_64;
	uint64_t live = live_at ? read_word(isolates, holder + live_at) : 0;

	if (limit == 0 || read_word(isolates, holder + version->heap.limit + 16) != 2 * limit)
		return (struct heap_level){ 0 };
	return (struct heap_level){ .live_bytes = live <= 2 * limit ? live : 0,
				    .limit_bytes = limit };
}

int v8_isolates_signals(const struct v8_isolates *isolates, struct heap_signals *signals)
{
	struct heap_signals read = { 0 };
	struct heap_level *sum = &read.pools[HEAP_POOL_OBJECTS], largest = { 0 };

	for (size_t i = 0; i < isolates->count; i++) {
		const struct v8_isolate *isolate = &isolates->items[i];
		struct heap_level level = v8_isolate_level(isolates, i);
		struct v8_counts counts = v8_isolate_counts(isolates, i);

		if (read_word(isolates, isolate->heap + isolates->version->heap.isolate) !=
		    isolate->address)
			return -ENOENT;
		sum->live_bytes += level.live_bytes;
		if (level.live_bytes > largest.live_bytes ||
		    (level.live_bytes == largest.live_bytes &&
		     level.limit_bytes > largest.limit_bytes))
			largest = level;
		if (counts.full <= counts.all) {
			read.collections += counts.all;
			read.full_collections += counts.full;
		}
	}
	if (isolates->count == 0)
		return -ENOENT;
	/* Each isolate has its own limit. The sum meets this one when the largest meets its own. */
	if (largest.limit_bytes)
		sum->limit_bytes = largest.limit_bytes + sum->live_bytes - largest.live_bytes;
	*signals = read;
	return 0;
}

void v8_isolate_handles(const struct v8_isolates *isolates, size_t index, struct pages *pages,
			v8_root_found *found, void *context)
{
	const struct v8_isolate *isolate = &isolates->items[index];
	uint64_t block = pages_read_word(pages, isolate->handles + V8_WORD);

	for (int i = 0;
	     i < MOST_BLOCKS && pages_read_word(pages, block + BLOCK_SPACE) == isolate->handles;
	     i++) {
		for (uint64_t node = block; node < block + BLOCK_NEXT; node += NODE_BYTES)
			if ((pages_read_number(pages, node + NODE_FLAGS, 1) & NODE_STATE) ==
			    NODE_STRONG)
				found(context, node);
		block = pages_read_word(pages, block + BLOCK_NEXT);
	}
}

/* Its tables of roots and built-ins lie before the heap. The heap's own lists are weak. */
void v8_isolate_roots(const struct v8_isolates *isolates, size_t index, struct pages *pages,
		      v8_root_found *found, void *context)
{
	const struct v8_isolate *isolate = &isolates->items[index];

	for (uint64_t slot = isolate->address; slot < isolate->heap; slot += V8_WORD)
		found(context, slot);
	v8_isolate_handles(isolates, index, pages, found, context);
}

/* V8 notes where the outermost frame starts, and the innermost only while it calls C++. Otherwise
 * the frames of a function that runs for long are taken to be near the outermost. */
void v8_isolate_stack(const struct v8_isolates *isolates, size_t index, struct pages *pages,
		      v8_root_found *found, void *context)
{
	const struct v8_version *version = isolates->version;
	uint64_t isolate = isolates->items[index].address;
	uint64_t end = pages_read_word(pages, isolate + version->thread.entry);
	uint64_t start = pages_read_word(pages, isolate + version->thread.exit_frame);

	if (pages_read_word(pages, isolate + version->thread.isolate) != isolate ||
	    end < RUNNING_FRAMES)
		return;
	if (end - start > DEEPEST_STACK)
		start = end - RUNNING_FRAMES;
	for (uint64_t slot = end; slot - start >= V8_WORD; slot -= V8_WORD)
		found(context, slot - V8_WORD);
}
