#include "import/formats.h"

#include <csv.h>
#include <jansson.h>
#include <string.h>

#define PS_WORDS "(PID|USER|%CPU|%MEM|VSZ|COMMAND|CMD)"
#define STATE " +[RSDIZT][^ ]* "
#define LONGEST_LABEL 63 /* longer ones are ids and images, which name nothing to a person */
#define LARGEST_TABLE (256 * MIB)

static const struct file_format formats[] = {
	/* top; ps and pidstat; then top and ps aux through grep */
	{ "PID .* RES( |$)", NULL, "RES", "KiB" },
	{ PS_WORDS "( .*)? RSS( |$)|RSS( .*)? " PS_WORDS "|^ *RSS$", NULL, "RSS", "KiB" },
	{ "[0-9] [^ ]+ +(-?[0-9]+|rt) +-?[0-9]+( +[0-9.,]+[mgt]?){3}" STATE,
	  "PID USER PR NI VIRT RES SHR S %CPU %MEM TIME+ COMMAND", "RES", "KiB" },
	{ "[0-9]( +[0-9]+[.,]?[0-9]?){4} +[^ ]+" STATE "+[^ ]+ +[0-9]+:[0-9]{2} ",
	  "USER PID %CPU %MEM VSZ RSS TTY STAT START TIME COMMAND", "RSS", "KiB" },
	/* /proc/PID/status, whose kB are KiB; mprof and psrecord, whose MB are MiB */
	{ "VmRSS:[ \t]+[0-9]+ kB", "status VmRSS", "VmRSS", "KiB" },
	{ "^(MEM|CHLD [0-9]+) [0-9.]+ [0-9.]+$", "name size time", "size", "MiB" },
	{ "^# Elapsed time .* Real \\(MB\\)|^elapsed_time,.*,mem_real,", .unit = "MiB" },
	/* free, whose headings leave out the first column; Cloud Monitoring */
	{ "^(Mem|Swap): +[0-9]", "name total used", "used" },
	{ "^\"?TimeSeries ID", .is_stacked = true },
	{ "" },
};

/* Paths in JSON. "*" is each point of a series in turn, and "|" gives another path to try. */
static const struct system {
	const char *series, *labels, *time, *size, *unit;
} systems[] = {
	/* Prometheus; CloudWatch's get-metric-data and get-metric-statistics; Cloud Monitoring */
	{ "data.result|result", "metric", "values.*.0", "values.*.1" },
	{ "MetricDataResults", "Label", "Timestamps.*", "Values.*" },
	{ "", "Label", "Datapoints.*.Timestamp",
	  "Datapoints.*.Average|Datapoints.*.Maximum|Datapoints.*.Minimum|Datapoints.*.Sum",
	  "Datapoints.*.Unit" },
	{ "timeSeries", "resource.labels", "points.*.interval.endTime",
	  "points.*.value.int64Value|points.*.value.doubleValue" },
};

const struct file_format *file_format_find(const char *text, regex_t *mark)
{
	for (const struct file_format *format = formats;; format++) {
		if (regcomp(mark, format->mark, REG_EXTENDED | REG_NEWLINE | REG_NOSUB) != 0)
			return NULL;
		if (!*format->mark || regexec(mark, text, 0, NULL, 0) == 0)
			return format;
		regfree(mark);
	}
}

static json_t *follow(json_t *root, const char *path, size_t point)
{
	json_t *json = path ? root : NULL;

	for (size_t length; path && (length = strcspn(path, ".|")); path += *path == '.') {
		size_t index = *path == '*' ? point : (size_t)(*path - '0');

		json = json_array_get(json, index) ?: json_object_getn(json, path, length);
		path += length;
	}
	return !json && path && *path ? follow(root, path + 1, point) : json;
}

/* The pod first, since a long name is cut when it is shown. */
static void name_series(json_t *labels, char *name, size_t size)
{
	json_t *pod = follow(labels, "pod|pod_name", 0) ?: labels, *label;
	const char *key;

	snprintf(name, size, "%s", json_string_value(pod) ?: "");
	json_object_foreach(labels, key,
			    label) if (label != pod && json_string_length(label) <= LONGEST_LABEL)
		snprintf(name + strlen(name), size - strlen(name), " %s",
			 json_string_value(label) ?: "");
}

static void print_series(const struct system *system, json_t *series, FILE *out)
{
	char name[512];

	name_series(follow(series, system->labels, 0), name, sizeof(name));
	for (size_t point = 0; follow(series, system->time, point); point++) {
		const char *const paths[] = { system->time, system->size, system->unit };

		for (size_t i = 0; i < COUNT(paths); i++) {
			const json_t *cell = follow(series, paths[i], point);

			if (json_is_number(cell))
				fprintf(out, "%.16g", json_number_value(cell));
			else if (json_is_string(cell))
				csv_fwrite(out, json_string_value(cell), json_string_length(cell));
			fputc(',', out);
		}
		csv_fwrite(out, name, ftell(out) < (long)LARGEST_TABLE ? strlen(name) : 0);
		fputc('\n', out);
	}
}

int json_to_table(const char *text, char **table, struct error *error)
{
	json_error_t problem;
	json_auto_t *root = json_loads(text, JSON_DECODE_INT_AS_REAL, &problem);
	size_t size;
	FILE *out = root ? open_memstream(table, &size) : NULL;

	if (!out)
		return error_set(error, -EINVAL, "line %d: not JSON: %s", problem.line,
				 problem.text);
	fputs("time,size,unit,name\n", out);
	for (const struct system *system = systems; system < systems + COUNT(systems); system++) {
		json_t *found = follow(root, system->series, 0);

		for (size_t i = 0; i < MAX(json_array_size(found), 1); i++)
			print_series(system, json_array_get(found, i) ?: found, out);
	}
	if (fclose(out) != 0 || size >= LARGEST_TABLE)
		return error_set(error, -EFBIG, "it has too many points; use a longer step");
	if (strchr(*table, '\n')[1])
		return 0;
	return error_set(error, -EINVAL,
			 "this JSON has no sizes over time; save the answer to a "
			 "range query of Prometheus, CloudWatch or Cloud Monitoring");
}
