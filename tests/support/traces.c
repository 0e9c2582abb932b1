#include "traces.h"

#include <signal.h>

const struct finding *finding_named(const struct report *report, const char *comm)
{
	for (size_t i = 0; i < report->finding_count; i++) {
		const char *name = report->findings[i].subject.comm;

		if (!comm || (name && strcmp(name, comm) == 0))
			return &report->findings[i];
	}
	return NULL;
}

const struct site *blamed(const struct finding *finding, const char *function)
{
	const struct site *site = finding ? site_with(finding, WORDS(function)) : NULL;

	return site && site->role == ROLE_LEAK ? site : NULL; /* those blamed come first */
}

size_t blamed_count(const struct finding *finding)
{
	size_t count = 0;

	for (size_t i = 0; i < finding->site_count; i++)
		count += finding->sites[i].role == ROLE_LEAK;
	return count;
}

/* Leaves `report` as it is while a line is being written. */
static void read_latest(const struct child *tracer, struct report *report)
{
	AUTO(free) char *out = NULL;

	if (file_read(&out, GIB, "/proc/self/fd/%d", tracer->out) < 0 || !text_ends_with(out, "\n"))
		return;
	report_clear(report);
	*report = last_report(out);
}

static bool shows(const struct report *report, const struct sight *sight)
{
	const struct finding *finding = finding_named(report, sight->comm);

	return finding && finding->span_seconds >= sight->seconds &&
	       (!sight->function || blamed(finding, sight->function)) &&
	       (!sight->holds || sight->holds(finding));
}

struct report trace_await_sight(struct child *tracer, const struct sight *sight)
{
	uint64_t deadline = wait_deadline();
	struct report report = { 0 };

	do {
		wait_between_polls(250);
		read_latest(tracer, &report);
		if (!child_is_alive(tracer)) {
			struct outcome outcome = child_finish(tracer);

			cr_assert_fail("leakd ended with status %d: %s", outcome.status,
				       outcome.err);
		}
		if (shows(&report, sight))
			return report;
	} while (clock_now() < deadline);
	report_print(&report, FORMAT_TEXT, stderr);
	cr_assert_fail("timed out waiting for %s to show %s", sight->comm ?: "the target",
		       sight->function ?: "what the test expects");
	return report;
}

void trace_await(struct child *tracer, const char *comm, double seconds, const char *function)
{
	CLEARED(report)
	struct report report =
		trace_await_sight(tracer, &(struct sight){ comm, seconds, function });
}

struct report trace_interrupt(struct child *tracer)
{
	struct outcome outcome;
	struct report report;

	kill(tracer->pid, SIGINT);
	outcome = child_finish(tracer);
	cr_assert_eq(outcome.status, 0, "%s", outcome.err);
	report = last_report(outcome.out);
	report_print(&report, FORMAT_TEXT, stderr); /* the runner shows it if the test fails */
	return report;
}

struct finding trace_program_until(const char *const *words, const char *budget_flag,
				   const struct sight *sight)
{
	struct child target = child_start_ready(words);
	struct child tracer = trace_start("-p", target.pid_text.text, budget_flag);
	struct report seen = trace_await_sight(&tracer, sight), final = trace_interrupt(&tracer);

	cr_assert(child_is_alive(&target), "the target died");
	kill(target.pid, SIGKILL);
	cr_assert_eq(final.finding_count, 1);
	/* A target that is kept from its processor meanwhile has, for all that leakd sees, stopped.
	 */
	return (shows(&final, sight) ? final : seen).findings[0];
}

struct finding trace_program(const char *const *words, const char *budget_flag, double seconds,
			     const char *function)
{
	return trace_program_until(words, budget_flag, &(struct sight){ NULL, seconds, function });
}
