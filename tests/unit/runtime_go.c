/* Go's heap profile, played by this process: buckets in its own memory, and a clock of its own. */
#include "base/go_names.h"
#include "lang/go/go.h"
#include "output/phrase.h"
#include "runtimes.h"

#include <elf.h>
#include <math.h>
#include <string.h>

#define RATE (512 * KIB)
#define BLOCK 4096
#define WEIGHT (BLOCK / -expm1(-(double)BLOCK / RATE))
#define BUCKETS 8

struct fake_bucket {
	uint64_t next_in_hash, next, type, hash, size, depth, stack[1];
	struct cycle {
		uint64_t allocations, frees, allocated_bytes, freed_bytes;
	} published, future[3];
};

static struct world {
	uint64_t rate, list, other_list;
	struct fake_bucket buckets[BUCKETS];
	unsigned cycle;
	struct process process;
	struct go_heap heap;
	struct trace_evidence evidence;
} world;

static void set_up(void)
{
	struct process *process = &world.process;

	world.rate = RATE;
	for (size_t i = 0; i < BUCKETS; i++) {
		uint64_t place = (uintptr_t)set_up + 1 + i, hash = place + (place << 10);

		hash = (hash ^ hash >> 6) + BLOCK;
		hash += hash << 10;
		hash ^= hash >> 6;
		hash += hash << 3;
		world.buckets[i] = (struct fake_bucket){ 0, world.list, 1, hash ^ hash >> 11, BLOCK,
							 1, { place } };
		world.buckets[i].future[0] =
			(struct cycle){ 1, 1, BLOCK, BLOCK }; /* its first sample */
		world.list = (uintptr_t)&world.buckets[i];
	}
	world.other_list = (uintptr_t)&world;
	cr_assert(modules_new(&process->modules) == 0 &&
		  image_new(process->modules, getpid(), &process->image) == 0 &&
		  memory_open(getpid(), &process->memory) == 0);
	go_heap_init(&world.heap);
	world.heap.rate_candidates = (struct variables){ { (uintptr_t)&world.rate }, 1 };
	world.heap.list_candidates =
		(struct variables){ { (uintptr_t)&world.other_list, (uintptr_t)&world.list }, 2 };
}

static void tear_down(void)
{
	trace_evidence_clear(&world.evidence);
	go_heap_clear(&world.heap);
	memory_close(world.process.memory);
	image_free(world.process.image);
	modules_free(world.process.modules);
}

TestSuite(go_heap, .init = set_up, .fini = tear_down);

static void count(struct cycle *cycle, uint64_t allocations, uint64_t frees)
{
	cycle->allocations += allocations;
	cycle->frees += frees;
	cycle->allocated_bytes += allocations * BLOCK;
	cycle->freed_bytes += frees * BLOCK;
}

/* Samples that the next collection finds dead are freed by the sweep after it. */
static void allocate(size_t bucket, uint64_t samples, uint64_t dying)
{
	count(&world.buckets[bucket].future[(world.cycle + 2) % 3], samples, dying);
}

static void collect(void)
{
	world.cycle++;
	for (struct fake_bucket *bucket = world.buckets; bucket < world.buckets + BUCKETS;
	     bucket++) {
		struct cycle *due = &bucket->future[world.cycle % 3];

		count(&bucket->published, due->allocations, due->frees);
		*due = (struct cycle){ 0 };
	}
}

static void look(double seconds)
{
	go_heap_read(&world.heap, &world.process, seconds);
}

static const struct site_evidence *conclude(void)
{
	trace_evidence_clear(&world.evidence);
	cr_assert(go_heap_add_evidence(&world.heap, &world.process, &world.evidence) == 0);
	return world.evidence.sites;
}

Test(go_heap, rates_are_right_though_collections_grow_ever_rarer)
{
	const struct site_evidence *site;

	for (int second = 0, due = 4; second < 100; second++) {
		allocate(0, 4, 1);
		allocate(1, 10, 10);
		if (second == due) {
			collect();
			due = due * 3 / 2;
		}
		look(second);
	}
	site = conclude();
	cr_assert_eq(world.evidence.site_count, 1);
	cr_expect_eq(site->course, COURSE_GROWING);
	cr_expect_float_eq(site->rate / (3 * WEIGHT), 1, 0.01);
	cr_expect_float_eq(site->rate_error / site->rate, 0.2, 0.05);
}

Test(go_heap, a_site_that_stopped_is_not_blamed)
{
	for (int second = 0; second < 60; second++) {
		allocate(0, second < 25 ? 3 : 0, 0);
		if (second % 3 == 0)
			collect();
		look(second);
	}
	cr_expect_eq(conclude()->course, COURSE_UNCLEAR);
}

