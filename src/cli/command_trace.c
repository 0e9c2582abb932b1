#include "cli/cli.h"
#include "judge/traces.h"
#include "output/report.h"
#include "output/words/words.h"
#include "tracer/trace.h"

#define DEFAULT_BUDGET 0.05
#define DEFAULT_TEXT_SITES 10
#define DEFAULT_DATA_SITES 50
#define MOST_BLOCKS 10000
#define UNSET UINT64_MAX

struct request {
	struct trace_options options;
	pid_t pid, tree;
	const char *cgroup, *suppression_file;
	bool host, exact, command_lines, fail_on_leak;
	struct selector selector;
	uint64_t top, blocks;
	enum format format;
	enum exit_status verdict;
	bool command_failed;
	struct custom_allocator *customs;
	size_t custom_count;
	struct suppressions *suppressions;
	char *resolved_path;
};

static void request_clear(struct request *request)
{
	for (size_t i = 0; i < request->custom_count; i++)
		custom_allocator_clear(&request->customs[i]);
	free(request->customs);
	suppressions_free(request->suppressions);
	free(request->resolved_path);
}

static int add_allocator(const char *text, void *value, struct error *error)
{
	struct request *request = value;
	struct custom_allocator *custom = ARRAY_APPEND(request->customs, request->custom_count);

	return custom ? custom_allocator_parse(text, custom, error) : -ENOMEM;
}

static int parse(struct request *request, int argc, char **argv)
{
	static const struct option_type allocator = { "A,F", "ALLOCATE[:N],FREE[:N]",
						      add_allocator };
	struct trace_options *options = &request->options;
	const struct option_spec specs[] = {
		{ "pid", &option_pid, &request->pid, "trace this process", 'p' },
		{ "tree", &option_pid, &request->tree, "trace this process and its descendants" },
		{ "cgroup", &option_path, &request->cgroup, "trace this cgroup and all below it" },
		{ "name", &option_text, &request->selector.name,
		  "trace the process with this name" },
		{ "unit", &option_text, &request->selector.unit, "trace this systemd unit" },
		{ "pod", &option_text, &request->selector.pod, "trace this pod: [NAMESPACE/]POD" },
		{ "host", &option_flag, &request->host, "trace every process" },
		{ "kernel", &option_flag, &options->kernel, "trace the kernel's own allocations" },
		{ "duration", &option_duration, &options->duration,
		  "stop after this long (default: at Ctrl-C or exit)" },
		{ "report-every", &option_duration, &options->report_every,
		  "report this often too" },
		{ "format", &option_format, &request->format, "text, json, html, pprof or folded" },
		{ "show-command-lines", &option_flag, &request->command_lines,
		  "include command lines in JSON; they may hold secrets" },
		{ "budget", &option_percent, &options->budget,
		  "CPU that probes may take, of one core (default 5%)" },
		{ "exact", &option_flag, &request->exact,
		  "keep the probes on, whatever they cost" },
		{ "owners", &option_flag, &options->owners,
		  "spare no time to find what holds the memory, native too" },
		{ "fail-on-leak", &option_flag, &request->fail_on_leak,
		  "exit with 3 on a leak, and 4 if undecided" },
		{ "top", &option_count, &request->top,
		  "list N sites (default 10, or 50 beyond text; 0: 1,000)" },
		{ "min-size", &option_size, &options->filter.min_size,
		  "list only blocks this large" },
		{ "max-size", &option_size, &options->filter.max_size,
		  "list only blocks this small" },
		{ "min-age", &option_duration, &options->filter.min_age,
		  "list only blocks this old" },
		{ "blocks", &option_count, &request->blocks,
		  "list the N oldest blocks of each site" },
		{ "suppressions", &option_path, &request->suppression_file,
		  "leave out the call paths in this file" },
		{ "allocator", &allocator, request, "a program's own allocate and free functions" },
	};
	const struct usage usage = {
		"(-p PID | --tree PID | --cgroup PATH | --host | --kernel | -- COMMAND...) "
		"[OPTION...]",
		"Probes running processes, or a command from its start, and reports which code "
		"leaks.\n"
		"A command that is still running when the trace ends is sent SIGTERM.",
		specs,
		COUNT(specs),
		.operands_are_command = true,
	};
	int first, status = options_parse(&usage, argc, argv, &first);

	if (status == OPTIONS_PARSED && first < argc)
		options->command = argv + first;
	return status;
}

static bool selects(const struct selector *selector)
{
	return selector->name || selector->unit || selector->pod;
}

