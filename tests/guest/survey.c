/* Cgroups of either version, limits, OOM kills, swap and the host, side by side in one guest. */
#include "surveying.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define MIN_SPAN 6
#define SHARED_LIMIT (200 * MIB)

static const char *top;
static bool first_version;

static bool try_to_set(const char *cgroup, const char *name, const char *value)
{
	AUTO(close) int fd = file_open(O_WRONLY, "%s/%s/%s", top, cgroup, name);

	return fd >= 0 && write(fd, value, strlen(value)) > 0;
}

static void set(const char *cgroup, const char *name, const char *value)
{
	cr_assert(try_to_set(cgroup, name, value), "cannot set %s of %s", name, cgroup);
}

static const char *limit_file(void)
{
	return first_version ? "memory.limit_in_bytes" : "memory.max";
}

static void make_cgroup(const char *path, bool has_children)
{
	AUTO(free) char *directory = text_format("%s/%s", top, path);

	cr_assert(mkdir(directory, 0755) == 0 || errno == EEXIST);
	if (has_children && first_version)
		set(path, "memory.use_hierarchy", "1");
	else if (has_children)
		set(path, "cgroup.subtree_control", "+memory");
}

static void limit(const char *cgroup, const char *size, bool may_swap)
{
	set(cgroup, limit_file(), size);
	if (!may_swap)
		set(cgroup, first_version ? "memory.swappiness" : "memory.swap.max", "0");
}

static void prepare(void)
{
	if (!getenv("LEAKD_GUEST"))
		cr_skip_test("it makes cgroups and causes OOM kills: run it under tests/vm/run");
	first_version = access("/sys/fs/cgroup/memory", F_OK) == 0;
	top = first_version ? "/sys/fs/cgroup/memory" : "/sys/fs/cgroup";
	if (!first_version)
		set("", "cgroup.subtree_control", "+memory");
}

TestSuite(survey, .init = prepare);

static struct child start_in(const char *cgroup, const char *habit, const char *name)
{
	AUTO(free) char *hoard = realpath(TARGET("hoard"), NULL);
	AUTO(free) char *members = text_format("%s/%s/cgroup.procs", top, cgroup);

	return child_start(WORDS("sh", "-c", "echo $$ >$0; cd /var/tmp; exec \"$@\"", members,
				 hoard, habit, name));
}

static void start_alone(const char *parent, const char *habit, const char *name, const char *size,
			bool may_swap)
{
	AUTO(free) char *cgroup = text_format("%s/%s", parent, name);

	make_cgroup(cgroup, false);
	if (size)
		limit(cgroup, size, may_swap);
	start_in(cgroup, habit, name);
}

static double counter_of(const struct finding *finding, const char *name)
{
	for (size_t i = 0; i < finding->counter_count; i++)
		if (strcmp(finding->counters[i].name, name) == 0)
			return finding->counters[i].value;
	return 0;
}

struct sights {
	bool forecast, swap, doomed, kill;
};

static uint64_t usage_of(const char *cgroup)
{
	AUTO(free) char *usage = NULL;

	file_read(&usage, KIB, "%s/%s/%s", top, cgroup,
		  first_version ? "memory.usage_in_bytes" : "memory.current");
	cr_assert_not_null(usage);
	return strtoull(usage, NULL, 10);
}

/* Version 1 refuses a limit that the cgroup has outgrown since its usage was read. */
static bool leave_little_room(const char *cgroup)
{
	AUTO(free) char *size = text_format("%llu", usage_of(cgroup) + 2 * MIB);

	return try_to_set(cgroup, limit_file(), size);
}

static double growth_of_pair(const struct report *report)
{
	double rate = 0;

	for (const struct finding *next = report->findings;
	     next < report->findings + report->finding_count; next++)
		if (is_about(next, SUBJECT_PROCESS, "left") ||
		    is_about(next, SUBJECT_PROCESS, "right"))
			rate += next->growth_bytes_per_second;
	return rate;
}

