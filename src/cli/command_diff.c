#include "cli/cli.h"
#include "cli/fleet.h"
#include "output/diff/diff.h"
#include "output/heap/diff.h"
#include "output/phrase.h"
#include "store/store.h"
#include "survey/survey.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>
#include <sys/stat.h>

#define RUN_PREFIX "run:"
#define VERSION_PREFIX "version:"

struct request {
	const char *folder;
	struct selector selector;
	enum format format;
	bool fail_on_leak, list_runs;
	struct store *store; /* opened when it is first needed */
	struct store_run *runs;
	size_t run_count;
	char **files; /* in which to find versions; with none, they are the store's */
	size_t file_count;
	struct fleet fleet; /* read when it is first needed */
};

static void request_clear(struct request *request)
{
	store_close(request->store);
	free(request->runs);
	fleet_clear(&request->fleet);
}

static int open_store(struct request *request, struct error *error)
{
	AUTO(free) char *configured = NULL;

	if (request->store)
		return 0;
	configured = state_folder(request->folder);
	return store_open_reader(configured, &request->store, error)
		       ?: store_runs(request->store, &request->runs, &request->run_count, error);
}

/* False if the operand is a file's name. A file that is there wins over a time. */
static bool parse_query(const char *operand, struct store_query *query)
{
	uint64_t run;

	*query = (struct store_query){ .all = true };
	if (access(operand, F_OK) == 0)
		return false;
	if (text_starts_with(operand, RUN_PREFIX) &&
	    parse_count(operand + strlen(RUN_PREFIX), &run) == 0 && run > 0) {
		query->run = (int64_t)run;
		return true;
	}
	return store_parse_time(operand, clock_wall_seconds(), &query->until) == 0;
}

static void tell_notes(const struct fleet *fleet)
{
	for (size_t i = 0; i < fleet->report.notes.count; i++)
		log_line("%s", phrase_remarks(&fleet->report.notes.items[i], 1).text);
}

/* The last of one host's saved reports, or else all that the file tells, merged. */
static int read_file(struct diff_side *side, struct report *report, struct error *error)
{
	CLEARED(fleet) struct fleet fleet;
	struct stat file;
	int result;

	fleet_init(&fleet);
	result = fleet_load((char *[]){ (char *)side->name }, 1, &fleet, error);
	/* A file can be read again, for an error that says what is wrong with it as a report. */
	if (result == -EINVAL && stat(side->name, &file) == 0 && S_ISREG(file.st_mode))
		return diff_load(side->name, report, error);
	if (result < 0)
		return result;
	if (!fleet.has_events && fleet.hosts.count <= 1 &&
	    !remarks_find(&fleet.report.notes, "input_damaged"))
		return report_from_json(fleet.last_report, report, error);
	tell_notes(&fleet);
	side->is_fleet = true;
	*report = TAKE_AND_SET(fleet.report, (struct report){ 0 });
	report->time = NAN; /* as for a version */
	return 0;
}

static int read_version(struct request *request, const char *version, struct report *report,
			struct error *error)
{
	struct fleet *fleet = &request->fleet;
	int result = 0;

	if (fleet->report.finding_count == 0 && request->file_count > 0) {
		fleet->selector = request->selector;
		result = fleet_load(request->files, request->file_count, fleet, error);
		if (result == 0)
			tell_notes(fleet);
	} else if (fleet->report.finding_count == 0) {
		result = open_store(request, error)
				 ?: store_read(request->store, &(struct store_query){ .all = true },
					       &fleet->report, error);
	}
	return result ?: fleet_take_version(&fleet->report, version, report, error);
}

static int read_side(struct request *request, struct diff_side *side, struct report *report,
		     struct error *error)
{
	const char *operand = side->name;
	struct store_query query;
	int result;

	side->is_fleet = side->is_version = text_starts_with(operand, VERSION_PREFIX);
	if (side->is_fleet)
		return read_version(request, operand + strlen(VERSION_PREFIX), report, error);
	if (!parse_query(operand, &query)) {
		result = read_file(side, report, error);
		if (result == -ENOENT)
			error_set(
				error, result,
				"'%s' is not a file, a run such as run:3, or " STORE_TIME_EXPECTED,
				operand);
		return result;
	}
	result = open_store(request, error);
	if (result < 0)
		return result;
	if (!query.run && request->run_count && query.until < request->runs[0].started_at)
		return error_set(error, -ERANGE, "'%s' is before the store begins, at %s", operand,
				 phrase_time(request->runs[0].started_at).text);
	return store_read(request->store, &query, report, error);
}

static void keep_selected(const struct selector *selector, struct report *report)
{
	size_t kept = 0;

	for (size_t i = 0; i < report->finding_count; i++) {
		if (selector_fits(selector, &report->findings[i].subject))
			report->findings[kept++] = report->findings[i];
		else
			finding_clear(&report->findings[i]);
	}
	report->finding_count = kept;
}

