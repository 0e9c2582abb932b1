#include "judge/accept.h"
#include "reports.h"

static struct report suppressed_incident(const char *rules)
{
	AUTO(suppressions_free) struct suppressions *suppressions = NULL;
	struct report report = incident();
	struct error error;

	cr_assert(suppressions_load(scratch_file("rules", rules), &suppressions, &error) == 0, "%s",
		  error.text);
	for (size_t i = 0; i < report.finding_count; i++)
		suppressions_apply(suppressions, &report.findings[i]);
	return report;
}

Test(suppressions, each_kind_of_rule_matches_what_it_names)
{
	static const struct {
		const char *rules;
		uint64_t removed;
		enum verdict verdict;
	} cases[] = {
		{ "function: remember_*", 1, VERDICT_STABLE },
		{ "function: remember", 0, VERDICT_LEAK },
		{ "\xef\xbb\xbf# known\r\n\r\n  function:cache_put  \r\n", 1, VERDICT_LEAK },
		{ "module: libc.so.?", 2, VERDICT_STABLE },
		{ "file: service.c", 2, VERDICT_STABLE },
		{ "file: /src/*", 2, VERDICT_STABLE },
		{ "process: serv*", 2, VERDICT_STABLE },
		/* Operators keep fingerprints in files and alerts: this one must never change. */
		{ "fingerprint: 4b3b46f48a8fc8cb", 1, VERDICT_STABLE },
		{ "function: strdup && process: server", 1, VERDICT_STABLE },
		{ "function: strdup && process: nginx", 0, VERDICT_LEAK },
		{ "function: strdup && function: cache_put", 0, VERDICT_LEAK },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		CLEARED(report) struct report report = suppressed_incident(cases[i].rules);
		const struct finding *finding = report.findings;

		cr_expect_eq(finding->suppressed_sites, cases[i].removed, "%s", cases[i].rules);
		cr_expect_eq(finding->site_count, 2 - cases[i].removed, "%s", cases[i].rules);
		cr_expect_eq(finding->verdict, cases[i].verdict, "%s", cases[i].rules);
	}
}

Test(suppressions, an_accepted_leak_still_shows_its_growth)
{
	CLEARED(report) struct report report = suppressed_incident("function: remember_token");
	AUTO(free) char *text = report_printed(&report, FORMAT_TEXT);

	expect_text(text, "heap grows 346 MiB/h, which suppressions accept; now 1.2 GiB of a");
	expect_text(text, "1 site suppressed");
}

Test(suppressions, growth_that_they_do_not_explain_stays_a_leak)
{
	CLEARED(report) struct report report = suppressed_incident("function: queue_payload");

	cr_expect_eq(report.findings[1].suppressed_sites, 1);
	cr_expect_eq(report.findings[1].verdict, VERDICT_LEAK);
	cr_expect_eq(report.findings[1].explained, 0);
}

Test(suppressions, mistakes_are_named_by_line)
{
	static const char *const cases[][2] = {
		{ "# fine\n\nfunc: a", "rules:3: 'func' is not a rule" },
		{ "remember_token", "rules:1: 'remember_token' is not a rule" },
		{ "file: a\nmodule:  \n", "rules:2: module: needs a pattern" },
		{ "fingerprint: 4b3b", "rules:1: '4b3b' is not a fingerprint" },
		{ "file:a && file:a && file:a && file:a && file:a && file:a && file:a && file:a && "
		  "file:a",
		  "at most 8 terms" },
	};
	struct suppressions *suppressions = NULL;
	struct error error;

	for (size_t i = 0; i < COUNT(cases); i++) {
		cr_expect_eq(suppressions_parse("rules", cases[i][0], &suppressions, &error),
			     -EINVAL);
		expect_text(error.text, cases[i][1]);
	}
	cr_expect_eq(suppressions_load("/dev/zero", &suppressions, &error), -EFBIG);
	cr_expect_eq(suppressions_load("/no/such/file", &suppressions, &error), -ENOENT);
	cr_expect_null(suppressions);
}

Test(suppressions, a_damaged_file_is_refused_or_loses_no_site_uncounted)
{
	CLEARED(report) struct report report = incident();
	size_t accepted = 0;

	for (uint64_t seed = 0; seed < 2000; seed++) {
		char rules[] =
			"# a\nfunction: rem[a-z]*_token && process: *\nfile: \\*.c\nmodule: ?\n";
		AUTO(suppressions_free) struct suppressions *suppressions = NULL;
		CLEARED(finding) struct finding finding = { 0 };
		struct error error;

		text_damage(rules, seed);
		if (suppressions_parse("rules", rules, &suppressions, &error) < 0) {
			cr_assert(text_starts_with(error.text, "rules:"));
			continue;
		}
		accepted++;
		cr_assert(finding_copy(report.findings, &finding) == 0);
		suppressions_apply(suppressions, &finding);
		cr_assert_eq(finding.site_count + finding.suppressed_sites, 2);
	}
	cr_expect_gt(accepted, 200);
}

Test(suppressions, a_fingerprint_from_the_first_release_still_matches)
{
	static const char path[] =
		"{'sites':[{'frames':[{'function':'keep','own':true,'inlined':true%s},"
		"{'function':'main','own':true}]}]}";
	CLEARED(report) struct report released = report_of(path, "");
	CLEARED(report) struct report now = report_of(path, ",'debug_named':true");
	AUTO(free)
	char *rule = text_format("fingerprint: %s",
				 site_fingerprint_label(released.findings->sites).text);
	AUTO(suppressions_free) struct suppressions *suppressions = NULL;

	cr_assert_neq(site_fingerprint(now.findings->sites),
		      site_fingerprint(released.findings->sites));
	cr_assert_eq(suppressions_parse("rules", rule, &suppressions, NULL), 0);
	cr_expect(suppressions_match(suppressions, &now.findings->subject, now.findings->sites));
}
