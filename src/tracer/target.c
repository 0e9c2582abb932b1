/* One traced process: setting up for the program that it runs, and keeping up with its changes. */
#include "tracer/internal.h"

#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>

/* Shared among the targets. These fill tables of 16, 2 and 4 MiB. */
static const size_t most_blocks[LAYERS] = { 390000, 48000, 96000 };

#define MOST_KEYS 196000
#define MOST_HEAP_REGIONS 12000
#define SAMPLE_SECONDS 0.25
#define TEND_SECONDS 1.0
#define TARGETS_AT_FULL_PACE 16	    /* beyond these, each is sampled and tended less often */
#define LOOKS_PER_CORE_SECOND 40000 /* of the budget: about a sixth of leakd's own share */
#define FORK_GRACE_SECONDS 0.05	    /* most children exec or exit by then */
#define STARTUP_SECONDS 2

static void program_free(struct program *program)
{
	if (!program)
		return;
	runtime_free(program->runtime);
	memory_close(program->memory);
	image_free(program->image);
	plan_clear(&program->plan);
	table_clear(&program->stack_by_key);
	table_clear(&program->heap_regions);
	ranges_free(program->ranges);
	for (int layer = 0; layer < LAYERS; layer++)
		ledger_free(program->ledgers[layer]);
	series_free(program->sizes);
	remarks_clear(&program->blind_spots);
	free(program);
}

DEFINE_CLEANUP(struct program *, program_free)

static int program_new(struct trace *trace, pid_t pid, struct program **program)
{
	AUTO(program_free) struct program *made = calloc(1, sizeof(*made));
	int result;

	if (!made)
		return -ENOMEM;
	made->serial = probe_next_serial(trace->probe);
	made->began_at = made->refreshed_at = trace_clock();
	table_init(&made->stack_by_key, sizeof(uint64_t), MOST_KEYS);
	table_init(&made->heap_regions, sizeof(uint64_t), MOST_HEAP_REGIONS);
	result = image_new(trace->modules, pid, &made->image);
	if (result == 0)
		result = memory_open(pid, &made->memory);
	if (result == 0)
		result = runtime_new(trace->modules, made->image, pid, &made->runtime);
	for (int layer = 0; result == 0 && layer < LAYERS; layer++)
		result = ledger_new(made->began_at, most_blocks[layer], layer != SOURCE_MALLOC,
				    &made->ledgers[layer]);
	if (result == 0)
		result = ranges_new(made->ledgers[SOURCE_MMAP], &made->ranges);
	if (result == 0)
		result = series_new(&made->sizes);
	if (result < 0)
		return result;
	if (monitor_read_detail(pid, &made->first_detail) < 0)
		made->first_detail.time = NAN;
	*program = TAKE(made);
	return 0;
}

static void end_program(struct target *target)
{
	struct program *program = target->program;

	if (!program)
		return;
	bursts_stop(target);
	probe_remove_points(target->trace->probe, program->serial, program->plan.uprobes,
			    program->plan.count);
	retirees_add(&target->trace->retirees, program->attachment);
	program_free(TAKE(target->program));
}

int target_new(struct trace *trace, pid_t pid, struct target **target, struct error *error)
{
	AUTO(close) int pidfd = (int)syscall(SYS_pidfd_open, pid, 0);
	int result = pidfd < 0 ? -errno : 0;
	AUTO(free) struct target *made = calloc(1, sizeof(*made));
	struct epoll_event ending = { .events = EPOLLIN, .data.ptr = made };

	if (result == 0)
		result = made ? survey_read_process(pid, &made->counters) : -ENOMEM;
	if (result == 0 && epoll_ctl(trace->epoll, EPOLL_CTL_ADD, pidfd, &ending) < 0)
		result = -errno;
	if (result == 0)
		result = probe_add_process(trace->probe, pid);
	if (result == -ENOSPC)
		return error_set(error, result,
				 "some processes were left out: at most %d are traced at once; "
				 "narrow the scope",
				 PROCESS_SLOTS);
	if (result < 0)
		return error_set(error, result, "cannot trace %d: %s", pid, strerror(-result));
	made->trace = trace;
	made->subject.pid = pid;
	made->pidfd = TAKE_FD(pidfd);
	made->slot_index = result;
	made->slot = probe_slot(trace->probe, result);
	made->needs_setup = true;
	made->first_size = process_size(&made->counters);
	made->joined_at = trace_clock();
	made->forked_at = NAN;
	pacer_init(&made->pacer, made->joined_at, trace->options->budget, BURST_SECONDS,
		   clock_now());
	if (trace->ended.subjects++ > 0) /* a stream of newcomers must not bring a bucket each */
		made->pacer.tokens = 0;
	trace->slots_used = MAX(trace->slots_used, (size_t)result + 1);
	trace->target_count++;
	trace->divide_at = 0;
	*target = trace->targets[result] = TAKE(made);
	return 0;
}