static int status_of(const struct diff *diff)
{
	enum result worst = diff->comparison_count ? diff->comparisons[0].result : RESULT_UNDECIDED;

	if (worst < RESULT_UNDECIDED)
		return EXIT_LEAK;
	return worst == RESULT_FIXED || worst == RESULT_NO_LEAK ? EXIT_DONE : EXIT_UNDECIDED;
}

/* Returns an exit status, or a negative errno. */
static int compare(struct request *request, const char *before, const char *after,
		   struct error *error)
{
	CLEARED(report) struct report earlier = { 0 }, later = { 0 };
	struct diff_side sides[] = { { before, &earlier }, { after, &later } };
	CLEARED(diff) struct diff diff = { 0 };
	int result = read_side(request, &sides[0], &earlier, error);

	result = result ?: read_side(request, &sides[1], &later, error);
	if (result < 0)
		return result;
	keep_selected(&request->selector, &earlier);
	keep_selected(&request->selector, &later);
	if (report_is_census(&earlier) && report_is_census(&later))
		result = censuses_print(sides, request->format, stdout);
	else
		result = diff_make(sides, !request->store, &diff)
				 ?: diff_print(&diff, request->format, stdout);
	if (result < 0)
		return error_set(error, result, "cannot write the comparison: %s",
				 strerror(-result));
	return request->fail_on_leak ? status_of(&diff) : EXIT_DONE;
}

static int compare_last_runs(struct request *request, struct error *error)
{
	int result = open_store(request, error);
	const struct store_run *last;

	if (result < 0)
		return result;
	if (request->run_count < 2)
		return error_set(error, -ENOENT,
				 "the daemon has not run twice; compare two times, as in 'leakd "
				 "diff 2h now'");
	last = &request->runs[request->run_count - 1];
	return compare(request, format_label(RUN_PREFIX "%" PRId64, last[-1].id).text,
		       format_label(RUN_PREFIX "%" PRId64, last->id).text, error);
}

static int list_runs(struct request *request, struct error *error)
{
	int result = open_store(request, error);

	for (size_t i = 0; i < request->run_count; i++)
		printf(RUN_PREFIX "%-4" PRId64 " %s to %s%s\n", request->runs[i].id,
		       phrase_time(request->runs[i].started_at).text,
		       phrase_time(request->runs[i].seen_at).text,
		       request->runs[i].finished ? "" : " (not finished)");
	return result;
}

static int run(int argc, char **argv)
{
	CLEARED(request) struct request request = { 0 };
	const struct option_spec options[] = {
		{ "state-dir", &option_path, &request.folder,
		  "the daemon's folder (/var/lib/leakd)" },
		{ "name", &option_text, &request.selector.name, "only this program or container" },
		{ "unit", &option_text, &request.selector.unit, "only this systemd unit" },
		{ "pod", &option_text, &request.selector.pod, "only this POD or NAMESPACE/POD" },
		{ "format", &option_text_or_json, &request.format, "text or json" },
		{ "fail-on-leak", &option_flag, &request.fail_on_leak,
		  "exit with 3 if anything leaks after, 4 if a fix is not shown" },
		{ "runs", &option_flag, &request.list_runs, "list the daemon's runs instead" },
	};
	const struct usage usage = {
		"[OPTION...] [BEFORE [AFTER [FILE...]]]",
		"Says whether a fix worked, with rates before and after. Each side is a JSON\n"
		"report or log (- for standard input), a run of the daemon (run:3), an age\n"
		"(2h), a time of day (14:30) or a date. AFTER is now if left out; with neither,\n"
		"the last two runs. A side may also be version:V, where V is an image, its tag,\n"
		"a package's version or a build id. It is looked for in the store, or in FILEs:\n"
		"JSON logs and saved reports.",
		options, COUNT(options), INT_MAX
	};
	int first, status = options_parse(&usage, argc, argv, &first);
	struct error error;

	if (status != OPTIONS_PARSED)
		return status;
	fleet_init(&request.fleet);
	if (argc - first > 2) {
		if (!text_starts_with(argv[first], VERSION_PREFIX) ||
		    !text_starts_with(argv[first + 1], VERSION_PREFIX))
			return usage_error(argv[0], "unexpected argument '%s'", argv[first + 2]);
		request.files = argv + first + 2;
		request.file_count = (size_t)(argc - first - 2);
	}
	if (request.list_runs)
		status = list_runs(&request, &error);
	else if (first == argc)
		status = compare_last_runs(&request, &error);
	else
		status = compare(&request, argv[first], first + 1 < argc ? argv[first + 1] : "now",
				 &error);
	return status < 0 ? failure("%s", error.text) : status;
}

COMMAND(diff, 5, "compare two times, runs, versions or reports: did the fix work?", run);
