#include "output/diff/diff.h"
#include "output/phrase.h"
#include "reports.h"

#include <pty.h>
#include <time.h>

static char *incident_as(enum format format)
{
	CLEARED(report) struct report report = incident();

	return report_printed(&report, format);
}

Test(text, leads_with_the_answer)
{
	AUTO(free) char *text = incident_as(FORMAT_TEXT);

	cr_expect(text_starts_with(
			  text,
			  "LEAK  server (pid 4242, pod shop/api-7d9f8c6b5-x2k4q, container app)\n"
			  "      heap grows 346 MiB/h; now 1.2 GiB of a 2.0 GiB limit, reached in "
			  "about 2 h 20 min\n"
			  "      ▁▁▂▂▂▂▃▃▃▃▄▄▄▄▅▅▅▅▆▆▆▆▇▇▇▇██████  last 3 h\n\n"
			  "  99% of the growth: 343 MiB/h in blocks of 1,000 B, none freed\n"
			  "      strdup           libc.so.6\n"
			  "    → remember_token   service.c:46 (inlined)\n"
			  "      handle_request   service.c:55\n"
			  "      main             service.c:171\n"
			  "    lost: "),
		  "%s", text);
	expect_no_text(text, "hunter2");
}

Test(text, marks_all_that_is_uncertain)
{
	static const char *const marks[] = {
		"an estimated 103 MiB/h (±20%)",
		"A hint, not proof: 69 MiB/h",
		"libcodec.so.1+0x1a2b   build id 9f86d081884c7d65",
		"(inferred)",
		"the stack is cut short",
		"Blind spot  Small objects",
		"the longest 26 ms",
		"12 events lost",
		"3 smaller sites left out",
	};
	AUTO(free) char *text = incident_as(FORMAT_TEXT);

	for (size_t i = 0; i < COUNT(marks); i++)
		expect_text(text, marks[i]);
}

