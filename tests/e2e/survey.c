/* Surveys of real processes, through BPF and through /proc. */
#include "output/phrase.h"
#include "surveying.h"

#include <signal.h>
#include <sys/utsname.h>

#define HOARD TARGET("hoard")

static struct survey *survey_of(enum scope_type type, pid_t pid, bool through_proc)
{
	struct remarks notes = { 0 };
	struct survey *survey;
	struct error error;
	bool fell_back;

	setenv("LEAKD_DISABLE", through_proc ? "task_iterator" : "", 1);
	cr_assert_eq(survey_new(&(struct scope){ type, pid }, &survey, &error), 0, "%s",
		     error.text);
	survey_notes(survey, &notes);
	fell_back =
		notes.count > 0 && strstr(phrase_remarks(&notes.items[0], 1).text, "through /proc");
	cr_assert_eq(fell_back, through_proc, "%s",
		     fell_back ? phrase_remarks(&notes.items[0], 1).text : "BPF was used");
	remarks_clear(&notes);
	return survey;
}

static struct process_counters member_named(struct survey *survey, const char *comm)
{
	const struct process_counters *processes;
	size_t count;

	cr_assert_eq(survey_processes(survey, &processes, &count), 0);
	for (size_t i = 0; i < count; i++) {
		cr_assert_neq(processes[i].pid, getpid());
		if (strcmp(processes[i].comm, comm) == 0)
			return processes[i];
	}
	return (struct process_counters){ 0 };
}

Test(survey, both_ways_agree_even_without_a_main_thread)
{
	struct child child = child_start_ready(WORDS(HOARD, "headless"));
	AUTO(survey_free) struct survey *bpf = survey_of(SCOPE_TREE, child.pid, false);
	AUTO(survey_free) struct survey *proc = survey_of(SCOPE_TREE, child.pid, true);
	CLEARED(subject) struct subject subject = { 0 };
	struct process_counters a, b;

	WAIT_FOR(member_named(bpf, "headless").anonymous > 2 * MIB);
	kill(child.pid, SIGSTOP);
	WAIT_FOR((a = member_named(bpf, "headless")).minor_faults ==
		 (b = member_named(proc, "headless")).minor_faults);
	cr_assert(a.pid == child.pid && b.pid == child.pid && a.parent == b.parent);
	cr_assert(a.start_ticks == b.start_ticks && a.cgroup == b.cgroup);
	cr_assert(a.threads == 1 && b.threads == 1);
	cr_assert_leq(fabs((double)a.anonymous - (double)b.anonymous), 2 * a.noise);
	cr_assert_eq(survey_name_process(child.pid, &subject), 0);
	cr_assert_str_eq(subject.command_line, HOARD " headless");
	cr_assert_lt(fabs(subject.started_at - clock_wall_seconds()), 300);
}

Test(survey, many_descriptors_show_behind_a_free_low_number)
{
	struct child child = child_start_ready(WORDS(TARGET("opener"), "gapped"));
	AUTO(survey_free) struct survey *survey = survey_of(SCOPE_TREE, child.pid, false);

	WAIT_FOR(member_named(survey, "gapped").descriptor_hint >= 512);
}

Test(survey, a_small_process_is_not_lost_in_the_kernels_batches)
{
	struct child child = child_start_ready(WORDS(HOARD, "rest"));
	AUTO(survey_free) struct survey *survey = survey_of(SCOPE_TREE, child.pid, false);
	struct process_detail exact;
	struct utsname system;

	if (sysconf(_SC_NPROCESSORS_CONF) > 16 || uname(&system) < 0 ||
	    strverscmp(system.release, "6.2") < 0)
		cr_skip_test("batches are added up from Linux 6.2, with up to 16 CPUs");
	WAIT_FOR(detail_read(child.pid, &exact) == 0 &&
		 member_named(survey, "rest").anonymous == exact.anonymous);
	cr_assert_gt(exact.anonymous, 0);
}

Test(survey, a_tree_keeps_an_orphan_that_no_survey_saw_forked)
{
	AUTO(free) char *hoard = realpath(HOARD, NULL);
	struct child child =
		child_start_ready(WORDS("env", "-C", scratch_folder(), hoard, "orphans"));
	struct child outsider = child_start_ready(WORDS(HOARD, "rest"));
	AUTO(survey_free) struct survey *survey = survey_of(SCOPE_TREE, child.pid, false);

	scratch_file("go", "");
	WAIT_FOR(child_printed(child.out, "orphaned"));
	cr_assert_neq(member_named(survey, "orphan").pid, 0);
	cr_assert(member_named(survey, "rest").pid == 0 && child_is_alive(&outsider));
}

