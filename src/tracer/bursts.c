/* Keeps a trace within its budget: turns hit counts into costs, and does what the pacers say. */
#include "tracer/internal.h"

#include <math.h>
#include <string.h>
#include <time.h>

#define CHANNEL_SECONDS 0.1 /* the least time on: kernel probes are slow to put in and take out */
#define DIVIDE_SECONDS 0.5
#define RETRY_SECONDS 0.01
#define LEARNING_SECONDS 0.25 /* allowed once, for reading unwind tables and symbols */
/* Unwinding is leakd's work, but only taking the probes out can stop a stream of it. */
#define TRAPS_PER_SNAPSHOT 30
#define SATURATED_DEMAND 0.6
#define DRAIN_ROUNDS 256
#define MOST_HEIRS 4096
#define WHOLE_MARGIN 1.05 /* so that it binds only when the parts have failed to */

static struct ledger *channel_ledger(const struct target *target, enum channel channel)
{
	return target->program->ledgers[SOURCE_MMAP + channel];
}

static void drain_all(struct trace *trace)
{
	for (int round = 0; round < DRAIN_ROUNDS && probe_drain(trace->probe); round++)
		;
}

void bursts_init(struct trace *trace)
{
	double budget = trace->options->budget;

	trace->began_at = trace->paced_at = trace_clock();
	trace->cpu_at_start = trace->own_cpu = trace_cpu_seconds();
	upkeep_init(&trace->own, trace->began_at, budget * trace_slowness(trace));
	trace->lifecycle_hits = probe_host_hits(trace->probe, CHANNELS);
	pacer_init(&trace->whole, trace->began_at, WHOLE_MARGIN * budget, 0, clock_now());
	for (int channel = 0; channel < CHANNELS; channel++)
		pacer_init(&trace->channels[channel].pacer, trace->began_at, budget,
			   CHANNEL_SECONDS, clock_now() + ((uint64_t)channel << 32));
}

static void measure_burst(struct target *target, double until)
{
	if (target->burst_began > 0)
		target->longest_burst = fmax(target->longest_burst, until - target->burst_began);
}

static void account_target(struct target *target, double now)
{
	struct trace *trace = target->trace;
	volatile struct process_slot *slot = target->slot;
	struct process_slot *last = &target->accounted;
	uint64_t hits = slot->hits, stepped = slot->stepped_hits, walked = slot->heap_walk_time;
	uint64_t lost = slot->lost, inherited = slot->heir_time;
	double modelled = (double)(hits - last->hits) * trace->costs.trap +
			  (double)(stepped - last->stepped_hits) * trace->costs.step +
			  (double)(walked - last->heap_walk_time) / SECOND;
	double cost = modelled * gauge_factor(&target->pace.gauge) +
		      (double)(inherited - last->heir_time) / SECOND +
		      TAKE_AND_SET(target->heir_seconds, 0);
	double unwinding =
		(double)TAKE_AND_SET(target->snapshots, 0) * TRAPS_PER_SNAPSHOT * trace->costs.trap;

	target->pace.modelled += modelled;
	pacer_account(&target->pacer, now, fmax(cost, unwinding));
	pacer_account(&trace->whole, now, cost);
	if (!target->pacer.on) /* a burst lasts for as long as its traps are hit */
		measure_burst(target, (double)slot->last_stray_hit / SECOND);
	last->heir_time = inherited;
	last->hits = hits;
	last->stepped_hits = stepped;
	last->heap_walk_time = walked;
	for (int channel = 0; channel < CHANNELS; channel++) {
		walked = slot->channel_walk_time[channel];
		trace->channels[channel].walk_time += walked - last->channel_walk_time[channel];
		last->channel_walk_time[channel] = walked;
	}
	for (int layer = 0; lost != last->lost && target->program && layer < LAYERS; layer++)
		ledger_note_loss(target->program->ledgers[layer], now);
	last->lost = lost;
}

