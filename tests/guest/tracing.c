/* Tracing on each kernel: through its kprobes, across the host, and in the kernel itself. */
#define FEW_MAPPING_TESTS
#include "../e2e/mappings.c" /* NOLINT(bugprone-suspicious-include) */

#include <sys/stat.h>

static void need_guest(void)
{
	if (!getenv("LEAKD_GUEST"))
		cr_skip_test("it traces the whole host: run it with tests/vm/run");
}

TestSuite(wide, .init = need_guest);

Test(wide, the_kernels_objects_pages_and_per_cpu_memory_have_stacks)
{
	struct child tracer;
	struct finding finding;

	child_start_ready(WORDS(TARGET("kernel_user"), "hoard"));
	tracer = trace_start("--kernel", "--exact");
	trace_await(&tracer, NULL, 10, "timerfd_create");
	finding = trace_interrupt(&tracer).findings[0];
	cr_expect_eq(finding.subject.type, SUBJECT_HOST);
	cr_expect_eq(finding.verdict, VERDICT_LEAK);
	cr_expect_eq(finding.sites[0].source, SOURCE_KERNEL);
	/* Pages have no counter of their own, so their site is often only a hint this early. */
	cr_assert(site_with(&finding, WORDS("pipe_write")));
	cr_expect_neq(site_with(&finding, WORDS("pipe_write"))->role, ROLE_BOUNDED);
	cr_expect(site_with(&finding, WORDS("pcpu_alloc", "map_alloc")));
	cr_expect(!blamed(&finding, "sys_dup"));
}

Test(wide, the_host_and_a_cgroup_give_totals_for_each_process)
{
	const char *group = access("/sys/fs/cgroup/memory", F_OK) == 0
				    ? "/sys/fs/cgroup/memory/traced"
				    : "/sys/fs/cgroup/traced";
	struct child host, cgroup;
	struct report report;

	cr_assert_eq(mkdir(group, 0755), 0);
	child_start_ready(WORDS("sh", "-c", "echo $$ >$0/cgroup.procs && exec $1 leaky inside",
				group, TARGET("depot")));
	child_start_ready(WORDS(TARGET("depot"), "leaky", "outside"));
	cgroup = trace_start("--cgroup", group, "--exact");
	trace_await(&cgroup, "inside", 1, NULL);
	report = trace_interrupt(&cgroup);
	cr_expect_eq(report.finding_count, 1);
	cr_expect_gt(report.findings[0].outstanding_bytes, 0);
	/* Emulated, a report each second takes all of the default budget. */
	host = trace_start("--host", "--budget", "40");
	trace_await(&host, "outside", 0, "lose_receipt");
	trace_await(&host, "inside", 0, "lose_receipt");
	report = trace_interrupt(&host);
	cr_expect_gt(finding_named(&report, "inside")->outstanding_bytes, 0);
	cr_expect_gt(report.subjects, 3);
}

static bool admits_missed_calls(const struct finding *finding)
{
	return remarks_find(&finding->blind_spots, "mapping_calls_missed");
}

Test(wide, mapping_calls_that_a_kretprobe_missed_count_as_lost)
{
	struct child target = child_start_ready(WORDS(MAPPER, "crowding"));
	struct child tracer = trace_start("-p", target.pid_text.text, "--exact");

	cr_expect_gt(trace_await_sight(&tracer, &(struct sight){ .holds = admits_missed_calls })
			     .lost_events,
		     0);
}
