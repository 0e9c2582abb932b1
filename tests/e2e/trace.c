/* `leakd trace` on the heap: its verdicts, its listings, and how it starts and ends. */
#include "stacks.h"
#include "target/memory.h"
#include "traces.h"

#include <signal.h>

#define DEPOT TARGET("depot")

static bool has_role(const struct finding *finding, const char *function, enum role role)
{
	const struct site *site = site_with(finding, WORDS(function));

	return site && site->role == role;
}

static bool blames_both_leaks(const struct finding *finding)
{
	return blamed(finding, "lose_stamp") && has_role(finding, "queue_parcel", ROLE_BOUNDED);
}

Test(verdicts, only_the_leaks_are_blamed_among_queues_and_caches)
{
	struct finding finding =
		trace_program_until(WORDS(DEPOT, "leaky"), "--exact",
				    &(struct sight){ NULL, 14, "lose_receipt", blames_both_leaks });
	const struct site *site = &finding.sites[0];

	cr_assert_eq(finding.verdict, VERDICT_LEAK);
	cr_expect_eq(finding.kind, KIND_HEAP);
	cr_assert_eq(blamed_count(&finding), 2);
	cr_assert_eq(site, blamed(&finding, "lose_receipt"));
	cr_expect_eq(site->frames[0].line, line_with("tests/targets/depot.c", "malloc(1200)"));
	cr_expect(!site->estimated && !site->truncated);
	expect_near(site->bytes_per_second, 120000, 0.1);
	expect_near(blamed(&finding, "lose_stamp")->bytes_per_second, 1200, 0.1);
	expect_near(finding.explained, 1, 0.25);
}

/* Its long queue is a hint, but for a moment after a stall it looks bounded. */
static bool is_cleared(const struct finding *finding)
{
	return finding->verdict != VERDICT_UNDECIDED &&
	       has_role(finding, "store_parcel", ROLE_HINT);
}

Test(verdicts, a_healthy_process_is_not_blamed_and_exits_with_0)
{
	struct child target = child_start_ready(WORDS(DEPOT, "healthy"));
	struct child tracer;
	struct outcome outcome;
	struct finding finding;

	WAIT_FOR(child_printed(target.out, "warm"));
	tracer = trace_start("-p", target.pid_text.text, "--exact", "--fail-on-leak");
	trace_await_sight(&tracer, &(struct sight){ .seconds = 14, .holds = is_cleared });
	kill(tracer.pid, SIGINT);
	outcome = child_finish(&tracer);
	finding = last_report(outcome.out).findings[0];
	cr_expect_eq(outcome.status, finding.verdict == VERDICT_UNDECIDED ? 4 : 0);
	expect_no_text(outcome.out, "\"leak\""); /* as a verdict or a role, in any report */
	cr_expect(!site_with(&finding, WORDS("resize_every_way")) ||
		  site_with(&finding, WORDS("resize_every_way"))->count <= 1);
}

Test(verdicts, one_block_that_keeps_growing_is_a_leak)
{
	struct finding finding =
		trace_program(WORDS(DEPOT, "extending"), "--exact", 0, "extend_ledger");

	cr_expect_eq(blamed_count(&finding), 1);
	cr_expect_eq(finding.sites[0].count, 1);
	expect_near(finding.sites[0].bytes_per_second, 300000, 0.1);
}

static bool has_a_kind(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && finding->kind != KIND_UNKNOWN;
}

Test(verdicts, holes_between_small_blocks_are_fragmentation)
{
	struct finding finding =
		trace_program_until(WORDS(DEPOT, "fragmenting"), "--exact",
				    &(struct sight){ .seconds = 11, .holds = has_a_kind });

	cr_expect_eq(finding.kind, KIND_FRAGMENTATION);
}

Test(verdicts, workers_that_pile_up_are_their_parent_s_leak)
{
	struct child parent = child_start_ready(WORDS(DEPOT, "hiring"));
	struct child tracer = trace_start("--tree", parent.pid_text.text);
	struct report report =
		trace_await_sight(&tracer, &(struct sight){ "hiring", .holds = has_a_kind });

	cr_expect_eq(finding_named(&report, "hiring")->kind, KIND_PROCESSES);
	cr_expect_neq(report.findings[1].verdict, VERDICT_LEAK);
}

Test(owners, a_library_that_is_swapped_during_scans_is_named_anew)
{
	struct child target = child_start_ready(
		WORDS(TARGET("swapper"), TARGET("swapper-one.so"), TARGET("swapper-two.so")));
	struct child tracer = trace_start("-p", target.pid_text.text, "--exact", "--owners");

	trace_await(&tracer, NULL, 0, "keep_by_one");
	kill(target.pid, SIGUSR1);
	WAIT_FOR(child_printed(tracer.out, "keep_by_two"));
}

