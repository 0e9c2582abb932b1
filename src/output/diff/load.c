/* Saved reports: one a line as leakd writes them, or spread over lines as jq does. */
#include "output/diff/diff.h"

#include <string.h>

#define LARGEST_FILE (64 * MIB)
#define BLANKS " \t\r\n"

static size_t lines_before(const char *text, const char *end)
{
	size_t count = 0;

	for (; text < end; text++)
		count += *text == '\n';
	return count;
}

static int parse_last(const char *path, const char *text, struct report *report,
		      struct error *error)
{
	AUTO(json_decref) json_t *last = NULL;
	const char *next = text + (text_starts_with(text, "\xef\xbb\xbf") ? 3 : 0);
	const char *end = text + strlen(text);
	struct error cause;
	int result;

	for (next += strspn(next, BLANKS); next < end; next += strspn(next, BLANKS)) {
		json_error_t problem;

		json_decref(last);
		last = json_loadb(next, (size_t)(end - next), JSON_DISABLE_EOF_CHECK, &problem);
		if (!last)
			return error_set(error, -EINVAL,
					 "%s:%zu: not JSON: %s; save a report with --format json",
					 path,
					 lines_before(text, next) + (size_t)MAX(problem.line, 1),
					 problem.text);
		next += problem.position;
	}
	if (!last)
		return error_set(error, -EINVAL, "%s holds no report; save one with --format json",
				 path);
	result = report_from_json(last, report, &cause);
	return result < 0 ? error_set(error, result, "%s: %s", path, cause.text) : 0;
}

int diff_load(const char *path, struct report *report, struct error *error)
{
	AUTO(free) char *text = NULL;
	int result = file_read(&text, LARGEST_FILE, "%s", strcmp(path, "-") ? path : "/dev/stdin");

	if (result == -EFBIG)
		return error_set(error, result,
				 "%s is over 64 MiB; keep its last report with 'tail -n 1'", path);
	if (result < 0)
		return error_set(error, result, "cannot read %s: %s", path, strerror(-result));
	return parse_last(path, text, report, error);
}
