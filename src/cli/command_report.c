#include "cli/cli.h"
#include "output/report.h"
#include "store/store.h"

#include <string.h>

#define STALE_SECONDS 600

static int set_time(const char *text, void *value, struct error *error)
{
	(void)error;
	return store_parse_time(text, clock_wall_seconds(), value);
}

static const struct option_type option_time = { "TIME", STORE_TIME_EXPECTED, set_time };

static int print_findings(const char *folder, const struct store_query *query, enum format format,
			  bool command_lines)
{
	AUTO(store_close) struct store *store = NULL;
	AUTO(free) char *configured = state_folder(folder);
	CLEARED(report) struct report report = { 0 };
	struct error error;
	double age;
	int result;

	if (store_open_reader(configured, &store, &error) < 0 ||
	    store_read(store, query, &report, &error) < 0)
		return failure("%s", error.text);
	if (report.finding_count == 0 && (query->pid || query->name || query->unit || query->pod))
		REMARK(&report.notes, "nothing_fits_filters", query->all);
	age = clock_wall_seconds() - report.time;
	if (query->until == 0 && age > STALE_SECONDS)
		REMARK(&report.notes, "store_is_stale", age);
	/* Ages count from now, whether or not the daemon still runs. */
	if (query->until == 0 && age > 0)
		report.time += age;
	if (!command_lines)
		report_drop_command_lines(&report);
	result = report_print(&report, format, stdout);
	return result < 0 ? failure("cannot write the report: %s", strerror(-result)) : EXIT_DONE;
}

static int run(int argc, char **argv)
{
	struct store_query query = { 0 };
	enum format format = FORMAT_TEXT;
	const char *folder = NULL;
	bool command_lines = false;
	const struct option_spec options[] = {
		{ "state-dir", &option_path, &folder, "the daemon's folder (/var/lib/leakd)" },
		{ "all", &option_flag, &query.all, "also list the subjects that never grew", 'a' },
		{ "format", &option_format, &format, "text, json, html, pprof or folded" },
		{ "show-command-lines", &option_flag, &command_lines,
		  "include command lines in JSON; they may hold secrets" },
		{ "pid", &option_pid, &query.pid, "only this process", 'p' },
		{ "name", &option_text, &query.name, "only this program, script or container" },
		{ "unit", &option_text, &query.unit, "only this systemd unit" },
		{ "pod", &option_text, &query.pod, "only this POD or NAMESPACE/POD" },
		{ "since", &option_time, &query.since, "leave out what had ended by this time" },
		{ "until", &option_time, &query.until, "the findings as they stood at this time" },
	};
	const struct usage usage = { "[OPTION...]",
				     "Prints the latest finding for each subject that ever grew "
				     "under 'leakd watch', living\n"
				     "or dead. Names may be shell patterns. A TIME is an age (2h), "
				     "a time of day (14:30) or\n"
				     "a date (2025-03-01, 2025-03-01T14:30Z).",
				     options, COUNT(options) };
	int status = options_parse(&usage, argc, argv, NULL);

	if (status != OPTIONS_PARSED)
		return status;
	if (query.until > 0 && query.since > query.until)
		return usage_error(argv[0], "--since is later than --until");
	return print_findings(folder, &query, format, command_lines);
}

COMMAND(report, 3, "print what the daemon has found", run);