Test(go_heap, memory_that_changes_hands_is_not_blamed)
{
	allocate(1, 500, 0);
	collect();
	for (int second = 0; second < 60; second++) {
		allocate(0, 3, 0);
		allocate(1, 0, 3);
		collect();
		look(second);
	}
	cr_expect_neq(conclude()->course, COURSE_GROWING);
}

Test(go_heap, between_collections_only_a_site_that_never_frees_is_blamed)
{
	allocate(0, 500, 0);
	allocate(1, 5000, 4000);
	collect();
	collect();
	for (int second = 0; second < 30; second++) {
		allocate(0, 1, 0);
		allocate(1, 5, 0);
		look(second);
	}
	conclude();
	cr_assert_eq(world.evidence.site_count, 2);
	cr_expect_eq(world.evidence.sites[0].course, COURSE_GROWING);
	cr_expect_float_eq(world.evidence.sites[0].rate, WEIGHT, 1);
	cr_expect_eq(world.evidence.sites[1].course, COURSE_UNCLEAR);
	cr_expect_float_eq(world.evidence.sites[1].bytes, 1000 * WEIGHT, 1);
	cr_expect(texts_mention(&world.evidence.blind_spots, "trace for 10 min"));
}

Test(go_heap, a_pile_is_not_cleared_when_growth_is_too_slow_to_sample)
{
	allocate(0, 500, 0);
	for (int second = 0; second < 30; second++) {
		allocate(1, 5, 5);
		collect();
		look(second);
	}
	cr_expect_eq(conclude()->course, COURSE_BOUNDED);
	cr_expect_gt(conclude()->unseen_rate, 5000);
}

Test(go_heap, a_list_that_loops_is_counted_once)
{
	world.buckets[0].next = world.list;
	allocate(0, 10, 0);
	look(0);
	cr_expect_float_eq(conclude()->bytes, 10 * WEIGHT, 1);
	cr_expect(texts_mention(&world.evidence.blind_spots, "could not be read"));
}

Test(go_heap, counts_in_another_form_are_refused)
{
	for (size_t i = 0; i < BUCKETS; i++)
		world.buckets[i].published = (struct cycle){ 5, 9, 3, 1 };
	look(0);
	cr_expect_eq(conclude(), NULL);
	cr_expect(texts_mention(&world.evidence.blind_spots, "as leakd expects"));
}

/* Without their bytes, cycles are half as long. Young counts would then pass for zeros. */
Test(go_heap, a_shorter_record_is_refused)
{
	world.list = (uintptr_t)&world.buckets[0];
	for (int second = 0; second < 10; second++) {
		world.buckets[0].published.allocated_bytes += 3;
		look(second);
	}
	cr_expect_eq(conclude(), NULL);
	cr_expect(texts_mention(&world.evidence.blind_spots, "as leakd expects"));
}

Test(go_heap, a_record_that_has_moved_is_not_read_as_empty)
{
	for (size_t i = 0; i < BUCKETS; i++)
		world.buckets[i].future[0] = (struct cycle){ 0 };
	look(0);
	cr_expect_eq(conclude(), NULL);
	cr_expect(texts_mention(&world.evidence.blind_spots, "as leakd expects"));
}

Test(go_heap, a_bucket_with_another_header_is_refused)
{
	for (size_t i = 0; i < BUCKETS; i++) {
		allocate(i, 5, 0);
		world.buckets[i].size = TAKE_AND_SET(world.buckets[i].hash, BLOCK);
	}
	look(0);
	cr_expect_eq(conclude(), NULL);
	cr_expect(texts_mention(&world.evidence.blind_spots, "as leakd expects"));
}

Test(go_heap, a_profile_with_no_sample_yet_is_no_blind_spot)
{
	world.list = world.other_list = 0;
	look(0);
	conclude();
	cr_expect(!texts_mention(&world.evidence.blind_spots, "as leakd expects"));
}

Test(go_names, lose_their_import_paths_and_nothing_else)
{
	static const char *const names[][2] = {
		{ "example.com/a/state.(*Store).Upsert.func1", "state.(*Store).Upsert.func1" },
		{ "map[net/url.URL][]*example.com/x-y/z.T", "map[url.URL][]*z.T" },
		{ "example.com/radix/v2.(*Txn[go.shape.[]int]).Put", "radix/v2.(*Txn[...]).Put" },
		{ "sync/atomic.Pointer[example.com/v1beta.T]", "atomic.Pointer[v1beta.T]" },
		{ "main.f[go.shape.int", "main.f[..." },
	};
	char shortened[64];

	for (size_t i = 0; i < COUNT(names); i++) {
		for (size_t size = 1; size <= sizeof(shortened); size++) {
			go_shorten(names[i][0], shortened, size);
			cr_assert(strlen(shortened) < size &&
				  text_starts_with(names[i][1], shortened));
		}
		cr_expect_str_eq(shortened, names[i][1]);
	}
}