Test(verdicts, a_leak_with_a_new_stack_each_time_is_found_by_its_innermost_frames)
{
	struct finding finding =
		trace_program(WORDS(DEPOT, "scattering"), "--exact", 0, "lose_receipt");

	cr_expect(finding.sites[0].truncated);
	expect_near(finding.explained, 1, 0.3);
}

Test(ending, a_leak_gives_3_when_the_target_exits_and_a_suppression_accepts_it)
{
	const char *rules = scratch_file("accepted", "function: lose_*\n");
	struct child target = child_start_ready(WORDS(DEPOT, "leaky"));
	const char *pid = target.pid_text.text;
	struct child tracer = trace_start("-p", pid, "--exact", "--fail-on-leak");
	struct child lenient =
		trace_start("-p", pid, "--exact", "--fail-on-leak", "--suppressions", rules);
	struct outcome outcome;

	trace_await(&tracer, NULL, 13, "lose_receipt");
	trace_await(&lenient, NULL, 13, NULL);
	kill(target.pid, SIGKILL);
	outcome = child_finish(&tracer);
	cr_expect_eq(outcome.status, 3);
	cr_expect_eq(last_report(outcome.out).findings[0].subject.ended, ENDING_EXIT);
	cr_expect(blamed(&last_report(outcome.out).findings[0], "lose_receipt"));
	outcome = child_finish(&lenient);
	cr_expect_eq(outcome.status, 0);
	cr_expect_eq(last_report(outcome.out).findings[0].suppressed_sites, 2);
}

Test(ending, too_short_a_trace_is_undecided_and_gives_4)
{
	struct child target = child_start_ready(WORDS(DEPOT, "leaky"));
	struct outcome outcome = leakd_run("trace", "-p", target.pid_text.text, "--duration", "1s",
					   "--fail-on-leak", "--format", "json");
	struct finding finding = last_report(outcome.out).findings[0];

	cr_expect_eq(outcome.status, 4);
	cr_expect_eq(occurrences(outcome.out, "\n"), 1);
	cr_expect_gt(finding.seconds_needed, 0);
	cr_expect_eq(blamed_count(&finding), 0);
}

Test(ending, a_crash_is_recorded_and_gives_1)
{
	struct outcome outcome = leakd_run("trace", "--format", "json", "--", DEPOT, "crashing");

	cr_expect_eq(last_report(outcome.out).findings[0].subject.crash_signal, SIGABRT);
	cr_expect_eq(outcome.status, 1);
	expect_text(outcome.err, "was ended by signal 6");
}

Test(ending, a_command_that_fails_gives_1_and_one_that_is_ended_for_it_does_not)
{
	struct outcome failed = leakd_run("trace", "--fail-on-leak", "--", "sh", "-c", "exit 7");
	struct child interrupted = trace_start("--", DEPOT, "healthy");

	cr_expect_eq(failed.status, 1);
	expect_text(failed.out, "sh exited with status 7");
	trace_await(&interrupted, NULL, 0.5, NULL);
	kill(-interrupted.pid, SIGINT); /* as a terminal does, to both */
	cr_expect_eq(child_finish(&interrupted).status, 0);
}

Test(launch, a_command_is_traced_from_before_main_through_a_wrapper)
{
	struct outcome outcome =
		leakd_run("trace", "--format", "json", "--", "env", "A=1", DEPOT, "quitting");
	struct report report = last_report(outcome.out);
	const struct site *site;

	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	cr_assert_eq(report.finding_count, 1);
	site = site_with(&report.findings[0], WORDS("before_main"));
	cr_assert(site);
	cr_expect_eq(site->bytes, 4321);
	cr_expect_eq(report.findings[0].subject.ended, ENDING_EXIT);
	expect_no_text(outcome.out, "ready");
	expect_text(outcome.err, "ready");
}

Test(launch, a_command_ends_with_its_trace)
{
	struct child tracer = trace_start("--", DEPOT, "healthy");
	pid_t pid;

	trace_await(&tracer, NULL, 0.5, NULL);
	kill(tracer.pid, SIGTERM);
	WAIT_FOR(!child_is_alive(&tracer));
	pid = last_report(child_finish(&tracer).out).findings[0].subject.pid;
	cr_expect_lt(process_living_thread(pid), 0);
}

