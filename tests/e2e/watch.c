/* The daemon with real probes: finding the culprit, and keeping the operator in control. */
#include "stacks.h"
#include "survey/survey.h"
#include "watching.h"

#include <signal.h>
#include <string.h>

#define TENANT (TARGET("tenant"))

static struct child start_leaky(void)
{
	return child_start_ready(WORDS(TENANT, "leaky"));
}

/* With --budget to spare, a quiet target's probes stay in from attach to detach. */
static struct child watch_until_probed(const struct child *target)
{
	struct child daemon = watch_start(WORDS("--tree", target->pid_text.text, "--budget", "20"));

	WAIT_FOR(is_probed(target->pid));
	return daemon;
}

static bool is_gone(pid_t pid)
{
	struct process_counters counters;

	return process_read(pid, &counters) == -ESRCH;
}

static const struct frame *frame_of(const struct site *site, const char *function)
{
	for (size_t i = 0; i < site->frame_count; i++)
		if (site->frames[i].function && strcmp(site->frames[i].function, function) == 0)
			return &site->frames[i];
	return NULL;
}

Test(watch, picks_one_of_ten_and_names_its_line)
{
	struct child family = child_start(
		WORDS("sh", "-c",
		      "for i in 1 2 3 4 5 6 7 8 9; do $0 steady & done; $0 leaky & wait", TENANT));
	struct child daemon;
	struct outcome outcome;
	struct report reports[2];

	WAIT_FOR(times_printed(family.out, "ready") == 10);
	daemon = watch_start(WORDS("--tree", family.pid_text.text, "--format", "json"));
	WAIT_FOR(child_printed(daemon.err, "detached from leaky"));
	cr_assert_eq(times_printed(daemon.err, "attaching to"), 1);
	cr_assert_eq(times_printed(daemon.err, "leakd: leak: leaky"), 1);
	outcome = watch_stop(&daemon);
	reports[0] = last_report(outcome.out);
	reports[1] = last_report(
		leakd_run("report", "--state-dir", state_folder(), "--format", "json").out);
	for (const struct report *report = reports; report < reports + COUNT(reports); report++) {
		const struct finding *finding = report->findings;
		const struct frame *frame;

		cr_assert(report->subjects == 11 && report->finding_count == 1, "%s", outcome.out);
		cr_assert(finding->verdict == VERDICT_LEAK && finding->kind == KIND_HEAP, "%s",
			  outcome.err);
		cr_assert(finding->site_count > 0 && finding->sites[0].role == ROLE_LEAK, "%s",
			  outcome.err);
		frame = frame_of(&finding->sites[0], "issue_ticket");
		cr_assert(frame && frame->line == line_with("tests/targets/tenant.c", "the leak"));
		cr_assert_float_eq(finding->sites[0].bytes_per_second, 200000, 60000);
	}
}

Test(watch, two_leaks_both_get_a_turn)
{
	struct child family =
		child_start(WORDS("sh", "-c", "$0 leaky one & $0 leaky two & wait", TENANT));
	struct child daemon = watch_start(WORDS("--tree", family.pid_text.text));

	WAIT_FOR(times_printed(daemon.err, "attaching to") >= 2);
	cr_assert(child_printed(daemon.err, "attaching to one") &&
		  child_printed(daemon.err, "attaching to two"));
	watch_stop(&daemon);
}

Test(watch, evidence_outlives_the_daemon_and_then_the_target)
{
	struct child target = start_leaky(), daemon = watch_until_probed(&target);
	pid_t investigation = investigation_of(&daemon);

	WAIT_FOR(stored_blame(target.pid, "issue_ticket"));
	kill(daemon.pid, SIGKILL);
	WAIT_FOR(is_gone(investigation) && !is_probed(target.pid));
	cr_assert(stored_blame(target.pid, "issue_ticket"));

	/* The next run carries the verdict and the sites on, though it probes nothing. */
	daemon = watch_start(
		WORDS("--tree", target.pid_text.text, "--mode", "survey", "--min-span", "4s"));
	cr_assert(stored_blame(target.pid, "issue_ticket"));
	kill(target.pid, SIGKILL);
	WAIT_FOR(stored_finding(target.pid)->subject.ended == ENDING_EXIT);
	cr_assert(stored_blame(target.pid, "issue_ticket"));
	cr_assert(!strstr(watch_stop(&daemon).err, "leakd: leak:"), "the verdict was logged again");
}

Test(watch, pause_returns_with_the_probes_gone_and_outlasts_a_restart)
{
	struct child target = start_leaky(), daemon = watch_until_probed(&target);

	cr_assert_eq(leakd_run("pause", "--state-dir", state_folder()).status, 0);
	cr_assert(!is_probed(target.pid) && investigation_of(&daemon) == 0);
	cr_assert(strstr(watch_stop(&daemon).err, "probing is paused"));

	daemon = watch_start(WORDS("--tree", target.pid_text.text, "--budget", "20",
				   "--report-every", "250ms", "--format", "json"));
	WAIT_FOR(times_printed(daemon.out, "\"verdict\":\"leak\"") >= 4);
	cr_assert(!child_printed(daemon.err, "attaching") && !is_probed(target.pid));
	cr_assert_eq(leakd_run("resume", "--state-dir", state_folder()).status, 0);
	WAIT_FOR(is_probed(target.pid));
	watch_stop(&daemon);
	cr_assert(!is_probed(target.pid) && child_is_alive(&target));
}

