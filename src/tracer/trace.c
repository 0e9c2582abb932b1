/* The life of a trace of processes: its setup and its loop. */
#include "tracer/trace.h"

#include "base/confine.h"
#include "tracer/check.h"
#include "tracer/kernel.h"
#include "tracer/launch.h"
#include "tracer/progress.h"
#include "tracer/scope.h"
#include "tracer/tend.h"

#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>

#define RING_BYTES (4 * MIB)
#define EXACT_RING_BYTES (32 * MIB)
#define NICENESS (-10)
#define ROUND_PATIENCE 8 /* seconds for one round of the loop, before the probes are killed */
#define LONGEST_SLEEP 0.25
#define PROGRESS_SECONDS 0.5
#define UNATTENDED_DEBUG_BYTES (48 * MIB)

struct trace {
	struct session session;
	struct targets targets;
	struct bursts bursts;
	struct roll roll;
	double progress_at;
	bool predicted; /* it has said what --exact will cost */
};

/* A million mappings can take longer to read than a round may. */
static void note_progress(void *session)
{
	session_stay_alive(session, REPORT_PATIENCE);
}

static void remove_probes(struct trace *trace)
{
	if (TAKE_AND_SET(trace->session.finished, true) || !trace->bursts.session)
		return;
	bursts_stand_down(&trace->bursts);
	scope_release(&trace->roll);
}

static void trace_clear(struct trace *trace)
{
	remove_probes(trace);
	scope_release(&trace->roll); /* again, for a hold that was slow to be told */
	launch_end(&trace->targets, trace->roll.launched);
	FOR_EACH_TARGET (target, &trace->targets)
		targets_remove(&trace->targets, target);
	free(trace->targets.arrivals);
	scope_clear(&trace->roll);
	session_clear(&trace->session);
	close_cleanup(&trace->targets.epoll);
}

static int open_events(struct trace *trace, struct error *error)
{
	struct epoll_event ring = { .events = EPOLLIN | EPOLLET };
	struct epoll_event signals = { .events = EPOLLIN, .data.ptr = trace };
	int epoll = trace->targets.epoll = epoll_create1(EPOLL_CLOEXEC);

	if (epoll < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, probe_fd(trace->session.probe), &ring) < 0 ||
	    epoll_ctl(epoll, EPOLL_CTL_ADD, trace->session.signals, &signals) < 0)
		return error_set(error, -errno, "cannot wait for events: %s", strerror(errno));
	return 0;
}

/* A command would inherit all of this, so it comes after the launch. Each target takes descriptors
 * for its files and its probes. A tracer that waits for a processor lengthens its bursts; the
 * budget still bounds what it uses. */
static int settle_in(const struct trace_options *options, struct error *error)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
		setrlimit(RLIMIT_NOFILE, &(struct rlimit){ limit.rlim_max, limit.rlim_max });
	setpriority(PRIO_PROCESS, 0, NICENESS);
	return confine(options->command ? CONFINE_LAUNCHER : CONFINE_TRACER, error);
}

/* The daemon's suspects have run for a while, so what they are is known. */
static bool may_run_scripts(const struct session *session)
{
	AUTO(image_free) struct image *image = NULL;
	AUTO(runtime_free) struct runtime *runtime = NULL;
	pid_t pid = session->options->scope.pid;
	struct script_layout layout;

	if (!session->options->unattended || image_new(session->modules, pid, &image) < 0 ||
	    runtime_new(session->modules, image, pid, &runtime) < 0)
		return true;
	runtime_script_layout(runtime, &layout);
	return layout.runtime_address != 0 || layout.has_notes || layout.chain.function != 0;
}

static bool ends_with_its_targets(const struct trace_options *options)
{
	return options->command || options->scope.type == SCOPE_PROCESS ||
	       options->scope.type == SCOPE_TREE;
}

static int prepare(struct trace *trace, struct error *error)
{
	struct session *session = &trace->session;
	const struct trace_options *options = session->options;
	/* As a command starts, all of its stacks are new, and each takes a snapshot. */
	bool wide = options->budget == 0 || options->budget > 0.1 || options->command;
	int result = 0;

	if (!options->command && ends_with_its_targets(options))
		result = check_process(options->scope.pid, options->start_ticks, error);
	if (result == -ENOEXEC && options->scope.type == SCOPE_TREE)
		result = 0;
	result = result ?: session_open(session, error);
	if (result == 0 && !options->command)
		result = settle_in(options, error);
	if (result < 0)
		return result;
	modules_set_heartbeat(session->modules, (struct heartbeat){ note_progress, session });
	if (options->unattended)
		modules_limit_debug_memory(session->modules, UNATTENDED_DEBUG_BYTES);
	result = probe_new(&session->features, wide ? EXACT_RING_BYTES : RING_BYTES,
			   may_run_scripts(session), targets_take_event, &trace->targets,
			   &session->probe, error);
	result = result ?: open_events(trace, error);
	result =
		result ?: probe_calibrate(session->probe, session->modules, &session->costs, error);
	if (result < 0)
		return result;
	session_stay_alive(session, REPORT_PATIENCE);
	session_begin(session);
	bursts_init(&trace->bursts, session, &trace->targets);
	result = scope_open(&trace->roll, error);
	return result == 0 && options->command ? settle_in(options, error) : result;
}

static bool awaits_setup(const struct trace *trace, const struct target *target)
{
	return target->needs_setup &&
	       (target->founder || target->held || bursts_can_afford_work(&trace->bursts));
}