void target_free(struct target *target)
{
	struct trace *trace = target->trace;

	end_program(target);
	probe_remove_process(trace->probe, target->subject.pid, target->slot_index);
	trace->targets[target->slot_index] = NULL;
	trace->target_count--;
	epoll_ctl(trace->epoll, EPOLL_CTL_DEL, target->pidfd, NULL);
	close(target->pidfd);
	subject_clear(&target->subject);
	free(target->heirs);
	free(target);
}

static void read_names(struct target *target)
{
	struct subject named = { 0 };

	if (survey_name_process(target->subject.pid, &named) < 0) {
		subject_clear(&named);
		return;
	}
	subject_clear(&target->subject);
	target->subject = named;
}

/* The new probes go in before the old come out, so that nothing is missed. */
static int replace_attachment(struct target *target, const struct plan *plan, struct error *error)
{
	struct uprobe_programs programs = probe_programs(target->trace->probe);
	AUTO(attachment_free) struct attachment *attachment = NULL;
	struct program *program = target->program;
	int result = 0;

	if (plan->count > 0)
		result = attachment_new(&target->trace->features, &programs, target->subject.pid,
					plan->uprobes, plan->count, &attachment, error);
	if (result == 0 && attachment && target->pacer.on)
		result = attachment_start(attachment, error);
	if (result < 0)
		return result;
	retirees_add(&target->trace->retirees, program->attachment);
	program->attachment = TAKE(attachment);
	return 0;
}

static bool has_probe_at(const struct plan *plan, uint64_t address)
{
	for (size_t i = 0; i < plan->count; i++)
		if (plan->uprobes[i].address == address)
			return true;
	return false;
}

static size_t remove_points_not_in(struct target *target, const struct plan *from,
				   const struct plan *kept)
{
	size_t removed = 0;

	for (size_t i = 0; i < from->count; i++) {
		if (has_probe_at(kept, from->uprobes[i].address))
			continue;
		probe_remove_points(target->trace->probe, target->program->serial,
				    &from->uprobes[i], 1);
		removed++;
	}
	return removed;
}

static int plan_probes(struct target *target, struct error *error)
{
	struct trace *trace = target->trace;
	struct program *program = target->program;
	const struct plan_options options = { .no_return_probes = !trace->features.return_probes,
					      .customs = trace->options->customs,
					      .custom_count = trace->options->custom_count,
					      .pid = target->subject.pid };
	CLEARED(plan) struct plan plan = { 0 };
	int result = plan_make(program->image, &options, &plan);

	program->code_changed = false;
	if (result == 0)
		result = probe_add_points(trace->probe, program->serial, plan.uprobes, plan.count);
	if (result < 0)
		return error_set(error, result, "cannot place probes in %d: %s",
				 target->subject.pid, strerror(-result));
	if (remove_points_not_in(target, &program->plan, &plan) > 0 ||
	    plan.count != program->plan.count)
		result = replace_attachment(target, &plan, error);
	if (result < 0) { /* the next change of code tries again */
		remove_points_not_in(target, &plan, &program->plan);
		return result;
	}
	program->plan = TAKE_AND_SET(plan, program->plan);
	target->slot->reads_headers = program->plan.layout == HEAP_GLIBC;
	return 0;
}

static void learn_runtime(struct target *target)
{
	struct program *program = target->program;
	struct script_layout layout;
	struct runtime *runtime;

	if (!runtime_is_managed(program->runtime) && program->code_changed &&
	    runtime_new(target->trace->modules, program->image, target->subject.pid, &runtime) ==
		    0) {
		runtime_free(program->runtime);
		program->runtime = runtime;
	}
	runtime_script_layout(program->runtime, &layout);
	target->slot->script = layout;
}

static void resume(struct target *target)
{
	if (target->held)
		kill(target->subject.pid, SIGCONT);
	target->held = false;
}

