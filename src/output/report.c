/* The table of formats. */
#include "output/formats.h"
#include "output/heap/print.h"
#include "output/json.h"

int json_write_line(const json_t *json, FILE *out)
{
	if (!json)
		return -ENOMEM;
	if (json_dumpf(json, out, JSON_FLAGS) < 0 && !ferror(out))
		return -ENOMEM;
	fputc('\n', out);
	return 0;
}

static int json_write(const struct report *report, FILE *out)
{
	AUTO(json_decref) json_t *json = json_of_report(report);

	return json_write_line(json, out);
}

int stream_finish(FILE *out, int result)
{
	if (fflush(out) != 0 || ferror(out))
		return errno ? -errno : -EIO;
	return result;
}

static int (*const writers[])(const struct report *report, FILE *out) = {
	[FORMAT_TEXT] = text_write,   [FORMAT_JSON] = json_write,     [FORMAT_HTML] = html_write,
	[FORMAT_PPROF] = pprof_write, [FORMAT_FOLDED] = folded_write,
};

bool format_repeats(enum format format)
{
	return format == FORMAT_TEXT || format == FORMAT_JSON;
}

void report_drop_command_lines(struct report *report)
{
	for (size_t i = 0; i < report->finding_count; i++)
		free(TAKE(report->findings[i].subject.command_line));
}

int report_print(const struct report *report, enum format format, FILE *out)
{
	CLEARED(report) struct report clean = { 0 };
	int result = format < COUNT(writers) ? report_copy_clean(report, &clean) : -EINVAL;

	if (result == 0 && (format == FORMAT_PPROF || format == FORMAT_FOLDED))
		result = report_put_paths_for_sites(&clean);
	if (result < 0)
		return result;
	clearerr(out);
	errno = 0;
	return stream_finish(out, writers[format](&clean, out));
}
