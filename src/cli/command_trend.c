#include "cli/cli.h"
#include "import/trend_file.h"
#include "output/report.h"

#include <string.h>

#define DEFAULT_MIN_SPAN 600
#define READ_SIZE (64 * KIB)

/* Unlike file_read(), this takes pipes, and keeps the zero bytes of UTF-16. */
static int read_all(FILE *in, char **bytes, size_t *size)
{
	for (size_t capacity = READ_SIZE;;
	     capacity = MIN(2 * capacity, TREND_FILE_MOST_BYTES + 1)) {
		char *larger = realloc(*bytes, capacity);

		if (!larger)
			return -ENOMEM;
		*bytes = larger;
		*size += fread(larger + *size, 1, capacity - *size, in);
		if (*size > TREND_FILE_MOST_BYTES)
			return -EFBIG;
		if (*size < capacity)
			return ferror(in) ? -errno : 0;
	}
}

static int load(const char *path, const struct trend_file_options *options, struct trend_file *file,
		struct error *error)
{
	bool is_input = strcmp(path, "-") == 0;
	AUTO(fclose) FILE *opened = is_input ? NULL : fopen(path, "re");
	AUTO(free) char *bytes = NULL;
	size_t size = 0;
	int result = is_input || opened ? read_all(opened ?: stdin, &bytes, &size) : -errno;

	if (result == -EFBIG)
		return error_set(error, result,
				 "larger than the limit of %s; export with a longer step",
				 format_bytes(TREND_FILE_MOST_BYTES).text);
	if (result < 0)
		return error_set(error, result, "%s", strerror(-result));
	return trend_file_parse(bytes, size, options, file, error);
}

static int judge(const char *name, const struct trend_file *file,
		 const struct trend_file_options *options, struct report *report)
{
	struct finding *finding = report_add_finding(report);
	const char *series = options->series ?: file->heading;

	if (!finding)
		return -ENOMEM;
	finding->subject.name = series ? text_format("%s in %s", series, name) : strdup(name);
	return finding->subject.name ? trend_file_judge(file, options, finding) : -ENOMEM;
}

static int judge_and_print(const char *path, const struct trend_file_options *options,
			   enum format format, bool fail_on_leak)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	struct report report = { .time = clock_wall_seconds(), .subjects = 1 };
	struct trend_file file = { 0 };
	enum verdict verdict = VERDICT_UNDECIDED;
	struct error error;
	int result;

	if (load(path, options, &file, &error) < 0) {
		log_line("cannot read %s: %s", name, error.text);
		return EXIT_FAILED;
	}
	result = judge(basename(name), &file, options, &report);
	if (result == 0) {
		verdict = report.findings[0].verdict;
		result = report_print(&report, format, stdout);
	}
	trend_file_clear(&file);
	report_clear(&report);
	if (result < 0) {
		log_line("cannot report on %s: %s", name, strerror(-result));
		return EXIT_FAILED;
	}
	if (fail_on_leak && (verdict == VERDICT_LEAK || verdict == VERDICT_UNDECIDED))
		return verdict == VERDICT_LEAK ? EXIT_LEAK : EXIT_UNDECIDED;
	return EXIT_DONE;
}

static int run(int argc, char **argv)
{
	struct trend_file_options options = { .min_span = DEFAULT_MIN_SPAN };
	enum format format = FORMAT_TEXT;
	bool fail_on_leak = false;
	const struct option_spec specs[] = {
		{ "format", &option_format, &format, "text, json, html, pprof or folded" },
		{ "min-span", &option_duration, &options.min_span,
		  "the least history that may be called a leak (10m)" },
		{ "limit", &option_size, &options.limit,
		  "the memory limit, for a forecast; also what 100% is" },
		{ "fail-on-leak", &option_flag, &fail_on_leak,
		  "exit with 3 for a leak, and 4 if undecided" },
		{ "column", &option_text, &options.column,
		  "the size column: part of its heading, or its number" },
		{ "time-column", &option_text, &options.time_column, "the time column, likewise" },
		{ "series", &option_text, &options.series,
		  "read only the rows that have this name in a cell" },
		{ "unit", &option_text, &options.unit,
		  "of sizes that name none: B, KiB, MB, percent..." },
		{ "time-unit", &option_text, &options.time_unit,
		  "of times that are numbers: ms, s, min, h, d..." },
		{ "decimal", &option_text, &options.decimal, "the decimal mark: point or comma" },
		{ "date-order", &option_text, &options.date_order,
		  "of dates such as 01/02/2025: dmy or mdy" },
	};
	const struct usage usage = {
		.synopsis = "FILE [OPTION...]",
		.description = "Judges a CSV file with a time column and a size column, by the "
			       "rules of watch,\n"
			       "as of its last row. FILE may be - for standard input.",
		.options = specs,
		.option_count = COUNT(specs),
		.most_operands = 1,
	};
	struct error error;
	int first, status = options_parse(&usage, argc, argv, &first);

	if (status != OPTIONS_PARSED)
		return status;
	if (first == argc)
		return usage_error("trend", "name a CSV file, or - for standard input");
	if (trend_file_check(&options, &error) < 0)
		return usage_error("trend", "%s", error.text);
	return judge_and_print(argv[first], &options, format, fail_on_leak);
}

COMMAND(trend, 6, "judge a CSV file of sizes over time", run);
