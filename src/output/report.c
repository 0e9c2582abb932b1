/* The table of formats. */
#include "output/formats.h"
#include "output/heap/print.h"
#include "output/json.h"

#include <string.h>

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

static const struct {
	const char *name;
	int (*write)(const struct report *report, FILE *out);
} formats[] = {
	[FORMAT_TEXT] = { "text", text_write },	      [FORMAT_JSON] = { "json", json_write },
	[FORMAT_HTML] = { "html", html_write },	      [FORMAT_PPROF] = { "pprof", pprof_write },
	[FORMAT_FOLDED] = { "folded", folded_write },
};

int format_parse(const char *name, enum format *format)
{
	for (size_t i = 0; i < COUNT(formats); i++) {
		if (strcmp(formats[i].name, name) == 0) {
			*format = (enum format)i;
			return 0;
		}
	}
	return -EINVAL;
}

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
	int result = format < COUNT(formats) ? report_copy_clean(report, &clean) : -EINVAL;

	if (result == 0 && (format == FORMAT_PPROF || format == FORMAT_FOLDED))
		result = report_put_paths_for_sites(&clean);
	if (result < 0)
		return result;
	clearerr(out);
	errno = 0;
	return stream_finish(out, formats[format].write(&clean, out));
}
