/* The kinds of value that options take. */
#include "cli/cli.h"
#include "output/report.h"

#include <limits.h>
#include <string.h>

#define UNUSED __attribute__((unused))

static int set_flag(const char *text, void *value, UNUSED struct error *error)
{
	static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };
	size_t index = 0;

	while (index < COUNT(words) && strcasecmp(text, words[index]) != 0)
		index++;
	*(bool *)value = index % 2;
	return index < COUNT(words) ? 0 : -EINVAL;
}

static int set_text(const char *text, void *value, UNUSED struct error *error)
{
	*(const char **)value = text;
	return text[0] ? 0 : -EINVAL;
}

static int set_pid(const char *text, void *value, UNUSED struct error *error)
{
	uint64_t number = 0;
	int result = parse_count(text, &number);

	*(pid_t *)value = (pid_t)number;
	return result == 0 && (number == 0 || number > INT_MAX) ? -ERANGE : result;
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
	int result = parse_duration(text, value);

	return result == 0 && *(double *)value < 0.001 ? -ERANGE : result;
}

static int set_percent(const char *text, void *value, UNUSED struct error *error)
{
	return parse_percent(text, value);
}

static int check_format(UNUSED const char *text, void *value, struct error *error)
{
	if (*(enum format *)value == FORMAT_PPROF && isatty(STDOUT_FILENO))
		return error_set(error, -EINVAL, "pprof is binary: redirect the output to a file");
	return 0;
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
const struct option_type option_format = { "F", "text, json, html, pprof or folded", check_format,
					   CHOICE_AS_ENUM };
const struct option_type option_text_or_json = { "F", "text or json", NULL, CHOICE_AS_ENUM };
