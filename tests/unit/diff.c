#include "output/diff/diff.h"
#include "reports.h"
#include "store/store.h"

#define NAMED(name, pid) "'subject':{'comm':'" name "','pid':" #pid ",'started_at':" #pid "000},"
#define JUDGED(verdict, rate, span)                                                                \
	"'verdict':'" verdict "','growth_bytes_per_second':" #rate ",'span_seconds':" #span
#define SITE(role, rate, function, caller)                                                         \
	"{'role':'" role "','bytes_per_second':" #rate ",'frames':[{'function':'" function         \
	"','own':true},{'function':'" caller "','own':true}]}"
#define API(pid, verdict, rate, span) "{" NAMED("api", pid) JUDGED(verdict, rate, span) "}"
#define LEAKING API(1, "leak", 1000, 3600)

static struct diff diff_of(const char *before, const char *after, bool pair_lone_subjects)
{
	CLEARED(report) struct report first = report_of("%s", before);
	CLEARED(report) struct report second = report_of("%s", after);
	const struct diff_side sides[] = { { "old", &first }, { "new", &second } };
	struct diff diff;

	cr_assert(diff_make(sides, pair_lone_subjects, &diff) == 0);
	return diff;
}

Test(diff, only_positive_evidence_shows_a_fix)
{
	static const struct {
		const char *before, *after;
		enum result result;
	} cases[] = {
		{ LEAKING, API(2, "stable", 3, 3600), RESULT_FIXED },
		{ LEAKING, API(2, "plateau", 0, 900), RESULT_FIXED },
		{ LEAKING, API(2, "reclaimable", 5000, 3600), RESULT_FIXED },
		{ LEAKING, API(2, "undecided", 0, 3600), RESULT_UNDECIDED },
		{ LEAKING, API(2, "stable", 0, 20), RESULT_UNDECIDED },
		{ LEAKING, API(2, "stable", 700, 3600), RESULT_UNDECIDED },
		{ LEAKING, "", RESULT_UNDECIDED },
		{ LEAKING, "{" NAMED("api", 2) JUDGED("stable", 0, 3600) ",'suppressed':true}",
		  RESULT_UNDECIDED },
		{ LEAKING, API(2, "stable", 0, 3600) "," API(3, "undecided", 0, 5),
		  RESULT_UNDECIDED },
		{ LEAKING,
		  "{'subject':{'comm':'api','pid':1,'started_at':1000,'ended':'exit'}," JUDGED(
			  "stable", 0, 3600) "}",
		  RESULT_UNDECIDED },
		{ LEAKING, API(2, "stable", 0, 3600) "," API(3, "leak", 900, 3600),
		  RESULT_STILL_LEAKING },
		{ LEAKING, API(2, "leak", 300, 3600), RESULT_SLOWER },
		{ LEAKING, API(2, "leak", 3000, 3600), RESULT_FASTER },
		{ API(2, "undecided", 1000, 5), API(3, "stable", 0, 3600), RESULT_NO_LEAK },
		{ API(2, "stable", 0, 3600), API(3, "undecided", 0, 5), RESULT_UNJUDGED },
		{ API(2, "stable", 0, 3600),
		  API(3, "undecided','growing':true,'kind':'heap", 9, 60), RESULT_GROWING },
		{ API(2, "stable", 0, 3600), LEAKING, RESULT_NEW_LEAK },
		{ "", LEAKING, RESULT_NEW_LEAK },
		/* The store still lists the process that the fixed one replaced. */
		{ LEAKING,
		  "{'subject':{'comm':'api','pid':1,'ended':'oom_kill'},'verdict':'leak'}," API(
			  2, "stable", 0, 3600),
		  RESULT_FIXED },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		CLEARED(diff) struct diff diff = diff_of(cases[i].before, cases[i].after, false);

		cr_assert_eq(diff.comparison_count, 1, "case %zu", i);
		cr_expect_eq(diff.comparisons->result, cases[i].result, "case %zu: %d", i,
			     diff.comparisons->result);
	}
}

Test(diff, a_steady_finding_holds_until_its_report)
{
	CLEARED(report) struct report before = report_of(LEAKING);
	CLEARED(report) struct report after = report_of(API(2, "stable", 0, 20));
	const struct diff_side sides[] = { { "old", &before }, { "new", &after } };
	CLEARED(diff) struct diff diff = { 0 };

	after.findings->time = 5000;
	after.time = 9000;
	cr_assert(diff_make(sides, false, &diff) == 0);
	cr_expect_eq(diff.comparisons->result, RESULT_FIXED);
}

