/* The life of a trace: its setup, its loop and its reports. */
#include "tracer/internal.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define RING_BYTES (4 * MIB)
#define EXACT_RING_BYTES (32 * MIB)
#define NICENESS (-10)
#define ROUND_PATIENCE 8 /* seconds for one round of the loop, before the probes are killed */
#define REPORT_PATIENCE 15
#define USUAL_TRAP_SECONDS 2.5e-6
#define LONGEST_SLEEP 0.25
#define PROGRESS_SECONDS 0.5
#define FIRST_REVIEW_SECONDS 4
#define LEAST_INVESTIGATION_SECONDS 10
#define INVESTIGATION_DEBUG_BYTES (48 * MIB)

double trace_slowness(const struct trace *trace)
{
	return fmin(fmax(trace->costs.trap / USUAL_TRAP_SECONDS, 1), 10);
}

void trace_stay_alive(struct trace *trace, double seconds)
{
	double slowness = trace_slowness(trace);
	double now = trace_clock();

	if (trace->finished || fabs(now + seconds * slowness - trace->dies_at) < 0.5)
		return;
	dead_man_push(trace->dead_man, seconds * slowness);
	trace->dies_at = now + seconds * slowness;
}

/* A million mappings can take longer to read than a round may. */
static void note_progress(void *trace)
{
	trace_stay_alive(trace, REPORT_PATIENCE);
}

static void read_signals(struct trace *trace)
{
	trace_read_signals(trace->signals, &trace->interrupted, &trace->suspended);
}

bool trace_keep_up(void *context)
{
	struct trace *trace = context;

	read_signals(trace);
	if (trace->finished)
		return !trace->interrupted;
	trace_stay_alive(trace, REPORT_PATIENCE);
	for (int round = 0; round < 64 && probe_drain(trace->probe); round++)
		;
	bursts_pace(trace, false);
	return !trace->interrupted;
}

/* With no probes in, leakd may take as long as it likes. They start again by themselves. */
static void stand_down(struct trace *trace)
{
	if (trace->probe)
		bursts_stop_all(trace);
	if (trace->dead_man)
		dead_man_push(trace->dead_man, 0);
	trace->dies_at = 0;
}

static void remove_probes(struct trace *trace)
{
	if (!TAKE_AND_SET(trace->finished, true))
		stand_down(trace);
}

static void trace_clear(struct trace *trace)
{
	remove_probes(trace);
	launch_end(trace);
	FOR_EACH_TARGET (target, trace)
		target_free(target);
	retirees_clear(&trace->retirees);
	probe_free(trace->probe);
	survey_free(trace->survey);
	stacks_free(trace->stacks);
	modules_free(trace->modules);
	dead_man_free(trace->dead_man);
	table_clear(&trace->refused);
	report_clear(&trace->ended);
	close_cleanup(&trace->epoll);
	close_cleanup(&trace->signals);
}

static int open_events(struct trace *trace)
{
	struct epoll_event ring = { .events = EPOLLIN | EPOLLET };
	struct epoll_event signals = { .events = EPOLLIN, .data.ptr = trace };

	trace->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (trace->signals < 0 || trace->epoll < 0 ||
	    epoll_ctl(trace->epoll, EPOLL_CTL_ADD, probe_fd(trace->probe), &ring) < 0 ||
	    epoll_ctl(trace->epoll, EPOLL_CTL_ADD, trace->signals, &signals) < 0)
		return -errno;
	return 0;
}

