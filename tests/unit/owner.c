/* The reader of malloc's heap, given this process's own memory full of garbage. */
#include "heap/malloc/heap.h"

#include <criterion/criterion.h>
#include <string.h>

#define WORD_COUNT 32768
#define SEEDS 21

static uint64_t *make_garbage(uint64_t seed)
{
	uint64_t *words = aligned_alloc(PAGE_BYTES, 8 * WORD_COUNT);

	for (uint64_t i = 0; i < WORD_COUNT; i++) {
		uint64_t dice = hash_word(seed << 32 | i), value = dice >> 8;
		uint64_t pointer = (uintptr_t)(words + value % WORD_COUNT);
		const uint64_t choices[] = {
			pointer,	  pointer, pointer, value % 64, value % 512 * 16 + 1,
			hash_word(value), 0,	   ~0ULL
		};

		words[i] = choices[dice % COUNT(choices)];
	}
	return words;
}

Test(owner, a_garbage_heap_gives_blocks_that_hold_the_pointer)
{
	CLEARED(reader) struct reader own = { 0 };
	struct reader *reader = &own;
	size_t blocks = 0;

	cr_assert_eq(reader_init(getpid(), &(struct pacing){ 0 }, reader), 0);
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO(free) uint64_t *words = make_garbage(seed);
		struct area area = { (uintptr_t)words, (uintptr_t)(words + WORD_COUNT), AREA_HEAP };
		struct heap heap = { reader };

		for (size_t i = 1; i < WORD_COUNT; i += 6)
			words[i] = hash_word(seed + i) % 100 ? 49 : words[i];
		*ARRAY_APPEND(heap.areas.items, heap.areas.count) = area;
		reader_begin(reader, 1);
		cr_assert_eq(heap_map(&heap), 0);
		for (uint64_t address = area.start; address < area.end; address += 200) {
			struct extent extent = heap_locate(&heap, address);

			blocks += extent.kind == EXTENT_BLOCK;
			cr_assert(extent.kind != EXTENT_BLOCK ||
				  (extent.start <= address && address < extent.end));
		}
		heap_clear(&heap);
	}
	cr_expect_gt(blocks, 100 * SEEDS);
}

/* What a pointer just inside `words` leads to, with a header of two words before it. */
static struct extent locate(const uint64_t *words, size_t count, enum area_kind kind)
{
	CLEARED(reader) struct reader reader = { 0 };
	CLEARED(heap) struct heap heap = { &reader };

	cr_assert_eq(reader_init(getpid(), &(struct pacing){ 0 }, &reader), 0);
	*ARRAY_APPEND(heap.areas.items, heap.areas.count) =
		(struct area){ (uintptr_t)words, (uintptr_t)(words + count), kind };
	reader_begin(&reader, 600);
	cr_assert_eq(heap_map(&heap), 0);
	return heap_locate(&heap, (uintptr_t)(words + 2));
}

Test(glibc, a_thread_cache_of_any_version_holds_nothing)
{
	static const struct {
		uint64_t chunk_size, lists, count_size, empty, one;
	} versions[] = {
		{ 0x250, 64, 1, 0, 1 },	  /* 2.26 */
		{ 0x290, 64, 2, 0, 1 },	  /* 2.30 */
		{ 0x300, 76, 2, 7, 6 },	  /* 2.42 */
		{ 0x300, 76, 2, 16, 15 }, /* 2.43 */
	};
	_Alignas(PAGE_BYTES) static uint64_t words[512];

	for (size_t v = 0; v < COUNT(versions); v++) {
		size_t next = versions[v].chunk_size / 8, width = versions[v].count_size;
		uint64_t *lists = words + 2 + versions[v].lists * width / 8;

		memset(words, 0, sizeof(words));
		words[1] = versions[v].chunk_size | 1;
		for (size_t i = next; i + 6 <= COUNT(words); i += 6)
			words[i + 1] = 48 | 1;
		for (size_t i = 0; i < versions[v].lists; i++)
			memcpy((char *)(words + 2) + i * width,
			       i == 1 ? &versions[v].one : &versions[v].empty, width);
		lists[1] = (uintptr_t)(words + next + 2);
		cr_expect_eq(locate(words, COUNT(words), AREA_HEAP).kind, EXTENT_NONE, "row %zu",
			     v);
		lists[2] = lists[3] = lists[1]; /* a program's own table, of the same size */
		cr_expect_eq(locate(words, COUNT(words), AREA_HEAP).kind, EXTENT_BLOCK, "row %zu",
			     v);
	}
}

Test(glibc, a_mapped_chunk_of_any_version_reaches_the_end_of_its_mapping)
{
	/* Until 2.42; from 2.43; and that in huge pages. */
	static const uint64_t headers[][2] = { { 0, 8192 | 2 }, { 0, 8176 | 2 }, { 1, 8176 | 2 } };
	_Alignas(PAGE_BYTES) static uint64_t words[1024];

	for (size_t i = 0; i < COUNT(headers); i++) {
		struct extent extent;

		memcpy(words, headers[i], sizeof(headers[i]));
		extent = locate(words, COUNT(words), AREA_OTHER);
		cr_expect(extent.kind == EXTENT_BLOCK &&
				  extent.end == (uintptr_t)words + sizeof(words),
			  "row %zu", i);
	}
}
