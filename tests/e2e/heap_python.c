/* Censuses of Debian's interpreter, or of the one in LEAKD_TEST_PYTHON. */
#include "heaps.h"
#include "runtimes.h"

#include <string.h>

#define KEEPER "tests/targets/python_heap.py"
#define ITEMS 1000UL

static const char *python(void)
{
	return installed_program("LEAKD_TEST_PYTHON", "/usr/bin/python3");
}

static void expect_holder(const struct finding *finding, const char *path, const char *contents)
{
	const struct holder *holder = holder_named(finding, path);

	cr_assert(holder && holder->contents, "%s holds nothing", path);
	cr_expect_str_eq(holder->contents, contents);
	cr_expect_eq(holder->count, ITEMS, "%s", path);
	cr_expect(holder->bytes > 250 * ITEMS && holder->bytes < 900 * ITEMS, "%s", path);
}

static void expect_everything(const struct finding *finding)
{
	static const char *const holders[][2] = {
		{ "__main__.in_list", "InList" },
		{ "__main__.in_tuple", "InTuple" },
		{ "__main__.in_dict", "InDict" },
		{ "__main__.in_set", "InSet" },
		{ "__main__.in_deque", "InDeque" },
		{ "__main__.plain.kept", "InAttribute" },
		{ "__main__.opened.kept", "InOpenedDict" },
		{ "__main__.slotted.kept", "InSlot" },
		{ "__main__.classic.kept", "InClassic" },
		{ "__main__.Classic.registry", "InClass" },
		{ "__main__.book.latest", "Link" },
		{ "__main__.record.history", "InClosure" },
		{ "__main__.remember.__defaults__[…]", "InDefault" },
		{ "__main__.producer.produced", "InGenerator" },
		{ "__main__.by_attribute[…]", "InDataAttribute" },
		{ "__main__.local.audit", "InThreadLocal" },
		{ "serve().pending", "InFrame" },
	};
	const struct holder *text = holder_named(finding, "__main__.book.transcript");
	const struct holder *shared = holder_named(finding, "__main__.first_owner")
					      ?: holder_named(finding, "__main__.second_owner");

	expect_sound_census(finding);
	cr_expect(!type_named(finding, "re.Match") && finding->heap.live_bytes < 32 * MIB);
	for (size_t i = 0; i < COUNT(holders); i++)
		expect_holder(finding, holders[i][0], holders[i][1]);
	cr_expect(text && text->bytes / 100 == 6 * ITEMS);
	cr_expect(shared && shared->shared_bytes > 250 * ITEMS && shared->shared_with &&
		  strstr(shared->shared_with, "_owner"));
	cr_expect(type_named(finding, "InExtension") &&
		  type_named(finding, "InExtension")->count == ITEMS);
	cr_expect_null(type_named(finding, "Garbage"));
	if (strcmp(finding->runtime, "Python 2.7") == 0)
		return;
	expect_holder(finding, "consume().backlog", "InCoroutine");
	cr_expect(holder_named(finding, "__main__.failure.__traceback__"));
	cr_expect_eq(type_named(finding, "traceback")->count, 2 * ITEMS);
}

Test(python, counts_and_names_every_kind_of_holder)
{
	struct child target = child_start_ready(WORDS(python(), KEEPER));
	struct finding finding = heap_finding(&target);

	expect_everything(&finding);
}

Test(python, reads_a_forked_worker)
{
	struct child target = child_start_ready(WORDS(python(), KEEPER, "fork"));
	AUTO(free) char *worker = NULL;
	struct finding finding;

	cr_assert_eq(file_read(&worker, KIB, "/proc/self/fd/%d", target.err), 0);
	snprintf(target.pid_text.text, sizeof(target.pid_text.text), "%ld",
		 strtol(worker, NULL, 10));
	finding = heap_finding(&target);
	expect_everything(&finding);
}

Test(python, prints_none_of_its_data)
{
	struct child target = child_start_ready(WORDS(python(), KEEPER, "hunter_argument"));

	for (const char *const *format = WORDS("text", "json", "html", "folded"); *format;
	     format++) {
		struct outcome outcome =
			leakd_run("heap", "-p", target.pid_text.text, "--format", *format);

		cr_expect(strstr(outcome.out, "in_dict") && !strstr(outcome.out, "hunter"),
			  "%s: %s", *format, outcome.err);
	}
}

Test(python, survives_a_damaged_heap)
{
	struct child target = child_start_ready(WORDS(python(), KEEPER));

	expect_survives_damage(&target, 20);
}

Test(heap, says_when_it_is_partial_and_why_it_has_nothing)
{
	struct child target = child_start_ready(WORDS(python(), KEEPER));
	struct child native = child_start(WORDS("sleep", "900"));
	struct outcome outcome =
		leakd_run("heap", "-p", target.pid_text.text, "--max-objects", "5000");

	cr_expect(outcome.status == 0 && strstr(outcome.out, "heap is over ") &&
			  strstr(outcome.out, "at its limit of objects"),
		  "%s%s", outcome.out, outcome.err);
	outcome = leakd_run("heap", "-p", native.pid_text.text);
	cr_expect(outcome.status == 1 && strstr(outcome.err, "leakd trace -p"), "%s", outcome.err);
	cr_expect_eq(leakd_run("heap").status, 2);
}
