/* Follows the processes in a trace's scope as they come and go. */
#include "tracer/internal.h"

#include <math.h>
#include <signal.h>
#include <string.h>

#define DISCOVERY_SECONDS 0.25
#define DISCOVERY_SHARE 0.002 /* of a core */
#define MOST_REFUSALS 4096
#define MOST_REFUSAL_NOTES 8
#define MOST_ENDED 256
#define LEAST_LIFE_SECONDS 5	/* for a passing process to be worth a finding */
#define LEAST_GROWING_SECONDS 2 /* or for one that grew */

static uint64_t identity_of(const struct process_counters *process)
{
	return process->start_ticks << 22 ^ (uint64_t)process->pid;
}

static void refuse(struct trace *trace, const struct process_counters *process, int cause,
		   const struct error *error)
{
	if (trace->refused.count >= MOST_REFUSALS)
		table_clear(&trace->refused);
	table_insert(&trace->refused, identity_of(process));
	if (cause != -ESRCH && trace->ended.notes.count < MOST_REFUSAL_NOTES)
		texts_add(&trace->ended.notes, "%s", error->text);
}

static int adopt_newcomers(struct trace *trace, bool founders)
{
	const struct process_counters *processes;
	CLEARED(table) struct table present;
	size_t count;
	int result = survey_processes(trace->survey, &processes, &count);

	table_init(&present, 0, PROCESS_SLOTS);
	if (result < 0)
		return result;
	FOR_EACH_TARGET (target, trace)
		table_insert(&present, target->subject.pid);
	for (const struct process_counters *next = processes; next < processes + count; next++) {
		struct target *target;
		struct error error;

		if (table_find(&present, next->pid) ||
		    table_find(&trace->refused, identity_of(next)))
			continue;
		result = check_process(next->pid, next->start_ticks, &error);
		if (result == 0)
			result = target_new(trace, next->pid, &target, &error);
		if (result == 0)
			target->founder = founders;
		else
			refuse(trace, next, result, &error);
	}
	return 0;
}

int scope_discover(struct trace *trace)
{
	double cpu = trace_cpu_seconds();
	int result;

	if (trace->options->scope.type == SCOPE_PROCESS) {
		trace->discover_at = INFINITY;
		return 0;
	}
	result = adopt_newcomers(trace, false);
	trace->discover_at = trace_clock() +
			     fmax(DISCOVERY_SECONDS, (trace_cpu_seconds() - cpu) / DISCOVERY_SHARE);
	return result;
}

int scope_open(struct trace *trace, struct error *error)
{
	struct scope scope = trace->options->scope;
	struct target *target;
	int result = 0;

	table_init(&trace->refused, 0, MOST_REFUSALS);
	if (trace->options->command) {
		result = launch_command(trace, error);
		scope = (struct scope){ .type = SCOPE_TREE, .pid = trace->launched };
		trace->discover_at = trace_clock() + DISCOVERY_SECONDS;
		return result < 0 ? result : survey_new(&scope, &trace->survey, error);
	}
	if (scope.type == SCOPE_PROCESS) {
		result = target_new(trace, scope.pid, &target, error);
		if (result < 0)
			return result;
		target->founder = true;
		if (!trace->options->until_explained) /* only to tell an OOM kill, which the daemon
							 does itself */
			survey_new(&scope, &trace->survey, NULL);
		return target_set_up(target, error);
	}
	result = survey_new(&scope, &trace->survey, error);
	if (result < 0)
		return result;
	result = adopt_newcomers(trace, true);
	if (result < 0)
		return error_set(error, result, "cannot list processes: %s", strerror(-result));
	return 0;
}

/* The ledger must be closed, and the program is gone whether or not its process is. */
static struct finding *keep_finding(struct trace *trace, struct target *target)
{
	struct report *ended = &trace->ended;
	struct finding *finding;

	if (ended->finding_count >= MOST_ENDED) {
		report_sort_findings(ended);
		finding_clear(&ended->findings[--ended->finding_count]);
		ended->table_overflows++;
	}
	finding = report_add_finding(ended);
	if (!finding || conclude_target(target, false, finding) == 0)
		return finding;
	finding_clear(&ended->findings[--ended->finding_count]);
	return NULL;
}

void scope_keep_replaced(struct trace *trace, struct target *target)
{
	struct finding *finding;

	if (trace_clock() - target->program->began_at < MIN_SPAN)
		return;
	target->gone = true;
	bursts_stop(target);
	finding = keep_finding(trace, target);
	target->gone = false;
	if (finding && finding->verdict == VERDICT_LEAK)
		texts_add(
			&finding->notes,
			"The process has since run another program, which gave this memory back.");
	else if (finding)
		finding_clear(&trace->ended.findings[--trace->ended.finding_count]);
}

static bool was_oom_killed(struct trace *trace, const struct target *target)
{
	const struct process_counters *processes;
	size_t count;

	return trace->survey && target->slot->exit_signal == SIGKILL &&
	       survey_processes(trace->survey, &processes, &count) == 0 &&
	       survey_oom_evidence(trace->survey, &target->counters) == OOM_KILLED;
}

static int crash_signal_of(const struct target *target)
{
	static const int crashes[] = { SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS };

	for (size_t i = 0; i < COUNT(crashes); i++)
		if (target->slot->exit_signal == (uint32_t)crashes[i])
			return crashes[i];
	return 0;
}

static bool is_worth_a_finding(const struct target *target)
{
	double life = trace_clock() - target->joined_at;

	return target->founder || target->subject.ended == ENDING_OOM_KILL ||
	       target->subject.crash_signal != 0 || life >= LEAST_LIFE_SECONDS ||
	       (life >= LEAST_GROWING_SECONDS &&
		process_size(&target->counters) >= target->first_size + MIB);
}

void scope_retire(struct trace *trace, struct target *target)
{
	target->gone = true;
	bursts_stop(target);
	target->subject.ended = was_oom_killed(trace, target) ? ENDING_OOM_KILL : ENDING_EXIT;
	target->subject.ended_at = clock_wall_seconds();
	target->subject.crash_signal = crash_signal_of(target);
	if (is_worth_a_finding(target))
		keep_finding(trace, target);
	else
		trace->passers_by++;
	trace->ended.lost_events += target->slot->lost;
	trace->ended.table_overflows += conclude_overflows(target);
	target_free(target);
}