Test(text, headlines)
{
	static const char *const cases[][2] = {
		{ "'verdict':'undecided','span_seconds':20,'seconds_needed':600",
		  "too little evidence after 20 s, needs about 10 min more" },
		{ "'verdict':'stable','span_seconds':3600,'bytes':1024,'limit_bytes':4096",
		  "no lasting growth in 1 h; now 1.0 KiB" },
		{ "'verdict':'plateau','kind':'heap','time':900,'levelled_off_at':300",
		  "heap grew, then levelled off, flat for 10 min" },
		{ "'verdict':'leak','bytes':10,'limit_bytes':100,'limit_used_bytes':90,"
		  "'seconds_to_limit':60",
		  "memory grows; now 10 B; its cgroup has used 90 B of a 100 B limit, reached in "
		  "about 60 s" },
		{ "'verdict':'leak','bytes':10,'limit_bytes':100,'limit_name':'host',"
		  "'seconds_to_limit':1e9",
		  "memory grows; now 10 B of the host's 100 B, over a year away" },
		{ "'verdict':'leak','bytes':10,'limit_bytes':100,'seconds_to_limit':60,"
		  "'subject':{'ended':'exit'}",
		  "memory grew; last 10 B" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		CLEARED(report) struct report report = report_of("{%s}", cases[i][0]);
		struct phrase headline = phrase_headline(report.findings);

		cr_expect_str_eq(headline.text, cases[i][1]);
	}
}

Test(text, a_crash_under_probes_is_never_left_to_a_table)
{
	CLEARED(report)
	struct report report =
		report_of("{},{},{},{},{'subject':{'ended':'exit','crash_signal':11}}");
	AUTO(free) char *text = report_printed(&report, FORMAT_TEXT);

	expect_text(text, "crashed while it was traced (Segmentation fault)");
}

Test(text, a_long_stack_folds_around_the_application)
{
	CLEARED(report)
	struct report report = report_of("{'verdict':'leak','sites':[{'role':'leak'}]}");
	struct site *site = report.findings->sites;
	AUTO(free) char *text = NULL;

	for (int i = 0; i < 127; i++) {
		struct frame *frame = ARRAY_APPEND(site->frames, site->frame_count);

		frame->own = i >= 60 && i <= 100;
		frame->function = i > 60 && i <= 100 ? strdup("walk") : text_format("step_%d", i);
	}
	text = report_printed(&report, FORMAT_TEXT);
	expect_text(text, "step_7\n      … 51 more frames\n      step_59\n    → step_60\n");
	expect_text(text, "(40 times)\n      … 25 more frames\n      step_126\n");
}

static void add_frame(struct site *site, char *function, bool own)
{
	*ARRAY_APPEND(site->frames, site->frame_count) =
		(struct frame){ function, strdup("libtls.so"), .build_id = strdup("c0ffee"),
				.own = own };
}

Test(text, a_common_caller_that_is_built_in_has_no_place)
{
	CLEARED(report) struct report report = report_of("{'verdict':'leak'}");
	AUTO(free) char *text = NULL;

	for (int i = 0; i < 10; i++) {
		struct site *site =
			ARRAY_APPEND(report.findings->sites, report.findings->site_count);

		*site = (struct site){ .role = ROLE_LEAK, .bytes_per_second = 100 };
		add_frame(site, text_format("parse_field_%d", i), false);
		ARRAY_APPEND(site->frames, site->frame_count)->function = strdup("array_map");
		for (int depth = 0; depth < 6; depth++)
			add_frame(site, text_format("layer_%d", depth), true);
	}
	text = report_printed(&report, FORMAT_TEXT);
	expect_text(text, "10 leaking sites are under array_map, reached by layer_0");
}

Test(text, only_a_jvm_is_told_of_its_option_for_frame_pointers)
{
	for (int is_jvm = 0; is_jvm < 2; is_jvm++) {
		CLEARED(report) struct report report = report_of("{'verdict':'leak'}");
		AUTO(free) char *text = NULL;

		REMARK(&report.findings->blind_spots, "no_frame_pointers", is_jvm);
		text = report_printed(&report, FORMAT_TEXT);
		expect_text(text, "stacks stop in JIT code");
		cr_expect_eq(occurrences(text, "PreserveFramePointer"), is_jvm, "%s", text);
	}
}

Test(text, a_leak_scattered_over_a_library_is_short_and_names_the_call)
{
	CLEARED(report) struct report report = report_of("{'verdict':'leak'}");
	AUTO(free) char *text = NULL;

	for (int i = 0; i < 10; i++) {
		struct site *site =
			ARRAY_APPEND(report.findings->sites, report.findings->site_count);

		*site = (struct site){ .role = ROLE_LEAK, .bytes_per_second = 100 };
		add_frame(site, NULL, false);
		add_frame(site, text_format("parse_field_%d", i), false);
		add_frame(site, strdup("parse_session"), false);
		for (int depth = 0; depth < 6; depth++)
			add_frame(site, text_format("layer_%d", depth), true);
		add_frame(site, strdup("__libc_start_main"), false);
		add_frame(site, strdup("_start"), false);
	}
	text = report_printed(&report, FORMAT_TEXT);
	expect_text(text,
		    "10 leaking sites are under parse_session (libtls.so), reached by layer_0");
	cr_expect_eq(occurrences(text, "layer_5"), 1, "%s", text);
	cr_expect_eq(occurrences(text, "→ layer_0"), 3, "%s", text);
	cr_expect_eq(occurrences(text, "… as above"), 2, "%s", text);
	cr_expect_eq(occurrences(text, "c0ffee"), 1, "%s", text);
	cr_expect_eq(occurrences(text, "352 KiB/h"), 10, "%s", text);
	expect_no_text(text, "_start");
}

Test(text, the_arrow_passes_over_a_library_without_source)
{
	CLEARED(report)
	struct report report = report_of("{'sites':[{'frames':[{'module':'libssl.so.3','own':true},"
					 "{'file':'app.py','own':true}]},{'frames':[{},{'module':'"
					 "plugin.so','own':true}]}]}");
	const struct site *sites = report.findings->sites;

	cr_expect_eq(site_own_frame(&sites[0]), &sites[0].frames[1]);
	cr_expect_eq(site_own_frame(&sites[1]), &sites[1].frames[1]);
}

Test(text, a_thousand_stable_subjects_are_a_table)
{
	CLEARED(report) struct report report = incident();
	AUTO(free) char *text = NULL;

	for (int i = 1; i <= 1000; i++) {
		struct finding *finding = report_add_finding(&report);

		finding->verdict = VERDICT_STABLE;
		finding->subject.pid = i;
		finding->subject.comm = strdup("sleep");
		if (i % 2)
			REMARK(&finding->blind_spots, BARE_SENTENCE, "No allocator was found.");
	}
	text = report_printed(&report, FORMAT_TEXT);
	cr_expect_eq(occurrences(text, "\nstable "), 1000);
	cr_expect_eq(occurrences(text, "No allocator was found."), 1);
	cr_expect_lt(occurrences(text, "\n"), 1100);
	expect_text(text, "→ remember_token");
}

Test(text, an_empty_report_says_what_was_looked_at)
{
	AUTO(free) char *some = report_printed(&(struct report){ .subjects = 42 }, FORMAT_TEXT);
	AUTO(free) char *none = report_printed(&(struct report){ 0 }, FORMAT_TEXT);

	cr_expect_str_eq(some, "No leak found in 42 subjects.\n");
	expect_no_text(none, "No leak");
}

Test(text, an_all_clear_covers_only_what_was_judged)
{
	static const struct {
		const char *findings;
		uint64_t subjects, undecided;
		bool incomplete;
		const char *summary;
	} cases[] = {
		{ "", 3, 3, false, "No verdict yet on 3 subjects" },
		{ "{},{}", 0, 0, false, "No verdict yet on 2 subjects" },
		{ "{}", 10, 4, false,
		  "No leak found in the 6 subjects judged so far; 4 undecided" },
		{ "", 3, 0, true, "No all-clear for 3 subjects; this report is incomplete" },
		{ "{'growing':true,'subject':{'name':'api'}}", 9, 2, false,
		  "No all-clear for 9 subjects; 1 growing (api), 1 undecided" },
		{ "{'verdict':'stable','subject':{'name':'job','ended':'oom_kill'}}", 1, 0, false,
		  "No all-clear for 1 subject; 1 killed for lack of memory (job)" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		CLEARED(report) struct report report = report_of("%s", cases[i].findings);
		struct phrase summary;

		report.subjects = cases[i].subjects;
		report.undecided = cases[i].undecided;
		report.incomplete = cases[i].incomplete;
		summary = phrase_summary(&report);
		cr_expect_str_eq(summary.text, cases[i].summary);
	}
}

Test(formats, a_name_in_the_summary_stays_text)
{
	CLEARED(report)
	struct report report = report_of("{'growing':true,'subject':{'name':'<i>'}}");
	AUTO(free) char *page = report_printed(&report, FORMAT_HTML);

	expect_text(page, "1 growing (&#60;i&#62;)</title>");
	expect_no_text(page, "<i>");
}

static void expect_golden(const char *name, enum format format, const char *extension)
{
	AUTO(free) char *input = text_format("tests/data/golden/%s.in.json", name);
	AUTO(free) char *path = text_format("tests/data/golden/%s.%s", name, extension);
	CLEARED(report) struct report report = { 0 };

	cr_assert_eq(diff_load(input, &report, NULL), 0);
	expect_recorded(&report, format, path);
}

Test(formats, every_verdict_and_kind_prints_as_recorded)
{
	static const char *const names[] = { "kinds", "doubts" };

	for (size_t i = 0; i < COUNT(names); i++) {
		expect_golden(names[i], FORMAT_TEXT, "txt");
		expect_golden(names[i], FORMAT_JSON, "json");
		expect_golden(names[i], FORMAT_FOLDED, "folded");
	}
}

static bool is_coloured_on_a_terminal(void)
{
	CLEARED(report) struct report report = report_of("{'verdict':'leak'}");
	AUTO(close) int master = -1;
	AUTO(fclose) FILE *out = NULL;
	char first;
	int slave;

	cr_assert(openpty(&master, &slave, NULL, NULL, NULL) == 0);
	out = fdopen(slave, "w");
	cr_assert(report_print(&report, FORMAT_TEXT, out) == 0 && read(master, &first, 1) == 1);
	return first == '\033';
}

Test(text, colour_needs_a_terminal_and_consent)
{
	setenv("TERM", "xterm", 1);
	unsetenv("NO_COLOR");
	cr_expect(is_coloured_on_a_terminal());
	setenv("NO_COLOR", "1", 1);
	cr_expect(!is_coloured_on_a_terminal());
}

Test(phrase, is_cut_between_characters)
{
	struct phrase wide = phrase_pad("日本語のプロセス", 8), full = { "" };
	AUTO(free) char *clean = NULL;

	cr_expect_str_eq(wide.text, "日本語… ");
	for (int i = 0; i < 400; i++)
		phrase_add(&full, "%s", i % 7 ? "語" : "é");
	clean = text_clean(full.text);
	cr_expect_str_eq(clean, full.text);
	cr_expect(text_ends_with(full.text, "…"), "%s", full.text);
}

Test(formats, hostile_text_stays_text)
{
	static const enum format formats[] = { FORMAT_TEXT, FORMAT_JSON, FORMAT_HTML,
					       FORMAT_FOLDED };
	CLEARED(report) struct report report = hostile_incident();

	for (size_t i = 0; i < COUNT(formats); i++) {
		AUTO(free) char *text = report_printed(&report, formats[i]);

		expect_text(text, "x1b[2J");
		cr_expect(!strpbrk(text, "\033\xff") && !strstr(text, "\xe2\x80\xae"), "%s", text);
		if (formats[i] == FORMAT_HTML)
			cr_expect(occurrences(text, "<script>") == 1 && !strstr(text, "'\"\\"));
		if (formats[i] == FORMAT_FOLDED)
			cr_expect(occurrences(text, "\n") == 4 && !strstr(text, "\\;"), "%s", text);
	}
}

Test(formats, a_failed_write_is_returned)
{
	CLEARED(report) struct report report = incident();

	for (enum format format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++) {
		AUTO(fclose) FILE *full = fopen("/dev/full", "we");

		cr_expect_eq(report_print(&report, format, full), -ENOSPC, "format %d", format);
	}
}

Test(formats, whatever_is_read_can_be_printed)
{
	AUTO(free) char *original = incident_as(FORMAT_JSON);
	size_t accepted = 0;

	for (uint64_t seed = 0; seed < 1500; seed++) {
		AUTO(free) char *damaged = strdup(original), *first = NULL, *second = NULL;
		AUTO(json_decref) json_t *json = NULL;
		CLEARED(report) struct report report = { 0 }, again = { 0 };

		text_damage(damaged, seed);
		json = json_loads(damaged, 0, NULL);
		if (!json || report_from_json(json, &report, NULL) < 0)
			continue;
		accepted++;
		free(report_printed(&report, (enum format)(seed % (FORMAT_FOLDED + 1))));
		first = report_printed(&report, FORMAT_JSON);
		again = last_report(first);
		second = report_printed(&again, FORMAT_JSON);
		cr_assert_str_eq(first, second);
	}
	cr_expect_gt(accepted, 200);
}

Test(folded, is_outermost_first_with_bytes)
{
	AUTO(free) char *text = incident_as(FORMAT_FOLDED);

	expect_text(text, "server-4242;[leak];_start;__libc_start_main;main;handle_request;"
			  "remember_token;strdup 2000000\n");
	expect_text(text, "worker.py-977;[hint];decode_event 400000\n");
}

Test(html, is_self_contained_with_charts_and_a_flame_graph)
{
	AUTO(free) char *page = incident_as(FORMAT_HTML);

	cr_expect_eq(occurrences(page, "<polyline"), 3);
	cr_expect_eq(occurrences(page, "<path class=forecast"), 1);
	/* The two sites of the first finding share their callers, and split 600 to 2,000. */
	cr_expect_eq(occurrences(page, ">handle_request</button>"), 1);
	expect_text(page, "heat-leak style='left:23.076923%;width:76.923077%;top:100px' "
			  "title='remember_token: ");
	expect_no_text(page, "<button class=heat-hint");
	expect_no_text(page, "src=");
	expect_no_text(page, "://");
	expect_no_text(page, "hunter2");
}

Test(pprof, opens_in_go_tool_pprof)
{
	CLEARED(report) struct report report = incident();
	const char *path = scratch_file("heap.pb.gz", "");
	AUTO(fclose) FILE *out = fopen(path, "we");
	struct outcome shown;

	if (run_program(WORDS("sh", "-c", "command -v go")).status != 0)
		cr_skip_test("Go is not installed");
	cr_assert(report_print(&report, FORMAT_PPROF, out) == 0);
	shown = run_program(WORDS("go", "tool", "pprof", "-top", "-lines", "-unit=B", path));
	cr_assert_eq(shown.status, 0, "%s", shown.err);
	cr_expect_str_empty(shown.err);
	expect_text(shown.out, "100% of 3900000B total");
	expect_text(shown.out, "2000000B 51.28%  remember_token /src/service.c:46 (inline)");
	shown = run_program(WORDS("go", "tool", "pprof", "-top", "-unit=B", "-tagfocus=pid=^4242$",
				  "-sample_index=leaked_per_hour", path));
	expect_text(shown.out, "accounting for 360000000B");
}

/* The first grew when it was last seen, 17 minutes ago. The second is current, and undecided. */
static struct report old_and_current(void)
{
	struct report report = report_of("{'growing':true,'time':1700000000,'subject':{'pid':1},"
					 "'sites':[{'bytes':100,'frames':[{'function':'fill'}]}]},"
					 "{'time':1700001010,'subject':{'pid':2},"
					 "'sites':[{'bytes':7,'frames':[{'function':'fill'}]}]}");

	report.time = 1700001020;
	return report;
}

Test(html, says_what_is_growing_and_how_old_that_is)
{
	CLEARED(report) struct report report = old_and_current();
	AUTO(free) char *page = report_printed(&report, FORMAT_HTML);

	expect_text(page, ">growing</span>");
	expect_text(page, ">undecided</span>");
	expect_text(page, "as of 17 min ago");
	cr_expect_eq(occurrences(page, "as of "), occurrences(page, "as of 17 min ago"));
}

Test(pprof, labels_what_is_growing_and_how_old_that_is)
{
	static const char *const labels[] = { "-tagfocus=verdict=^growing$",
					      "-tagfocus=as_of=^17 min ago$", "-tagfocus=as_of=." };
	CLEARED(report) struct report report = old_and_current();
	const char *path = scratch_file("heap.pb.gz", "");
	AUTO(fclose) FILE *out = fopen(path, "we");

	if (run_program(WORDS("sh", "-c", "command -v go")).status != 0)
		cr_skip_test("Go is not installed");
	cr_assert(report_print(&report, FORMAT_PPROF, out) == 0);
	for (size_t i = 0; i < COUNT(labels); i++) {
		struct outcome shown = run_program(
			WORDS("go", "tool", "pprof", "-top", "-unit=B", labels[i], path));

		expect_text(shown.out, "accounting for 100B");
	}
}

Test(words, a_root_is_worded_with_its_doubts)
{
	CLEARED(site) struct site site = { .reachability = REACHABILITY_HELD };

	REMARK(&site.held_by, "root", "cache", true, true);
	cr_expect_str_eq(phrase_site_owner(&site).text,
			 "held by cache, among others (probably: the path crosses memory of "
			 "unknown layout)");
	remarks_clear(&site.held_by);
	REMARK(&site.held_by, "root", "cache", false, false);
	cr_expect_str_eq(phrase_site_owner(&site).text, "held by cache");
}

Test(words, an_estimated_count_has_two_digits)
{
	struct site site = { .bytes = 110 * MIB, .count = 9649755 };
	struct finding finding = { .sites = &site,
				   .site_count = 1,
				   .outstanding_bytes = 200 * MIB,
				   .outstanding_count = 9962108 };

	cr_expect_str_eq(phrase_site_size(&site).text, "110 MiB in 9,649,755 blocks");
	site.estimated = true;
	cr_expect_str_eq(phrase_site_size(&site).text, "about 110 MiB in 9,600,000 blocks");
	cr_expect_str_eq(phrase_totals(&finding).text,
			 "about 200 MiB outstanding in 10,000,000 blocks");
}
