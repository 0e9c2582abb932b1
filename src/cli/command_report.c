#include "cli/cli.h"
#include "cli/fleet.h"
#include "output/fleet.h"
#include "store/store.h"

#include <limits.h>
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

static int print_merged(char *const *paths, size_t count, const struct store_query *query,
			enum format format)
{
	CLEARED(fleet) struct fleet fleet;
	struct error error;
	int result;

	fleet_init(&fleet);
	fleet.selector = (struct selector){ query->name, query->unit, query->pod };
	if (fleet_load(paths, count, &fleet, &error) < 0)
		return failure("%s", error.text);
	result = fleet_print(&fleet, format, stdout);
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
	const struct usage usage = {
		"[OPTION...] [FILE...]",
		"Prints the latest finding for each subject that ever grew "
		"under 'leakd watch', living\n"
		"or dead. Names may be shell patterns. A TIME is an age (2h), "
		"a time of day (14:30) or\n"
		"a date (2025-03-01, 2025-03-01T14:30Z).\n"
		"With FILEs (- for standard input), merges the JSON logs and saved reports of "
		"many\n"
		"hosts instead: one entry for each cause, with its hosts, versions and total rate.",
		options, COUNT(options), INT_MAX
	};
	int first, status = options_parse(&usage, argc, argv, &first);

	if (status != OPTIONS_PARSED)
		return status;
	if (first < argc &&
	    (folder || command_lines || query.all || query.pid || query.since || query.until))
		return usage_error(argv[0],
				   "with files, give only --format, --name, --unit or --pod");
	if (first < argc)
		return print_merged(argv + first, (size_t)(argc - first), &query, format);
	if (query.until > 0 && query.since > query.until)
		return usage_error(argv[0], "--since is later than --until");
	return print_findings(folder, &query, format, command_lines);
}

COMMAND(report, 3, "print what the daemon has found", run);
