#include "daemon/investigation.h"

#include "daemon/launch.h"
#include "survey/survey.h"

#include <fcntl.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#define LONGEST_SILENCE 180.0 /* three of its longest periods */
#define CHECK_MICROSECONDS 250000

struct investigation {
	struct investigation_listener listener;
	struct investigation_outcome outcome;
	struct worker worker;
	uint64_t memory;
	double heard_at, kill_at;
	bool finished; /* its final report has come */
};

static void abandon(struct investigation *investigation, const char *cause)
{
	if (!investigation->outcome.failure.text[0])
		error_set(&investigation->outcome.failure, 0, "%s", cause);
	if (investigation->worker.pid > 0)
		kill(investigation->worker.pid, SIGKILL);
}

static void take_report(struct investigation *investigation, const json_t *json, bool final)
{
	struct report report = { 0 };

	if (report_from_json(json, &report, NULL) < 0) {
		abandon(investigation, "the investigation sent a report that cannot be read");
	} else {
		for (size_t i = 0; i < report.finding_count; i++)
			if (report.findings[i].subject.crash_signal != 0)
				investigation->outcome.crash_signal =
					report.findings[i].subject.crash_signal;
		investigation->finished |= final;
		investigation->listener.on_report(&report, final, investigation->listener.context);
	}
	report_clear(&report);
}

static void take_line(struct investigation *investigation, const char *line, size_t length)
{
	AUTO(json_decref) json_t *json = json_loadb(line, length, 0, NULL);
	const char *path = NULL, *cause = NULL;
	json_int_t program = 0;
	json_t *report = NULL;
	int final = 0, barred = 0;

	investigation->heard_at = survey_clock();
	if (json_unpack(json, "{s?I s?s s?b s?o s?b s?s}", "program", &program, "path", &path,
			"barred", &barred, "report", &report, "final", &final, "error", &cause) < 0)
		abandon(investigation, "the investigation sent a line that cannot be read");
	if (path && !investigation->outcome.path) {
		investigation->outcome.program = (uint64_t)program;
		investigation->outcome.path = strdup(path);
		if (!barred)
			investigation->listener.on_attach(investigation->listener.context);
	}
	if (report)
		take_report(investigation, report, final);
	if (cause) {
		error_set(&investigation->outcome.failure, 0, "%s", cause);
		investigation->outcome.refused = true;
	}
}

/* Reads all that there is for now. */
static void read_lines(struct investigation *investigation)
{
	struct evbuffer *input = investigation->worker.input;
	size_t length;
	int got = worker_read(&investigation->worker);

	for (char *line; (line = evbuffer_readln(input, &length, EVBUFFER_EOL_LF)); free(line))
		take_line(investigation, line, length);
	if (evbuffer_get_length(input) > LONGEST_LINE)
		abandon(investigation, "the investigation sent a report of over 4 MiB");
	if (got == 0 || evbuffer_get_length(input) > LONGEST_LINE)
		event_del(investigation->worker.reading);
}

static void on_readable(int fd, short what, void *context)
{
	(void)fd, (void)what;
	read_lines(context);
}

static void on_check(int fd, short what, void *context)
{
	struct investigation *investigation = context;
	struct process_counters counters;
	double now = survey_clock();
	struct error cause;

	(void)fd, (void)what;
	if (now >= investigation->kill_at)
		abandon(investigation, "the investigation was slow to stop, and was killed");
	if (now - investigation->heard_at > LONGEST_SILENCE)
		abandon(investigation, "the investigation was stuck, and was killed");
	if (process_read(investigation->worker.pid, &counters) == 0 &&
	    process_size(&counters) > investigation->memory) {
		error_set(&cause, 0,
			  "the investigation needed more than %s; raise --investigation-memory",
			  format_bytes((double)investigation->memory).text);
		abandon(investigation, cause.text);
	}
}

int investigation_start(struct event_base *loop, json_t *job, uint64_t memory,
			const struct investigation_listener *listener,
			struct investigation **investigation)
{
	AUTO(investigation_free) struct investigation *made = malloc(sizeof(*made));
	int ends[2], result;

	if (!made)
		return -ENOMEM;
	*made = (struct investigation){ .listener = *listener,
					.worker = { on_readable, on_check, made },
					.memory = memory,
					.heard_at = survey_clock(),
					.kill_at = INFINITY };
	if (pipe2(ends, O_CLOEXEC) < 0)
		return -errno;
	/* Room for a whole report: a child that waits to write is late to end its burst. */
	fcntl(ends[0], F_SETPIPE_SZ, (int)MIB);
	result = worker_start(&made->worker, loop, ends, job, memory);
	if (result < 0)
		return result;
	if (event_add(made->worker.checking, &(struct timeval){ 0, CHECK_MICROSECONDS }) < 0)
		return -ENOMEM;
	*investigation = TAKE(made);
	return 0;
}

void investigation_free(struct investigation *investigation)
{
	if (!investigation)
		return;
	worker_clear(&investigation->worker);
	free(investigation->outcome.path);
	free(investigation);
}

pid_t investigation_pid(const struct investigation *investigation)
{
	return investigation->worker.pid;
}

void investigation_stop(struct investigation *investigation, const char *reason, double grace)
{
	investigation->kill_at = fmin(investigation->kill_at, survey_clock() + grace);
	if (investigation->outcome.stopped || investigation->worker.pid == 0)
		return;
	investigation->outcome.stopped = reason;
	kill(investigation->worker.pid, SIGTERM);
}

void investigation_reaped(struct investigation *investigation, int status)
{
	struct investigation_outcome *outcome = &investigation->outcome;
	/* It had yet to begin its trace, which handles the signal. */
	bool obeyed = outcome->stopped && WIFSIGNALED(status) && WTERMSIG(status) == SIGTERM;

	investigation->worker.pid = 0;
	read_lines(investigation);
	if (investigation->finished)
		outcome->failure.text[0] = '\0';
	else if (status != 0 && !obeyed && !outcome->failure.text[0])
		error_set(&outcome->failure, 0, "the investigation %s",
			  launch_describe_status(status).text);
	investigation->listener.on_end(outcome, investigation->listener.context);
}
