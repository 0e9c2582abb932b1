#include "tracer/scope.h"

#include "tracer/check.h"
#include "tracer/exit_scan.h"
#include "tracer/gather.h"
#include "tracer/launch.h"
#include "tracer/tend.h"

#include <signal.h>
#include <string.h>

#define DISCOVERY_SECONDS 0.25
#define LISTING_SHARE 0.1  /* of the budget */
#define ADOPTION_SHARE 0.5 /* of the budget */
#define MOST_REFUSALS 4096
#define MOST_REFUSAL_NOTES 8
#define LOADER_HOLDS 2	       /* before and after the loader maps the libraries */
#define HOLD_MICROSECONDS 1000 /* for a hold that had just begun to be told */
#define MOST_ENDED 256
#define LEAST_LIFE_SECONDS 5	/* for a passing process to be worth keeping */
#define LEAST_GROWING_SECONDS 2 /* or for one that grew */

static uint64_t identity_of(const struct process_counters *process)
{
	return process->start_ticks << 22 ^ (uint64_t)process->pid;
}

static void refuse(struct roll *roll, const struct process_counters *process, int cause,
		   const struct error *error)
{
	if (roll->refused.count >= MOST_REFUSALS)
		table_clear(&roll->refused);
	table_insert(&roll->refused, identity_of(process));
	if (cause != -ESRCH && roll->ended.notes.count < MOST_REFUSAL_NOTES)
		REMARK(&roll->ended.notes, "process_refused", error->text);
}

/* Workers that pile up leak, though none of them grows. */
static void count_family(struct roll *roll, const struct process_counters *processes, size_t count)
{
	const struct session *session = roll->bursts->session;
	double now = session_clock(), bytes = 0, noise = 0;

	if (now < roll->count_at || count == 0)
		return;
	for (size_t i = 0; i < count; i++) {
		bytes += (double)process_size(&processes[i]);
		noise = fmax(noise, processes[i].noise);
	}
	trace_evidence_sample(&roll->family, MEASURE_FAMILY, noise,
			      (struct sample){ now + session->to_wall, bytes });
	trace_evidence_sample(&roll->family, MEASURE_POPULATION, 0,
			      (struct sample){ now + session->to_wall, (double)count });
	roll->count_at = now + fmin((now - session->began_at) / 200, 10);
}

/* Each wait brings newcomers, whose adoption lengthens the next wait. So that has a large share of
 * its own, and only a flood of them makes the waits grow. The cheaper of two listings counts, since
 * a virtual machine's CPU clock also runs while its processor is taken away. */
static void plan_discovery(struct roll *roll, double listing_cpu, double adoption_cpu)
{
	double budget = roll->bursts->session->options->budget ?: 1;
	double usual = fmin(listing_cpu, TAKE_AND_SET(roll->listing_cpu, listing_cpu));
	double wait = fmax(usual / LISTING_SHARE, adoption_cpu / ADOPTION_SHARE) / budget;

	roll->discover_at = session_clock() + fmax(DISCOVERY_SECONDS, wait);
}

static int adopt_newcomers(struct roll *roll, bool founders)
{
	const struct trace_options *options = roll->bursts->session->options;
	const struct process_counters *processes;
	CLEARED(table) struct table present;
	size_t count;
	double at_start = session_cpu_seconds();
	int result = survey_processes(roll->survey, &processes, &count);
	double listed = session_cpu_seconds();

	table_init(&present, 0, PROCESS_SLOTS);
	if (result < 0) {
		plan_discovery(roll, listed - at_start, 0);
		return result;
	}
	if (options->command || options->scope.type != SCOPE_HOST)
		count_family(roll, processes, count);
	FOR_EACH_TARGET (target, roll->bursts->targets)
		table_insert(&present, target->subject.pid);
	for (const struct process_counters *next = processes; next < processes + count; next++) {
		struct target *target;
		struct error error;

		if (table_find(&present, next->pid) ||
		    table_find(&roll->refused, identity_of(next)))
			continue;
		result = check_process(next->pid, next->start_ticks, &error);
		if (result == 0)
			result = targets_add(roll->bursts->targets, next->pid, &target, &error);
		if (result == 0)
			target->founder = founders;
		else
			refuse(roll, next, result, &error);
	}
	plan_discovery(roll, listed - at_start, founders ? 0 : session_cpu_seconds() - listed);
	return 0;
}

