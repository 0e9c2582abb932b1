/* Python's frames, from Debian's interpreter or the one in LEAKD_TEST_PYTHON. */
#include "lang/cpython/cpython.h"
#include "runtimes.h"
#include "stacks.h"

#include <string.h>

#define SERVICE "tests/targets/python_service.py"

static const char *python(void)
{
	return installed_program("LEAKD_TEST_PYTHON", "/usr/bin/python3");
}

static struct cpython identify(void)
{
	struct child target = child_start_ready(WORDS(python(), SERVICE, "decode"));
	AUTO(modules_free) struct modules *modules = NULL;
	AUTO(image_free) struct image *image = NULL;
	struct cpython found;

	cr_assert(modules_new(&modules) == 0 && image_new(modules, target.pid, &image) == 0);
	cr_assert(image_refresh(image) >= 0 && cpython_find(image, &found) == 0);
	return found;
}

/* The interpreter is asked, so that leakd's refusal of a good one fails the tests. */
static bool should_have_frames(void)
{
	static const char ask[] = "import sys; print('t' not in sys.abiflags and "
				  "(3, 8) <= sys.version_info < (3, 15))";
	struct outcome answer = run_program(WORDS(python(), "-c", ask));

	cr_assert_eq(answer.status, 0, "%s", answer.err);
	return text_starts_with(answer.out, "True");
}

static void require_frames(void)
{
	if (!should_have_frames())
		cr_skip_test("this Python is free-threaded, or of a version with no layout");
}

static struct child start(const char *habit)
{
	require_frames();
	return child_start_ready(WORDS(python(), SERVICE, habit));
}

static void expect_line(const struct site *site, const char *function, const char *comment)
{
	const struct frame *frame = frame_named(site, function);

	cr_assert(frame && frame->file, "no frame for %s", function);
	cr_expect(text_ends_with(frame->file, "python_service.py") && frame->own);
	cr_expect_eq(frame->line, line_with(SERVICE, comment), "%s is at line %u", function,
		     frame->line);
}

static bool blames_first_site(const struct finding *finding)
{
	return finding->site_count > 0 && finding->sites[0].role == ROLE_LEAK;
}

Test(python, frames_take_their_place_among_native_ones)
{
	struct child target = start("tickets");
	struct finding finding = trace_until(&target, blames_first_site, "--exact");
	const struct site *site =
		site_with(&finding, WORDS("__init__", "issue", "größe", "tickets", "keep_beat",
					  "main", "<module>", "PyEval_EvalCode", "Py_BytesMain"));

	cr_assert_eq(site, &finding.sites[0]);
	expect_line(site, "__init__", "# keeps a body");
	expect_line(site, "issue", "# makes a ticket");
	expect_line(site, "größe", "# calls through C");
	cr_expect_eq(first_own_frame(site), frame_named(site, "__init__"));
	cr_expect_eq(frame_named(site, "_PyEval_EvalFrameDefault"), NULL);
	cr_expect_gt(frame_named(site, "größe") - frame_named(site, "issue"), 1,
		     "list.extend, which is C, lies between them");
	cr_expect(text_starts_with(finding.runtime, "Python 3."));
	for (size_t i = 0; i < finding.site_count; i++) {
		const struct frame *library = frame_named(&finding.sites[i], "raw_decode");

		cr_expect(!library || !library->own);
		cr_expect(!frame_named(&finding.sites[i], "decode") ||
			  finding.sites[i].role != ROLE_LEAK);
	}
	finding_clear(&finding);
}

Test(python, names_the_thread_that_allocated_without_the_gil)
{
	struct child target = start("among_threads");
	struct finding finding = trace_until(&target, blames_first_site, "--exact");

	cr_assert_eq(site_with(&finding, WORDS("lose_block", "keep_beat", "_bootstrap")),
		     &finding.sites[0]);
	expect_line(&finding.sites[0], "lose_block", "# lets go of the GIL");
	cr_expect_not(frame_named(&finding.sites[0], "_bootstrap")->own);
	finding_clear(&finding);
}

static bool shows_many_blocks(const struct finding *finding)
{
	uint64_t count = 0;

	for (size_t i = 0; i < finding->site_count; i++)
		if (frame_named(&finding->sites[i], "make_"))
			count += finding->sites[i].count;
	return count > 800;
}

