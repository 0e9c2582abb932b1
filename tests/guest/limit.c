/* The daemon on a whole host, and as memory or disk runs out: each takes a machine of its own. */
#include "watching.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define TENANT (TARGET("tenant"))
#define GROUP "/sys/fs/cgroup/leakd-limit"

static const char make_group[] = "mkdir $0; cd $0; echo +memory >../cgroup.subtree_control;"
				 "echo 60M >memory.max; echo 0 >memory.swap.max";

static void need_guest(void)
{
	if (!getenv("LEAKD_GUEST"))
		cr_skip_test("it changes the machine: run it with tests/vm/run");
}

TestSuite(limit, .init = need_guest);

static bool leave_room(uint64_t bytes)
{
	AUTO(close) int limit = file_open(O_WRONLY, GROUP "/memory.max");
	AUTO(free) char *usage = NULL;

	return file_read(&usage, KIB, GROUP "/memory.current") == 0 &&
	       dprintf(limit, "%llu", strtoull(usage, NULL, 10) + bytes) > 0;
}

Test(limit, runs_the_command_and_has_stacks_before_the_kill)
{
	const char *given = scratch_file("given", "");
	AUTO(free) char *command = text_format("cat >%s; exec sleep 600", given), *json = NULL;
	struct child target, daemon;
	struct outcome outcome;

	if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
		cr_skip_test("it sets its limit through cgroup v2");
	cr_assert_eq(run_program(WORDS("sh", "-ec", make_group, GROUP)).status, 0);
	daemon = watch_start(WORDS("--cgroup", GROUP, "--min-span", "1h", "--budget", "50",
				   "--on-near-limit", command));
	target = child_start_ready(
		WORDS("sh", "-c", "echo $$ >$0/cgroup.procs; exec $1 hoarder", GROUP, TENANT));
	/* However slow the guest is, the limit stays near and is reached only after the trace. */
	WAIT_FOR(leave_room(40 * MIB) &&
		 child_printed(daemon.err, "running the near-limit command") &&
		 child_printed(daemon.err, "in hoard"));
	WAIT_FOR(leave_room(MIB));
	WAIT_FOR(child_printed(daemon.err, "killed for lack of memory: hoarder"));
	outcome = watch_stop(&daemon);
	cr_assert_eq(stored_finding(target.pid)->subject.ended, ENDING_OOM_KILL);
	cr_assert(file_read(&json, MIB, "%s", given) == 0 && strstr(json, "\"seconds_to_limit\""));
	cr_assert(site_with(stored_finding(target.pid), WORDS("hoard")), "%s", outcome.err);
}

/* As in a pod. The newcomer stands for an investigation that outgrows the limit. */
Test(limit, outlives_a_group_kill_in_its_own_cgroup)
{
	static const char enter[] = "echo $$ >" GROUP "-own/cgroup.procs; exec \"$@\"";
	struct child target = child_start_ready(WORDS(TENANT, "steady")), daemon;

	if (access("/sys/fs/cgroup/cgroup.controllers", F_OK) < 0)
		cr_skip_test("only cgroup v2 kills a group");
	cr_assert_eq(run_program(WORDS("sh", "-ec", make_group, (GROUP "-own"))).status, 0);
	cr_assert_eq(
		run_program(WORDS("sh", "-c", ("echo 1 >" GROUP "-own/memory.oom.group"))).status,
		0);
	daemon = child_start(WORDS("sh", "-c", enter, "sh", leakd_path(), "watch", "--mode",
				   "survey", "--tree", target.pid_text.text, "--state-dir",
				   state_folder()));
	WAIT_FOR(child_printed(daemon.err, "leakd: watching"));
	cr_assert_eq(run_program(WORDS("sh", "-c", enter, "sh", "tail", "/dev/zero")).status,
		     128 + SIGKILL);
	watch_stop(&daemon);
}

Test(limit, a_watch_of_the_whole_host_finds_a_leak_and_its_stack)
{
	struct child steady = child_start_ready(WORDS(TENANT, "steady"));
	struct child leaky = child_start_ready(WORDS(TENANT, "leaky"));
	struct child daemon = watch_start(WORDS("--interval", "500ms", "--budget", "50"));

	WAIT_FOR(child_printed(daemon.err, "attaching to leaky"));
	/* Each look starts leakd, which is slow under emulation. */
	WAIT_FOR(sleep(2) == 0 && stored_blame(leaky.pid, "issue_ticket"));
	watch_stop(&daemon);
	cr_assert(site_with(stored_finding(leaky.pid), WORDS("issue_ticket", "leak", "main")));
	cr_assert(stored_finding(steady.pid) && !stored_as(steady.pid, VERDICT_LEAK));
	cr_assert(child_is_alive(&leaky) && !is_probed(leaky.pid));
}

Test(limit, starts_on_a_full_disk)
{
	struct child target = child_start_ready(WORDS(TENANT, "steady")), daemon;
	AUTO(free) char *filler = text_format("%s/filler", state_folder());

	cr_assert(mkdir(state_folder(), 0700) == 0 &&
		  mount("tmpfs", state_folder(), "tmpfs", 0, "size=1M,mode=700") == 0);
	cr_assert_neq(run_program(WORDS("cp", "/dev/zero", filler)).status, 0);
	daemon = watch_start(WORDS("--tree", target.pid_text.text, "--mode", "survey"));
	cr_assert(child_printed(daemon.err, "its disk is full"));
	cr_assert_eq(leakd_run("pause", "--state-dir", state_folder()).status, 0);
	unlink(filler);
	WAIT_FOR(child_printed(daemon.err, "the store works again"));
	cr_assert(stored_finding(target.pid));
	watch_stop(&daemon);
	umount(state_folder());
}