void scope_discover(struct roll *roll)
{
	if (!isinf(roll->discover_at))
		adopt_newcomers(roll, false);
}

int scope_open(struct roll *roll, struct error *error)
{
	const struct trace_options *options = roll->bursts->session->options;
	struct scope scope = options->scope;
	struct target *target;
	int result;

	table_init(&roll->refused, 0, MOST_REFUSALS);
	if (options->command) {
		result = launch_command(roll->bursts->targets, &roll->launched, &roll->leashes,
					error);
		scope = (struct scope){ .type = SCOPE_TREE, .pid = roll->launched };
		roll->discover_at = session_clock() + DISCOVERY_SECONDS;
		return result < 0 ? result : survey_new(&scope, &roll->survey, error);
	}
	if (scope.type == SCOPE_PROCESS) {
		result = targets_add(roll->bursts->targets, scope.pid, &target, error);
		if (result < 0)
			return result;
		target->founder = true;
		roll->discover_at = INFINITY;
		if (!options->unattended) /* only to tell an OOM kill, which the daemon does itself
					   */
			survey_new(&scope, &roll->survey, NULL);
		return tend_set_up(roll->bursts, target, error);
	}
	result = survey_new(&scope, &roll->survey, error);
	if (result == 0 && (result = adopt_newcomers(roll, true)) < 0)
		error_set(error, result, "cannot list processes: %s", strerror(-result));
	return result;
}

void scope_clear(struct roll *roll)
{
	leashes_clear(&roll->leashes);
	survey_free(roll->survey);
	table_clear(&roll->refused);
	trace_report_clear(&roll->ended);
	trace_evidence_clear(&roll->family);
}

static int compare_interest(const void *left, const void *right)
{
	const struct trace_evidence *traces[] = { left, right };
	double keys[2][4] = { 0 };

	for (int i = 0; i < 2; i++) {
		const struct size_record *sizes = traces[i]->sizes;
		const struct exit_sight *exit = &traces[i]->exit;

		/* A command must not pass because the program that left it open was dropped. */
		keys[i][1] = !exit->scanned || !exit->whole || exit->unsure > 0 ||
			     exit->copies > 0 || exit->strays;
		for (size_t j = 0; j < traces[i]->site_count; j++) {
			keys[i][0] += traces[i]->sites[j].lost.count;
			keys[i][2] += site_is_suspect(&traces[i]->sites[j])
					      ? traces[i]->sites[j].rate
					      : 0;
		}
		keys[i][3] = sizes->samples[sizes->count - 1].bytes - sizes->samples[0].bytes;
	}
	return keys_compare(keys[0], keys[1], COUNT(keys[0]));
}

/* The one with the most children answers for the family. */
static const struct target *find_spawner(const struct targets *targets)
{
	const struct target *spawner = NULL;
	size_t most = 0;

	FOR_EACH_TARGET (parent, targets) {
		size_t children = 0;

		for (size_t i = 0; i < targets->slots_used; i++)
			children += targets->items[i] &&
				    targets->items[i]->counters.parent == parent->subject.pid;
		spawner = children > most ? parent : spawner;
		most = MAX(most, children);
	}
	return spawner;
}

static int add_family(const struct trace_evidence *family, struct trace_evidence *trace)
{
	int result = 0;

	for (size_t i = 0; i < family->size_count; i++)
		for (size_t j = 0; result == 0 && j < family->sizes[i].count; j++)
			result = trace_evidence_sample(trace, family->sizes[i].measure,
						       family->sizes[i].noise,
						       family->sizes[i].samples[j]);
	return result;
}

