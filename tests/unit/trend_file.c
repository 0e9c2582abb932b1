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
	{ "time,RSS (Ki B)\n,-\n0,5\n600,6\n", 0, 5 * KIB },
	{ "date time rss_kb\n2025-01-31 14:00 5\n2025-01-31 14:10 6\n", START, 5e3 },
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

#define DATE(time) "Fri Jan 31 " time " UTC 2025\n"
#define TOP(time, size)                                                                            \
	"top - " time " up 3 days,  2 users,  load average: 0.1, 0.2, 0.3\n"                       \
	"%Cpu(s):  1.0 us,  2.0 sy,  0.0 ni, 97.0 id,  0.0 wa,  0.0 hi,  0.0 si,  0.0 st\n\n"      \
	"  PID USER  PR  NI  VIRT  RES  SHR S  %CPU  %MEM  TIME+ COMMAND\n"                        \
	"   42 app   20   0  9.1g  " size "  900 S  1.0  2.0  0:01.50 java\n"                      \
	"   43 app   rt   0  5000  700  900 R  1.0  2.0  0:01.50 sh\n\n"
#define DOCKER(size)                                                                               \
	"CONTAINER ID   NAME   CPU %   MEM USAGE / LIMIT   MEM %   NET I/O     BLOCK I/O   PIDS\n" \
	"9f3c2a1b77de   api    0.31%   " size " / 2GiB    2.98%   4kB / 5kB   1MB / 6kB   7\n"
#define PIDSTAT_HEADING "  UID  PID  minflt/s  majflt/s  VSZ  RSS  %MEM  Command\n"
#define KUBECTL "NAME   CPU(cores)   MEMORY(bytes)\n"