Test(python, tells_code_from_earlier_code_at_the_same_address)
{
	struct child target = start("recompile");
	struct finding finding = trace_until(&target, shows_many_blocks, "--exact");

	cr_assert(site_with(&finding, WORDS("make_short")));
	cr_assert(site_with(&finding, WORDS("make_large")));
	for (const struct site *site = finding.sites; site < finding.sites + finding.site_count;
	     site++) {
		if (site->source == SOURCE_MALLOC && frame_named(site, "make_short"))
			cr_expect_lt(site->largest, 3000);
		if (site->source == SOURCE_MALLOC && frame_named(site, "make_large"))
			cr_expect_gt(site->smallest, 3000);
	}
	finding_clear(&finding);
}

Test(python, says_where_a_deep_stack_is_cut)
{
	struct child target = start("descend");
	struct finding finding = trace_until(&target, blames_first_site, "--exact");

	cr_expect(frame_named(&finding.sites[0], "descend"));
	cr_expect(frame_named(&finding.sites[0], "more Python frames") ||
		  finding.sites[0].truncated);
	finding_clear(&finding);
}

Test(python, the_mmap_module_is_not_a_pool)
{
	struct child target = start("map_region");
	struct finding finding = trace_until(&target, blames_first_site, "--exact");

	cr_expect_eq(finding.sites[0].source, SOURCE_MMAP);
	cr_expect(frame_named(&finding.sites[0], "map_region"));
	finding_clear(&finding);
}

static bool names_holder(const struct finding *finding)
{
	return finding->verdict == VERDICT_LEAK && finding->holder_count > 0;
}

Test(python, small_objects_are_not_blamed_on_whoever_used_the_page_first)
{
	struct child target = start("small");
	struct finding finding = trace_until(&target, names_holder, NULL);

	cr_expect_str_eq(finding.holders[0].path, "__main__.kept");
	for (size_t i = 0; i < finding.site_count; i++)
		cr_expect(finding.sites[i].role != ROLE_LEAK ||
			  finding.sites[i].source == SOURCE_MALLOC);
	finding_clear(&finding);
}

Test(python, a_launched_program_has_frames_or_a_note_that_outlive_it)
{
	/* Emulated, leakd takes many seconds to work through the interpreter's start. */
	struct outcome outcome =
		leakd_run("trace", "--exact", "--format", "json", "--", python(), SERVICE,
			  "lose_block", getenv("LEAKD_GUEST") ? "3000" : "300");
	struct report report = last_report(outcome.out);

	cr_assert_eq(report.finding_count, 1);
	if (!should_have_frames())
		cr_expect(texts_mention(&report.findings[0].notes, "native frames only"));
	else
		cr_expect(site_with(&report.findings[0], WORDS("lose_block", "keep_beat", "main")));
	report_clear(&report);
}

/* For each function in a large module: its first line, its table, and the line at each offset
 * where one starts. */
static const char print_lines[] =
	"import argparse, dis\n"
	"def show(code):\n"
	"    table = code.co_linetable if hasattr(code, 'co_linetable') else code.co_lnotab\n"
	"    starts = [f'{at} {line or 0}' for at, line in dis.findlinestarts(code)]\n"
	"    print(code.co_firstlineno, len(table), *table, len(starts), *starts)\n"
	"    for inner in code.co_consts:\n"
	"        if hasattr(inner, 'co_code'): show(inner)\n"
	"show(compile(open(argparse.__file__).read(), 'argparse', 'exec'))\n";

Test(python, lines_agree_with_the_interpreter)
{
	char *numbers = run_program(WORDS(python(), "-c", print_lines)).out;
	enum cpython_lines format;
	unsigned checked = 0, first_line;

	require_frames();
	format = identify().layout.lines;
	while ((first_line = strtoul(numbers, &numbers, 10)) > 0) {
		size_t size = strtoul(numbers, &numbers, 10);
		AUTO(free) uint8_t *table = malloc(size + 1);

		for (size_t i = 0; i < size; i++)
			table[i] = strtoul(numbers, &numbers, 10);
		for (size_t left = strtoul(numbers, &numbers, 10); left > 0; left--, checked++) {
			uint32_t offset = strtoul(numbers, &numbers, 10);
			unsigned line = strtoul(numbers, &numbers, 10);

			cr_assert_eq(cpython_line_at(format, table, size, first_line, offset), line,
				     "offset %u of the code at line %u", offset, first_line);
		}
	}
	cr_expect_gt(checked, 1000);
}