static int add_evidence(struct roll *roll, struct target *target, const struct target *spawner,
			bool with_owners)
{
	struct trace_report *report = &roll->ended;
	CLEARED(trace_evidence) struct trace_evidence trace;
	int result = gather_target(roll->bursts, target, with_owners, &trace);
	struct trace_evidence *added;

	if (result == 0 && target == spawner)
		result = add_family(&roll->family, &trace);
	added = result < 0 ? NULL : ARRAY_APPEND(report->traces, report->trace_count);
	if (!added)
		return -ENOMEM;
	*added = TAKE_AND_SET(trace, (struct trace_evidence){ 0 });
	return 0;
}

/* The program is gone, whether or not its process is. */
static int keep(struct roll *roll, struct target *target)
{
	struct trace_report *ended = &roll->ended;

	if (ended->trace_count >= MOST_ENDED) {
		qsort(ended->traces, ended->trace_count, sizeof(*ended->traces), compare_interest);
		trace_evidence_clear(&ended->traces[--ended->trace_count]);
		ended->table_overflows++;
	}
	return add_evidence(roll, target, find_spawner(roll->bursts->targets), false);
}

void scope_begin_program(struct roll *roll, struct target *target)
{
	if (target->held && !target->founder) { /* one that was discovered before its exec too */
		target->arrived = true;
		leashes_tie(&roll->leashes, roll->bursts->session->probe, target->subject.pid);
	}
	if (!target->program || session_clock() - target->program->began_at < TRACE_MIN_SPAN)
		return;
	target->gone = target->program->noted.replaced = true;
	bursts_stop(roll->bursts, target);
	keep(roll, target);
	target->gone = false;
}

static bool was_oom_killed(struct roll *roll, const struct target *target)
{
	const struct process_counters *processes;
	size_t count;

	return roll->survey && target->slot->exit_signal == SIGKILL &&
	       survey_processes(roll->survey, &processes, &count) == 0 &&
	       survey_departure(roll->survey, &target->counters) == DEPARTURE_OOM_KILLED;
}

static int crash_signal_of(const struct target *target)
{
	static const int crashes[] = { SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGFPE, SIGSEGV, SIGSYS };

	for (size_t i = 0; i < COUNT(crashes); i++)
		if (target->slot->exit_signal == (uint32_t)crashes[i])
			return crashes[i];
	return 0;
}

/* A shell or make that ran other programs is not what the user asks about, and may well leave
 * memory behind on purpose. */
static bool is_wrapper(const struct roll *roll, const struct target *target)
{
	return target->tool &&
	       (target->subject.pid != roll->launched || roll->bursts->targets->arrived > 0 ||
		roll->bursts->targets->ever > 1);
}

static bool is_worth_keeping(const struct roll *roll, const struct target *target)
{
	double life = session_clock() - target->joined_at;

	/* A test may fork to see an assertion fail. Whether that was due is for its parent to say.
	 */
	if (target->arrived && target->counters.forked && target->subject.crash_signal != 0 &&
	    life < LEAST_LIFE_SECONDS)
		return false;
	/* A command must not pass on the strength of those of its programs that were scanned. */
	if (roll->launched != 0 && !target->tool && target->program && target->arrived)
		return true;
	if (is_wrapper(roll, target) && roll->programs > 0 &&
	    !probe_saw_escape(roll->bursts->session->probe) && life < 2 * TRACE_MIN_SPAN &&
	    target->subject.ended == ENDING_EXIT && target->subject.crash_signal == 0 &&
	    !(target->program && runtime_is_managed(target->program->runtime)))
		return false;
	return target->founder || target->subject.ended == ENDING_OOM_KILL ||
	       target->subject.crash_signal != 0 || life >= LEAST_LIFE_SECONDS ||
	       (life >= LEAST_GROWING_SECONDS &&
		process_size(&target->counters) >= target->first_size + MIB);
}