/* Each target takes descriptors for its files and its probes. */
static void allow_more_descriptors(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

/* The daemon's suspects have run for a while, so what they are is known. */
static bool may_run_scripts(struct trace *trace)
{
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	pid_t pid = trace->options->scope.pid;
	struct script_layout layout;

	if (!trace->options->until_explained || image_new(trace->modules, pid, &image) < 0 ||
	    runtime_new(trace->modules, image, pid, &runtime) < 0)
		return true;
	runtime_script_layout(runtime, &layout);
	return layout.runtime_address != 0 || layout.has_notes;
}

static int prepare(struct trace *trace, struct error *error)
{
	const struct trace_options *options = trace->options;
	bool wide = options->budget == 0 || options->budget > 0.1;
	int result = 0;

	if (!options->command &&
	    (options->scope.type == SCOPE_PROCESS || options->scope.type == SCOPE_TREE))
		result = check_process(options->scope.pid, options->start_ticks, error);
	if (result == -ENOEXEC && options->scope.type == SCOPE_TREE)
		result = 0;
	if (result == 0)
		result = features_find(&trace->features, error);
	if (result < 0)
		return result;
	trace->signals = trace_catch_signals();
	if ((result = modules_new(&trace->modules)) < 0 ||
	    (result = stacks_new(&trace->stacks)) < 0 ||
	    (result = dead_man_new(&trace->dead_man)) < 0)
		return error_set(error, result, "cannot start a trace: %s", strerror(-result));
	modules_set_heartbeat(trace->modules, (struct heartbeat){ note_progress, trace });
	if (options->until_explained)
		modules_limit_debug_memory(trace->modules, INVESTIGATION_DEBUG_BYTES);
	result = probe_new(&trace->features, wide ? EXACT_RING_BYTES : RING_BYTES,
			   may_run_scripts(trace), record_event, trace, &trace->probe, error);
	if (result < 0)
		return result;
	result = open_events(trace);
	if (result < 0)
		return error_set(error, result, "cannot wait for events: %s", strerror(-result));
	result = probe_calibrate(trace->probe, trace->modules, &trace->costs, error);
	if (result < 0)
		return result;
	trace->channels_wanted = !options->until_explained;
	trace_stay_alive(trace, REPORT_PATIENCE);
	bursts_init(trace);
	result = scope_open(trace, error);
	/* After a launch, since the command would inherit both. A tracer that waits for a processor
	 * lengthens its bursts; the budget still bounds what it uses. */
	allow_more_descriptors();
	setpriority(PRIO_PROCESS, 0, NICENESS);
	return result;
}

/* Setting up is slow, so one target is set up in a round. Returns whether more are waiting. */
static bool tend_targets(struct trace *trace)
{
	bool may_set_up = true, waiting = false;

	FOR_EACH_TARGET (target, trace) {
		target_notice_changes(target);
		if (target->needs_setup && may_set_up &&
		    (target->founder || trace->own.allowance.balance >= 0)) {
			may_set_up = false;
			target->refusal.text[0] = '\0';
			trace_stay_alive(trace, REPORT_PATIENCE);
			if (target_set_up(target, &target->refusal) < 0 && target->program)
				texts_add(&target->program->blind_spots,
					  "Allocator calls went unseen: %s.", target->refusal.text);
		} else {
			target_tend(target, trace_clock());
		}
		waiting |= target->needs_setup &&
			   (target->founder || trace->own.allowance.balance >= 0);
	}
	return waiting || !may_set_up;
}

static void wait_until(struct trace *trace, double time)
{
	struct epoll_event events[16];
	double seconds = fmin(fmax(time - trace_clock(), 0), LONGEST_SLEEP);
	int count = epoll_wait(trace->epoll, events, COUNT(events), (int)ceil(seconds * 1000));

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr == trace) {
			read_signals(trace);
		} else if (events[i].data.ptr) {
			trace_keep_up(trace);
			scope_retire(trace, events[i].data.ptr);
		}
	}
}

static bool is_explained(const struct finding *finding)
{
	const struct site *worst = finding->site_count > 0 ? &finding->sites[0] : NULL;

	if (finding->cost.traced_seconds < LEAST_INVESTIGATION_SECONDS)
		return false;
	if (finding->kind == KIND_FRAGMENTATION || finding->kind == KIND_COPY_ON_WRITE ||
	    finding->kind == KIND_LAZY_FREE)
		return finding->cost.traced_seconds >= 2 * LEAST_INVESTIGATION_SECONDS;
	return finding->explained >= 0.8 &&
	       !(worst && worst->bytes_per_second_error > 0.2 * worst->bytes_per_second);
}

/* For the daemon. Returns 1 once there is nothing more to learn. */
static int review(struct trace *trace)
{
	CLEARED(report) struct report report = { 0 };
	int result = conclude_trace(trace, false, &report);

	if (result < 0 || report.finding_count == 0)
		return result;
	trace->channels_wanted |= !(report.findings[0].explained >= 0.5);
	/* Growth that no site explains is what an owner scan is for, and that comes at the end. */
	return is_explained(&report.findings[0]) ||
	       (trace->options->owners &&
		report.findings[0].cost.traced_seconds >= 3 * LEAST_INVESTIGATION_SECONDS);
}