static void account_channel(struct trace *trace, enum channel which, double now)
{
	struct channel_state *channel = &trace->channels[which];
	uint64_t hits = probe_host_hits(trace->probe, which);
	double cost = (double)(hits - channel->hits) * trace->costs.host +
		      (double)TAKE_AND_SET(channel->walk_time, 0) / SECOND;

	pacer_account(&channel->pacer, now, cost);
	channel->hits = hits;
	pacer_account(&trace->whole, now, cost);
}

static void account_own_work(struct trace *trace, double now, bool reporting)
{
	double cpu = trace_cpu_seconds();

	/* One costly report must not silence the probes for minutes. */
	upkeep_account(&trace->own, now, cpu - trace->own_cpu, reporting);
	trace->own_cpu = cpu;
	trace->paced_at = now;
}

static void divide_budget(struct trace *trace, double now)
{
	struct pacer *pacers[CHANNELS + PROCESS_SLOTS];
	uint64_t hits = probe_host_hits(trace->probe, CHANNELS);
	double lifecycle = (double)(hits - trace->lifecycle_hits) * trace->costs.host;
	size_t count = 0;

	for (int channel = 0; channel < CHANNELS; channel++)
		pacers[count++] = &trace->channels[channel].pacer;
	FOR_EACH_TARGET (target, trace)
		pacers[count++] = &target->pacer;
	pacer_divide(pacers, count, CHANNELS, trace->options->budget);
	pacers[CHANNEL_MAPPINGS]->tokens -= lifecycle;
	pacer_account(&trace->whole, now, lifecycle);
	trace->lifecycle_hits = hits;
	trace->divide_at = now + DIVIDE_SECONDS;
}

static uint64_t read_faults(const struct target *target)
{
	struct process_counters counters = target->counters;

	survey_read_process(target->subject.pid, &counters);
	return counters.minor_faults;
}

/* Returns 0 if the process has gone. */
static double cpu_seconds_of(pid_t pid)
{
	clockid_t clock;

	return clock_getcpuclockid(pid, &clock) == 0 ? clock_seconds(clock) : 0;
}

/* Feeds the gauge with the rest or the burst that ends now. */
static void read_gauge(struct target *target, double now)
{
	struct pace *pace = &target->pace;
	double before = TAKE_AND_SET(pace->cpu, cpu_seconds_of(target->subject.pid));
	double modelled = TAKE_AND_SET(pace->modelled, 0);

	if (before == 0 || pace->cpu < before || target->pacer.settled)
		return;
	if (target->pacer.on)
		gauge_burst(&pace->gauge, now - target->pacer.since, pace->cpu - before, modelled);
	else
		gauge_rest(&pace->gauge, now - pace->stopped_at, pace->cpu - before);
}

int bursts_start(struct target *target, struct error *error)
{
	struct program *program = target->program;
	double now;
	int result;

	account_target(target, trace_clock());
	target->tried = true;
	target->burst_began = 0;
	target->slot->first_stray_hit = 0;
	result = program->attachment ? attachment_start(program->attachment, error) : 0;
	if (result < 0)
		return result;
	target->pace.faults_at_start = read_faults(target);
	now = trace_clock();
	account_target(target, now);
	read_gauge(target, now);
	pacer_start(&target->pacer, now);
	if (target->trace->probing_since == 0) {
		target->trace->probing_since = now;
		target->trace->own.credit = LEARNING_SECONDS * trace_slowness(target->trace);
	}
	ledger_open(program->ledgers[SOURCE_MALLOC], now, target->pacer.length);
	target->slot->burst = probe_next_serial(target->trace->probe);
	target->burst_began = target->slot->first_stray_hit != 0
				      ? (double)target->slot->first_stray_hit / SECOND
				      : now;
	target->trace->bursting |= pacer_is_brief(&target->pacer);
	return 0;
}