Test(diff, subjects_match_by_the_names_that_operators_use)
{
	static const struct {
		const char *before, *after;
		bool same;
	} cases[] = {
		{ "'pod':'api-7d9f8c6b5-x2k4q'", "'pod':'api-5c7b9d4f66-m8wzt'", true },
		{ "'pod':'agent-x2k4q'", "'pod':'agent-m8wzt'", true },
		{ "'pod':'shop-front'", "'pod':'shop-cache'", false },
		{ "'pod':'db-0'", "'pod':'db-1'", false },
		{ "'pod':'db','pod_namespace':'test'", "'pod':'db','pod_namespace':'live'", false },
		{ "'unit':'session-3.scope'", "'unit':'session-9.scope'", true },
		{ "'unit':'web.service'", "'unit':'jobs.service'", false },
		{ "'name':'web.py'", "'name':'jobs.py'", false },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		AUTO(free)
		char *before = text_format("{'subject':{'comm':'a',%s}}", cases[i].before);
		AUTO(free) char *after = text_format("{'subject':{'comm':'a',%s}}", cases[i].after);
		CLEARED(diff) struct diff by_name = diff_of(before, after, false);
		CLEARED(diff) struct diff lone = diff_of(before, after, true);

		cr_expect_eq(by_name.comparison_count, cases[i].same ? 1 : 2, "%s", before);
		cr_expect_eq(lone.comparison_count, 1);
	}
}

#define TRACED(pid, explained, sites)                                                              \
	"{" NAMED("api", pid) JUDGED("leak", 1000, 60) ",'explained':" #explained                  \
						       ",'sites':[" sites "]}"
#define KEPT SITE("leak", 500, "keep", "serve")
#define OTHERS                                                                                     \
	SITE("leak", 200, "mend", "serve")                                                         \
	"," SITE("leak", 200, "cap", "serve") "," SITE("leak", 100, "move", "serve")
#define CHANGED                                                                                    \
	SITE("leak", 90, "move", "route")                                                          \
	"," SITE("leak", 50, "add", "serve") "," SITE("bounded", 0, "cap", "serve")

Test(diff, follows_each_site_across_builds)
{
	static const enum fate fates[] = { FATE_REMAINS, FATE_GONE, FATE_GONE, FATE_REMAINS,
					   FATE_NEW };
	CLEARED(diff)
	struct diff diff =
		diff_of(TRACED(1, 1, KEPT "," OTHERS), TRACED(2, 1, KEPT "," CHANGED), false);

	cr_assert_eq(diff.comparisons->site_count, COUNT(fates));
	for (size_t i = 0; i < COUNT(fates); i++)
		cr_expect_eq(diff.comparisons->sites[i].fate, fates[i], "site %zu", i);
	cr_expect_eq(diff.comparisons->sites[3].tallies[1].bytes_per_second, 90);
}

Test(diff, a_site_is_not_gone_just_because_nobody_looked)
{
	CLEARED(diff)
	struct diff diff = diff_of(TRACED(1, 1, KEPT), API(2, "leak", 900, 60), false);

	cr_expect_eq(diff.comparisons->sites->fate, FATE_UNKNOWN);
}

static const char *saved(const char *name, const char *findings)
{
	CLEARED(report) struct report report = report_of("%s", findings);
	AUTO(free) char *line = report_printed(&report, FORMAT_JSON);
	AUTO(free) char *lines = text_format("{\"schema\":1,\"findings\":[]}\n%s", line);

	return scratch_file(name, lines);
}

Test(command, compares_the_last_reports_of_two_files)
{
	const char *before = saved("before", TRACED(1, 1, KEPT));
	const char *fixed = saved("fixed", API(2, "stable", 0, 60));
	const char *early = saved("early", API(2, "undecided", 0, 1));
	struct outcome text = leakd_run("diff", "--fail-on-leak", before, fixed);
	AUTO(json_decref)
	json_t *json =
		json_loads(leakd_run("diff", before, fixed, "--format", "json").out, 0, NULL);
	const char *result, *fate;
	int rate;

	cr_expect_eq(text.status, 0);
	expect_text(text.out, "FIXED  api");
	expect_text(text.out, "before  leak          +3.4 MiB/h over 60 s");
	expect_text(text.out, "keep, from serve");
	cr_assert(json_unpack(json, "{s[{ss s{si} s[{ss}]}]}", "comparisons", "result", &result,
			      "before", "growth_bytes_per_second", &rate, "sites", "fate",
			      &fate) == 0);
	cr_expect(strcmp(result, "fixed") == 0 && strcmp(fate, "gone") == 0 && rate == 1000);
	cr_expect_eq(leakd_run("diff", "--fail-on-leak", before, before).status, 3);
	cr_expect_eq(leakd_run("diff", "--fail-on-leak", before, early).status, 4);
	cr_expect_eq(leakd_run("diff", before, early).status, 0);
}