int target_set_up(struct target *target, struct error *error)
{
	struct trace *trace = target->trace;
	pid_t pid = target->subject.pid;
	int result;

	if (target->held)
		launch_await_stop(target);
	if (target->program)
		scope_keep_replaced(trace, target);
	end_program(target);
	target->needs_setup = false;
	read_names(target);
	result = check_process(pid, 0, error);
	if (result == 0 && (result = program_new(trace, pid, &target->program)) < 0)
		error_set(error, result, "cannot read the memory map of %d: %s; run leakd as root",
			  pid, strerror(-result));
	if (result == 0) {
		learn_runtime(target);
		target->slot->generation = target->slot->image = target->program->serial;
		target->sample_at = target->tend_at = 0;
		for (int channel = 0; channel < CHANNELS; channel++)
			if (trace->channels[channel].pacer.on)
				ledger_open(target->program->ledgers[SOURCE_MMAP + channel],
					    trace_clock(), trace->channels[channel].pacer.length);
		result = plan_probes(target, error);
	}
	if (target->slot->launched) /* starting up is busy work, and brief */
		target->pacer.lenient_until = trace_clock() + STARTUP_SECONDS;
	if (result == 0 && (target->held || trace->options->scope.type == SCOPE_PROCESS))
		result = bursts_start(target, error);
	target->tried |= result < 0;
	resume(target);
	return result;
}

void target_notice_changes(struct target *target)
{
	uint32_t stops = target->slot->stops, execs = target->slot->execs;

	target->held |= TAKE_AND_SET(target->accounted.stops, stops) != stops;
	target->needs_setup |= TAKE_AND_SET(target->accounted.execs, execs) != execs;
	if (target->held && !target->program && !target->needs_setup)
		resume(target);
}

void target_refresh(struct target *target)
{
	struct program *program = target->program;
	int changes = target->trace->scanning ? 0 : image_refresh(program->image);

	program->refreshed_at = trace_clock();
	if (changes <= 0)
		return;
	program->code_changed = true;
	if (changes & IMAGE_CODE_REMOVED)
		target->slot->generation = probe_next_serial(target->trace->probe);
}

static void follow_probes(struct target *target, double now)
{
	struct program *program = target->program;
	struct error error;
	int result = 0;

	if (program->code_changed) {
		learn_runtime(target);
		result = plan_probes(target, &error);
	} else if (program->attachment && attachment_is_blind(program->attachment)) {
		bursts_stop(target);
		result = replace_attachment(target, &program->plan, &error);
	} else if (program->attachment && now >= target->forked_at + FORK_GRACE_SECONDS) {
		bursts_shed_children(target);
	}
	if (result < 0 && result != -ESRCH)
		texts_add(&program->blind_spots, "Some allocator calls went unseen: %s.",
			  error.text);
}

static void sample_size(struct target *target, double now)
{
	struct process_counters counters;

	if (survey_read_process(target->subject.pid, &counters) < 0 ||
	    counters.start_ticks != target->counters.start_ticks)
		return;
	if (strcmp(counters.comm, target->counters.comm) != 0)
		read_names(target);
	target->counters = counters;
	/* An exiting process gives its memory back before it is gone. */
	if (process_size(&counters) > 0)
		series_add(target->program->sizes, now, (double)process_size(&counters));
}

static void look_around(struct target *target, double now, double interval)
{
	const struct trace *trace = target->trace;
	struct program *program = target->program;
	double budget = trace->options->budget > 0 ? trace->options->budget : 0.25;
	double looks = LOOKS_PER_CORE_SECOND * budget * interval / (double)trace->target_count;

	for (int layer = 0; layer < LAYERS; layer++)
		ledger_set_limit(program->ledgers[layer], most_blocks[layer] / trace->target_count);
	program->stack_by_key.limit = MAX(MOST_KEYS / trace->target_count, 1024);
	target_refresh(target);
	readback_check(target, false, MAX(16, (size_t)looks));
	runtime_sample(program->runtime, now);
	if (now - program->began_at < STARTUP_SECONDS)
		return;
	target->slot->holds = 0;
	if (trace->options->owners) {
		target->trace->scanning = true;
		runtime_prepare_scan(program->runtime,
				     &(struct pacing){ trace_keep_up, target->trace });
		target->trace->scanning = false;
	}
}

void target_tend(struct target *target, double now)
{
	struct program *program = target->program;
	double slowness = fmax(1, (double)target->trace->target_count / TARGETS_AT_FULL_PACE);

	if (!program || target->needs_setup)
		return;
	if (target->held) {
		launch_await_stop(target);
		target_refresh(target);
	}
	follow_probes(target, now);
	if (target->held && program->plan.allocators.count > 0)
		target->slot->holds = 0;
	resume(target);
	if (pacer_is_brief(&target->pacer)) /* nothing may make a burst longer */
		return;
	if (now >= target->sample_at) {
		sample_size(target, now);
		target->sample_at =
			now +
			slowness * fmin(fmax(SAMPLE_SECONDS, (now - program->began_at) / 200), 10);
	}
	if (now >= target->tend_at) {
		look_around(target, now, slowness * TEND_SECONDS);
		target->tend_at = now + slowness * TEND_SECONDS;
	}
}