/* The first series of each has two samples, ten minutes apart. */
static const struct tool {
	const char *text, *name;
	size_t series;
	double bytes; /* of the first sample */
	struct trend_file_options options;
} tools[] = {
	{ "time,api-1,api-2\n0,5 MiB,1 MiB\n600,6 MiB,2 MiB\n", "api-1 ", 2, 5 * MIB },
	{ "time,rss_kib,request\n0,5,/a\n600,6,/b\n", "rss_kib ", 1, 5 * KIB },
	{ "time,rss_kib,shard\n0,5,a\n1,900,b\n600,6,a\n601,901,b\n", "a ", 2, 5 * KIB },
	{ "time,rss_kib,shard\n0,5,a\n0,5,b\n600,6,a\n600,6,b\n", "a ", 2, 5 * KIB },
	{ "time,rss_kib,pod\n0,5,a\n600,6,a\n1200,6,b\n", "a ", 2, 5 * KIB },
	{ "time,rss_kib,cmdline\n0,5,app hunter2\n600,6,app hunter2\n", "app ", 1, 5 * KIB },
	{ "0 5K app --key hunter2\n600 6K app --key hunter2\n", "app ", 1, 5 * KIB },
	{ "pod,state,time,rss_kib\na,up,0,5\nb,up,0,1\na,slow,600,6\nb,up,600,2\n", "a ", 2,
	  5 * KIB },
	{ "Time,RAM Total,RAM Used,RAM Free\n0,9e9,5e9,4e9\n600,9e9,6e9,3e9\n", "RAM Used ", 1,
	  5e9 },
	{ TOP("14:00:00", "1.5g") TOP("14:10:00", "900000"), "pid 42 java ", 2, 1.5 * GIB },
	{ DATE("14:00:00") " 42 app 20 0 9000 5 900 S 1.0 2.0 0:01.50 java\n" DATE(
		  "14:10:00") " 42 app 20 0 9000 6 900 S 1.0 2.0 0:01.50 java\n",
	  "pid 42 java ", 1, 5 * KIB },
	{ DATE("14:00:00") "app 42 1.0 2.0 9000 5 ? Ssl 10:15 0:01 node --token=hunter2\n" DATE(
		  "14:10:00") "app 42 1.0 2.0 9000 6 ? Rsl 10:15 0:09 node --token=hunter2\n",
	  "pid 42 node ", 1, 5 * KIB },
	{ "1738332000\n PID TIME RSS\n 42 00:00:01 5\n1738332600\n PID TIME RSS\n 42 00:00:09 6\n",
	  "pid 42 ", 1, 5 * KIB },
	{ "%CPU RSS\n 0.0 5\n%CPU RSS\n 100 6\n", "RSS ", 1, 5 * KIB, { .interval = 600 } },
	{ DATE("14:00:00") "5\n" DATE("14:10:00") "6\n", "", 1, 5 * KIB, { .unit = "KiB" } },
	{ "Linux 6.1.0 (host) \t01/31/2025 \t_x86_64_\t(2 CPU)\n\n02:00:00 PM" PIDSTAT_HEADING
	  "02:00:00 PM  0  42  0,50  0,00  9000  5  0,10  redis\n02:10:00 PM  0  42  0,50  0,00  "
	  "9000  6  0,10  redis\n\n"
	  "Average:" PIDSTAT_HEADING "Average:  0  42  0,50  0,00  9000  5  0,10  redis\n",
	  "pid 42 redis ", 1, 5 * KIB },
	{ "#  Time" PIDSTAT_HEADING " 1738332000  0  42  0.5  0.0  9000  5  0.1  redis -p 1\n\n"
	  "#  Time" PIDSTAT_HEADING " 1738332600  0  42  0.5  0.0  9000  6  0.1  redis -p 1\n",
	  "pid 42 redis ", 1, 5 * KIB },
	{ "=== " DATE("14:00:00") DOCKER("5MiB") "=== " DATE("14:10:00") DOCKER("6MiB"), "api ", 1,
	  5 * MIB },
	{ "api,2025-01-31_14:00:00,0.3%,5MiB / 2GiB,0.2%,4kB / "
	  "5kB\napi,2025-01-31_14:10:00,0.3%,6MiB / 2GiB,0.2%,4kB / 5kB\n",
	  "api ", 1, 5 * MIB },
	{ DATE("14:00:00") "api,5MiB\n" DATE("14:10:00") "api,6MiB\n", "api ", 1, 5 * MIB },
	{ DATE("14:00:00") KUBECTL "api 3m 5Mi\ndb 9m 1Gi\n" DATE("14:10:00") KUBECTL
	  "api 4m 6Mi\n",
	  "api ", 2, 5 * MIB },
	{ "2025-01-31 14:00:00 api 3m 5Mi\n2025-01-31 14:10:00 api 4m 6Mi\n", "api ", 1, 5 * MIB },
	{ DATE("14:00:00") "VmRSS:\t 5 kB\n" DATE("14:10:00") "VmRSS:\t 6 kB\n", "VmRSS ", 1,
	  5 * KIB },
	{ DATE("14:00:00") "  total used free\nMem: 9Gi 5Gi 4Gi\n" DATE(
		  "14:10:00") "  total used free\nMem: 9Gi 6Gi 3Gi\n",
	  "Mem: ", 1, 5 * GIB },
	{ "CMDLINE python a.py 1\nMEM 5.0 1738332000.0\nCHLD 0 1.0 1738332000.0\nFUNC f 1 2 3 "
	  "4\nMEM 6.0 1738332600.0\n",
	  "MEM ", 2, 5 * MIB },
	{ "# Elapsed time   CPU (%)     Real (MB)   Virtual (MB)\n   0.000   1.000   5.000   "
	  "90.000\n 600.000   2.000   6.000   90.000\n",
	  "Real (MB) ", 1, 5 * MIB },
	{ "elapsed_time,nproc,cpu,mem_real,mem_virtual\n0.0,1,1.0,5.0,90.0\n600.0,1,2.0,6.0,90.0\n",
	  "mem_real ", 1, 5 * MIB },
	{ "TimeSeries ID,projects/p/1,projects/p/2\nproject_id,p,p\ninstance_id,11,12\n"
	  "Fri Jan 31 2025 15:00:00 GMT+0100 (Central European Standard Time),5e8,undefined\n"
	  "Fri Jan 31 2025 15:10:00 GMT+0100 (Central European Standard Time),6e8,1e8\n",
	  "11 ", 2, 5e8 },
	{ "{'data':{'result':[{'metric':{'job':'k','pod':'a'},'values':[[1738332000,'5e8'],["
	  "1738332600,'6e8']]},"
	  "{'metric':{'pod':'b'},'values':[[1738332000,'1e8']]}]}}",
	  "a k ", 2, 5e8 },
	{ "{'Label':'Used','Datapoints':[{'Timestamp':'2025-01-31T14:10:00Z','Maximum':6,'Unit':'"
	  "Megabytes'},"
	  "{'Timestamp':'2025-01-31T14:00:00Z','Maximum':5,'Unit':'Megabytes'}]}",
	  "Used ", 1, 5e6 },
	{ "{'MetricDataResults':[{'Label':'m','Timestamps':[1738332600,1738332000],'Values':[6e8,"
	  "5e8]}]}",
	  "m ", 1, 5e8 },
	{ "{'timeSeries':[{'resource':{'labels':{'pod_name':'a'}},'points':["
	  "{'interval':{'endTime':'2025-01-31T14:00:00Z'},'value':{'int64Value':'500000000'}},"
	  "{'interval':{'endTime':'2025-01-31T14:10:00Z'},'value':{'doubleValue':6e8}}]}]}",
	  "a ", 1, 5e8 },
};

