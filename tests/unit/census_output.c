/* How a heap and its holders are printed, read back and compared. */
#include "model/holders.h"
#include "output/report.h"
#include "support.h"

#include <string.h>

#define CENSUS                                                                                     \
	"{\"schema\":1,\"findings\":[{\"subject\":{\"type\":\"process\",\"pid\":%d,\"comm\":"      \
	"\"node\"},\"kind\":\"heap\",\"heap\":{\"runtime\":\"v8\",\"unjudged\":true,\"time\":%d,"  \
	"\"live_bytes\":%d,\"limit_bytes\":2147483648,"                                            \
	"\"types\":[{\"name\":\"<Session>\\u001b\",\"count\":%d,\"bytes\":%d}],\"tree\":["         \
	"{\"step\":\"scope\",\"place\":\"app.js\",\"bytes\":%d},"                                  \
	"{\"parent\":1,\"step\":\"field\",\"name\":\"open\",\"type\":\"Map\",\"count\":1,"         \
	"\"bytes\":%d},{\"parent\":%d,\"step\":\"element\",\"type\":\"Session\",\"count\":%d,"     \
	"\"bytes\":%d}]}}]}\n"

static char *census_json(int pid, int time, int sessions, int parent)
{
	int bytes = sessions * 1024;

	return text_format(CENSUS, pid, time, bytes + 4096, sessions, bytes, bytes, bytes, parent,
			   sessions, bytes);
}

static struct report census_of(int time, int sessions)
{
	AUTO(free) char *json = census_json(7, time, sessions, 2);

	return last_report(json);
}

static char *printed(const struct report *report, enum format format)
{
	char *text;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	cr_assert_eq(report_print(report, format, out), 0);
	fclose(out);
	return text;
}

static void expect_part(const char *text, const char *part)
{
	cr_expect(strstr(text, part), "no '%s' in:\n%s", part, text);
}

Test(census, has_no_verdict_and_keeps_names_as_text)
{
	CLEARED(report) struct report report = census_of(100, 1024);
	AUTO(free) char *text = NULL;
	AUTO(free) char *html = NULL;
	AUTO(free) char *folded = NULL;

	cr_assert_eq(finding_add_holders(report.findings, BY_SIZE), 0);
	text = printed(&report, FORMAT_TEXT);
	html = printed(&report, FORMAT_HTML);
	folded = printed(&report, FORMAT_FOLDED);
	expect_part(text, "HEAP  node (pid 7)\n      live JavaScript heap is 1.0 MiB");
	expect_part(text, "is kept by open, a Map in app.js\n      1.0 MiB: 1,024 Session");
	expect_part(text, "<Session>\\x1b");
	cr_expect(!strstr(text, "verdict") && !strstr(text, "What to do"), "%s", text);
	expect_part(html, "title='open (Map): 1.0 MiB'");
	cr_expect(!strstr(html, "<Session>") && !strchr(html, '\033'));
	cr_expect_str_eq(folded, "node-7;(smaller holders) 4096\n"
				 "node-7;app.js;open (Map);[…] (Session) 1048576\n");
}

Test(leak, leads_with_its_holder)
{
	CLEARED(report) struct report first = census_of(100, 1024), last = census_of(3700, 4096);
	CLEARED(report) struct report report = { 0 };
	struct finding *finding = report_add_finding(&report);
	AUTO(free) char *text = NULL;

	cr_assert_eq(census_compare((struct census[]){ first.findings->heap, last.findings->heap },
				    2, &finding->heap),
		     0);
	cr_assert_eq(finding_add_holders(finding, BY_GROWTH), 0);
	finding->heap.unjudged = false;
	finding->verdict = VERDICT_LEAK;
	finding->kind = KIND_HEAP;
	finding->heap.leads = finding->heap.meets_limit = true;
	finding->bytes = GIB;
	finding->heap.pool_bytes = finding->limit_used_bytes = finding->heap.live_bytes;
	finding->limit_bytes = finding->heap.limit_bytes;
	finding->growth_bytes_per_second = finding->heap.live_bytes_per_second;
	finding->seconds_to_limit = 3000;
	text = printed(&report, FORMAT_TEXT);
	expect_part(text,
		    "live JavaScript heap grows 3.0 MiB/h; now 4.0 MiB of V8's 2.0 GiB limit, "
		    "reached in about 50 min\n\n"
		    "  100% of the growth is kept by open, a Map in app.js\n"
		    "      4.0 MiB, +3.0 MiB/h: 4,096 Session, +3,072 an hour, 1.0 KiB each\n"
		    "      open → […] → Session\n");
	cr_expect(!strstr(text, "What to do"), "%s", text);
}

static struct outcome compare(int later_pid, int later_sessions, int later_parent,
			      const char *format)
{
	AUTO(free) char *before = census_json(7, 100, 2048, 2);
	AUTO(free) char *after = census_json(later_pid, 3700, later_sessions, later_parent);

	return leakd_run("diff", scratch_file("before", before), scratch_file("after", after),
			 "--format", format);
}

Test(diff, gives_gains_losses_and_for_one_process_rates)
{
	const char *restarted = compare(8, 1024, 2, "json").out;

	expect_part(compare(7, 4096, 2, "text").out, "from 2.0 MiB to 4.0 MiB in 1 h, +2.0 MiB/h");
	expect_part(compare(7, 4096, 2, "text").out,
		    "+2.0 MiB       +2,048     4.0 MiB  open (Map)");
	expect_part(compare(8, 1024, 2, "text").out,
		    "-1.0 MiB       -1,024     1.0 MiB  open (Map)");
	expect_part(restarted, "\"path\":\"open\",\"type\":\"Map\",\"bytes\":1048576,"
			       "\"bytes_change\":-1048576");
	cr_expect(!strstr(restarted, "per_second"), "%s", restarted);
}

Test(diff, refuses_a_tree_that_is_none)
{
	struct outcome outcome = compare(7, 1024, 3, "text");

	cr_expect_eq(outcome.status, 1);
	expect_part(outcome.err, "\"heap\" has a value that leakd does not write");
}
