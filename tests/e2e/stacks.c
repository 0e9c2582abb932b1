/* Stacks as `leakd trace` reports them, walked in BPF by the rules that src/stack teaches it. */
#include "stacks.h"

#include <signal.h>
#include <string.h>

static struct report report;

static void clear(void)
{
	report_clear(&report);
}

TestSuite(stacks, .fini = clear);

/* The site with the most blocks, in the latest whole report; NULL until it has a few. */
static const struct site *busiest_site(const struct child *tracer)
{
	AUTO(free) char *text = NULL;
	const struct site *busiest = NULL;

	cr_assert(child_is_alive(tracer), "leakd has ended");
	if (file_read(&text, 64 * MIB, "/proc/self/fd/%d", tracer->out) < 0 ||
	    !text_ends_with(text, "\n"))
		return NULL;
	report_clear(&report);
	report = last_report(text);
	for (size_t i = 0; report.finding_count > 0 && i < report.findings->site_count; i++) {
		const struct site *site = &report.findings->sites[i];

		if (site->source == SOURCE_MALLOC && site->count > (busiest ? busiest->count : 30))
			busiest = site;
	}
	return busiest;
}

static struct child start_tracing(const struct child *target)
{
	return leakd_start("trace", "-p", target->pid_text.text, "--exact", "--format", "json",
			   "--report-every", "500ms");
}

static const struct site *finish_tracing(struct child *tracer, struct child *target)
{
	const struct site *site;

	WAIT_FOR((site = busiest_site(tracer)));
	kill(target->pid, SIGKILL);
	child_finish(target);
	cr_assert_eq(child_finish(tracer).status, 0);
	return site;
}

static const struct site *trace(const char *program, const char *habit)
{
	struct child target = child_start_ready(WORDS(program, habit));
	struct child tracer = start_tracing(&target);

	return finish_tracing(&tracer, &target);
}

static const struct frame *expect_whole(const struct site *site, const char *const *functions)
{
	const struct frame *first = expect_frames(site, functions);

	cr_assert_not(site->truncated);
	return first;
}

Test(stacks, deep)
{
	const struct site *site = trace(TARGET("paths"), "deep");

	expect_whole(site, WORDS("arrive", "go_deep", "main", "_start"));
	cr_assert_eq(count_frames(site, "descend"), 150);
}

Test(stacks, too_deep_says_so)
{
	const struct site *site = trace(TARGET("paths"), "too-deep");

	cr_assert(site->truncated && count_frames(site, "descend") >= 127);
}

Test(stacks, through_a_signal_handler)
{
	expect_whole(trace(TARGET("paths"), "signal"), WORDS("on_signal", "go_by_signal", "main"));
}

Test(stacks, through_a_frame_that_bpf_cannot_walk)
{
	expect_whole(trace(TARGET("paths"), "realigned"), WORDS("realign", "go_realigned", "main"));
}

Test(stacks, through_a_library_loaded_later)
{
	AUTO(free) char *go_ahead = text_format("GO_AHEAD=%s/go", scratch_folder());
	struct child target = child_start_ready(WORDS(
		"env", go_ahead, "PLUGIN=" TARGET("paths-plugin.so"), TARGET("paths"), "plugin"));
	struct child tracer = start_tracing(&target);

	WAIT_FOR(child_printed(tracer.out, "\n"));
	scratch_file("go", "");
	expect_whole(finish_tracing(&tracer, &target),
		     WORDS("plugin_call", "go_by_plugin", "main"));
}

Test(stacks, inlined_calls_from_a_separate_debug_file)
{
	const struct frame *frame =
		expect_whole(trace(TARGET("paths-linked"), "inline"),
			     WORDS("inner_inline", "outer_inline", "go_inline"));

	cr_assert(frame->inlined);
	cr_assert_eq(frame->line, line_with("tests/targets/paths.c", "the inner call"));
}

Test(stacks, mini_debug_info)
{
	expect_whole(trace(TARGET("paths-mini"), "alloca"), WORDS("arrive", "take_stack", "main"));
}

Test(stacks, stripped)
{
	const struct site *site = trace(TARGET("paths-stripped"), "library");
	const struct frame *frame = expect_whole(site, WORDS("qsort_r")) + 1;

	cr_assert_str_eq(frame->module, "paths-stripped");
	cr_assert(!frame->function && frame->build_id && frame->offset > 0);
}

Test(stacks, cplusplus)
{
	const struct site *site = trace(TARGET("paths-shelves"), NULL);
	const struct frame *frame = expect_whole(site, WORDS("store::Shelf<int>::restock", "main"));

	for (const struct frame *inner = site->frames; inner <= frame; inner++)
		cr_assert_eq(inner->own, inner == frame, "%s", inner->function);
}

Test(stacks, musl)
{
	const struct site *site = trace(TARGET("paths-musl"), "library");

	cr_assert(expect_whole(site, WORDS("go_by_library", "main"))->inferred);
}

Test(stacks, static_musl_through_a_signal_handler)
{
	expect_whole(trace(TARGET("paths-musl-static"), "signal"),
		     WORDS("on_signal", "go_by_signal", "main"));
}

Test(stacks, static_glibc_in_a_thread)
{
	expect_whole(trace(TARGET("paths-static"), "thread"), WORDS("arrive", "in_thread"));
}

#define KEEPER                                                                                     \
	"const kept = []; function keep() { kept.push(Buffer.allocUnsafeSlow(50000).fill(1)); }"   \
	"setInterval(function tick() { keep(); }, 20); console.log('ready');"

static void need_node(void)
{
	if (run_program(WORDS("sh", "-c", "command -v node")).status != 0)
		cr_skip_test("node is not installed");
}

static const struct site *await_site(struct child *tracer, const char *const *functions)
{
	WAIT_FOR(busiest_site(tracer) && site_with(report.findings, functions));
	return site_with(report.findings, functions);
}

Test(stacks, javascript_in_a_container, .init = need_node)
{
	struct child outer = child_start_ready(
		WORDS("unshare", "--pid", "--mount", "--kill-child", "sh", "-c",
		      "mount -t tmpfs tmpfs /tmp && cd /tmp && exec node --perf-basic-prof "
		      "--interpreted-frames-native-stack -e \"$0\"",
		      KEEPER));
	struct child inner = { 0 }, tracer;
	AUTO(free) char *children = NULL;

	cr_assert_eq(file_read(&children, KIB, "/proc/%d/task/%d/children", outer.pid, outer.pid),
		     0);
	snprintf(inner.pid_text.text, sizeof(inner.pid_text), "%ld", strtol(children, NULL, 10));
	tracer = start_tracing(&inner);
	cr_assert(expect_whole(await_site(&tracer, WORDS("keep", "tick")),
			       WORDS("keep", "tick", "node::Start"))
			  ->own);
}

Test(stacks, node_needs_no_perf_map, .init = need_node)
{
	struct child target = child_start_ready(WORDS("node", "-e", KEEPER));
	struct child tracer = start_tracing(&target);

	expect_whole(await_site(&tracer, WORDS("keep", "tick")), WORDS("node::Start"));
}