static const char *const faults[][2] = {
	{ "", "the file is empty" },
	{ "time,bytes\n", "no column holds sizes" },
	{ "time,cpu\n0,1\n60,2\n", "no column holds sizes" },
	{ "%CPU RSS\n0.0 5200\n%CPU RSS\n100 9000\n", "between samples with --interval" },
	{ "time,memory\n0,500\n60,600\n", "too small to be bytes; give --unit" },
	{ "start_time,end_time,bytes\n0,1,5\n", "columns 1 and 2 could both hold the time" },
	{ "time,bytes\n0,1\n60,lots\n120,3\n", "line 3: \"lots\" is not a size" },
	{ "time,bytes,pod\n0,lots,a\n60,2,a\n120,3,a\n", "line 2: \"lots\" is not a size" },
	{ "time,bytes\nnoon,1\n60,2\n120,3\n", "line 2: \"noon\" is not a time" },
	{ "time,bytes\n2025-02-27,1\n2025-02-28,1\n2025-02-30,2\n2025-03-01,3\n",
	  "line 4: \"2025-02-30\" is not a time" },
	{ "time,bytes\n0,1\n60,-2\n", "line 3: \"-2\" is not a size" },
	{ "t,bytes\n0,1\n60,2\n120,3\n0,7\n60,8\n", "name each series in a column" },
	{ "t,bytes\n0,1\n0,90\n60,2\n60,90\n", "name each series in a column" },
	{ "1.7E+12,1\n1.7E+12,2\n1.7E+12,3\n", "export the times in full" },
	{ "0;1.234\n600;1.235\n", "line 1: \"1.234\" can be read in two ways; give --decimal" },
	{ "0;1.5\n600;1,5\n", "line 2: \"1,5\" is not a size, or not written as the others are" },
	{ "01/02/2025,1\n02/02/2025,2\n",
	  "line 1: \"01/02/2025\" can be read in two ways; give --date-order" },
	{ "time,bytes\n0,419,430,400\n60,419,430,400\n", "line 2: more cells than headings" },
	{ "0,1 GiB\n60,900\n", "line 2: \"900\" is not in the same kind of unit" },
	{ "0,1 GiB\n60,9%\n", "line 2: \"9%\" is not in the same kind of unit" },
	{ "45688,1\n45689,2\n", "45688 could be seconds or a spreadsheet's date" },
	{ "1738332000,1\n1738332600000,2\n", "the times span over ten years" },
	{ "time,bytes\n0,1\n60,2\n120,3\n180,\"4\n", "line 5: a quote is never closed" },
	{ "{\"data\":\n", "line 2: not JSON" },
	{ "{\"data\":{\"result\":[{\"value\":[1,\"2\"]}]}}", "range query" },
};

static bool has_two_samples(const struct file_series *series, double bytes)
{
	return series->count == 2 && series->samples[0].size == bytes &&
	       fabs(series->samples[1].time - series->samples[0].time - 600) < 0.01;
}

static void expect_form(const char *bytes, size_t size, const struct form *form)
{
	CLEARED(trend_file) struct trend_file file = { 0 };
	struct trend_file_options options = form->options;
	struct error error = { "misread" };
	int result = trend_file_parse(bytes, size, &options, &file, &error);

	/* The sizes here are short, and most have no unit. */
	if (strstr(error.text, "too small to be bytes")) {
		options.unit = "B";
		result = trend_file_parse(bytes, size, &options, &file, &error);
	}
	cr_expect(result == 0 && file.count == 1 && has_two_samples(file.series, form->bytes) &&
			  fabs(file.series->samples[0].time - form->time) < 0.01,
		  "%s: %s", form->text, error.text);
}

static void expect_fault(const char *bytes, size_t size, const char *message)
{
	CLEARED(trend_file) struct trend_file file = { 0 };
	struct error error = { "accepted" };

	trend_file_parse(bytes, size, &(struct trend_file_options){ 0 }, &file, &error);
	cr_expect(strstr(error.text, message), "\"%s\", not \"%s\"", error.text, message);
}