static int check_usage(const struct request *request)
{
	const struct trace_options *options = &request->options;
	int scopes = !!request->pid + !!request->tree + !!request->cgroup + request->host +
		     options->kernel + !!options->command + selects(&request->selector);

	if (scopes == 0)
		return usage_error("trace", "nothing to trace: give -p PID, a scope or -- COMMAND");
	if (scopes > 1 && options->command)
		return usage_error("trace", "unexpected argument '%s': give a scope or a command",
				   options->command[0]);
	if (scopes > 1)
		return usage_error("trace", "give only one of -p, --tree, --cgroup, --host, "
					    "--kernel, and --name, --unit or --pod");
	if (request->exact && options->budget > 0)
		return usage_error("trace", "--exact has no budget: give it or --budget");
	if (options->filter.max_size > 0 && options->filter.max_size < options->filter.min_size)
		return usage_error("trace", "--max-size is less than --min-size");
	if (request->blocks > MOST_BLOCKS)
		return usage_error("trace", "--blocks is at most %d", MOST_BLOCKS);
	if (options->kernel && (options->owners || request->custom_count > 0))
		return usage_error("trace", "--owners and --allocator do not apply to --kernel");
	return OPTIONS_PARSED;
}

/* The report may be a profile, or go to a file, so this is said on standard error too. */
static void log_failure(const struct remarks *notes)
{
	AUTO(free)
	char *words = remarks_words(
		remarks_find(notes, "command_failed") ?: remarks_find(notes, "command_killed"), 1);

	log_line("%s", words ? words : "the command failed");
}

static int print_report(const struct trace_report *traces, bool final, void *context)
{
	struct request *request = context;
	const struct trace_rules rules = { .suppressions = request->suppressions,
					   .top = request->top };
	CLEARED(report) struct report report = { 0 };
	int result;

	if (!final && !format_repeats(request->format))
		return 0;
	result = judge_traces(traces, &rules, &report);
	request->verdict = status_of_report(&report);
	request->command_failed = traces->command_failed;
	if (!request->command_lines)
		report_drop_command_lines(&report);
	result = result ?: report_print(&report, request->format, stdout);
	if (final && traces->command_failed)
		log_failure(&traces->notes);
	return result;
}

static int complete_options(struct request *request, struct error *error)
{
	struct trace_options *options = &request->options;
	bool text = request->format == FORMAT_TEXT;

	options->gate = options->command && options->budget == 0 &&
			(request->fail_on_leak || request->exact);
	if (options->budget == 0 && !request->exact)
		options->budget = DEFAULT_BUDGET;
	if (request->top == UNSET)
		request->top = text ? DEFAULT_TEXT_SITES : DEFAULT_DATA_SITES;
	/* A suppression needs a stack's names, and may make room for another. */
	options->filter.top = request->suppressions ? 0 : request->top;
	options->filter.blocks = request->blocks;
	options->progress = isatty(STDERR_FILENO);
	options->command_output_to_errors = !text;
	options->customs = request->customs;
	options->custom_count = request->custom_count;
	options->censuses = true;
	options->on_report = print_report;
	options->context = request;
	if (request->pid)
		options->scope = (struct scope){ SCOPE_PROCESS, request->pid };
	if (request->tree)
		options->scope = (struct scope){ SCOPE_TREE, request->tree };
	if (request->cgroup)
		options->scope = (struct scope){ SCOPE_CGROUP, .path = request->cgroup };
	if (selects(&request->selector))
		return survey_resolve(&request->selector, &options->scope, &request->resolved_path,
				      error);
	return 0;
}

static int run_trace(int argc, char **argv)
{
	CLEARED(request) struct request request = { .top = UNSET };
	int status = parse(&request, argc, argv);
	struct error error;

	if (status == OPTIONS_PARSED)
		status = check_usage(&request);
	if (status != OPTIONS_PARSED)
		return status;
	if ((request.suppression_file &&
	     suppressions_load(request.suppression_file, &request.suppressions, &error) < 0) ||
	    complete_options(&request, &error) < 0 || trace_run(&request.options, &error) < 0)
		return failure("%s", error.text);
	if (request.command_failed && !(request.fail_on_leak && request.verdict == EXIT_LEAK))
		return EXIT_FAILED;
	return request.fail_on_leak ? (int)request.verdict : EXIT_DONE;
}

COMMAND(trace, 1, "find which code leaks in a process, a command or the kernel", run_trace);