static void check_limits(const struct finding *finding, double pair_rate, struct sights *seen)
{
	double seconds = (double)(SHARED_LIMIT - finding->limit_used_bytes) / pair_rate;

	/* While the others catch up after a stall, the host's limit can be the nearer. */
	if (finding->verdict == VERDICT_LEAK && is_about(finding, SUBJECT_PROCESS, "left") &&
	    strcmp(finding->limit_name, "host") != 0) {
		cr_assert_str_eq(finding->limit_name, "/pair");
		cr_assert_eq(finding->limit_bytes, SHARED_LIMIT);
		seen->forecast |= fabs(finding->seconds_to_limit / seconds - 1) < 0.15;
	}
	if (finding->verdict == VERDICT_LEAK && is_about(finding, SUBJECT_PROCESS, "swapper"))
		seen->swap |= counter_of(finding, "swap") > 2 * MIB;
	/* A limit set from the start could end it before a slow guest's first surveys. */
	if (finding->verdict == VERDICT_LEAK && is_about(finding, SUBJECT_PROCESS, "victim"))
		seen->doomed = seen->doomed || leave_little_room("victim");
	if (finding->subject.ended == ENDING_OOM_KILL) {
		cr_assert(is_about(finding, SUBJECT_PROCESS, "victim"));
		seen->kill = true;
	}
}

static void start_everything(void)
{
	static const char *const habits[] = { "segment", "memfd", "file",   "dentries",
					      "sockets", "pipes", "helpers" };

	make_cgroup("kinds", true);
	make_cgroup("pair", true);
	limit("pair", "200M", false);
	for (size_t i = 0; i < COUNT(habits); i++)
		if (!first_version || strcmp(habits[i], "sockets") != 0)
			start_alone("kinds", habits[i], habits[i], NULL, false);
	start_alone("pair", "heap", "left", NULL, false);
	start_alone("pair", "heap", "right", NULL, false);
	start_alone("", "region", "swapper", "5M", true);
	start_alone("", "region", "victim", "500M", false);
	start_in("victim", "rest", "bystander");
	/* The host answers only for growth that is mostly outside its cgroups. */
	for (int i = 0; i < 3; i++)
		start_in("", "memfd", "unconfined");
}

Test(survey, every_kind_is_blamed_once_on_the_right_subject)
{
	struct expectation expected[] = {
		{ "segment", SUBJECT_PROCESS, VERDICT_LEAK, KIND_SHARED_MEMORY, "memfd:spool" },
		{ "memfd", SUBJECT_CGROUP, VERDICT_LEAK, KIND_SHARED_MEMORY, "memfd:spool" },
		{ "file", SUBJECT_CGROUP, VERDICT_RECLAIMABLE, KIND_PAGE_CACHE, "/var/tmp/" },
		{ "dentries", SUBJECT_CGROUP, VERDICT_RECLAIMABLE, KIND_KERNEL_SLAB },
		{ "pipes", SUBJECT_CGROUP, VERDICT_LEAK, KIND_KERNEL_SLAB, "most descriptors" },
		{ "helpers", SUBJECT_CGROUP, VERDICT_LEAK, KIND_PROCESSES, "most children" },
		{ "sockets", SUBJECT_CGROUP, VERDICT_LEAK, KIND_SOCKET_BUFFERS, "most sockets",
		  .met = first_version }, /* which does not count them */
		{ "left", SUBJECT_PROCESS, VERDICT_LEAK, KIND_HEAP },
		{ "right", SUBJECT_PROCESS, VERDICT_LEAK, KIND_HEAP },
		{ "swapper", SUBJECT_PROCESS, VERDICT_LEAK, KIND_UNKNOWN },
		{ "victim", SUBJECT_PROCESS, VERDICT_LEAK, KIND_UNKNOWN },
		{ "the host", SUBJECT_HOST, VERDICT_LEAK, KIND_SHARED_MEMORY },
	};
	AUTO(surveyor_free) struct surveyor *surveyor = NULL;
	struct sights seen = { 0 };

	surveyor = surveyor_of(&(struct scope){ SCOPE_HOST }, MIN_SPAN);
	start_everything(); /* before the first survey, or they would pass for investigations */
	/* The test has as long as the targets have room to grow, however slowly they do. */
	for (bool late = false; !all_met(expected, COUNT(expected), late) ||
				!(seen.forecast && seen.swap && seen.kill);
	     late = usage_of("pair") > 0.95 * SHARED_LIMIT) {
		CLEARED(report) struct report report = next_survey(surveyor);

		cr_assert_not(late, "forecast %d, swap %d, kill %d", seen.forecast, seen.swap,
			      seen.kill);
		for (size_t i = 0; i < report.finding_count; i++) {
			const struct finding *finding = &report.findings[i];
			const struct subject *subject = &finding->subject;

			check_limits(finding, growth_of_pair(&report), &seen);
			cr_assert(tick_off(finding, expected, COUNT(expected)) ||
					  finding->verdict != VERDICT_LEAK ||
					  subject->pid == getppid(),
				  "%s is blamed for %s",
				  subject->comm ? subject->comm : subject->cgroup,
				  kind_name(finding->kind));
		}
	}
}

