/* The kinds of value that options take. */
#include "cli/cli.h"
#include "output/report.h"

#include <limits.h>
#include <string.h>

#define UNUSED __attribute__((unused))

static int set_flag(const char *text, void *value, UNUSED struct error *error)
{
	bool on = strcmp(text, "true") == 0;

	if (!on && strcmp(text, "false") != 0)
		return -EINVAL;
	*(bool *)value = on;
	return 0;
}

static int set_text(const char *text, void *value, UNUSED struct error *error)
{
	if (!text[0])
		return -EINVAL;
	*(const char **)value = text;
	return 0;
}

static int set_pid(const char *text, void *value, UNUSED struct error *error)
{
	uint64_t number;
	int result = parse_count(text, &number);

	if (result < 0)
		return result;
	if (number == 0 || number > INT_MAX)
		return -ERANGE;
	*(pid_t *)value = (pid_t)number;
	return 0;
}

static int set_count(const char *text, void *value, UNUSED struct error *error)
{
	return parse_count(text, value);
}

static int set_size(const char *text, void *value, UNUSED struct error *error)
{
	return parse_size(text, value);
}

static int set_duration(const char *text, void *value, UNUSED struct error *error)
{
	double seconds;
	int result = parse_duration(text, &seconds);

	if (result < 0)
		return result;
	if (seconds < 0.001)
		return -ERANGE;
	*(double *)value = seconds;
	return 0;
}

static int set_percent(const char *text, void *value, UNUSED struct error *error)
{
	return parse_percent(text, value);
}

static int set_format(const char *text, void *value, struct error *error)
{
	int result = format_parse(text, value);

	if (result == 0 && *(enum format *)value == FORMAT_PPROF && isatty(STDOUT_FILENO))
		return error_set(error, -EINVAL, "pprof is binary: redirect the output to a file");
	return result;
}

const struct option_type option_flag = { NULL, "true or false", set_flag };
const struct option_type option_text = { "TEXT", "some text", set_text };
const struct option_type option_path = { "PATH", "a path", set_text };
const struct option_type option_pid = { "PID", "a process id", set_pid };
const struct option_type option_count = { "N", "a whole number", set_count };
const struct option_type option_size = { "SIZE", "a size such as 512, 4K or 16M", set_size };
const struct option_type option_duration = {
	"D", "a duration from 1ms to 3650d, such as 500ms, 30s, 10m, 2h or 7d", set_duration
};
const struct option_type option_percent = { "PERCENT", "a percentage above 0 and up to 100",
					    set_percent };
const struct option_type option_format = { "F", "text, json, html, pprof or folded", set_format,
					   true };