static char *with_double_quotes(const char *text)
{
	char *copy = strdup(text);

	for (char *quote = copy; (quote = strchr(quote, '\''));)
		*quote = '"';
	return copy;
}

Test(trend_file, reads_every_form)
{
	for (size_t i = 0; i < COUNT(forms); i++)
		expect_form(forms[i].text, strlen(forms[i].text), &forms[i]);
}

Test(trend_file, reads_every_series_that_each_tool_saves)
{
	for (const struct tool *tool = tools; tool < tools + COUNT(tools); tool++) {
		CLEARED(trend_file) struct trend_file file = { 0 };
		AUTO(free) char *text = with_double_quotes(tool->text);
		struct error error = { "" };
		int result = trend_file_parse(text, strlen(text), &tool->options, &file, &error);

		cr_expect(result == 0 && file.count == tool->series &&
				  has_two_samples(file.series, tool->bytes) &&
				  strcmp(file.series->name, tool->name) == 0,
			  "%s: %zu series, from '%s' %s", text, file.count,
			  file.count ? file.series->name : "", error.text);
	}
}

Test(trend_file, reads_utf16)
{
	static const uint16_t text[] = u"\ufeffZeit\tGröße\r\n0\t5\r\n600\t6\r\n";

	expect_form((const char *)text, sizeof(text) - 2, &forms[0]);
}

Test(trend_file, names_the_line_and_the_cause)
{
	for (size_t i = 0; i < COUNT(faults); i++)
		expect_fault(faults[i][0], strlen(faults[i][0]), faults[i][1]);
	expect_fault("PK\3\4\0\0", 6, "not a text file");
}

Test(trend_file, states_its_limits)
{
	AUTO(free) char *text = malloc(MIB);

	expect_fault(memset(text, '7', MIB), MIB, "line 1: past the limit of 256 KiB a row");
	for (size_t i = 1; i < 4000; i += 2)
		text[i] = ',';
	expect_fault(text, 4000, "1,024 columns");
}

static int parse_and_judge(const char *text, const struct trend_file_options *options,
			   struct report *report)
{
	CLEARED(trend_file) struct trend_file file = { 0 };
	struct error error = { "" };
	int result = trend_file_parse(text, strlen(text), options, &file, &error);

	report_clear(report);
	cr_assert((result < 0) == (*error.text != 0), "%s", text);
	if (result == 0)
		cr_assert_eq(trend_file_judge(&file, "file", options, report), 0, "%s", text);
	return result;
}

Test(trend_file, percentages_give_a_forecast_and_no_invented_bytes)
{
	const char *text = "hour,memory_percent_a,memory_percent_b\n0,7,10\n1,7,15\n2,7,20\n3,7,"
			   "25\n4,7,30\n5,7,35\n6,7,40\n7,7,45\n8,7,50\n";
	struct trend_file_options options = { .min_span = 600 };
	CLEARED(report) struct report report = { 0 };
	const struct finding *worst;

	cr_assert(parse_and_judge(text, &options, &report) == 0 && report.finding_count == 2);
	worst = report.findings;
	cr_expect_str_eq(worst->subject.name, "memory_percent_b in file");
	cr_expect(worst->verdict == VERDICT_LEAK && !worst->bytes &&
		  isnan(worst->growth_bytes_per_second));
	cr_expect_float_eq(worst->seconds_to_limit, 36000, 1);
	options.limit = 4 * GIB;
	cr_assert_eq(parse_and_judge(text, &options, &report), 0);
	cr_expect_eq(report.findings->bytes, 2 * GIB);
}

Test(trend_file, damaged_files_are_judged_or_explained)
{
	static const char letters[] = "\n\",;. :-/0917eE%\xff";
	int judged = 0;

	for (uint64_t i = 0; i < 2000; i++) {
		AUTO(free)
		char *text = with_double_quotes(i % 2 ? forms[i / 2 % COUNT(forms)].text
						      : tools[i / 2 % COUNT(tools)].text);
		CLEARED(report) struct report report = { 0 };

		for (uint64_t j = 0; j <= i % 3; j++)
			text[hash_word(4 * i + j) % strlen(text)] =
				letters[hash_word(~(4 * i + j)) % strlen(letters)];
		judged += parse_and_judge(text, &(struct trend_file_options){ .unit = "MiB" },
					  &report) == 0;
	}
	cr_expect(judged > 200 && judged < 1900, "%d", judged);
}
