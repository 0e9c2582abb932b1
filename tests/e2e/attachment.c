/* Each way of attaching, with a program that only counts. */
#include "support.h"
#include "tally.h"
#include "tracer/uprobe/tracefs.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define BURSTS 2

/* Runs this test's own copy of a static program. Another test's tracer of the same file would take
 * traps out of forked children whenever it stopped. */
static struct child start_target(const char *habit)
{
	AUTO(free) char *copy = text_format("%s/families", scratch_folder());

	if (access(copy, X_OK) < 0)
		cr_assert_eq(run_program(WORDS("cp", TARGET("families-static"), copy)).status, 0);
	return child_start_ready(WORDS(copy, habit));
}

static struct features find_features(void)
{
	struct features features;
	struct error error;

	setenv("LEAKD_DISABLE", "task_iterator,kprobes,perf_faults", 1);
	cr_assert_eq(features_find(&features, &error), 0, "%s", error.text);
	return features;
}

static void attach(struct tally *tally, pid_t pid)
{
	struct error error;

	cr_assert_eq(tally_attach(tally, pid, &error), 0, "%s", error.text);
}

static void start(struct tally *tally)
{
	struct error error;

	cr_assert_eq(attachment_start(tally->attachment, &error), 0, "%s", error.text);
}

static uint64_t calls(const struct tally *tally, const char *function)
{
	for (size_t i = 0; i < tally->plan.count; i++)
		if (strcmp(tally->plan.uprobes[i].function, function) == 0 &&
		    tally->plan.uprobes[i].point.action != POINT_RETURN)
			return tally_hits(tally, tally->plan.uprobes[i].address).count;
	return 0;
}

static void wait_for_calls(const struct tally *tally)
{
	tally_reset(tally);
	WAIT_FOR(calls(tally, "malloc") > 10 && calls(tally, "free") > 0 &&
		 (!tally->features.return_probes || tally_hits(tally, TALLY_RETURNS).count > 10));
}

static void check_bursts(const struct features *features, enum uprobe_method method)
{
	struct child target = start_target("spawning"), bystander = start_target("simple");
	struct tally tally = { *features };

	attach(&tally, target.pid);
	cr_assert_eq(attachment_method(tally.attachment), method);
	cr_expect_eq(count_traps(&tally.plan, target.pid), 0, "it starts switched off");
	for (int i = 0; i < BURSTS; i++) {
		start(&tally);
		cr_expect_eq(count_traps(&tally.plan, target.pid), tally.plan.count);
		wait_for_calls(&tally);
		cr_expect_eq(count_traps_in(bystander.pid), 0);
		attachment_stop(tally.attachment);
		WAIT_FOR(!attachment_is_stopping(tally.attachment));
		cr_expect_eq(count_traps(&tally.plan, target.pid), 0);
	}
	cr_expect(child_is_alive(&target), "%s broke its forks or threads",
		  uprobe_method_name(method));
	kill(target.pid, SIGKILL);
	kill(bystander.pid, SIGKILL);
	tally_clear(&tally);
}

Test(attachment, every_method_that_the_kernel_has_makes_bursts)
{
	struct features features = find_features();
	bool *methods[] = { &features.sessions, &features.uprobe_multi, &features.tracefs,
			    &features.perf_uprobes };

	cr_assert(features.perf_uprobes, "every supported kernel has these");
	for (size_t i = 0; i < COUNT(methods); i++) {
		if (*methods[i])
			check_bursts(&features, (enum uprobe_method)i);
		*methods[i] = false;
	}
}

Test(attachment, goes_blind_with_its_thread_and_a_new_one_sees)
{
	struct tally before = { find_features() }, after = before;
	struct child target = start_target("main-exits-on-signal");
	struct error error;

	attach(&before, target.pid);
	cr_expect_not(attachment_is_blind(before.attachment));
	kill(target.pid, SIGUSR1);
	WAIT_FOR(attachment_is_blind(before.attachment));
	cr_expect_eq(attachment_start(before.attachment, &error), -ESRCH);
	attach(&after, target.pid);
	start(&after);
	wait_for_calls(&after);
	tally_clear(&before);
	tally_clear(&after);
}