Test(survey, through_proc_a_tree_outlives_its_root)
{
	struct child child = child_start_ready(WORDS("sh", "-c", HOARD " rest & wait"));
	AUTO(survey_free) struct survey *survey = survey_of(SCOPE_TREE, child.pid, true);

	kill(child.pid, SIGKILL);
	WAIT_FOR(member_named(survey, "sh").pid == 0);
	cr_assert_neq(member_named(survey, "rest").pid, 0);
}

Test(survey, scopes_that_do_not_exist_are_refused)
{
	const struct {
		struct scope scope;
		const char *cause;
	} cases[] = {
		{ { SCOPE_TREE, 1 << 23 }, "no such process" },
		{ { SCOPE_CGROUP, 0, "/no/such" }, "No such file" },
		{ { SCOPE_CGROUP, 0, scratch_folder() }, "not a cgroup" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct survey *survey;
		struct error error;

		cr_assert_lt(survey_new(&cases[i].scope, &survey, &error), 0);
		cr_assert_not_null(strstr(error.text, cases[i].cause), "%s", error.text);
	}
}

Test(survey, a_name_means_one_process_or_one_family)
{
	AUTO(free) char *name = text_format("n%d", getpid());
	AUTO(free) char *family_name = text_format("f%d", getpid());
	struct selector selector = { name };
	struct child first, family;
	struct scope scope;
	struct error error;
	char *path;

	cr_assert_eq(survey_resolve(&selector, &scope, &path, &error), -ESRCH);
	first = child_start_ready(WORDS(HOARD, "rest", name));
	cr_assert_eq(survey_resolve(&selector, &scope, &path, &error), 0);
	cr_assert(scope.type == SCOPE_PROCESS && scope.pid == first.pid);
	child_start_ready(WORDS(HOARD, "rest", name));
	cr_assert_eq(survey_resolve(&selector, &scope, &path, &error), -ENOTUNIQ);
	cr_assert_not_null(strstr(error.text, first.pid_text.text));
	family = child_start_ready(WORDS(HOARD, "helpers", family_name));
	selector.name = family_name;
	WAIT_FOR(survey_resolve(&selector, &scope, &path, &error) == 0 && scope.type == SCOPE_TREE);
	cr_assert_eq(scope.pid, family.pid);
}

static void expect_kinds(bool through_proc)
{
	struct expectation expected[] = {
		{ "heap", SUBJECT_PROCESS, VERDICT_LEAK, KIND_HEAP },
		{ "mappings", SUBJECT_PROCESS, VERDICT_LEAK, KIND_MAPPING },
		{ "stacks", SUBJECT_PROCESS, VERDICT_LEAK, KIND_THREAD_STACKS },
		{ "region", SUBJECT_PROCESS, VERDICT_LEAK, KIND_UNKNOWN },
		{ "lazy", SUBJECT_PROCESS, VERDICT_RECLAIMABLE, KIND_LAZY_FREE },
		{ "copying", SUBJECT_PROCESS, VERDICT_LEAK, KIND_COPY_ON_WRITE, "still shares" },
	};
	struct child shell = child_start_ready(
		WORDS("sh", "-c",
		      "for habit in rest heap mappings stacks region lazy copying; do " HOARD
		      " $habit & done; wait"));
	uint64_t deadline = clock_now() + 55 * SECOND;
	AUTO(surveyor_free) struct surveyor *surveyor = NULL;

	setenv("LEAKD_DISABLE", through_proc ? "task_iterator" : "", 1);
	surveyor = surveyor_of(&(struct scope){ SCOPE_TREE, shell.pid }, 8);
	while (!all_met(expected, COUNT(expected), clock_now() > deadline)) {
		CLEARED(report) struct report report = next_survey(surveyor);

		for (size_t i = 0; i < report.finding_count; i++) {
			const struct finding *finding = &report.findings[i];

			cr_assert_eq(finding->subject.type, SUBJECT_PROCESS);
			cr_assert(tick_off(finding, expected, COUNT(expected)) ||
					  finding->verdict != VERDICT_LEAK,
				  "%s is blamed", finding->subject.comm);
			if (finding->verdict == VERDICT_LEAK)
				cr_assert_not(is_about(finding, SUBJECT_PROCESS, "lazy"));
		}
	}
}

Test(survey, kinds_of_growth)
{
	expect_kinds(false);
}

Test(survey, kinds_of_growth_through_proc)
{
	expect_kinds(true);
}
