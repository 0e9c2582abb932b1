#include "tracer/tend.h"

#include "tracer/censuses.h"
#include "tracer/check.h"
#include "tracer/holds.h"
#include "tracer/readback.h"

#include <signal.h>
#include <string.h>

#define SAMPLE_SECONDS 0.25
#define TEND_SECONDS 1.0
#define TARGETS_AT_FULL_PACE 16	    /* beyond these, each is sampled and tended less often */
#define LOOKS_PER_CORE_SECOND 40000 /* of the budget: about a sixth of leakd's own share */
#define FORK_GRACE_SECONDS 0.05	    /* most children exec or exit by then */
#define STARTUP_SECONDS 2
#define MOST_LOADER_HOLDS 3
#define GATE_SECONDS 60 /* a program that runs for longer is judged by its growth */

static void read_names(struct target *target)
{
	CLEARED(subject) struct subject named = { 0 };

	if (survey_name_process(target->subject.pid, &named) >= 0)
		target->subject = TAKE_AND_SET(named, target->subject);
}

static void resume(struct target *target)
{
	if (TAKE_AND_SET(target->held, false))
		kill(target->subject.pid, SIGCONT);
}

void tend_notice_changes(struct target *target)
{
	uint32_t stops = target->slot->stops, execs = target->slot->execs;

	target->held |= TAKE_AND_SET(target->noticed.stops, stops) != stops;
	target->needs_setup |= TAKE_AND_SET(target->noticed.execs, execs) != execs;
	if (!target->program && !target->needs_setup)
		resume(target);
}

/* Only a scan at its exit gains from that, and only from a record with no gap in it. */
static void follow_in_full(struct target *target, double now)
{
	const struct program *program = target->program;

	target->in_full = program->session->options->gate && program->from_start &&
			  !runtime_is_managed(program->runtime) &&
			  now < program->began_at + GATE_SECONDS;
	probe_follow_forks(program->session->probe, target->slot_index,
			   target->in_full && !target->tool);
}

int tend_set_up(struct bursts *bursts, struct target *target, struct error *error)
{
	pid_t pid = target->subject.pid;
	int result;

	if (target->held) {
		holds_await_stop(pid);
		targets_note_hold(bursts->targets, pid);
	}
	bursts_stop(bursts, target);
	program_free(TAKE(target->program));
	target->needs_setup = false;
	read_names(target);
	result = check_process(pid, 0, error);
	if (result == 0 &&
	    (result = program_new(bursts->session, pid, target->slot, &target->program)) < 0)
		error_set(error, result, "cannot read the memory map of %d: %s; run leakd as root",
			  pid, strerror(-result));
	if (result == 0) {
		target->sample_at = target->tend_at = 0;
		target->program->from_start = target->program->noted.exit.awaited = target->held;
		target->tool = target->slot->launched && holds_is_tool(pid);
		follow_in_full(target, session_clock());
		for (int channel = 0; channel < CHANNELS; channel++)
			if (bursts->channels[channel].pacer.on)
				program_open_channel(target->program, channel,
						     bursts->channels[channel].pacer.length);
		result = program_plan(target->program, false, error);
	}
	if (target->held) { /* starting up is busy work, and brief: it may have all that is in hand
			     */
		target->pacer.lenient_until = session_clock() + STARTUP_SECONDS;
		target->pacer.tokens = fmax(target->pacer.tokens, bursts->whole.balance);
	}
	if (result == 0 && (target->held || bursts->session->options->scope.type == SCOPE_PROCESS))
		result = bursts_start(bursts, target, error);
	if (target->program)
		program_note_failure(target->program, result, error);
	target->tried |= result < 0;
	resume(target);
	return result;
}

static void follow_probes(struct bursts *bursts, struct target *target, double now)
{
	struct program *program = target->program;
	struct error error;
	int result = 0;

	if (program->code_changed) {
		result = program_plan(program, target->pacer.on, &error);
	} else if (program->attachment && attachment_is_blind(program->attachment)) {
		bursts_stop(bursts, target);
		result = program_reattach(program, &error);
	} else if (program->attachment && target->meter.heir_count > 0 &&
		   now >= target->meter.forked_at + FORK_GRACE_SECONDS) {
		bursts_shed_children(bursts, target);
	}
	program_note_failure(program, result, &error);
}

static void sample_size(struct target *target, double now)
{
	struct program *program = target->program;
	struct process_counters counters;

	if (process_read(target->subject.pid, &counters) < 0 ||
	    counters.start_ticks != target->counters.start_ticks)
		return;
	if (strcmp(counters.comm, target->counters.comm) != 0)
		read_names(target);
	target->counters = counters;
	/* An exiting process gives its memory back before it is gone. */
	if (process_size(&counters) == 0)
		return;
	trace_evidence_sample(&program->noted, MEASURE_SIZE, survey_noise_bytes(&counters),
			      (struct sample){ now + program->session->to_wall,
					       (double)process_size(&counters) });
	openings_tend(&program->openings, program->session, &program->noted);
}

static void look_around(struct bursts *bursts, struct target *target, double now, double interval)
{
	const struct trace_options *options = bursts->session->options;
	struct program *program = target->program;
	double looks = LOOKS_PER_CORE_SECOND * (options->budget > 0 ? options->budget : 0.25) *
		       interval / (double)bursts->targets->count;

	program_share_tables(program, bursts->targets->count);
	program_refresh(program);
	readback_check(program, MAX(16, (size_t)looks));
	program_sample_runtime(program, now);
	if (now - program->began_at < STARTUP_SECONDS)
		return;
	target->slot->holds = 0;
	censuses_tend(bursts, target);
}

void tend_target(struct bursts *bursts, struct target *target)
{
	struct program *program = target->program;
	double slowness = fmax(1, (double)bursts->targets->count / TARGETS_AT_FULL_PACE);
	double now = session_clock();

	if (target->slot->launched && !target->held)
		holds_continue_mimic(target->subject.pid, target->counters.comm);
	if (!program || target->needs_setup)
		return;
	if (target->held) {
		holds_await_stop(target->subject.pid);
		tend_notice_changes(target); /* one stop may be counted twice, as below */
		if (target->needs_setup || target->slot->exiting)
			return;
		program_refresh(program);
	}
	follow_probes(bursts, target, now);
	follow_in_full(target, now);
	/* Counted here too: the last program's probes may linger, and then a hit uses up two. */
	if (target->held)
		target->slot->holds =
			program->plan.allocators.count == 0 && ++program->holds < MOST_LOADER_HOLDS;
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
		look_around(bursts, target, now, slowness * TEND_SECONDS);
		target->tend_at = now + slowness * TEND_SECONDS;
	}
}