static pid_t fork_target(const struct child *target)
{
	AUTO(free) char *out = NULL;
	uint64_t child;

	kill(target->pid, SIGUSR1);
	WAIT_FOR(child_printed(target->out, "child "));
	cr_assert_eq(file_read(&out, KIB, "/proc/self/fd/%d", target->out), 0);
	cr_assert_eq(text_field(out, "child ", &child), 0);
	return (pid_t)child;
}

Test(attachment, a_forked_child_is_shed_and_its_parent_kept)
{
	struct child target = start_target("forks-on-signal");
	struct tally tally = { find_features() };
	size_t inherited;
	pid_t child;

	attach(&tally, target.pid);
	start(&tally);
	child = fork_target(&target);
	inherited = count_traps(&tally.plan, child);
	cr_assert_gt(inherited, 0);
	cr_assert_eq(attachment_shed_children(tally.attachment), 0);
	if (tally.features.uprobe_multi) {
		WAIT_FOR(count_traps(&tally.plan, child) == 0);
	} else {
		kill(child, SIGUSR1); /* a perf event's trap goes at its first hit */
		WAIT_FOR(count_traps(&tally.plan, child) < inherited);
	}
	cr_expect_eq(count_traps(&tally.plan, target.pid), tally.plan.count);
	wait_for_calls(&tally);
	tally_clear(&tally);
}

Test(attachment, a_stop_frees_a_forked_child_too)
{
	struct child target = start_target("forks-on-signal");
	struct tally tally = { find_features() };
	pid_t child;

	attach(&tally, target.pid);
	start(&tally);
	child = fork_target(&target);
	attachment_stop(tally.attachment);
	WAIT_FOR(count_traps(&tally.plan, child) == 0);
	tally_clear(&tally);
}

Test(attachment, one_that_is_retired_lets_go_of_its_target)
{
	struct child target = start_target("simple");
	struct tally tally = { find_features() };
	struct retirees retirees = {};

	attach(&tally, target.pid);
	start(&tally);
	retirees_add(&retirees, TAKE(tally.attachment));
	WAIT_FOR(count_traps(&tally.plan, target.pid) == 0);
	tally_clear(&tally);
	retirees_clear(&retirees);
}

static size_t count_defined(int root, pid_t owner)
{
	AUTO(free) char *definitions = NULL, *name = text_format("/u%d_", owner);
	size_t count = 0;

	cr_assert_eq(file_read(&definitions, MIB, "/proc/self/fd/%d/uprobe_events", root), 0);
	for (const char *rest = definitions; (rest = strstr(rest, name)); rest++)
		count++;
	return count;
}

Test(tracefs, a_sweep_takes_no_probe_of_a_living_owner_and_all_of_a_dead_one)
{
	AUTO(close) int file = file_open(0, "%s", scratch_file("code", "nobody maps this"));
	const struct probe_place places[] = { { file, 0 }, { file, 4 } };
	struct tracefs_event event;
	struct tracefs tracefs;
	pid_t dead;
	int status;

	if (!kernel_has_tracefs())
		cr_skip_test("this kernel has no tracefs");
	cr_assert_eq(tracefs_open(&tracefs), 0);
	dead = fork();
	if (dead == 0)
		_exit(tracefs_define(tracefs, places, COUNT(places), true, -1, &event) < 0);
	cr_assert(waitpid(dead, &status, 0) == dead && status == 0);
	cr_assert_eq(tracefs_define(tracefs, places, COUNT(places), false, -1, &event), 0);
	tracefs_sweep(tracefs);
	cr_expect_eq(count_defined(tracefs.root, getpid()), COUNT(places));
	cr_expect_eq(count_defined(tracefs.root, dead), 0);
	tracefs_remove(tracefs, &event);
	cr_expect_eq(count_defined(tracefs.root, getpid()), 0);
}