/* Setting up is slow, so one target is set up in a round. Returns whether more are waiting. */
static bool tend_targets(struct trace *trace)
{
	bool has_set_up = false, waiting = false;

	scope_admit(&trace->roll);
	FOR_EACH_TARGET (target, &trace->targets) {
		tend_notice_changes(target);
		if (target->held && target->slot->exiting) {
			scope_examine(&trace->roll, target);
		} else if (awaits_setup(trace, target) && !has_set_up) {
			has_set_up = true;
			target->refusal.text[0] = '\0';
			session_stay_alive(&trace->session, REPORT_PATIENCE);
			scope_begin_program(&trace->roll, target);
			tend_set_up(&trace->bursts, target, &target->refusal);
			trace->roll.programs += target->program && target->program->from_start &&
						!target->tool &&
						target->subject.pid != trace->roll.launched;
		} else {
			tend_target(&trace->bursts, target);
		}
		waiting |= awaits_setup(trace, target);
	}
	return waiting || has_set_up || trace->targets.arrival_count > 0;
}

/* Ctrl-C reaches the command too, and what that does to it is no failure of its own. */
static void check_command(struct trace *trace)
{
	session_read_signals(&trace->session);
	if (!trace->session.interrupted)
		launch_check(trace->session.options, trace->roll.launched, &trace->roll.ended);
}

static void wait_until(struct trace *trace, double time)
{
	struct epoll_event events[16];
	double seconds = fmin(fmax(time - session_clock(), 0), LONGEST_SLEEP);
	int count =
		epoll_wait(trace->targets.epoll, events, COUNT(events), (int)ceil(seconds * 1000));

	for (int i = 0; i < count; i++) {
		if (events[i].data.ptr == trace) {
			session_read_signals(&trace->session);
		} else if (events[i].data.ptr) {
			check_command(trace);
			bursts_keep_up(&trace->bursts);
			scope_retire(&trace->roll, events[i].data.ptr);
		}
	}
}

static int send_report(struct trace *trace, bool final, struct error *error)
{
	const struct trace_options *options = trace->session.options;
	/* The daemon's frequent reports are not each worth a scan. */
	bool with_owners =
		options->owners && (!options->unattended || (final && !trace->session.interrupted));

	if (final) /* a further signal cuts a scan short */
		trace->session.interrupted = false;
	return scope_report(&trace->roll, with_owners, final, error);
}

/* Does what has fallen due. Returns 1 if the trace should end. */
static int keep_schedule(struct trace *trace, struct error *error)
{
	const struct trace_options *options = trace->session.options;
	const struct bursts *bursts = &trace->bursts;
	double now = session_clock();

	if (now >= trace->roll.discover_at || trace->targets.count == 0)
		scope_discover(&trace->roll);
	if (trace->targets.count == 0 && ends_with_its_targets(options))
		return 1;
	if (options->budget == 0 && !trace->predicted && bursts->probing_since > 0 &&
	    bursts->paced_at >= bursts->probing_since + 5 * BURST_SECONDS) {
		progress_predict_slowdown(bursts);
		trace->predicted = true;
	}
	if (options->progress &&
	    now >= fmax(trace->progress_at, trace->session.began_at) + PROGRESS_SECONDS) {
		progress_draw(bursts);
		trace->progress_at = now;
	}
	return session_takes_report(&trace->session) ? send_report(trace, false, error) : 0;
}

static int run(struct trace *trace, struct error *error)
{
	struct session *session = &trace->session;

	while (!session->interrupted && session_clock() < session->end) {
		double next;
		bool more;

		if (TAKE_AND_SET(session->suspended, false)) {
			bursts_stand_down(&trace->bursts);
			raise(SIGSTOP);
		}
		session_stay_alive(session, ROUND_PATIENCE);
		more = probe_drain(session->probe);
		next = bursts_pace(&trace->bursts, true);
		if (!trace->bursts.bursting || trace->roll.launched != 0)
			more |= tend_targets(trace);
		if (!trace->bursts.bursting) {
			int result = keep_schedule(trace, error);

			if (result != 0)
				return MIN(result, 0);
			next = fmin(next,
				    fmin(session_next_report(session), trace->roll.discover_at));
		}
		launch_reap_orphans(trace->roll.launched);
		wait_until(trace, more ? 0 : fmin(next, session->end));
	}
	return 0;
}

int trace_run(const struct trace_options *options, struct error *error)
{
	CLEARED(trace)
	struct trace trace = { .session = { options, .signals = -1 },
			       .targets = { &trace.session, -1 },
			       .roll = { &trace.bursts } };
	int result;

	if (options->kernel)
		return kernel_trace_run(options, error);
	result = prepare(&trace, error);
	if (result < 0)
		return result;
	if (!options->unattended)
		log_line("attached to %zu process%s", trace.targets.count,
			 trace.targets.count == 1 ? "" : "es");
	/* The time that attaching took does not count. */
	trace.session.reported_at = session_clock();
	trace.session.end += trace.session.reported_at - trace.session.began_at;
	result = run(&trace, error);
	remove_probes(&trace);
	check_command(&trace);
	session_erase_progress(&trace.session);
	if (!options->unattended)
		log_line("detached after %s",
			 format_duration(session_clock() - trace.session.began_at).text);
	result = result ?: send_report(&trace, true, error);
	return MIN(result, 0);
}
