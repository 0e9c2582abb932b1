/* Growth that does not pass through malloc. */
#include "output/phrase.h"
#include "traces.h"

#define MAPPER TARGET("mapper")

Test(mappings, what_stays_resident_is_blamed_once)
{
	struct finding finding =
		trace_program(WORDS(MAPPER, "mapping"), "--exact", 10, "map_and_keep");

	cr_expect_eq(finding.kind, KIND_MAPPING);
	cr_expect_eq(blamed_count(&finding), 1);
	cr_expect_eq(finding.sites[0].source, SOURCE_MMAP);
	expect_near(finding.sites[0].bytes_per_second, 100 * getpagesize(), 0.15);
	cr_expect(!site_with(&finding, WORDS("reserve_only")));
	if (getenv("LEAKD_GUEST"))
		expect_text(finding.cost.method, "kprobes");
}

Test(mappings, a_region_that_the_program_fills_is_blamed_on_its_faults)
{
	struct finding finding =
		trace_program(WORDS(MAPPER, "filling"), "--exact", 10, "fill_page");

	cr_expect_eq(blamed_count(&finding), 1);
	cr_expect_eq(finding.sites[0].source, SOURCE_FAULT);
	expect_near(finding.sites[0].bytes_per_second, 100 * getpagesize(), 0.15);
}

#ifndef FEW_MAPPING_TESTS
Test(mappings, a_huge_page_counts_in_full)
{
	struct finding finding =
		trace_program(WORDS(MAPPER, "huge"), "--exact", 12, "fill_huge_page");

	expect_near(finding.sites[0].bytes_per_second, 4 * MIB, 0.25);
}

Test(mappings, the_break_is_followed_both_ways)
{
	struct finding finding =
		trace_program(WORDS(MAPPER, "breaking"), "--exact", 10, "move_break");

	cr_expect_eq(finding.sites[0].source, SOURCE_MMAP);
	expect_near(finding.sites[0].bytes_per_second, 100 * getpagesize(), 0.15);
}

static bool is_decided(const struct finding *finding)
{
	return finding->verdict != VERDICT_UNDECIDED;
}

Test(mappings, lazily_freed_pages_are_not_a_leak)
{
	struct finding finding =
		trace_program_until(WORDS(MAPPER, "lazy"), "--exact",
				    &(struct sight){ .seconds = 11, .holds = is_decided });

	cr_expect_eq(finding.verdict, VERDICT_RECLAIMABLE);
	cr_expect_eq(blamed_count(&finding), 0);
}

Test(mappings, unjoined_threads_are_named_with_their_creator)
{
	struct finding finding =
		trace_program(WORDS(MAPPER, "unjoined"), "--exact", 11, "start_errand");

	cr_expect_eq(finding.kind, KIND_THREAD_STACKS);
	expect_text(phrase_remarks(finding.sites[0].note.items, finding.sites[0].note.count).text,
		    "never joined");
}
#endif
