/* The readers of heaps and of Python objects, given this process's own memory full of garbage. */
#include "heap/malloc/heap.h"
#include "lang/cpython/holders/contents.h"
#include "lang/cpython/holders/walk.h"

#include <criterion/criterion.h>
#include <math.h>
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

/* Garbage seldom has a type, so some of it is given one. */
static void plant_types(uint64_t *words, uint64_t seed)
{
	static const char *const names[] = {
		"dict",	     "list",   "set",	   "tuple", "str",
		"type",	     "module", "function", "cell",  "collections.deque",
		"coroutine", "code",   "Plain"
	};
	enum { TYPE_WORDS = 128, NAME = 3, SIZE = 4, FLAGS = 21 };
	uint64_t *objects = words + TYPE_WORDS * COUNT(names);
	size_t count = (WORD_COUNT - TYPE_WORDS * COUNT(names)) / 8;

	for (size_t i = 0; i < COUNT(names); i++) {
		uint64_t *type = words + TYPE_WORDS * i;

		type[1] = (uintptr_t)words;
		type[NAME] = (uintptr_t)names[i];
		type[SIZE] = 64;
		type[FLAGS] = 1U << 31 | 1 << 14 | 1 << 12 | (hash_word(seed + i) & 0x14);
	}
	for (size_t i = 0; i < 8 * count; i++) {
		if (i % 8 == 1)
			objects[i] = (uintptr_t)(words +
						 TYPE_WORDS * (hash_word(seed + i) % COUNT(names)));
		else if (objects[i] - (uintptr_t)words < 8 * WORD_COUNT)
			objects[i] = (uintptr_t)(objects + 8 * (objects[i] / 8 % count));
	}
}

/* An interpreter whose sys.modules is a dict of the garbage objects, in the layout of its version.
 */
static void plant_interpreter(uint64_t *state, const uint64_t *words, struct cpython *python)
{
	uint64_t *dict = state + 8, *keys = state + 16;
	bool is_short = python->layout.minor >= 11;

	python->runtime_address = (uintptr_t)state;
	python->layout.offsets.runtime_interpreters = 0;
	python->layout.offsets.interpreter_modules = 8;
	python->layout.offsets.interpreter_next = 0; /* a cycle */
	python->layout.offsets.interpreter_threads = 16;
	state[0] = (uintptr_t)state;
	state[1] = (uintptr_t)dict;
	state[2] = (uintptr_t)(words + WORD_COUNT / 2);
	dict[0] = 1;
	dict[1] = (uintptr_t)words;
	dict[4] = (uintptr_t)keys;
	keys[1] = is_short ? 0x606 : 64;
	keys[is_short ? 3 : 4] = 40;
	for (size_t i = 5; i < 150; i++)
		keys[i] = (uintptr_t)(words + WORD_COUNT - 8 * i);
}

Test(owner, garbage_objects_give_a_bounded_walk)
{
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	CLEARED(reader) struct reader own = { 0 };
	struct reader *reader = &own;
	size_t reached = 0;

	cr_assert(modules_new(&modules) == 0 && image_new(modules, getpid(), &image) == 0);
	cr_assert_eq(reader_init(getpid(), &(struct pacing){ 0 }, reader), 0);
	for (uint64_t seed = 0; seed < SEEDS; seed++) {
		AUTO(free) uint64_t *words = make_garbage(seed);
		struct cpython python = { .layout = *cpython_layout_for(8 + seed % 7) };
		uint64_t state[200] = { 0 };
		struct walk walk = { 0 };

		plant_types(words, seed);
		plant_interpreter(state, words, &python);
		objects_init(&walk.objects, reader, image, &python);
		reader_begin(reader, 0.05);
		walk_run(&walk);
		reader_begin(reader, 0.05);
		for (uint32_t i = 0; i < walk.count; i += 1 + walk.count / 20) {
			AUTO(free) char *path = walk_path(&walk, i, NULL, 0);
			struct contents contents;

			contents_sample(&walk.objects, walk.nodes[i].object, 16, &contents);
			cr_assert(path && strlen(path) < 4096 && isfinite(contents.item_bytes));
		}
		reached += walk.count;
		walk_clear(&walk);
	}
	cr_expect_gt(reached, 40 * SEEDS);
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