void scope_admit(struct roll *roll)
{
	struct targets *targets = roll->bursts->targets;

	while (targets->arrival_count > 0) {
		pid_t pid = targets->arrivals[--targets->arrival_count];
		struct target *target = NULL;
		int result = 0;

		FOR_EACH_TARGET (known, targets) /* it was discovered meanwhile */
			target = known->subject.pid == pid ? known : target;
		leashes_tie(&roll->leashes, roll->bursts->session->probe, pid);
		if (roll->bursts->session->finished || holds_is_tool(pid) ||
		    (!target && (result = targets_add(targets, pid, &target, NULL)) < 0)) {
			if (result < 0 && result != -ESRCH)
				probe_note_escape(roll->bursts->session->probe);
			roll->passers_by += !target;
			kill(pid, SIGCONT);
			continue;
		}
		target->held = target->needs_setup = target->arrived = true;
		target->slot->holds = LOADER_HOLDS;
	}
}

void scope_examine(struct roll *roll, struct target *target)
{
	pid_t pid = target->subject.pid;

	/* A launcher, as java is, loads its runtime after its exit was probed. */
	if (target->program && !runtime_is_managed(target->program->runtime) &&
	    !is_wrapper(roll, target) && holds_await_stop(pid)) {
		target->gone = true;
		exit_scan(roll->bursts, target);
		bursts_stop(roll->bursts, target);
		target->subject.ended = ENDING_EXIT;
		target->subject.ended_at = clock_wall_seconds();
		target->examined = keep(roll, target) == 0;
	}
	target->held = false;
	kill(pid, SIGCONT);
}

void scope_release(struct roll *roll)
{
	if (roll->launched == 0)
		return;
	probe_allow_holds(roll->bursts->session->probe, false);
	usleep(HOLD_MICROSECONDS);
	while (probe_drain(roll->bursts->session->probe))
		;
	scope_admit(roll);
	FOR_EACH_TARGET (target, roll->bursts->targets) {
		tend_notice_changes(target);
		if (TAKE_AND_SET(target->held, false))
			kill(target->subject.pid, SIGCONT);
	}
}

void scope_retire(struct roll *roll, struct target *target)
{
	target->gone = true;
	bursts_stop(roll->bursts, target);
	target->subject.ended = was_oom_killed(roll, target) ? ENDING_OOM_KILL : ENDING_EXIT;
	target->subject.ended_at = clock_wall_seconds();
	target->subject.crash_signal = crash_signal_of(target);
	if (!target->examined && is_worth_keeping(roll, target))
		keep(roll, target);
	else
		roll->passers_by += !target->examined;
	gather_losses(target, &roll->ended);
	targets_remove(roll->bursts->targets, target);
}

/* The living join the gone for as long as the report takes. */
int scope_report(struct roll *roll, bool with_owners, bool final, struct error *error)
{
	struct bursts *bursts = roll->bursts;
	const struct target *spawner = find_spawner(bursts->targets);
	struct trace_report *ended = &roll->ended, report;
	size_t gone = ended->trace_count;
	int result = 0;

	remarks_remove(&ended->notes, "passers_by");
	if (roll->passers_by > 0)
		REMARK(&ended->notes, "passers_by", roll->passers_by);
	if (probe_saw_escape(bursts->session->probe))
		REMARK(&ended->notes, "programs_not_held");
	if (bursts->own.overruns > 1)
		REMARK(&ended->notes, "own_budget_overrun");
	FOR_EACH_TARGET (target, bursts->targets)
		if (!target->examined)
			result = result ?: add_evidence(roll, target, spawner, with_owners);
	report = *ended;
	report.time = clock_wall_seconds();
	report.subjects = bursts->targets->ever;
	report.table_overflows += stacks_overflows(bursts->session->stacks);
	FOR_EACH_TARGET (target, bursts->targets)
		gather_losses(target, &report);
	if (!final && session_output_may_block())
		bursts_stand_down(bursts);
	result = session_deliver(bursts->session, result, &report, final, error);
	while (ended->trace_count > gone)
		trace_evidence_clear(&ended->traces[--ended->trace_count]);
	return result;
}