static int send_report(struct trace *trace, bool final, struct error *error)
{
	const struct trace_options *options = trace->options;
	CLEARED(report) struct report report = { 0 };
	/* The daemon's frequent reports are not each worth a scan. */
	bool with_owners =
		options->owners && (!options->until_explained || (final && !trace->interrupted));
	int result;

	if (final) /* a further signal cuts a scan short */
		trace->interrupted = false;
	result = conclude_trace(trace, with_owners, &report);
	if (trace->passers_by > 0)
		texts_add(&report.notes,
			  "Processes that ended too soon to judge, and are not listed: %s.",
			  format_count(trace->passers_by).text);
	if (trace->own.overruns > 1)
		texts_add(&report.notes, "Following the targets and reporting used up leakd's own "
					 "share of the budget, so probes were held back. Raise "
					 "--budget, narrow the scope or report less often.");
	if (!final && trace_output_may_block())
		stand_down(trace);
	return trace_deliver(options, result, &report, final, error);
}

/* Does what has fallen due. Returns 1 if the trace should end. */
static int keep_schedule(struct trace *trace, struct schedule *due, struct error *error)
{
	const struct trace_options *options = trace->options;
	double now = trace_clock();
	int result = 0;

	if (now >= trace->discover_at || trace->target_count == 0)
		scope_discover(trace);
	if (trace->target_count == 0 && (options->command || options->scope.type == SCOPE_PROCESS ||
					 options->scope.type == SCOPE_TREE))
		return 1;
	if (!due->predicted && trace->probing_since > 0 &&
	    trace->paced_at >= trace->probing_since + 5 * BURST_SECONDS) {
		progress_predict_slowdown(trace);
		due->predicted = true;
	}
	if (now >= due->progress) {
		progress_draw(trace);
		due->progress = now + PROGRESS_SECONDS;
	}
	if (now >= due->review) {
		result = review(trace);
		due->review = now + fmax(3, (now - trace->began_at) / 8);
	}
	if (result == 0 && schedule_takes_report(due, options))
		result = send_report(trace, false, error);
	return result;
}

static int run(struct trace *trace, struct error *error)
{
	const struct trace_options *options = trace->options;
	struct schedule due = schedule_start(options);

	due.review = options->until_explained ? due.reported_at + FIRST_REVIEW_SECONDS : INFINITY;
	due.progress = options->progress ? due.reported_at + PROGRESS_SECONDS : INFINITY;
	due.predicted = options->budget > 0;
	while (!trace->interrupted && trace_clock() < due.end) {
		double next;
		bool more;

		if (TAKE_AND_SET(trace->suspended, false)) {
			stand_down(trace);
			raise(SIGSTOP);
		}
		trace_stay_alive(trace, ROUND_PATIENCE);
		more = probe_drain(trace->probe);
		next = bursts_pace(trace, true);
		if (!trace->bursting || trace->launched != 0)
			more |= tend_targets(trace);
		if (!trace->bursting) {
			int result = keep_schedule(trace, &due, error);

			if (result != 0)
				return MIN(result, 0);
			next = fmin(next, fmin(schedule_next_report(&due, options),
					       fmin(due.review, trace->discover_at)));
		}
		wait_until(trace, more ? 0 : fmin(next, due.end));
	}
	return 0;
}

int trace_run(const struct trace_options *options, struct error *error)
{
	CLEARED(trace) struct trace trace = { .options = options, .epoll = -1, .signals = -1 };
	int result;

	if (options->kernel)
		return kernel_trace_run(options, error);
	result = prepare(&trace, error);
	if (result < 0)
		return result;
	if (!options->until_explained)
		log_line("attached to %zu process%s", trace.target_count,
			 trace.target_count == 1 ? "" : "es");
	result = run(&trace, error);
	remove_probes(&trace);
	progress_erase(options);
	if (!options->until_explained)
		log_line("detached after %s", format_duration(trace_clock() - trace.began_at).text);
	return result < 0 ? result : send_report(&trace, true, error);
}