static void measure_pace(struct target *target, double now)
{
	struct pace *pace = &target->pace;
	uint64_t faults = read_faults(target);
	double in_burst = (double)faults - (double)pace->faults_at_start;

	if (target->pacer.stops > 0 && in_burst >= 0 && !target->pacer.settled) {
		pace->faults += (double)(faults - pace->faults_at_stop);
		pace->faults_in_bursts += in_burst;
		pace->faults_scaled_up +=
			in_burst * (now - pace->stopped_at) / (now - target->pacer.since);
	}
	pace->faults_at_stop = faults;
	pace->stopped_at = now;
}

double bursts_slowdown(const struct target *target)
{
	const struct pace *pace = &target->pace;
	double slowdown = pace->faults / pace->faults_scaled_up;

	if (target->pacer.stops < 2)
		return 1;
	/* Putting the target's code back causes a fault or two for each burst. */
	if (pace->faults_in_bursts < 10 || pace->faults < 5 * (double)target->pacer.stops)
		return target->pacer.demand < SATURATED_DEMAND ? 1 : NAN;
	return slowdown > 1.2 ? slowdown : 1;
}

void bursts_note_fork(struct target *target, pid_t child)
{
	pid_t *heir = target->heir_count < MOST_HEIRS
			      ? ARRAY_APPEND(target->heirs, target->heir_count)
			      : NULL;

	if (heir)
		*heir = child;
	if (isnan(target->forked_at))
		target->forked_at = trace_clock();
}

/* Their traps are going. BPF has charged for those that have already exec'd or exited. */
static void release_heirs(struct target *target)
{
	for (size_t i = 0; i < target->heir_count; i++)
		if (probe_release_heir(target->trace->probe, target->heirs[i]))
			target->heir_seconds += cpu_seconds_of(target->heirs[i]);
	free(TAKE(target->heirs));
	target->heir_count = 0;
	target->forked_at = NAN;
}

void bursts_shed_children(struct target *target)
{
	if (target->pacer.on &&
	    target->trace->own.allowance.balance < 0) /* it cannot afford to keep the others in */
		bursts_stop(target);
	else if (!target->pacer.on ||
		 attachment_shed_children(target->program->attachment) != -EBUSY)
		release_heirs(target);
}

void bursts_stop(struct target *target)
{
	double now = trace_clock();

	if (!target->pacer.on)
		return;
	account_target(target, now);
	read_gauge(target, now);
	target->slot->burst = 0;
	if (target->program->attachment)
		attachment_stop(target->program->attachment);
	measure_pace(target, now);
	drain_all(target->trace);
	ledger_close(target->program->ledgers[SOURCE_MALLOC], now);
	release_heirs(target);
	account_target(target, now);
	if (target->trace->finished || target->gone || target->needs_setup)
		target->burst_began = 0;
	else if (target->pacer.settled) /* of a long stretch, only the busy end that stopped it */
		target->burst_began = target->pacer.busy_since;
	measure_burst(target, now);
	pacer_stop(&target->pacer, now);
}

static void start_channel(struct trace *trace, enum channel which)
{
	struct channel_state *channel = &trace->channels[which];
	int result = probe_start_channel(trace->probe, which);
	double now = trace_clock();

	if (result == -EBUSY)
		channel->pacer.due = now + CHANNEL_SECONDS;
	else if (result < 0)
		channel->failure = result;
	if (result < 0)
		return;
	account_channel(trace, which, now);
	pacer_start(&channel->pacer, now);
	FOR_EACH_TARGET (target, trace) {
		if (!target->program)
			continue;
		ledger_open(channel_ledger(target, which), now, channel->pacer.length);
		if (which == CHANNEL_MAPPINGS) /* it may have moved unseen */
			target->program->program_break = 0;
	}
}

