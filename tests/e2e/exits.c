/* A launched command is scanned as it exits, however briefly it ran. */
#include "proc/process.h"
#include "runtimes.h"
#include "traces.h"

#include <signal.h>

#define QUIZ TARGET("quiz")
#define gate(...) leakd_run("trace", "--fail-on-leak", "--format", "json", __VA_ARGS__)

static void expect_lost_answers(struct outcome outcome)
{
	struct report report = last_report(outcome.out);
	const struct site *site = blamed(&report.findings[0], "lose_answers");

	cr_assert(outcome.status == 3 && site, "%d: %s", outcome.status, outcome.out);
	cr_expect_eq(blamed_count(&report.findings[0]), 1);
	cr_expect(site->reachability == REACHABILITY_LOST && site->count >= 95 &&
		  site->count <= 100);
}

static void expect_clean(struct outcome outcome)
{
	cr_expect_eq(outcome.status, 0, "%s", outcome.out);
}

Test(exits, lost_blocks_are_a_leak_and_a_program_with_none_passes)
{
	expect_clean(gate("--", QUIZ));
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

Test(exits, a_busy_test_is_followed_in_full)
{
	expect_lost_answers(gate("--", QUIZ, "leaky,busy"));
}

Test(exits, a_live_thread_holds_its_blocks_and_one_that_has_ended_does_not)
{
	struct outcome ended = gate("--", QUIZ, "drafting");

	expect_clean(gate("--", QUIZ, "threaded"));
	cr_expect(ended.status == 3 && blamed(last_report(ended.out).findings, "lose_draft"), "%s",
		  ended.out);
}

Test(exits, a_runtime_s_own_blocks_are_not_lost_and_its_caches_hold_none)
{
	expect_clean(gate("--", TARGET("quiz-static")));
	expect_clean(gate("--", "env", "LD_PRELOAD=libtcmalloc_minimal.so.4", QUIZ));
	expect_lost_answers(gate("--", "env", "LD_PRELOAD=libjemalloc.so.2", QUIZ, "leaky"));
}

/* The probes of the program before an exec may still be in place as the next one is loaded. */
Test(exits, a_program_is_scanned_however_soon_it_follows_another)
{
	for (int i = 0; i < 5; i++)
		expect_lost_answers(gate("--", "env", QUIZ, "leaky"));
}

Test(exits, forks_are_scanned_and_so_is_what_timeout_runs)
{
	expect_clean(gate("--", QUIZ, "forking"));
	expect_clean(gate("--", QUIZ, "forking,asserting"));
	expect_lost_answers(gate("--", QUIZ, "forking,careless"));
	/* The subshell lives long enough, as a rule, to be found before its exec. */
	expect_lost_answers(
		gate("--", "sh", "-c", "(sleep 2; exec timeout 600 \"$0\" leaky); true", QUIZ));
	expect_lost_answers(gate("--", "sh", "-c", "timeout 600 \"$0\" leaky; true", QUIZ));
}

Test(exits, a_stray_that_was_discovered_before_its_exec_is_noted)
{
	/* Job control gives the subshell a group of its own, and as a rule it is found in time. */
	struct outcome outcome = gate("--", "bash", "-c",
				      "\"$0\"; exec 3<> <(:); set -m; "
				      "(read -t 2 -u 3; exec \"$0\" leaky) & wait",
				      QUIZ);

	cr_expect(strstr(outcome.out, "programs_not_held"), "%s", outcome.out);
}

Test(exits, an_orphan_is_scanned)
{
	/* It runs once its parent has gone, and cat waits for it. */
	expect_lost_answers(
		gate("--", "sh", "-c",
		     "sh -c '(while kill -0 $$; do sleep 0.01; done; exec \"$0\" leaky) &' "
		     "\"$0\" | cat; \"$0\"; true",
		     QUIZ));
}

Test(exits, a_parent_that_would_mistake_a_stop_for_an_end_hears_of_none)
{
	struct outcome outcome = gate("--", QUIZ, "listening");

	cr_expect(strstr(outcome.err, "reaped") && strstr(outcome.out, "exit_forked"), "%s",
		  outcome.out);
}

Test(exits, a_parent_that_stops_with_its_child_is_continued)
{
	expect_lost_answers(gate("--", "nsenter", "--pid=/proc/self/ns/pid", QUIZ, "leaky"));
}

Test(exits, a_launcher_of_a_managed_runtime_is_not_scanned)
{
	struct outcome outcome =
		gate("--", optional_program("LEAKD_TEST_JAVA", "/usr/bin/java"), "-Xmx32m", "-Xint",
		     "-XX:+UseSerialGC", "-XX:+PerfDisableSharedMem", "-version");

	cr_expect(strstr(outcome.out, "\"Java "), "%s", outcome.out);
	cr_expect(!strstr(outcome.out, "lost_at_exit") && !strstr(outcome.out, "exit_in_bursts"),
		  "%s", outcome.out);
}

Test(exits, what_was_not_scanned_is_not_cleared)
{
	struct outcome abrupt = gate("--", QUIZ, "abrupt");

	cr_expect(abrupt.status == 4 && strstr(abrupt.out, "exit_unseen"), "%s", abrupt.out);
	cr_expect_eq(
		gate("--budget", "100", "--", "sh", "-c", "\"$0\" forking,careless; true", QUIZ)
			.status,
		4);
	cr_expect_eq(gate("--", QUIZ, "spawning").status, 4);
	cr_expect_eq(gate("--", "sh", "-c", "/bin/true; true").status, 4);
}

static bool is_stopped(pid_t pid)
{
	AUTO(free) char *status = NULL;

	return file_read(&status, MIB, "/proc/%d/status", pid) == 0 && strstr(status, "(stopped)");
}

static pid_t await_quiz(const struct child *tracer)
{
	AUTO(free) char *out = NULL;

	WAIT_FOR(child_printed(tracer->out, "waiting as "));
	cr_assert_eq(file_read(&out, KIB, "/proc/self/fd/%d", tracer->out), 0);
	return (pid_t)strtol(out + strlen("waiting as "), NULL, 10);
}

Test(exits, a_stopped_descendant_ends_with_the_trace)
{
	struct child tracer = leakd_start("trace", "--", "sh", "-c", "\"$0\" waiting; true", QUIZ);
	pid_t quiz = await_quiz(&tracer);

	kill(quiz, SIGSTOP);
	WAIT_FOR(is_stopped(quiz));
	kill(tracer.pid, SIGINT);
	WAIT_FOR(!is_stopped(quiz));
}

static void expect_release(const char *script)
{
	struct child tracer = leakd_start("trace", "--", "sh", "-c", script, QUIZ);
	pid_t quiz = await_quiz(&tracer);

	kill(tracer.pid, SIGSTOP);
	WAIT_FOR(is_stopped(tracer.pid));
	kill(quiz, SIGUSR1);
	WAIT_FOR(is_stopped(quiz) || !child_is_alive(&tracer));
	kill(tracer.pid, SIGKILL);
	WAIT_FOR(child_printed(tracer.out, "over"));
}

/* The kernel hangs up on a group that is cut off from its session while a member is stopped. */
static void expect_to_outlive_leader(const char *launcher)
{
	struct child tracer =
		leakd_start("trace", "--", launcher, "sh", "-c",
			    "timeout 600 sh -c '\"$0\" waiting && echo over' \"$0\" | cat", QUIZ);
	pid_t quiz = await_quiz(&tracer), leader = getpgid(quiz);

	kill(tracer.pid, SIGSTOP);
	WAIT_FOR(is_stopped(tracer.pid));
	kill(quiz, SIGUSR1);
	WAIT_FOR(is_stopped(quiz) || process_living_thread(quiz) < 0);
	kill(leader, SIGKILL);
	WAIT_FOR(process_living_thread(leader) < 0);
	kill(tracer.pid, SIGCONT);
	WAIT_FOR(child_printed(tracer.out, "over\n"));
}

Test(exits, a_hold_brings_no_hangup_when_a_group_s_leader_ends)
{
	expect_to_outlive_leader("env");
	expect_to_outlive_leader("setsid");
}

Test(exits, an_orphan_that_has_ended_is_gone)
{
	expect_clean(gate("--", "sh", "-c",
			  "orphan=$(sleep 0.1 >/dev/null & echo $!); "
			  "while kill -0 $orphan; do sleep 0.1; done; \"$0\"; true",
			  QUIZ));
}

Test(exits, a_descendant_is_not_held_beyond_leakd_s_death)
{
	expect_release("\"$0\" waiting && echo over");
	expect_release("timeout 600 \"$0\" waiting && echo over");
}
