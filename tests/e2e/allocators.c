/* leakd trace counts every block of every allocator, once. */
#include "runtimes.h"
#include "tracing.h"

#define FAMILIES (TARGET("families"))
#define OPERATORS (TARGET("families-operators"))
#define JEMALLOC "env", "LD_PRELOAD=libjemalloc.so.2"
#define TCMALLOC "env", "LD_PRELOAD=libtcmalloc_minimal.so.4"
#define MIMALLOC "env", "LD_PRELOAD=libmimalloc.so.2"
#define EXTENDED_KEEPERS KEEPERS({ "keep_mallocx", 1100 }, { "keep_rallocx", 2200 })

static bool has_text(const struct texts *texts, const char *part)
{
	for (size_t i = 0; i < texts->count; i++)
		if (strstr(texts->items[i], part))
			return true;
	return false;
}

static void check(const char *allocator, const char *const *words, const struct keeper *keepers)
{
	struct finding finding = trace_blocks(words, keepers);

	cr_expect(has_text(&finding.allocators, allocator));
}

/* clang-format off */
Test(c, glibc) { check("glibc", WORDS(FAMILIES, "standard"), STANDARD_KEEPERS); }
Test(c, glibc_static) { check("glibc", WORDS(TARGET("families-static"), "standard"), STANDARD_KEEPERS); }
Test(c, musl) { check("musl", WORDS(TARGET("families-musl"), "standard"), STANDARD_KEEPERS); }
Test(c, musl_static) { check("musl", WORDS(TARGET("families-musl-static"), "standard"), STANDARD_KEEPERS); }
Test(c, jemalloc) { check("jemalloc", WORDS(JEMALLOC, FAMILIES, "standard"), STANDARD_KEEPERS); }
Test(c, tcmalloc) { check("tcmalloc", WORDS(TCMALLOC, FAMILIES, "standard"), STANDARD_KEEPERS); }
Test(c, mimalloc) { check("mimalloc", WORDS(MIMALLOC, FAMILIES, "standard"), STANDARD_KEEPERS); }
Test(c, linked) { check("jemalloc", WORDS(TARGET("families-jemalloc"), "extended"), EXTENDED_KEEPERS); }
Test(c, prefixed) { check("jemalloc", WORDS(TARGET("families-prefixed"), "extended"), EXTENDED_KEEPERS); }

Test(operators, glibc) { check("glibc", WORDS(OPERATORS, "throwing"), OPERATOR_KEEPERS); }
Test(operators, jemalloc) { check("jemalloc", WORDS(JEMALLOC, OPERATORS, "throwing"), OPERATOR_KEEPERS); }
Test(operators, tcmalloc) { check("tcmalloc", WORDS(TCMALLOC, OPERATORS, "throwing"), OPERATOR_KEEPERS); }
/* Debian's mimalloc is built as C, and aborts where it should throw. */
Test(operators, mimalloc) { check("mimalloc", WORDS(MIMALLOC, OPERATORS), OPERATOR_KEEPERS); }
/* clang-format on */

/* The kernel lets one process's probe ask for a return trap in another that traps at its address.
 */
Test(operators, two_traces_of_one_allocator_leave_exceptions_working)
{
	struct child targets[2], tracers[2];

	for (size_t i = 0; i < COUNT(targets); i++) {
		targets[i] = child_start_ready(WORDS(JEMALLOC, OPERATORS, "throwing"));
		tracers[i] = TRACE_START(targets[i]);
		wait_to_see(&tracers[i], OPERATOR_KEEPERS, 1);
	}
	for (size_t i = 0; i < COUNT(targets); i++)
		expect_blocks(&tracers[i], &targets[i], OPERATOR_KEEPERS);
}

Test(allocators, a_flag_names_the_programs_own)
{
	struct child target = child_start_ready(WORDS(FAMILIES, "pooled"));
	struct child tracer = TRACE_START(target, "--allocator", "pool_take:2,pool_give:2");

	expect_blocks(&tracer, &target, KEEPERS({ "keep_pool", 1200 }));
}

Test(allocators, one_that_is_loaded_later_is_picked_up)
{
	const struct keeper *keepers = KEEPERS({ "keep_plugin", 1300 }, { "keep_malloc", 1000 });
	struct child target = child_start_ready(WORDS(FAMILIES, "later"));
	struct child tracer = TRACE_START(target);
	struct finding finding;

	wait_to_see(&tracer, &keepers[1], 1);
	kill(target.pid, SIGUSR1);
	finding = expect_blocks(&tracer, &target, keepers);
	cr_expect(has_text(&finding.allocators, "glibc") &&
		  has_text(&finding.allocators, "mimalloc"));
}

Test(allocators, finding_none_is_a_blind_spot)
{
	struct child target = child_start_ready(WORDS(TARGET("families-stripped"), "simple"));
	struct outcome outcome = leakd_run("trace", "-p", target.pid_text.text, "--duration", "1s",
					   "--format", "json");
	struct report report = last_report(outcome.out);

	cr_assert_eq(report.finding_count, 1);
	cr_expect(texts_mention(&report.findings[0].blind_spots, "no allocator"));
}
