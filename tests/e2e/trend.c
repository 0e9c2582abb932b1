#include "support.h"

#include <string.h>

static const char *write_history(double mebibytes_per_hour)
{
	char text[4096] = "Time,RSS\n";

	for (int hour = 0; hour < 24; hour++)
		snprintf(text + strlen(text), sizeof(text) - strlen(text),
			 "2025-01-31 %02d:00,%.0f MiB\n", hour, 300 + mebibytes_per_hour * hour);
	return scratch_file("history.csv", text);
}

Test(trend, reports_a_leak_with_its_rate_and_forecast)
{
	struct outcome outcome = leakd_run("trend", write_history(10), "--limit", "1030M",
					   "--format", "json", "--fail-on-leak");
	struct finding *finding = last_report(outcome.out).findings;

	cr_assert_eq(outcome.status, 3, "%s", outcome.err);
	cr_expect(finding->subject.type == SUBJECT_SERIES && finding->verdict == VERDICT_LEAK);
	cr_expect_float_eq(finding->growth_bytes_per_second, 10.0 * MIB / 3600, 10);
	cr_expect_float_eq(finding->seconds_to_limit, 50 * 3600, 600);
}

Test(trend, reads_a_pipe)
{
	struct outcome outcome =
		run_program(WORDS("sh", "-c", "cat \"$1\" | \"$0\" trend - --fail-on-leak",
				  leakd_path(), write_history(0)));

	cr_expect_eq(outcome.status, 0, "%s", outcome.err);
	cr_expect(strstr(outcome.out, "STABLE"), "%s", outcome.out);
}

Test(trend, a_machine_that_was_idle_throughout_is_stable)
{
	struct outcome outcome =
		leakd_run("trend", scratch_file("idle.csv", "time,bytes\n0,0\n600,0\n1200,0\n"));

	cr_expect(outcome.status == 0 && strstr(outcome.out, "STABLE"), "%s", outcome.err);
}

Test(trend, says_what_is_wrong_in_one_line)
{
	const struct {
		struct outcome outcome;
		int status;
		const char *message;
	} cases[] = {
		{ leakd_run("trend"), 2, "name a file" },
		{ leakd_run("trend", "-", "--unit", "furlongs"), 2,
		  "--unit: 'furlongs' is not valid" },
		{ leakd_run("trend", scratch_folder()), 1, "Is a directory" },
		{ leakd_run("trend", "/dev/zero"), 1, "limit of 64 MiB" },
		{ leakd_run("trend", scratch_file("bad.csv", "0,1\n1,2\n2,\033[2J\n")), 1,
		  "line 3: \"\\x1b[2J\"" },
	};

	for (size_t i = 0; i < COUNT(cases); i++) {
		const struct outcome *outcome = &cases[i].outcome;

		cr_expect_eq(outcome->status, cases[i].status);
		cr_expect(strcasestr(outcome->err, cases[i].message), "%s", outcome->err);
		cr_expect_str_empty(outcome->out);
		cr_expect_eq(strchr(outcome->err, '\n'), strrchr(outcome->err, '\n'));
	}
}
