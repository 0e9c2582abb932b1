/* Tracing within a budget. What it costs is measured by the benchmark, not here. */
#include "output/phrase.h"
#include "traces.h"
#include "watching.h"

#include <signal.h>
#include <sys/wait.h>

#define DEPOT TARGET("depot")

/* Until bursts have seen enough to tell how they slow the target, its rates are lower bounds. */
static bool knows_the_slowdown(const struct finding *finding)
{
	return !remarks_find(&finding->notes, "bursts_may_slow");
}

Test(bursts, a_busy_leak_is_named_as_an_estimate)
{
	struct finding finding = trace_program_until(
		WORDS(DEPOT, "busy"), "--budget=5",
		&(struct sight){ NULL, 20, "lose_receipt", knows_the_slowdown });

	cr_assert_eq(blamed_count(&finding), 1);
	cr_expect(finding.sites[0].estimated);
	cr_expect_gt(finding.sites[0].bytes_per_second_error, 0);
	expect_near(finding.sites[0].bytes_per_second, 480000, 0.5);
	cr_expect_gt(finding.cost.bursts, 5);
	cr_expect_gt(finding.cost.longest_burst_seconds, 0);
	cr_expect_lt(finding.cost.coverage, 0.6);
}

Test(bursts, blocks_freed_between_them_are_not_a_leak)
{
	struct finding finding =
		trace_program(WORDS(DEPOT, "busy-healthy"), "--budget=5", 15, NULL);

	cr_expect_neq(finding.verdict, VERDICT_LEAK);
	cr_expect_eq(blamed_count(&finding), 0);
}

Test(bursts, a_process_that_turns_busy_is_backed_off)
{
	struct finding finding = trace_program(WORDS(DEPOT, "turning-busy"), "--budget=5", 6, NULL);

	cr_expect_gt(finding.cost.bursts, 1);
	cr_expect_lt(finding.cost.coverage, 0.8);
}

Test(bursts, a_forked_child_is_rid_of_its_traps)
{
	struct child target = child_start_ready(WORDS(DEPOT, "helping"));
	struct child tracer = trace_start("-p", target.pid_text.text);
	AUTO(free) char *out = NULL;
	pid_t helper;

	WAIT_FOR(child_printed(target.out, "helper "));
	cr_assert_eq(file_read(&out, KIB, "/proc/self/fd/%d", target.out), 0);
	helper = (pid_t)strtol(strstr(out, "helper ") + strlen("helper "), NULL, 10);
	WAIT_FOR(is_probed(target.pid) && !is_probed(helper));
	cr_expect_eq(trace_interrupt(&tracer).finding_count, 1);
}

Test(exact, says_what_it_will_cost)
{
	struct child target = child_start_ready(WORDS(DEPOT, "busy"));
	struct outcome outcome =
		leakd_run("trace", "-p", target.pid_text.text, "--exact", "--duration", "1s");

	expect_text(outcome.err, "expect a slowdown");
	expect_no_text(outcome.err, " 0.0% of a core");
}

Test(losses, dropped_events_are_counted_and_blame_nothing)
{
	struct child target = child_start_ready(WORDS(DEPOT, "spiking"));
	struct child tracer = trace_start("-p", target.pid_text.text, "--budget=10");
	struct report report;

	trace_await(&tracer, NULL, 1, NULL);
	kill(tracer.pid, SIGSTOP);
	kill(target.pid, SIGUSR1);
	WAIT_FOR(child_printed(target.out, "spiked"));
	kill(tracer.pid, SIGCONT);
	trace_await(&tracer, NULL, 10, NULL);
	report = trace_interrupt(&tracer);
	cr_expect_gt(report.lost_events, 0);
	cr_expect_eq(blamed_count(&report.findings[0]), 0);
	cr_assert_eq(report.findings[0].blind_spots.count, 1);
	expect_text(phrase_remarks(&report.findings[0].blind_spots.items[0], 1).text,
		    "events were dropped");
}

Test(losses, an_exec_is_followed_although_the_ring_is_full)
{
	struct child target = child_start_ready(WORDS(DEPOT, "spiking-away"));
	struct child tracer = trace_start("-p", target.pid_text.text, "--budget=10");

	trace_await(&tracer, NULL, 1, NULL);
	kill(tracer.pid, SIGSTOP);
	kill(target.pid, SIGUSR1);
	WAIT_FOR(child_printed(target.out, "spiked"));
	kill(tracer.pid, SIGCONT);
	trace_await(&tracer, "extending", 0, "extend_ledger");
	cr_expect_gt(trace_interrupt(&tracer).lost_events, 0);
}

Test(bursts, what_forked_children_pay_counts_against_the_budget)
{
	struct finding finding = trace_program(WORDS(DEPOT, "serving"), "--budget=1", 6, NULL);

	cr_expect_lt(finding.cost.coverage, 0.9);
}

Test(bursts, ctrl_z_takes_the_probes_out_and_the_trace_goes_on_afterwards)
{
	struct child target = child_start_ready(WORDS(DEPOT, "healthy"));
	struct child tracer = trace_start("-p", target.pid_text.text, "--exact");
	siginfo_t stop;

	trace_await(&tracer, NULL, 0.5, NULL);
	kill(tracer.pid, SIGTSTP);
	cr_assert_eq(waitid(P_PID, tracer.pid, &stop, WSTOPPED), 0);
	WAIT_FOR(!is_probed(target.pid));
	kill(tracer.pid, SIGCONT);
	WAIT_FOR(is_probed(target.pid));
	cr_expect_eq(trace_interrupt(&tracer).findings[0].cost.bursts, 2);
}
