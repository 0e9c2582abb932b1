/* Seeded damage to what the parsers of src/stack read, and input at their limits. */
#include "stack_inputs.h"
#include "support.h"

#include <fcntl.h>

static void feed_damaged(size_t (*feed)(struct span), struct span original, unsigned rounds)
{
	size_t results = 0;

	cr_assert_gt(feed(original), 0);
	for (uint64_t seed = 0; seed < rounds; seed++) {
		size_t size = original.size - (seed % 4 ? 0 : hash_word(seed) % original.size);
		AUTO(free) uint8_t *copy = memcpy(malloc(size), original.bytes, size);

		for (uint64_t i = 0; i <= seed % 6; i++) {
			uint64_t random = hash_word(seed << 8 | i);

			copy[random % size] = (uint8_t)(random >> 56);
		}
		results += feed((struct span){ copy, size });
	}
	cr_assert_gt(results, rounds / 10, "the damage left too little to read");
}

static void feed_seed(size_t (*feed)(struct span), const char *name)
{
	AUTO(close) int fd = file_open(O_RDONLY, "tests/fuzz/%s/seed", name);
	uint8_t bytes[KIB];
	ssize_t size = read(fd, bytes, sizeof(bytes));

	cr_assert_gt(size, 0);
	feed_damaged(feed, (struct span){ bytes, (size_t)size }, 2000);
}

Test(stack_parsers, maps)
{
	feed_seed(feed_maps, "maps");
}

Test(stack_parsers, perf_map)
{
	feed_seed(feed_perf_map, "perf_map");
}

Test(stack_parsers, go_table)
{
	feed_seed(feed_go_table, "go_table");
}

Test(stack_parsers, inference)
{
	AUTO(object_free) struct object *object = NULL;

	cr_assert_eq(object_open(file_open(O_RDONLY, TARGET("paths-musl-bare")), &object), 0);
	for (uint64_t offset = 0; offset < 4 * KIB; offset += KIB)
		feed_damaged(
			feed_inference,
			span_part(object_bytes_at(object, object->header.e_entry), offset, KIB),
			100);
}

static void count_beat(void *count)
{
	++*(size_t *)count;
}

Test(stack_parsers, a_million_mappings_keep_their_code)
{
	size_t beats = 0;
	AUTO(fclose) FILE *file = tmpfile();
	struct maps maps = { 0 };

	for (unsigned page = 1; page <= 1000000; page++)
		fprintf(file, "%x000-%x000 %s 0 0:0 0\n", page, page + 1,
			page == 999999 ? "r-xp" : "rw-p");
	rewind(file);
	maps.heartbeat = (struct heartbeat){ count_beat, &beats };
	cr_assert_eq(maps_read(&(struct maps_reader){ .file = file }, &maps), 0);
	cr_expect_gt(beats, 100);
	cr_assert_eq(maps.count, MAPS_MAX_DATA + 1);
	cr_assert_eq(maps.count + maps.omitted, 1000000);
	cr_assert(maps_find(&maps, 999999 * 4096ULL)->executable);
	maps_clear(&maps);
}
