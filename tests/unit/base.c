#include "support.h"
#include "target/memory.h"

#include <string.h>
#include <sys/mman.h>

Test(units, durations_sizes_and_percentages_are_read_whole)
{
	static const char *const wrong[] = { "",     "5",      "s",    "-1s", "1e3s",
					     "0x1s", "1.2.3s", "infs", "1 s", "1sx" };
	double number = 0;
	uint64_t bytes = 0;

	for (size_t i = 0; i < COUNT(wrong); i++)
		cr_expect_eq(parse_duration(wrong[i], &number), -EINVAL, "took '%s'", wrong[i]);
	cr_expect(parse_duration("500ms", &number) == 0 && number == 0.5);
	cr_expect(parse_duration("1.5h", &number) == 0 && number == 5400);
	cr_expect_eq(parse_duration("9999d", &number), -ERANGE);
	cr_expect(parse_size("16MiB", &bytes) == 0 && bytes == 16 * MIB);
	cr_expect(parse_size("16M", &bytes) == 0 && bytes == 16 * MIB);
	cr_expect(parse_size("2 Gi", &bytes) == 0 && bytes == 2 * GIB);
	cr_expect(parse_size("16MB", &bytes) == 0 && bytes == 16000000);
	cr_expect(parse_size("4.1kb", &bytes) == 0 && bytes == 4100);
	cr_expect_eq(parse_size("1iB", &bytes), -EINVAL);
	cr_expect_eq(parse_size("MB", &bytes), -EINVAL);
	cr_expect_eq(parse_size("9999T", &bytes), -ERANGE);
	cr_expect(parse_percent("5%", &number) == 0 && number == 0.05);
	cr_expect_eq(parse_percent("0", &number), -ERANGE);
	cr_expect_eq(parse_count("1.5", &bytes), -EINVAL);
}

Test(units, quantities_are_written_as_people_say_them)
{
	cr_expect_str_eq(format_bytes(1000).text, "1,000 B");
	cr_expect_str_eq(format_bytes(1.2 * GIB).text, "1.2 GiB");
	cr_expect_str_eq(format_bytes(-2048).text, "-2.0 KiB");
	cr_expect_str_eq(format_rate(100800).text, "346 MiB/h");
	cr_expect_str_eq(format_duration(8400).text, "2 h 20 min");
	cr_expect_str_eq(format_duration(0.025).text, "25 ms");
	cr_expect_str_eq(format_count(1234567).text, "1,234,567");
}

Test(text, cleaning_keeps_text_and_disarms_the_rest)
{
	AUTO(free) char *clean = text_clean("é\033\xff\xc0\x80\xe2\x80\xae\xed\xa0\x80☃\xe2\x82");
	AUTO(free) char *again = text_clean(clean);

	cr_expect_str_eq(clean, "é\\x1b\\xff\\xc0\\x80\\xe2\\x80\\xae\\xed\\xa0\\x80☃\\xe2\\x82");
	cr_expect_str_eq(again, clean);
}

static bool is_even(uint64_t key, void *value, void *visits)
{
	++*(size_t *)visits;
	cr_assert_eq(*(uint64_t *)value, key);
	return key % 2 == 0;
}

Test(text, a_pattern_matches_the_whole_text)
{
	cr_expect(text_matches("malloc", "je_*|malloc") && text_matches("je_free", "je_*|malloc"));
	cr_expect(!text_matches("xmalloc", "je_*|malloc") && !text_matches("", "je_*|malloc"));
	cr_expect(!text_matches(NULL, "*"));
}

Test(table, agrees_with_an_array_under_random_use)
{
	CLEARED(table) struct table table;
	bool present[500] = { 0 };
	size_t visits = 0, count;

	table_init(&table, sizeof(uint64_t), SIZE_MAX);
	for (uint64_t step = 0; step < 50000; step++) {
		uint64_t key = 1 + hash_word(step) % (COUNT(present) - 1);

		cr_assert_eq(table_find(&table, key) != NULL, present[key]);
		present[key] = hash_word(~step) % 3 != 0;
		if (present[key])
			*(uint64_t *)table_insert(&table, key) = key;
		else
			table_remove(&table, key);
	}
	count = table.count;
	table_filter(&table, is_even, &visits);
	cr_expect_eq(visits, count);
	for (uint64_t key = 1; key < COUNT(present); key++)
		cr_assert_eq(table_find(&table, key) != NULL, present[key] && key % 2 == 0);
	table.limit = table.count;
	cr_expect_null(table_insert(&table, 1));
}

#define INSTALL_GUARD 102 /* MADV_GUARD_INSTALL, with which glibc 2.42 guards threads' stacks */

Test(memory, a_guard_page_is_not_in_swap)
{
	char *page = mmap(NULL, getpagesize(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			  -1, 0);
	AUTO(memory_close) struct memory *memory = NULL;
	uint64_t entry;

	if (madvise(page, getpagesize(), INSTALL_GUARD) < 0)
		cr_skip_test("guard regions came with Linux 6.13");
	cr_assert_eq(memory_open(getpid(), &memory), 0);
	cr_assert_eq(memory_read_pagemap(memory, (uintptr_t)page, &entry, 1), 0);
	cr_expect(!(entry & (PAGE_PRESENT | PAGE_SWAPPED)));
}

Test(memory, reading_brings_no_page_in)
{
	long size = getpagesize();
	char *pages =
		mmap(NULL, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	AUTO(memory_close) struct memory *memory = NULL;
	unsigned char resident[2];
	char copy[2];

	pages[size - 1] = 'x';
	cr_assert_eq(memory_open(getpid(), &memory), 0);
	cr_expect(memory_read(memory, (uintptr_t)pages + size - 1, copy, 1) == 0 && copy[0] == 'x');
	cr_expect_eq(memory_read(memory, (uintptr_t)pages + size - 1, copy, 2), -EFAULT);
	cr_expect(mincore(pages, 2 * size, resident) == 0 && !(resident[1] & 1));
}
