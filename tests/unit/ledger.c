/* The ledger's bookkeeping. */
#include "tracer/ledger/ledger.h"
#include "traces.h"

static struct ledger *open_ledger(size_t most_blocks)
{
	struct ledger *ledger = NULL;

	cr_assert_eq(ledger_new(0, most_blocks, false, &ledger), 0);
	ledger_open(ledger, 0, 0.02);
	return ledger;
}

static double total_of(const struct ledger *ledger, uint32_t stack)
{
	struct outstanding block;
	double bytes = 0;

	for (size_t cursor = 0; ledger_next(ledger, &cursor, &block);)
		bytes += stack == 0 || block.stack == stack ? block.weight * (double)block.size : 0;
	return bytes;
}

#define ALLOCATE(ledger, ...) ledger_allocate(ledger, &(struct allocation){ __VA_ARGS__ })

Test(ledger, a_resize_counts_each_byte_once)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(1000);

	ALLOCATE(ledger, 1, 0x100, 10, .stack = 2);
	ALLOCATE(ledger, 2, 0x100, 20, 0x100, 3);
	cr_expect(total_of(ledger, 2) == 0 && total_of(ledger, 3) == 20);
	ALLOCATE(ledger, 3, 0x200, 50, 0x100, 4);
	cr_expect(total_of(ledger, 0) == 50 && total_of(ledger, 3) == 50);
	ALLOCATE(ledger, 4, 0, 0, 0x200, 4);
	cr_expect_eq(ledger_block_count(ledger), 0);
}

Test(ledger, a_resize_that_returns_late_leaves_its_old_address_to_the_new_owner)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(1000);

	ALLOCATE(ledger, 1, 0x100, 10, .stack = 2);
	ALLOCATE(ledger, 2.001, 0x100, 7, .stack = 3);
	ALLOCATE(ledger, 2, 0x200, 90, 0x100, 4);
	cr_expect(total_of(ledger, 2) == 0 && total_of(ledger, 3) == 7 &&
		  total_of(ledger, 4) == 90);
}

Test(ledger, pages_move_with_their_mapping)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(1000);

	ALLOCATE(ledger, 1, 0x1000, 0x1000, .stack = 2);
	ALLOCATE(ledger, 1, 0x3000, 0x1000, .stack = 2);
	ALLOCATE(ledger, 1, 0x4000, 0x1000, .stack = 3);
	ALLOCATE(ledger, 1, 0x9000, 0x1000, .stack = 4);
	ledger_move(ledger, 0x1000, 0x3000, 0x9000, 0x1000);
	cr_expect(ledger_has(ledger, 0xb000) && ledger_has(ledger, 0x4000) &&
		  !ledger_has(ledger, 0x3000));
	cr_expect(total_of(ledger, 2) == 0x2000 && total_of(ledger, 4) == 0);
}

Test(ledger, a_full_table_samples_without_bias)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(8000);

	for (uint64_t i = 1; i <= 500000; i++)
		ALLOCATE(ledger, (double)i / 25000, 16 * i, i % 100 ? 24 : 5000,
			 .stack = i % 100 ? 2 : 3);
	cr_expect_leq(ledger_block_count(ledger), 8000);
	cr_expect_gt(ledger_overflows(ledger), 490000);
	expect_near(total_of(ledger, 2), 495000 * 24, 0.08);
	expect_near(total_of(ledger, 3), 5000 * 5000, 0.08);
}

Test(ledger, too_many_sites_are_sampled_too)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(40000);

	for (uint64_t i = 1; i <= 100000; i++)
		ALLOCATE(ledger, (double)i / 5000, 16 * i, 100, .stack = 1 + i);
	cr_expect_leq(ledger_block_count(ledger), 5000);
	expect_near(total_of(ledger, 0), 1e7, 0.08);
}

Test(ranges, agree_with_a_page_map_under_random_maps_and_unmaps)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(1000);
	CLEARED(ranges) struct ranges ranges = { ledger };
	uint32_t owners[300] = { 0 };

	for (uint64_t step = 0; step < 3000; step++) {
		uint64_t first = 1 + hash_word(step) % 250, pages = 1 + hash_word(~step) % 40,
			 owned = 0;
		uint32_t stack = step % 3 ? 2 + step % 2 : 0;

		if (stack)
			ranges_map(
				&ranges,
				&(struct allocation){ 1, first << 12, pages << 12, .stack = stack },
				0);
		else
			ranges_unmap(&ranges, first << 12, pages << 12);
		for (uint64_t page = 0; page < COUNT(owners); page++) {
			owners[page] = page - first < pages ? stack : owners[page];
			owned += owners[page] == 2;
		}
		cr_assert_eq(total_of(ledger, 2), (double)(owned << 12), "at step %d", (int)step);
	}
}

Test(stacks, are_kept_once_and_cut_short_when_there_are_too_many)
{
	AUTO(stacks_free) struct stacks *stacks = NULL;
	uint64_t frames[30], kept[30];
	uint32_t first, last = 0;

	cr_assert_eq(stacks_new(&stacks), 0);
	for (size_t i = 0; i < COUNT(frames); i++)
		frames[i] = 1 + i;
	first = stacks_intern(stacks, frames, 30, true);
	cr_expect_eq(stacks_intern(stacks, frames, 30, true), first);
	for (uint64_t i = 0; i < 100000; i++) {
		frames[20] = 100 + i % 1000;
		frames[21] = 100 + i / 1000;
		last = stacks_intern(stacks, frames, 30, true);
	}
	cr_expect_gt(stacks_overflows(stacks), 0);
	cr_expect(!stacks_is_complete(stacks, last) && stacks_is_complete(stacks, first));
	cr_expect(stacks_frames(stacks, last, kept, 30) == 4 && kept[3] == 4);
	cr_expect(stacks_frames(stacks, first, kept, 30) == 30 && kept[29] == 30);
}

Test(ledger, two_bursts_are_too_few_to_call_a_site_bounded)
{
	AUTO(ledger_free) struct ledger *ledger = open_ledger(1000);
	AUTO(free) struct site_evidence *sites = NULL;
	size_t count = 0;

	ALLOCATE(ledger, 0.01, 0x100, 1000, .stack = 2);
	ledger_close(ledger, 0.02);
	ledger_open(ledger, 19, 0.02);
	ALLOCATE(ledger, 19.01, 0x900, 1000, .stack = 2);
	ledger_close(ledger, 19.02);
	cr_assert_eq(ledger_assess(ledger, &(struct assess_rules){ SOURCE_MALLOC, 8, 1 }, &sites,
				   &count),
		     0);
	cr_expect(count == 1 && sites[0].course == COURSE_UNCLEAR);
}