static void stop_channel(struct trace *trace, enum channel which)
{
	double now = trace_clock();

	if (!trace->channels[which].pacer.on)
		return;
	probe_stop_channel(trace->probe, which);
	drain_all(trace);
	FOR_EACH_TARGET (target, trace)
		if (target->program)
			ledger_close(channel_ledger(target, which), now);
	pacer_stop(&trace->channels[which].pacer, now);
}

void bursts_stop_all(struct trace *trace)
{
	FOR_EACH_TARGET (target, trace)
		bursts_stop(target);
	for (int channel = 0; channel < CHANNELS; channel++)
		stop_channel(trace, channel);
	/* Other threads do the closing, and would not finish it if leakd were stopped next. */
	FOR_EACH_TARGET (target, trace)
		while (target->program && target->program->attachment &&
		       attachment_is_stopping(target->program->attachment))
			usleep(RETRY_SECONDS * 1e6);
	retirees_clear(&trace->retirees);
	probe_close_channels(trace->probe);
}

static bool can_probe(const struct target *target)
{
	return target->program && !target->needs_setup && !target->gone;
}

/* Starting takes time, so it waits until no burst is running. Returns when to try again. */
static double start_next(struct trace *trace, double now)
{
	struct target *chosen = NULL;
	struct error error;
	double next = INFINITY;
	int result;

	for (int which = 0; trace->channels_wanted && which < CHANNELS; which++) {
		struct channel_state *channel = &trace->channels[which];

		if (channel->failure == 0 && pacer_may_start(&channel->pacer, now))
			start_channel(trace, which);
		if (channel->failure == 0)
			next = fmin(next, pacer_next_time(&channel->pacer));
	}
	FOR_EACH_TARGET (target, trace) {
		if (!can_probe(target) || target->pacer.on)
			continue;
		if (pacer_may_start(&target->pacer, now) &&
		    (!chosen || target->pacer.due < chosen->pacer.due))
			chosen = target;
		next = fmin(next, target->pacer.due);
	}
	if (!chosen)
		return next;
	if (chosen->program->attachment && attachment_is_stopping(chosen->program->attachment))
		return now + RETRY_SECONDS;
	result = bursts_start(chosen, &error);
	if (result < 0)
		chosen->pacer.due = now + 1;
	if (result < 0 && result != -ESRCH)
		texts_add(&chosen->program->blind_spots, "Some allocator calls went unseen: %s.",
			  error.text);
	return now;
}

double bursts_pace(struct trace *trace, bool may_start)
{
	double now = trace_clock(), next = INFINITY;
	bool bursting = false, founding = false;

	account_own_work(trace, now, !may_start);
	if (now >= trace->divide_at)
		divide_budget(trace, now);
	FOR_EACH_TARGET (target, trace) {
		account_target(target, now);
		if (pacer_must_stop(&target->pacer, now))
			bursts_stop(target);
		if (target->pacer.on)
			next = fmin(next, pacer_next_time(&target->pacer));
		bursting |= pacer_is_brief(&target->pacer);
		founding |= target->founder && !target->tried;
	}
	for (int which = 0; which < CHANNELS; which++) {
		struct pacer *pacer = &trace->channels[which].pacer;

		account_channel(trace, which, now);
		if (pacer_must_stop(pacer, now))
			stop_channel(trace, which);
		if (pacer->on)
			next = fmin(next, pacer_next_time(pacer));
	}
	trace->bursting = bursting;
	if (founding) /* attaching to what was asked for is not work to put off */
		trace->own.allowance.balance = fmax(trace->own.allowance.balance, 0);
	if (bursting || !may_start)
		return next;
	if (trace->whole.tokens < 0 && trace->options->budget > 0)
		return fmin(next,
			    now + RETRY_SECONDS - trace->whole.tokens / trace->options->budget);
	if (trace->own.allowance.balance < 0)
		return fmin(next, now + RETRY_SECONDS + allowance_wait(&trace->own.allowance, now));
	return fmin(next, start_next(trace, now));
}