Test(go_heap, garbage_gives_a_bounded_answer)
{
	uint64_t *words = (uint64_t *)world.buckets, seed = 1;

	for (int second = 0; second < 300; second++) {
		allocate(second % BUCKETS, 3, 1);
		collect();
		seed = hash_word(seed);
		words[seed % (sizeof(world.buckets) / 8)] = hash_word(seed) >> seed % 64;
		look(second);
	}
	conclude();
	cr_expect_leq(world.evidence.site_count, BUCKETS);
	cr_expect_gt(world.evidence.blind_spots.count, 0);
}

Test(go_build, reads_the_version_and_main_module)
{
	static const char information[] = "\xff Go buildinf:\x08\x02"
					  "0123456789abcdef\x08go1.22.3\x18"
					  "path\tx\nmod\tshop\t(devel)\n";
	struct go_build build;

	for (size_t size = 0; size < sizeof(information); size++) {
		AUTO(free) uint8_t *cut = memcpy(malloc(size + !size), information, size);

		go_build_parse(cut, size, &build);
		cr_assert(text_starts_with("Go 1.22", build.name.text));
		cr_assert(text_starts_with("shop", build.main_module));
	}
	cr_expect_str_eq(build.name.text, "Go 1.22");
	cr_expect_str_eq(build.main_module, "shop");
}

Test(go_build, tells_the_application_from_its_libraries)
{
	static const struct frame frames[] = {
		{ "main.run", .file = "/src/main.go", .own = true },
		{ "shop/cart.(*Cart).Add", .file = "shop/cart/cart.go", .own = true },
		{ "example.com/beside/x.F", .file = "/src/beside/x/x.go", .own = true },
		{ "shopping.F", .file = "shopping/x.go" },
		{ "net/http.(*conn).serve", .file = "/usr/lib/go/src/net/http/server.go" },
		{ "slices.Grow[example.com/x.T]", .file = "slices/slices.go" },
		{ "example.com/lib.F", .file = "/root/go/pkg/mod/example.com/lib@v1.2.0/x.go" },
		{ "example.com/lib.F", .file = "/src/vendor/example.com/lib/x.go" },
		{ NULL },
	};
	const struct go_build build = { .main_module = "shop" };

	for (size_t i = 0; i < COUNT(frames); i++)
		cr_expect_eq(go_build_owns(&build, &frames[i]), frames[i].own, "frame %zu", i);
}

Test(variables, are_found_in_both_instruction_sets)
{
	/* mov rax, [rip+0xff9]; cmp qword [rip+0x1ff1], 1; mov rax, [rbx+8]; lea rax, [rip+0xfe6]
	 */
	static const uint8_t x86[] = { 0x48, 0x8b, 0x05, 0xf9, 0x0f, 0,	   0,	 0x48, 0x83,
				       0x3d, 0xf1, 0x1f, 0,    0,    1,	   0x48, 0x8b, 0x43,
				       0x08, 0x48, 0x8d, 0x05, 0xe6, 0x0f, 0,	 0 };
	/* adrp x27, +1 page; ldr x1, [x27, #16]; adrp x0, -1 page; add x0, x0, #8 */
	static const uint32_t arm64[] = { 0xb000001b, 0xf9400b61, 0xf0ffffe0, 0x91002000 };
	struct variables found = { 0 };

	machine_find_variables(EM_X86_64, x86, sizeof(x86), 0x10000, &found);
	machine_find_variables(EM_AARCH64, (const uint8_t *)arm64, sizeof(arm64), 0x20010, &found);
	cr_assert_eq(found.count, 4);
	cr_expect_arr_eq(found.addresses, ((uint64_t[]){ 0x11000, 0x12000, 0x21010, 0x1f008 }), 32);
}

Test(go_names, are_never_cut_in_a_report)
{
	const struct frame frame = { "example.com/shop/state.(*StateStore).nestedUpsertEvaluation",
				     .file = "state.go" };

	cr_expect_str_eq(phrase_short_function(&frame, 20).text,
			 "state.(*StateStore).nestedUpsertEvaluation");
}
