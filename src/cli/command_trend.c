#include "cli/cli.h"
#include "import/cell.h"
#include "import/trend_file.h"
#include "output/report.h"

#include <string.h>

#define DEFAULT_MIN_SPAN 600
#define LARGEST_FILE (64 * MIB)

/* Unlike file_read(), this keeps the zero bytes of UTF-16. Pages that are not read into cost
 * nothing. */
static int load(const char *path, const struct trend_file_options *options, struct trend_file *file,
		struct error *error)
{
	AUTO(free) char *bytes = malloc(LARGEST_FILE + 1);
	AUTO(fclose)
	FILE *in = strcmp(path, "-") == 0 ? fdopen(dup(STDIN_FILENO), "r") : fopen(path, "re");
	size_t size = in && bytes ? fread(bytes, 1, LARGEST_FILE + 1, in) : 0;

	if (!in || !bytes || ferror(in))
		return error_set(error, -EIO, "%s", strerror(errno));
	if (size > LARGEST_FILE)
		return error_set(error, -EFBIG,
				 "larger than the limit of 64 MiB; export with a longer step");
	return trend_file_parse(bytes, size, options, file, error);
}

static int judge_and_print(const char *path, const struct trend_file_options *options,
			   enum format format, bool fail_on_leak)
{
	const char *name = strcmp(path, "-") == 0 ? "standard input" : path;
	CLEARED(report) struct report report = { .time = clock_wall_seconds() };
	CLEARED(trend_file) struct trend_file file = { 0 };
	struct error error;
	int result;

	if (load(path, options, &file, &error) < 0)
		return failure("cannot read %s: %s", name, error.text);
	result = trend_file_judge(&file, basename(name), options, &report);
	result = result ?: report_print(&report, format, stdout);
	if (result < 0)
		return failure("cannot report on %s: %s", name, strerror(-result));
	return fail_on_leak ? status_of_report(&report) : EXIT_DONE;
}

static int set_size_unit(const char *text, void *value, struct error *error)
{
	struct unit unit;

	return cell_unit(text, &unit) && unit.dimension != DIMENSION_SECONDS
		       ? option_text.parse(text, value, error)
		       : -EINVAL;
}

static const struct option_type unit_type = { "UNIT", "a unit such as B, KiB, MB, percent or ratio",
					      set_size_unit };
static const struct option_type time_unit_type = { "UNIT", "ns, us, ms, s, min, h or d", NULL,
						   CHOICE_AS_TEXT };
static const struct option_type decimal_type = { "MARK", "point or comma", NULL, CHOICE_AS_TEXT };
static const struct option_type order_type = { "ORDER", "dmy or mdy", NULL, CHOICE_AS_TEXT };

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
		  "judge only this column: part of its heading, or its number" },
		{ "time-column", &option_text, &options.time_column, "the time column, likewise" },
		{ "interval", &option_duration, &options.interval,
		  "the time between samples that have no times" },
		{ "series", &option_text, &options.series,
		  "read only the rows that have this name in a cell" },
		{ "unit", &unit_type, &options.unit,
		  "of sizes that name none: B, KiB, MB, percent..." },
		{ "time-unit", &time_unit_type, &options.time_unit,
		  "of times that are numbers: ms, s, min, h, d..." },
		{ "decimal", &decimal_type, &options.decimal, "the decimal mark: point or comma" },
		{ "date-order", &order_type, &options.date_order,
		  "of dates such as 01/02/2025: dmy or mdy" },
	};
	const struct usage usage = {
		.synopsis = "FILE [OPTION...]",
		.description = "Judges each series of sizes in a file by the rules of watch, worst "
			       "first. It reads CSV,\n"
			       "the JSON of Prometheus and CloudWatch, and logs of ps, top, "
			       "pidstat, docker stats,\n"
			       "kubectl top, mprof and psrecord. FILE may be - for standard input.",
		.options = specs,
		.option_count = COUNT(specs),
		.most_operands = 1,
	};
	int first, status = options_parse(&usage, argc, argv, &first);

	if (status != OPTIONS_PARSED)
		return status;
	if (first == argc)
		return usage_error("trend", "name a file, or - for standard input");
	return judge_and_print(argv[first], &options, format, fail_on_leak);
}

COMMAND(trend, 6, "judge a file of sizes over time", run);
