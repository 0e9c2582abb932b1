/* Ruby's and PHP's frames. LEAKD_TEST_RUBY and LEAKD_TEST_PHP name other interpreters. */
#include "runtimes.h"
#include "stacks.h"

#include <string.h>

static const struct site *receipt_site(const struct finding *finding)
{
	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].smallest >= 20000 &&
		    frame_named(&finding->sites[i], "print_receipt"))
			return &finding->sites[i];
	return NULL;
}

static bool names_the_receipt(const struct finding *finding)
{
	return receipt_site(finding);
}

static void expect_named(struct child target, const char *script, const char *const *callers)
{
	CLEARED(finding) struct finding finding = trace_until(&target, names_the_receipt, NULL);
	const struct frame *own = first_own_frame(receipt_site(&finding));

	cr_assert(own);
	cr_expect(text_ends_with(own->function, "print_receipt"), "%s", own->function);
	cr_expect(text_ends_with(own->file, script), "%s", own->file);
	cr_expect_eq(own->line, line_with(script, " allocates"));
	cr_expect(site_with(&finding, callers));
	cr_expect_null(remarks_find(&finding.blind_spots, "script_frames_unread"));
}

Test(ruby, frames_of_a_thread_have_function_file_and_line)
{
	const char *script = "tests/targets/ruby_service.rb";

	expect_named(child_start_ready(
			     WORDS(optional_program("LEAKD_TEST_RUBY", "/usr/bin/ruby"), script)),
		     script, WORDS("print_receipt", "block in serve", "serve"));
}

Test(php, frames_have_function_file_and_line)
{
	const char *script = "tests/targets/php_service.php";

	setenv("USE_ZEND_ALLOC", "0", 1);
	expect_named(child_start_ready(WORDS(optional_program("LEAKD_TEST_PHP", "/usr/bin/php"),
					     "-n", script)),
		     script,
		     WORDS("str_repeat", "Till::print_receipt", "array_map", "serve", "{main}"));
}

static bool has_sites(const struct finding *finding)
{
	return finding->site_count > 0 && frame_named(&finding->sites[0], "Perl_runops");
}

Test(perl, is_a_blind_spot)
{
	struct child target =
		child_start_ready(WORDS(optional_program("LEAKD_TEST_PERL", "/usr/bin/perl"), "-e",
					"$| = 1; print qq(ready\\n); for (1..6000) { push @kept, "
					"'x' x (20000 + $_); select undef, undef, undef, 0.05 }"));
	CLEARED(finding) struct finding finding = trace_until(&target, has_sites, NULL);

	cr_expect(remarks_find(&finding.blind_spots, "script_frames_unread"));
}