Test(watch, a_program_that_crashed_is_left_alone_until_it_is_allowed)
{
	struct child target = start_leaky(), again = start_leaky();
	struct child daemon = watch_until_probed(&target);

	kill(target.pid, SIGSEGV);
	WAIT_FOR(child_printed(daemon.err, "crashed with SIGSEGV"));
	watch_stop(&daemon);
	cr_assert_eq(stored_finding(target.pid)->subject.crash_signal, SIGSEGV);

	daemon = watch_start(WORDS("--tree", again.pid_text.text, "--budget", "20"));
	WAIT_FOR(child_printed(daemon.err, "not probing leaky"));
	cr_assert(!child_printed(daemon.err, "attaching") && !is_probed(again.pid));
	cr_assert_eq(leakd_run("resume", "--state-dir", state_folder(), "--allow", "other").status,
		     1);
	cr_assert_eq(leakd_run("resume", "--state-dir", state_folder(), "--allow", "leaky").status,
		     0);
	WAIT_FOR(is_probed(again.pid));
	watch_stop(&daemon);
}

Test(watch, a_program_that_aborts_is_not_barred)
{
	struct child target = start_leaky(), daemon = watch_until_probed(&target);

	kill(target.pid, SIGABRT);
	WAIT_FOR(child_printed(daemon.err, "detached from leaky"));
	cr_assert(!strstr(watch_stop(&daemon).err, "not probed again"));
	cr_assert_eq(stored_finding(target.pid)->subject.crash_signal, SIGABRT);
}

/* It is a suspect because it would fill the host long before it could have a verdict. */
Test(watch, a_short_life_is_reported_with_its_site)
{
	struct child target = child_start_ready(WORDS(TENANT, "hoarder"));
	struct child daemon =
		watch_start(WORDS("--tree", target.pid_text.text, "--min-span", "100d"));
	struct report report;

	WAIT_FOR(child_printed(daemon.err, "attaching") &&
		 stored_finding(target.pid)->site_count > 0);
	kill(target.pid, SIGKILL);
	WAIT_FOR(stored_finding(target.pid)->subject.ended);
	watch_stop(&daemon);
	report = last_report(
		leakd_run("report", "--state-dir", state_folder(), "--format", "json").out);
	cr_assert(report.finding_count == 1 && site_with(report.findings, WORDS("hoard")));
}

Test(watch, a_killed_investigation_shows_in_the_report_and_is_tried_again)
{
	struct child target = start_leaky(), daemon = watch_until_probed(&target);
	pid_t investigation = investigation_of(&daemon);
	AUTO(free) char *score = NULL, *status = NULL;

	cr_assert_eq(file_read(&score, KIB, "/proc/%d/oom_score_adj", investigation), 0);
	cr_assert_str_eq(score, "1000\n");
	cr_assert_eq(file_read(&status, MIB, "/proc/%d/status", investigation), 0);
	cr_assert(strstr(status, "Seccomp:\t2") && strstr(status, "NoNewPrivs:\t1"),
		  "it is not confined");
	kill(investigation, SIGKILL);
	WAIT_FOR(child_printed(daemon.err, "the investigation was killed by SIGKILL"));
	WAIT_FOR(remarks_find(&stored_finding(target.pid)->blind_spots, "investigation_failed"));
	WAIT_FOR(stored_blame(target.pid, "issue_ticket"));
	watch_stop(&daemon);
}

Test(watch, a_stuck_investigation_does_not_hold_up_a_pause)
{
	struct child target = start_leaky(), daemon = watch_until_probed(&target);

	kill(investigation_of(&daemon), SIGSTOP);
	cr_assert_eq(leakd_run("pause", "--state-dir", state_folder()).status, 0);
	cr_assert(!is_probed(target.pid));
	watch_stop(&daemon);
}

Test(watch, an_investigation_is_bounded_in_memory)
{
	struct child target = start_leaky();
	struct child daemon =
		watch_start(WORDS("--tree", target.pid_text.text, "--investigation-memory", "1M"));

	WAIT_FOR(child_printed(daemon.err, "the investigation needed more than 1"));
	watch_stop(&daemon);
	cr_assert(!is_probed(target.pid) && stored_as(target.pid, VERDICT_LEAK));
}

static enum reachability stored_reachability(pid_t pid, const char *function)
{
	const struct site *site = site_with(stored_finding(pid), WORDS(function));

	return site ? site->reachability : REACHABILITY_UNKNOWN;
}

/* A trace that began before the verdict does not scan; the one after it does. */
Test(watch, scan_mode_says_that_the_blocks_are_lost)
{
	struct child target = start_leaky();
	struct child daemon = watch_start(
		WORDS("--tree", target.pid_text.text, "--mode", "scan", "--budget", "20"));
	size_t traces = 0;
	const char *log;

	do {
		traces++;
		WAIT_FOR(times_printed(daemon.err, "detached from leaky") >= traces);
	} while (traces < 2 && !stored_reachability(target.pid, "issue_ticket"));
	log = watch_stop(&daemon).err;
	cr_assert_eq(stored_reachability(target.pid, "issue_ticket"), REACHABILITY_LOST, "%s", log);
}