Test(listing, filters_choose_sites_and_blocks)
{
	struct child target = child_start_ready(WORDS(DEPOT, "leaky"));
	struct child tracer =
		trace_start("-p", target.pid_text.text, "--exact", "--min-size", "1K", "--max-size",
			    "2K", "--min-age", "1s", "--top", "1", "--blocks", "5");
	struct finding finding;

	trace_await(&tracer, NULL, 3, NULL);
	finding = trace_interrupt(&tracer).findings[0];
	cr_assert_eq(finding.site_count, 1);
	cr_expect_eq(finding.omitted_sites, 1); /* of lose_receipt and store_parcel */
	cr_expect_lt(finding.sites[0].count, finding.sites[0].allocations - 50);
	cr_assert_eq(finding.sites[0].block_count, 5);
	for (size_t i = 1; i < 5; i++) {
		const struct block *block = &finding.sites[0].blocks[i];

		cr_expect(block->size == 1800 && block->age_seconds >= 1);
		cr_expect_leq(block->age_seconds, block[-1].age_seconds);
	}
}

Test(listing, a_terminal_gets_a_progress_line_and_a_hostile_name_stays_text)
{
	struct child target = child_start_ready(WORDS(DEPOT, "leaky", "\033]0;\"x\xff\n"));
	AUTO(free)
	char *command = text_format("%s trace -p %d --duration 2s", leakd_path(), target.pid);
	struct outcome terminal = run_program(WORDS("script", "-qec", command, "/dev/null"));
	struct outcome json = leakd_run("trace", "-p", target.pid_text.text, "--duration", "100ms",
					"--format", "json");

	expect_text(terminal.out, "Ctrl-C reports");
	expect_text(terminal.out, "\\x1b]0;\"x\\xff\\x0a");
	expect_no_text(terminal.out, "\033]0;");
	expect_no_text(json.err, "Ctrl-C");
	cr_expect_str_eq(last_report(json.out).findings[0].subject.comm, "\\x1b]0;\"x\\xff\\x0a");
}

Test(scopes, a_tree_follows_fork_and_exec_and_nothing_else)
{
	struct child outsider = child_start_ready(WORDS(DEPOT, "leaky", "outsider"));
	struct child parent = child_start_ready(WORDS(DEPOT, "forking"));
	struct child tracer = trace_start("--tree", parent.pid_text.text, "--exact");
	struct report report;

	trace_await(&tracer, "executed", 12, "lose_receipt");
	report = trace_interrupt(&tracer);
	cr_expect_eq(report.finding_count, 3);
	cr_expect(blamed(finding_named(&report, "forked"), "lose_receipt"));
	cr_expect_eq(blamed_count(finding_named(&report, "forking")), 0);
	cr_expect(child_is_alive(&outsider));
}

Test(scopes, leakd_works_inside_a_pid_namespace)
{
	struct child tracer = child_start(
		WORDS("unshare", "--pid", "--fork", "--mount-proc", "--kill-child", "sh", "-c",
		      "\"$0\" trace --format json --report-every 1s --exact -- \"$1\" leaky; true",
		      leakd_path(), DEPOT));

	trace_await(&tracer, "leaky", 0, "lose_receipt");
}

Test(scopes, a_target_in_other_namespaces_shows_both_pids)
{
	struct child box = child_start_ready(WORDS("unshare", "--user", "--pid", "--mount",
						   "--fork", "--kill-child", DEPOT, "leaky"));
	struct child tracer = trace_start("--tree", box.pid_text.text, "--exact");
	struct report report;

	trace_await(&tracer, "leaky", 0, "lose_receipt");
	report = trace_interrupt(&tracer);
	cr_expect_eq(finding_named(&report, "leaky")->subject.inner_pid, 1);
	cr_expect_gt(finding_named(&report, "leaky")->subject.pid, 1);
}

Test(ending, a_leak_is_remembered_across_an_exec)
{
	struct child target = child_start_ready(WORDS(DEPOT, "replacing"));
	struct child tracer = trace_start("-p", target.pid_text.text, "--exact");
	struct report report;

	trace_await(&tracer, "healthy", 0, NULL);
	report = trace_interrupt(&tracer);
	cr_expect(blamed(finding_named(&report, "replacing"), "lose_receipt"));
}

Test(ending, a_brief_descendant_that_grew_is_undecided_and_the_others_are_counted)
{
	struct outcome outcome = leakd_run("trace", "--format", "json", "--", "sh", "-c",
					   "\"$0\"; sleep 1; true", TARGET("passer"));
	struct report report = last_report(outcome.out);

	cr_assert(finding_named(&report, "passer"));
	cr_expect_eq(finding_named(&report, "passer")->verdict, VERDICT_UNDECIDED);
	expect_text(outcome.out, "ended too soon to judge");
}

Test(stacks, a_frame_that_needs_any_register_is_unwound_from_a_snapshot)
{
	struct finding finding = trace_program(WORDS(DEPOT, "realigned"), "--exact", 1, NULL);

	cr_expect(site_with(&finding, WORDS("realigned", "keep_beat", "main")));
}