Test(survey, without_bpf_the_kernels_log_names_the_victim)
{
	AUTO(free) char *directory = text_format("%s/logged", top);
	AUTO(survey_free) struct survey *survey = NULL;
	const struct process_counters *processes;
	struct process_counters last[2];
	struct child victim;
	size_t count;

	setenv("LEAKD_DISABLE", "task_iterator", 1);
	make_cgroup("logged", false);
	cr_assert_eq(survey_new(&(struct scope){ SCOPE_CGROUP, 0, directory }, &survey, NULL), 0);
	start_in("logged", "rest", "bystander");
	victim = start_in("logged", "region", "victim");
	WAIT_FOR(survey_processes(survey, &processes, &count) == 0 && count == 2);
	memcpy(last, processes, sizeof(last));
	limit("logged", "500M", false);
	WAIT_FOR(usage_of("logged") > 3 * MIB && leave_little_room("logged"));
	cr_assert_eq(child_finish(&victim).status, 128 + 9);
	WAIT_FOR(survey_departure(survey, &last[last[1].pid == victim.pid]) ==
		 DEPARTURE_OOM_KILLED);
	cr_assert_eq(survey_departure(survey, &last[last[1].pid != victim.pid]), DEPARTURE_EXITED);
}

Test(survey, a_pod_is_named_from_inside_another)
{
	AUTO(free) char *directory = text_format("%s/pods/" ID, top);
	CLEARED(subject) struct subject subject = { 0 };
	AUTO(free) char *path = NULL;
	struct scope scope;
	struct child app;

	make_cgroup("pods", true);
	make_cgroup("pods/leakd", false);
	make_cgroup("pods/" ID, false);
	app = start_in("pods/" ID, "rest", "app");
	WAIT_FOR(child_printed(app.out, "ready"));
	set("pods/leakd", "cgroup.procs", "0");
	cr_assert_eq(unshare(CLONE_NEWCGROUP | CLONE_NEWNS), 0);
	cr_assert(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) == 0 &&
		  mount("logs", "/var/log", "tmpfs", 0, NULL) == 0 &&
		  mkdir("/var/log/containers", 0755) == 0 &&
		  mkdir("/var/log/containers/api-7d9f_shop_web-" ID ".log", 0755) == 0);
	cr_assert_eq(survey_name_process(app.pid, &subject), 0);
	cr_assert_str_eq(subject.cgroup, "/pods/" ID);
	cr_assert_str_eq(subject.pod, "api-7d9f");
	cr_assert_eq(survey_resolve(&(struct selector){ .pod = "shop/api-*" }, &scope, &path, NULL),
		     0);
	cr_assert_str_eq(scope.path, directory);
}

/* As process 1 of a new PID namespace, with one child. */
static bool sees_only_its_own(pid_t outer)
{
	AUTO(survey_free) struct survey *survey = NULL;
	const struct process_counters *processes;
	size_t count;

	if (fork() == 0)
		_exit(pause());
	return survey_new(&(struct scope){ SCOPE_HOST }, &survey, NULL) == -ENOENT &&
	       mount("proc", "/proc", "proc", 0, NULL) == 0 &&
	       survey_new(&(struct scope){ SCOPE_HOST }, &survey, NULL) == 0 &&
	       survey_processes(survey, &processes, &count) == 0 && count == 1 &&
	       processes->pid == 2 && processes->parent == 1 && processes->host_pid > outer;
}

Test(survey, inside_a_pid_namespace_both_pids_are_known)
{
	pid_t outer = getpid();
	int status;

	cr_assert_eq(unshare(CLONE_NEWPID | CLONE_NEWNS), 0);
	cr_assert_eq(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL), 0);
	if (fork() == 0)
		_exit(!sees_only_its_own(outer));
	cr_assert(wait(&status) > 0 && status == 0);
}
