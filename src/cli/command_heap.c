#include "base/confine.h"
#include "cli/cli.h"
#include "heap/census.h"
#include "lang/runtime.h"
#include "model/holders.h"
#include "output/report.h"
#include "proc/process.h"
#include "survey/survey.h"

#include <string.h>
#include <time.h>

struct request {
	pid_t pid;
	enum format format;
	struct census_options limits;
};

/* Whatever is opened by name is opened here. */
struct target {
	struct modules *modules;
	struct image *image;
	struct runtime *runtime;
	struct heap_reader *reader;
};

static void target_clear(struct target *target)
{
	heap_reader_close(target->reader);
	runtime_free(target->runtime);
	image_free(target->image);
	modules_free(target->modules);
}

static int open_target(pid_t pid, struct target *target, struct finding *finding,
		       struct error *error)
{
	AUTO(memory_close) struct memory *memory = NULL;
	const char *name;
	int result = memory_open(pid, &memory);

	if (result == -EACCES || result == -EPERM)
		return error_set(error, result,
				 "the kernel does not let you read its memory; use sudo");
	if (result == -ESRCH || result == -ENOENT)
		return error_set(error, result, "no such process");
	if (result == 0)
		result = survey_name_process(pid, &finding->subject);
	if (result == 0)
		result = modules_new(&target->modules);
	if (result == 0)
		result = image_new(target->modules, pid, &target->image);
	if (result == 0)
		result = runtime_new(target->modules, target->image, pid, &target->runtime);
	if (result < 0)
		return error_set(error, result, "%s", strerror(-result));
	result = runtime_open_heap(target->runtime, &target->reader, &name, error);
	if (result == -ENOENT)
		return error_set(
			error, result,
			"it runs no JavaScript, Python, Java or Go; for native memory, use "
			"'leakd trace -p %d'",
			pid);
	if (result < 0)
		return result;
	finding->runtime = strdup(name);
	tzset();
	return 0;
}

static int take(const struct request *request, struct report *report, struct error *error)
{
	struct finding *finding = report_add_finding(report);
	CLEARED(target) struct target target = { 0 };
	int result;

	if (!finding)
		return error_set(error, -ENOMEM, "%s", strerror(ENOMEM));
	result = open_target(request->pid, &target, finding, error);
	if (result == 0)
		result = confine(CONFINE_READER, error);
	if (result == 0)
		result = census_take(target.reader, &request->limits, &finding->heap, error);
	if (result < 0)
		return result;
	report->time = finding->time = finding->heap.time;
	report->subjects = report->undecided = 1;
	report_drop_command_lines(report);
	finding->kind = KIND_HEAP;
	finding->heap.unjudged = true;
	if (finding_add_holders(finding, BY_SIZE) < 0 ||
	    (finding->heap.partial &&
	     REMARK(&finding->blind_spots, "census_partial", finding->heap.objects,
		    finding->heap.partial - CUT_OBJECTS) < 0))
		return error_set(error, -ENOMEM, "%s", strerror(ENOMEM));
	return 0;
}

static int print_census(const struct request *request)
{
	CLEARED(report) struct report report = { 0 };
	struct error error;
	int result = take(request, &report, &error);

	if (result < 0) {
		log_line("cannot read the heap of %d: %s", request->pid, error.text);
		return EXIT_FAILED;
	}
	result = report_print(&report, request->format, stdout);
	if (result < 0)
		log_line("cannot write the report: %s", strerror(-result));
	return result < 0 ? EXIT_FAILED : EXIT_DONE;
}

static int run(int argc, char **argv)
{
	struct request request = { 0 };
	const struct option_spec options[] = {
		{ "pid", &option_pid, &request.pid, "the process", 'p' },
		{ "format", &option_format, &request.format, "text, json, html, pprof or folded" },
		{ "max-objects", &option_count, &request.limits.most_objects,
		  "count no more than these (50000000)" },
		{ "max-memory", &option_size, &request.limits.most_memory,
		  "stop counting when that takes this much (2GiB)" },
	};
	const struct usage usage = {
		"-p PID [OPTION...]",
		"Counts the live objects of a Node, Python, Java or Go process, by type and by "
		"what\n"
		"holds them. The process is not paused. To see what grows, save two as JSON and "
		"give\nthem to 'leakd diff'.",
		options, COUNT(options)
	};
	int status = options_parse(&usage, argc, argv, NULL);

	if (status != OPTIONS_PARSED)
		return status;
	if (!request.pid)
		return usage_error(argv[0], "name the process with -p PID");
	return print_census(&request);
}

COMMAND(heap, 2, "show what is in a managed heap, and what holds it", run);
