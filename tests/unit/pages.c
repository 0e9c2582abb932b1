/* The cache of a target's memory, given this process's own. */
#include "target/pages.h"

#include <criterion/criterion.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#define SIZE (8 * MIB)

static struct memory *memory;
static struct pages *pages;
static uint64_t *words, start;

static void set_up(void)
{
	words = mmap(NULL, SIZE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	cr_assert_neq(words, MAP_FAILED);
	(void)madvise(words, SIZE, MADV_NOHUGEPAGE);
	for (size_t i = 0; i < SIZE / 8; i++)
		words[i] = i + 1;
	start = (uintptr_t)words;
	cr_assert_eq(memory_open(getpid(), &memory), 0);
	pages = pages_new(memory, MIB);
}

static void tear_down(void)
{
	free(pages);
	memory_close(memory);
}

TestSuite(pages, .init = set_up, .fini = tear_down);

Test(pages, any_range_in_any_order_is_what_the_process_has)
{
	for (uint64_t i = 0; i < 20000; i++) {
		size_t size = hash_word(i) % PAGE_BYTES + 1;
		size_t offset = (i % 3 ? i * 1001 : hash_word(~i)) % (SIZE - size);
		const void *bytes = pages_borrow(pages, start + offset, size);

		if (!bytes || memcmp(bytes, (char *)words + offset, size) != 0 ||
		    (uintptr_t)bytes % 8 != offset % 8)
			cr_assert_fail("%zu bytes at %zu", size, offset);
	}
	cr_expect_null(pages_borrow(pages, start, PAGE_BYTES + 1));
	cr_expect_null(pages_borrow(pages, 0, 8));
	cr_expect_null(pages_borrow(pages, UINT64_MAX - 3, 8));
}

Test(pages, a_sweep_reads_ahead_but_brings_no_page_in)
{
	size_t page = (size_t)getpagesize(), hole = SIZE / 2;
	unsigned char resident;

	cr_assert_eq(madvise((char *)words + hole, page, MADV_DONTNEED), 0);
	for (size_t at = 0; at < SIZE; at += PAGE_BYTES)
		cr_assert_eq(pages_read_word(pages, start + at), at - hole < page ? 0 : at / 8 + 1);
	cr_expect_lt(pages->reads, SIZE / PAGE_BYTES / 4);
	cr_expect_eq(pages_skip_absent(pages, start + hole + 8), start + hole + page);
	cr_assert_eq(mincore((char *)words + hole, page, &resident), 0);
	cr_expect_not(resident & 1);
}

Test(pages, so_does_a_sweep_downwards)
{
	size_t page = (size_t)getpagesize(), hole = SIZE / 2 + 5 * page;
	unsigned char resident;

	cr_assert_eq(madvise((char *)words + hole, page, MADV_DONTNEED), 0);
	for (size_t at = SIZE - PAGE_BYTES; at < SIZE; at -= PAGE_BYTES)
		cr_assert_eq(pages_read_word(pages, start + at), at - hole < page ? 0 : at / 8 + 1);
	cr_expect_lt(pages->reads, SIZE / PAGE_BYTES / 4);
	cr_assert_eq(mincore((char *)words + hole, page, &resident), 0);
	cr_expect_not(resident & 1);
}

Test(pages, what_fits_is_read_once)
{
	for (uint64_t i = 0; i < 20000; i++)
		pages_read_word(pages, start + hash_word(i) % (MIB / 2) / 8 * 8);
	cr_expect_lt(pages->reads, 2 * MIB / PAGE_BYTES);
}

Test(pages, a_change_shows_once_it_forgets)
{
	cr_expect_eq(pages_read_word(pages, start), 1);
	words[0] = 7;
	cr_expect_eq(pages_read_word(pages, start), 1);
	pages_forget(pages);
	cr_expect_eq(pages_read_word(pages, start), 7);
}

Test(pages, says_when_the_process_has_ended)
{
	pid_t child = fork();
	uint64_t word;

	if (child == 0)
		_exit(pause());
	tear_down();
	cr_expect_eq(memory_open(child, &memory), 0);
	pages = pages_new(memory, PAGES_SMALL);
	cr_expect_eq(pages_read_word(pages, start), 1);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	cr_expect_eq(pages_read(pages, start + MIB, &word, 8), -ESRCH);
	cr_expect(pages->ended);
}
