/* leakd trace with each fallback forced, on awkward targets, and when it dies. */
#include "tally.h"
#include "target/memory.h"
#include "tracing.h"

#define FAMILIES (TARGET("families"))
#define SIMPLE_KEEPERS KEEPERS({ "keep_malloc", 1000 })

static void force(enum uprobe_method method)
{
	static const char *const disabled[] = {
		[UPROBE_MULTI] = "sessions",
		[UPROBE_TRACEFS] = "uprobe_multi",
		[UPROBE_PERF] = "uprobe_multi,tracefs",
	};
	AUTO(free) char *wanted = text_format("probes with %s", uprobe_method_name(method));

	setenv("LEAKD_DISABLE", disabled[method] ? disabled[method] : "", 1);
	if ((method == UPROBE_SESSION && kernel_is_before("6.13")) ||
	    (method == UPROBE_MULTI && kernel_is_before("6.10")) ||
	    (method == UPROBE_TRACEFS && !kernel_has_tracefs()))
		cr_skip_test("this kernel need not have %s", uprobe_method_name(method));
	cr_assert(strstr(leakd_run("doctor").out, wanted), "doctor does not say: %s", wanted);
}

static void check_method(enum uprobe_method method)
{
	struct finding finding;

	force(method);
	finding = trace_blocks(WORDS(FAMILIES, "standard"), STANDARD_KEEPERS);
	cr_expect(strstr(finding.cost.method, uprobe_method_name(method)), "%s",
		  finding.cost.method);
	trace_blocks(WORDS(FAMILIES, "spawning"), SIMPLE_KEEPERS);
}

/* clang-format off */
Test(methods, sessions) { check_method(UPROBE_SESSION); }
Test(methods, uprobe_multi) { check_method(UPROBE_MULTI); }
Test(methods, tracefs) { check_method(UPROBE_TRACEFS); }
Test(methods, perf_uprobes) { check_method(UPROBE_PERF); }
/* clang-format on */

static void check_without_return_probes(const char *const *words)
{
	setenv("LEAKD_DISABLE", "return_probes", 1);
	trace_blocks(words, STANDARD_KEEPERS);
}

Test(no_return_probes, c_libraries)
{
	check_without_return_probes(WORDS(FAMILIES, "standard"));
	check_without_return_probes(WORDS(TARGET("families-musl"), "standard"));
}

Test(no_return_probes, other_allocators)
{
	const char *const preloads[] = { "LD_PRELOAD=libjemalloc.so.2",
					 "LD_PRELOAD=libtcmalloc_minimal.so.4",
					 "LD_PRELOAD=libmimalloc.so.2" };

	for (size_t i = 0; i < COUNT(preloads); i++)
		check_without_return_probes(WORDS("env", preloads[i], FAMILIES, "standard"));
}

/* They reach every process that has any probe at their addresses, and hide its return addresses. */
Test(no_return_probes, those_of_another_trace_change_nothing)
{
	struct child other = child_start_ready(WORDS(TARGET("families-musl"), "standard"));
	struct child tracer = TRACE_START(other);

	wait_to_see(&tracer, STANDARD_KEEPERS, 1);
	check_without_return_probes(WORDS(TARGET("families-musl"), "standard"));
}

Test(targets, one_under_seccomp_survives)
{
	trace_blocks(WORDS(FAMILIES, "sandboxed"), SIMPLE_KEEPERS);
}

Test(targets, one_whose_main_thread_has_exited_is_seen)
{
	struct child target = child_start_ready(WORDS(FAMILIES, "main-exits")), tracer;

	WAIT_FOR(process_living_thread(target.pid) != target.pid);
	tracer = TRACE_START(target);
	expect_blocks(&tracer, &target, SIMPLE_KEEPERS);
}

Test(targets, one_whose_main_thread_exits_meanwhile_is_still_seen)
{
	struct child target = child_start_ready(WORDS(FAMILIES, "main-exits-on-signal")), tracer;

	force(UPROBE_PERF);
	tracer = TRACE_START(target);
	wait_to_see(&tracer, SIMPLE_KEEPERS, 1);
	kill(target.pid, SIGUSR1);
	WAIT_FOR(process_living_thread(target.pid) != target.pid);
	wait_to_see(&tracer, KEEPERS({ "beat_in_thread", 1000 }), ENOUGH_BLOCKS);
	cr_expect(child_is_alive(&target));
}

static void check_probes_go(int signal)
{
	struct child target = child_start_ready(WORDS(FAMILIES, "simple"));
	struct child tracer = TRACE_START(target);

	wait_to_see(&tracer, SIMPLE_KEEPERS, 1);
	cr_assert_gt(count_traps_in(target.pid), 0);
	kill(tracer.pid, signal);
	WAIT_FOR(count_traps_in(target.pid) == 0 || usleep(200000));
	cr_expect(child_is_alive(&target));
}

Test(tracers, one_that_is_killed_leaves_no_probes)
{
	check_probes_go(SIGKILL);
}

Test(tracers, one_that_is_stopped_leaves_no_probes)
{
	check_probes_go(SIGSTOP);
}

Test(tracers, one_that_is_killed_leaves_no_tracefs_probes)
{
	force(UPROBE_TRACEFS);
	check_probes_go(SIGKILL);
	leakd_run("doctor"); /* sweeps its definitions */
}