static bool has_gone(struct store_living *living, void *context)
{
	(void)living, (void)context;
	return false;
}

static void store_run(const char *finding, uint64_t key, double time)
{
	CLEARED(report) struct report report = report_of("%s", finding);
	AUTO(store_close) struct store *store = NULL;
	struct error error;

	report.time = report.findings->time = time;
	cr_assert(store_open_writer(scratch_folder(), NULL, &store, NULL, &error) == 0 &&
			  store_visit_living(store, has_gone, NULL, &error) == 0 &&
			  store_put(store, key, report.findings, key == 1, &error) == 0 &&
			  store_commit(store, &(struct report){ .time = time }, true, &error) == 0,
		  "%s", error.text);
}

Test(command, compares_runs_and_times_of_a_store)
{
	const char *folder = scratch_folder();
	double now = clock_wall_seconds();
	AUTO(free) char *first = text_format("%.0f", now + 100);
	AUTO(free) char *second = text_format("%.0f", now + 9000);

	store_run(LEAKING, 1, now + 10);
	expect_text(leakd_run("diff", "--state-dir", folder).err, "has not run twice");
	store_run(API(2, "stable", 0, 3600), 2, now + 7200);
	expect_text(leakd_run("diff", "--state-dir", folder).out, "FIXED  api");
	expect_text(leakd_run("diff", "--state-dir", folder, first, second).out, "FIXED  api");
	expect_text(leakd_run("diff", "--state-dir", folder, "run:2", "run:1").out, "NEW LEAK");
	expect_text(leakd_run("diff", "--state-dir", folder, "--name", "db").out, "no subject");
	expect_text(leakd_run("diff", "--state-dir", folder, "--runs").out, "\nrun:2 ");
	expect_text(leakd_run("diff", "--state-dir", folder, "run:9").err, "no run 9");
	expect_text(leakd_run("diff", "--state-dir", folder, "7d").err, "before the store begins");
}

Test(command, shows_a_stored_record_with_its_age_and_without_its_command_line)
{
	const char *folder = scratch_folder();
	struct outcome plain;

	store_run("{'verdict':'stable','subject':{'pid':7,'command_line':'api hunter2'}}", 1,
		  clock_wall_seconds() - 7200);
	plain = leakd_run("report", "--state-dir", folder, "--format", "json");
	expect_text(plain.out, "\"age_seconds\":7");
	expect_no_text(plain.out, "hunter2");
	expect_text(leakd_run("report", "--state-dir", folder).out, "as of 2 h");
	expect_text(leakd_run("report", "--state-dir", folder, "--format", "json",
			      "--show-command-lines")
			    .out,
		    "hunter2");
	expect_no_text(leakd_run("diff", INCIDENT, INCIDENT, "--format", "json").out, "hunter2");
}

Test(command, offers_words_to_a_shell_and_a_page_to_man)
{
	expect_text(leakd_run("--help=after:leakd").out, "\ndiff\tcompare");
	expect_text(leakd_run("diff", "--help=after:diff").out, "\n--runs\tlist");
	expect_text(leakd_run("watch", "--help=after:--mode").out, "survey\nprobe\nscan\n");
	expect_no_text(leakd_run("diff", "--help=after:--state-dir").out, "--");
	expect_text(leakd_run("diff", "--help=man").out, ".TP\n.B  --runs");
}

Test(command, bad_input_gets_one_line)
{
	const char *const cases[][2] = {
		{ scratch_file("empty", "\n"), "holds no report" },
		{ scratch_file("text", "{}\n\nLEAK  server"), "text:3: not JSON" },
		{ scratch_file("other", "{\"a\":1}"), "not a leakd report" },
		{ "missing.json", "'missing.json' is not a file, a run" },
		{ "/dev/zero", "over 64 MiB" },
		{ "/", "Is a directory" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		struct outcome outcome = leakd_run("diff", cases[i][0], INCIDENT);

		cr_expect(outcome.status == 1 && occurrences(outcome.err, "\n") == 1);
		expect_text(outcome.err, cases[i][1]);
	}
	cr_expect_eq(leakd_run("diff", INCIDENT, INCIDENT, "--format", "html").status, 2);
}
