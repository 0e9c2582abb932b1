#include "import/trend_file.h"

#include <criterion/criterion.h>
#include <math.h>
#include <string.h>

#define START 1738332000.0 /* 2025-01-31 14:00:00 UTC */

/* Each has two samples, ten minutes apart. */
static const struct form {
	const char *text;
	double time, bytes; /* of the first */
	struct trend_file_options options;
} forms[] = {
	{ "time,bytes\n0,5\n600,6", 0, 5 },
	{ "0 5\n600\t6\n", 0, 5 },
	{ "# time rss_kib\n0 5\n# restarted\n600 6\n", 0, 5 * KIB },
	{ "\ufeff\"Time\",\"rss{pod=\"a\",node=\"b\"}\"\r\n2025-01-31 14:00:00,1.5 "
	  "GiB\r\n2025-01-31 14:10:00,2 GiB\r\n",
	  START, 1.5 * GIB },
	{ "sep=;\nSeries;Time;Value\na;2025-01-31T15:00:00+01:00;7\na;2025-01-31T14:10:00.000Z;8\n",
	  START, 7 },
	{ "Id,m1\nStatusCode,Complete\nMessages,\nLabel,mem_used\n2025/01/31 "
	  "14:10:00,4.3E8\n2025/01/31 14:00:00,4.2E8\n",
	  START, 4.2e8 },
	{ "DATAPOINTS\t9.0\t2025-01-31T14:10:00Z\tMegabytes\nDATAPOINTS\t8.0\t2025-01-31T14:00:"
	  "00Z\tMegabytes\n",
	  START, 8e6 },
	{ "Report\nExported,2025-02-01\nRows,2\n\nwhen,heapUsedMiB\n1738332000000,3\n1738332300000,"
	  "null\n1738332600000,4\nTotal,7\n",
	  START, 3 * MIB },
	{ "Datum;Uhrzeit;RSS (MB)\r31.01.2025;14:00;1.200,5\r31.01.2025;14:10;1.300,5\r", START,
	  1200.5e6 },
	{ "t|size\n1/31/25 2:00 PM|1 234 567\n1/31/25 2:10 PM|1\u00a0234\u00a0568\n", START,
	  1234567 },
	{ "\"Jan 31, 2025 @ 14:00:00.000\",\"1,234\"\n\"Jan 31, 2025 @ 14:10:00.000\",\"1,235\"\n",
	  START, 1234 },
	{ "Fri Jan 31 09:00:00 EST 2025;512Mi\nFri, 31 Jan 2025 14:10:00 GMT;1Gi\n", START,
	  512 * MIB },
	{ "20250131T140000Z,1\n20250131141000,2\n", START, 1 },
	{ "23:55:00,1\n00:05:00,2\n", 86100, 1 },
	{ "Date,Bytes\n45688.583333333,1\n45688.590277778,2\n", START, 1 },
	{ "rss,elapsed_minutes\n5,0\n6,10\n", 0, 5 },
	{ "time,size\ns,KiB\n0,5\n600,6\n", 0, 5 * KIB },
	{ ",ts,pid,memory_limit,memory,cpu\n0,1738332000000000000,7,99,5,1\n1,1738332600000000000,"
	  "7,99,6,1\n",
	  START, 5 },
	{ "time,api-1,api-2\n0,1,5\n600,2,6\n", 0, 5e3, { .column = "-2", .unit = "kB" } },
	{ "a,b,c\n1,0,5\n2,10,6\n",
	  0,
	  5,
	  { .column = "3", .time_column = "b", .time_unit = "min" } },
	{ "pod,time,rss\na,0,1\nb,0,5\na,600,2\nb,600,6\n", 0, 5, { .series = "b" } },
	{ "0;1.234\n600;1.235\n", 0, 1234, { .decimal = "comma" } },
	{ "01/02/2025 14:00,1\n01/02/2025 14:10,2\n", START + 86400, 1, { .date_order = "dmy" } },
	{ "01/02/2025 23:55,1\n02/02/2025 00:05,2\n", START + 86400 + 35700, 1 },
};

static const struct {
	const char *text, *message;
} faults[] = {
	{ "", "the file is empty" },
	{ "time,bytes\n", "line 2: expected a time and a size" },
	{ "time,bytes\n0,1\n60,lots\n120,3\n", "line 3: \"lots\" is not a size" },
	{ "time,bytes,pod\n0,lots,a\n60,2,a\n120,3,a\n", "line 2: \"lots\" is not a size" },
	{ "time,bytes\nnoon,1\n60,2\n120,3\n", "line 2: \"noon\" is not a time" },
	{ "time,bytes\n2025-02-27,1\n2025-02-28,1\n2025-02-30,2\n2025-03-01,3\n",
	  "line 4: \"2025-02-30\" is not a time" },
	{ "time,bytes\n0,1\n60,-2\n", "line 3: \"-2\" is no amount" },
	{ "time,api-1,api-2\n0,1,5\n", "line 1: 2 columns could hold the size (2 \"api-1\", 3 "
				       "\"api-2\"); pick one with --column" },
	{ "pod,time,rss\na,0,1\nb,0,5\n", "line 3: the same time as line 2, for another series" },
	{ "0,1\n60,2\n120,3\n0,7\n60,8\n", "line 4: the same time as line 1, with another size" },
	{ "1.7E+12,1\n1.7E+12,2\n1.7E+12,3\n", "export the times in full" },
	{ "0;1.234\n600;1.235\n", "line 1: \"1.234\" can be read in two ways; give --decimal" },
	{ "0;1.5\n600;1,5\n", "line 2: \"1,5\" is not written the same way as \"1.5\" on line 1" },
	{ "01/02/2025,1\n02/02/2025,2\n",
	  "line 1: \"01/02/2025\" can be read in two ways; give --date-order" },
	{ "time,bytes\n0,419,430,400\n60,419,430,400\n", "line 2: 4 cells under 2 headings" },
	{ "0,1 GiB\n60,900\n", "line 2: \"900\" has no unit" },
	{ "0,1 GiB\n60,9%\n", "line 2: \"9%\" mixes percentages" },
	{ "45688,1\n45689,2\n", "line 1: 45688 could be seconds or a spreadsheet's date" },
	{ "1738332000,1\n1738332600000,2\n", "line 2: the time is over ten years" },
	{ "time,bytes\n0,1\n60,2\n120,3\n180,\"4\n", "line 5: a quote is never closed" },
};

