/* A launched command is scanned as it exits, however briefly it ran. */
#include "proc/process.h"
#include "traces.h"

#include <signal.h>

#define QUIZ TARGET("quiz")
#define gate(...) leakd_run("trace", "--fail-on-leak", "--exact", "--format", "json", __VA_ARGS__)

static void expect_lost_answers(struct outcome outcome)
{
	struct report report = last_report(outcome.out);
	const struct site *site = blamed(&report.findings[0], "lose_answers");

	cr_assert(outcome.status == 3 && site, "%d: %s", outcome.status, outcome.out);
	cr_expect_eq(blamed_count(&report.findings[0]), 1);
	cr_expect(site->reachability == REACHABILITY_LOST && site->count >= 95 &&
		  site->count <= 100);
}

Test(exits, lost_blocks_are_a_leak_and_a_program_with_none_passes)
{
	struct outcome clean = gate("--", QUIZ);

	cr_expect_eq(clean.status, 0, "%s", clean.out);
	expect_lost_answers(gate("--", QUIZ, "leaky"));
	expect_lost_answers(gate("--", QUIZ, "leaky,threaded,failing"));
	cr_expect_eq(gate("--", QUIZ, "failing").status, 1);
}

Test(exits, a_suppression_accepts_them)
{
	cr_expect_eq(gate("--suppressions", scratch_file("accepted", "function: lose_*\n"), "--",
			  QUIZ, "leaky")
			     .status,
		     0);
}

Test(exits, the_programs_that_a_shell_runs_are_scanned_and_it_is_not)
{
	struct outcome clean = gate("--", "sh", "-c", "\"$0\"; /bin/true; \"$0\"; true", QUIZ);

	cr_expect_eq(clean.status, 0, "%s", clean.out);
	cr_expect_eq(last_report(clean.out).finding_count, 2);
	expect_lost_answers(gate("--", "sh", "-c", "\"$0\"; \"$0\" leaky; true", QUIZ));
}

Test(exits, what_was_not_scanned_is_not_cleared)
{
	cr_expect_eq(gate("--", QUIZ, "forking").status, 4);
	cr_expect_eq(gate("--", "sh", "-c", "/bin/true; true").status, 4);
	cr_expect_eq(gate("--", "sh", "-c", "\"$0\"; timeout 60 \"$0\" leaky; true", QUIZ).status,
		     4);
}

static bool is_stopped(pid_t pid)
{
	AUTO(free) char *status = NULL;

	return file_read(&status, MIB, "/proc/%d/status", pid) == 0 && strstr(status, "(stopped)");
}

Test(exits, a_descendant_is_not_held_beyond_leakd_s_death)
{
	struct child tracer =
		leakd_start("trace", "--", "sh", "-c", "\"$0\" waiting; echo over", QUIZ);
	AUTO(free) char *out = NULL;
	pid_t quiz;

	WAIT_FOR(child_printed(tracer.out, "waiting as "));
	cr_assert_eq(file_read(&out, KIB, "/proc/self/fd/%d", tracer.out), 0);
	quiz = (pid_t)strtol(out + strlen("waiting as "), NULL, 10);
	kill(tracer.pid, SIGSTOP);
	WAIT_FOR(is_stopped(tracer.pid));
	kill(quiz, SIGUSR1);
	WAIT_FOR(is_stopped(quiz) || !child_is_alive(&tracer));
	kill(tracer.pid, SIGKILL);
	WAIT_FOR(child_printed(tracer.out, "over"));
}
