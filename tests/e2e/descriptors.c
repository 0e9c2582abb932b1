/* Descriptors that are left open, from the count to the stack. */
#include "traces.h"

#include <string.h>

static bool blames_both(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && blamed(finding, "forget_socket") &&
	       blamed(finding, "forget_pipe");
}

Test(descriptors, those_left_open_are_blamed_on_their_openers)
{
	struct finding finding =
		trace_program_until(WORDS(TARGET("opener"), "forgetting"), "--exact",
				    &(struct sight){ .holds = blames_both });

	cr_expect_eq(finding.kind, KIND_DESCRIPTORS);
	cr_expect_str_eq(blamed(&finding, "forget_socket")->descriptor_type, "socket");
	cr_expect_str_eq(blamed(&finding, "forget_pipe")->descriptor_type, "pipe");
	cr_expect_null(blamed(&finding, "ping_peer"));
	cr_expect(finding.descriptors.limit > 0 && finding.descriptors.seconds_to_limit >= 0);
}

Test(descriptors, a_program_that_dies_of_them_keeps_its_opener)
{
	struct outcome outcome = leakd_run("trace", "--exact", "--format", "json", "--",
					   TARGET("opener"), "exhausting");
	CLEARED(report) struct report report = last_report(outcome.out);

	cr_expect(site_with(report.findings, WORDS("forget_socket")), "%s", outcome.out);
}