static void expect_form(const char *bytes, size_t size, const struct form *form)
{
	struct trend_file file;
	struct error error;

	if (trend_file_parse(bytes, size, &form->options, &file, &error) < 0) {
		cr_expect_fail("%s: %s", form->text, error.text);
		return;
	}
	cr_expect(file.count == 2 && fabs(file.samples[0].time - form->time) < 0.01 &&
			  fabs(file.samples[1].time - form->time - 600) < 0.01 &&
			  file.samples[0].bytes == form->bytes,
		  "%s: %zu rows, from %f, %f", form->text, file.count, file.samples[0].time,
		  file.samples[0].bytes);
	trend_file_clear(&file);
}

static void expect_fault(const char *bytes, size_t size, const char *message)
{
	struct trend_file file;
	struct error error = { "accepted" };

	if (trend_file_parse(bytes, size, &(struct trend_file_options){ 0 }, &file, &error) == 0)
		trend_file_clear(&file);
	cr_expect(strstr(error.text, message), "\"%s\", not \"%s\"", error.text, message);
}

Test(trend_file, reads_every_form)
{
	for (size_t i = 0; i < COUNT(forms); i++)
		expect_form(forms[i].text, strlen(forms[i].text), &forms[i]);
}

Test(trend_file, reads_utf16)
{
	static const uint16_t text[] = u"\ufeffZeit\tGröße\r\n0\t5\r\n600\t6\r\n";

	expect_form((const char *)text, sizeof(text) - 2, &forms[0]);
}

Test(trend_file, names_the_line_and_the_cause)
{
	for (size_t i = 0; i < COUNT(faults); i++)
		expect_fault(faults[i].text, strlen(faults[i].text), faults[i].message);
	expect_fault("PK\3\4\0\0", 6, "not a text file");
}

Test(trend_file, states_its_limits)
{
	AUTO(free) char *text = malloc(MIB);

	expect_fault(memset(text, ',', MIB), MIB, "line 1: more than the limit of 1024 columns");
	expect_fault(memset(text, '7', MIB), MIB, "line 1: longer than the limit of 256 KiB");
}

static int parse_and_judge(const char *text, const struct trend_file_options *options,
			   struct finding *finding)
{
	struct trend_file file;
	struct error error = { "" };
	int result = trend_file_parse(text, strlen(text), options, &file, &error);

	finding_init(finding);
	cr_assert((result < 0) == (*error.text != 0), "%s", text);
	if (result < 0)
		return result;
	cr_assert_eq(trend_file_judge(&file, options, finding), 0, "%s", text);
	trend_file_clear(&file);
	return 0;
}

Test(trend_file, percentages_give_a_forecast_and_no_invented_bytes)
{
	const char *text =
		"hour,MemoryUtilization\n0,10\n1,15\n2,20\n3,25\n4,30\n5,35\n6,40\n7,45\n8,50\n";
	struct trend_file_options options = { .min_span = 600 };
	struct finding finding;

	cr_assert_eq(parse_and_judge(text, &options, &finding), 0);
	cr_expect(finding.verdict == VERDICT_LEAK && !finding.bytes &&
		  isnan(finding.growth_bytes_per_second));
	cr_expect_float_eq(finding.seconds_to_limit, 36000, 1);
	finding_clear(&finding);
	options.limit = 4 * GIB;
	cr_assert_eq(parse_and_judge(text, &options, &finding), 0);
	cr_expect_eq(finding.bytes, 2 * GIB);
	finding_clear(&finding);
}

Test(trend_file, damaged_files_are_judged_or_explained)
{
	static const char letters[] = "\n\",;. :-/0917eE%\xff";
	int judged = 0;

	for (uint64_t i = 0; i < 3000; i++) {
		const struct form *form = &forms[i % COUNT(forms)];
		AUTO(free) char *text = strdup(form->text);
		struct finding finding;

		for (uint64_t j = 0; j <= i % 3; j++)
			text[hash_word(4 * i + j) % strlen(text)] =
				letters[hash_word(~(4 * i + j)) % strlen(letters)];
		judged += parse_and_judge(text, &form->options, &finding) == 0;
		finding_clear(&finding);
	}
	cr_expect(judged > 300 && judged < 2900, "%d", judged);
}
