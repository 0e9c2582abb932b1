#include "tracer/bursts.h"

#define CHANNEL_SECONDS 0.1 /* the least time on: kernel probes are slow to put in and take out */
#define DIVIDE_SECONDS 0.5
#define RETRY_SECONDS 0.01
#define LEARNING_SECONDS 0.25 /* allowed once, for reading unwind tables and symbols */
/* Unwinding is leakd's work, but only taking the probes out can stop a stream of it. */
#define TRAPS_PER_SNAPSHOT 30
#define DRAIN_ROUNDS 256
/* A little over the pacers' own, so that the whole binds only when the parts have failed to. */
#define WHOLE_REFILL 0.92
#define WHOLE_SECONDS 3.15

static void drain(const struct bursts *bursts, int rounds)
{
	while (rounds-- > 0 && probe_drain(bursts->session->probe))
		;
}

void bursts_init(struct bursts *bursts, struct session *session, struct targets *targets)
{
	double budget = session->options->budget, now = session->began_at;

	*bursts = (struct bursts){
		session,
		targets,
		.lifecycle_hits = probe_host_hits(session->probe, CHANNELS),
		.whole = allowance_full(now, WHOLE_REFILL * budget, WHOLE_SECONDS * budget),
		.own_cpu = session->cpu_at_start,
		.paced_at = now,
	};
	upkeep_init(&bursts->own, now, budget * session_slowness(session));
	for (int channel = 0; channel < CHANNELS; channel++)
		pacer_init(&bursts->channels[channel].pacer, now, budget, CHANNEL_SECONDS,
			   clock_now() + ((uint64_t)channel << 32));
}

bool bursts_can_afford_work(const struct bursts *bursts)
{
	return bursts->own.allowance.balance >= 0;
}

static void charge(struct bursts *bursts, double now, double cost)
{
	allowance_charge(&bursts->whole, now, cost);
	bursts->spent += cost;
}

static void measure_burst(struct target *target, double until)
{
	if (target->burst_began > 0)
		target->longest_burst = fmax(target->longest_burst, until - target->burst_began);
}

static void account_target(struct bursts *bursts, struct target *target, double now)
{
	struct program *program = target->program;
	volatile struct process_slot *slot = target->slot;
	struct process_slot *last = &target->noticed;
	uint64_t lost = slot->lost, missed = slot->missed_returns;
	uint64_t snapshots = program ? TAKE_AND_SET(program->snapshots, 0) : 0;
	double cost = meter_take_cost(&target->meter, &target->pacer);

	if (target->in_full) {
		bursts->spent += TAKE_AND_SET(cost, 0);
		snapshots = 0;
	}
	pacer_account(
		&target->pacer, now,
		fmax(cost, (double)snapshots * TRAPS_PER_SNAPSHOT * bursts->session->costs.trap));
	charge(bursts, now, cost);
	if (!target->pacer.on) /* a burst lasts for as long as its traps are hit */
		measure_burst(target, (double)slot->last_stray_hit / SECOND);
	for (int channel = 0; channel < CHANNELS; channel++) {
		uint64_t walked = slot->channel_walk_time[channel];

		bursts->channels[channel].walk_time += walked - last->channel_walk_time[channel];
		last->channel_walk_time[channel] = walked;
	}
	for (int layer = 0; program && layer < LAYERS; layer++)
		if (lost != last->lost || (layer == SOURCE_MMAP && missed != last->missed_returns))
			ledger_note_loss(program->ledgers[layer], now);
	if (program && lost != last->lost)
		openings_note_loss(&program->openings);
	if (program && program->openings.rising && !TAKE_AND_SET(bursts->descriptors_rise, true))
		bursts->divide_at = now;
	last->lost = lost;
	last->missed_returns = missed;
}

static void account_channel(struct bursts *bursts, enum channel which, double now)
{
	struct channel_state *channel = &bursts->channels[which];
	uint64_t hits = probe_host_hits(bursts->session->probe, which);
	double cost = (double)(hits - channel->hits) * bursts->session->costs.host +
		      (double)TAKE_AND_SET(channel->walk_time, 0) / SECOND;

	if (bursts->in_full && which == CHANNEL_MAPPINGS) /* they tell an allocator's own memory */
		bursts->spent += TAKE_AND_SET(cost, 0);
	pacer_account(&channel->pacer, now, cost);
	channel->hits = hits;
	charge(bursts, now, cost);
}

static void divide_budget(struct bursts *bursts, double now)
{
	struct pacer *pacers[CHANNELS + PROCESS_SLOTS];
	uint64_t hits = probe_host_hits(bursts->session->probe, CHANNELS);
	double lifecycle = (double)(hits - bursts->lifecycle_hits) * bursts->session->costs.host;
	size_t count = 0, channels = bursts->descriptors_rise ? CHANNELS : CHANNEL_DESCRIPTORS;
	size_t minor = channels;

	for (size_t channel = 0; channel < channels; channel++)
		pacers[count++] = &bursts->channels[channel].pacer;
	FOR_EACH_TARGET (target, bursts->targets) {
		pacers[count++] = &target->pacer;
		/* Without kprobes their channel pays for every system call on the host, and a minor
		 * share of the budget would see too few of them. */
		if (target->program && now < target->program->openings.climbs_until)
			minor = CHANNEL_DESCRIPTORS;
	}
	pacer_divide(pacers, count, minor, bursts->session->options->budget);
	pacers[CHANNEL_MAPPINGS]->tokens -= lifecycle;
	charge(bursts, now, lifecycle);
	bursts->lifecycle_hits = hits;
	bursts->divide_at = now + DIVIDE_SECONDS;
	bursts->divided_among = bursts->targets->ever;
}

int bursts_start(struct bursts *bursts, struct target *target, struct error *error)
{
	struct program *program = target->program;
	double now;
	int result;

	account_target(bursts, target, session_clock());
	target->tried = true;
	target->burst_began = 0;
	target->slot->first_stray_hit = 0;
	result = program->attachment ? attachment_start(program->attachment, error) : 0;
	if (result < 0)
		return result;
	meter_start(&target->meter, &target->pacer);
	now = session_clock();
	account_target(bursts, target, now);
	pacer_start(&target->pacer, now);
	if (bursts->probing_since == 0) {
		bursts->probing_since = now;
		bursts->own.credit = LEARNING_SECONDS * session_slowness(bursts->session);
	}
	ledger_open(program->ledgers[SOURCE_MALLOC], now, target->pacer.length);
	target->slot->burst = target->burst = probe_next_serial(bursts->session->probe);
	target->burst_began = target->slot->first_stray_hit != 0
				      ? (double)target->slot->first_stray_hit / SECOND
				      : now;
	bursts->bursting |= pacer_is_brief(&target->pacer);
	return 0;
}

void bursts_shed_children(struct bursts *bursts, struct target *target)
{
	if (target->pacer.on && !bursts_can_afford_work(bursts)) /* to keep the others in */
		bursts_stop(bursts, target);
	else if (!target->pacer.on ||
		 attachment_shed_children(target->program->attachment) != -EBUSY)
		meter_release_heirs(&target->meter);
}

void bursts_stop(struct bursts *bursts, struct target *target)
{
	double now = session_clock();

	if (!target->pacer.on)
		return;
	meter_read_pace(&target->meter, &target->pacer, now,
			target->program->ledgers[SOURCE_MALLOC]);
	target->slot->burst = 0;
	if (target->program->attachment)
		attachment_stop(target->program->attachment);
	account_target(bursts, target, now);
	meter_stop(&target->meter, &target->pacer);
	drain(bursts, DRAIN_ROUNDS);
	ledger_close(target->program->ledgers[SOURCE_MALLOC], now);
	meter_release_heirs(&target->meter);
	account_target(bursts, target, now);
	if (bursts->session->finished || target->gone || target->needs_setup)
		target->burst_began = 0;
	else if (target->pacer.settled) /* of a long stretch, only the busy end that stopped it */
		target->burst_began = target->pacer.busy_since;
	measure_burst(target, now);
	pacer_stop(&target->pacer, now);
}

static void start_channel(struct bursts *bursts, enum channel which)
{
	struct channel_state *channel = &bursts->channels[which];
	int result = probe_start_channel(bursts->session->probe, which);
	double now = session_clock();

	if (result == -EBUSY)
		channel->pacer.due = now + CHANNEL_SECONDS;
	else if (result < 0)
		channel->failure = result;
	if (result < 0)
		return;
	account_channel(bursts, which, now);
	pacer_start(&channel->pacer, now);
	FOR_EACH_TARGET (target, bursts->targets)
		if (target->program)
			program_open_channel(target->program, which, channel->pacer.length);
}

static void stop_channel(struct bursts *bursts, enum channel which)
{
	double now = session_clock();

	if (!bursts->channels[which].pacer.on)
		return;
	if (which == CHANNEL_DESCRIPTORS) {
		drain(bursts, DRAIN_ROUNDS);
		FOR_EACH_TARGET (target, bursts->targets)
			if (target->program)
				openings_identify(&target->program->openings);
	}
	probe_stop_channel(bursts->session->probe, which);
	drain(bursts, DRAIN_ROUNDS);
	FOR_EACH_TARGET (target, bursts->targets)
		if (target->program)
			program_close_channel(target->program, which, now);
	pacer_stop(&bursts->channels[which].pacer, now);
}

void bursts_stand_down(struct bursts *bursts)
{
	FOR_EACH_TARGET (target, bursts->targets)
		bursts_stop(bursts, target);
	for (int channel = 0; channel < CHANNELS; channel++)
		stop_channel(bursts, channel);
	/* Other threads do the closing, and would not finish it if leakd were stopped next. */
	FOR_EACH_TARGET (target, bursts->targets)
		while (target->program && target->program->attachment &&
		       attachment_is_stopping(target->program->attachment))
			usleep(RETRY_SECONDS * 1e6);
	retirees_clear(&bursts->session->retirees);
	probe_close_channels(bursts->session->probe);
	session_stay_alive(bursts->session, 0);
}

/* Starting takes time, so it waits until no burst is running. Returns when to try again. */
static double start_next(struct bursts *bursts, double now)
{
	struct target *chosen = NULL;
	struct error error;
	double next = INFINITY;
	int result;

	for (int which = 0; which < CHANNELS; which++) {
		struct channel_state *channel = &bursts->channels[which];

		if (which == CHANNEL_DESCRIPTORS ? !bursts->descriptors_rise
						 : bursts->session->options->heap_only)
			continue;
		if (channel->failure == 0 && pacer_may_start(&channel->pacer, now))
			start_channel(bursts, which);
		if (channel->failure == 0)
			next = fmin(next, pacer_next_time(&channel->pacer));
	}
	FOR_EACH_TARGET (target, bursts->targets) {
		if (!target->program || target->needs_setup || target->gone || target->pacer.on)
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
	result = bursts_start(bursts, chosen, &error);
	if (result < 0)
		chosen->pacer.due = now + 1;
	program_note_failure(chosen->program, result, &error);
	return now;
}

double bursts_pace(struct bursts *bursts, bool may_start)
{
	double now = session_clock(), cpu = session_cpu_seconds(), next = INFINITY, wait;
	bool founding = false;

	bursts->in_full = false;
	FOR_EACH_TARGET (target, bursts->targets)
		bursts->in_full |= target->in_full;
	if (bursts->in_full)
		bursts->own_cpu = cpu;
	/* One costly report must not silence the probes for minutes. */
	upkeep_account(&bursts->own, now, cpu - TAKE_AND_SET(bursts->own_cpu, cpu), !may_start);
	bursts->paced_at = now;
	bursts->bursting = false;
	if (now >= bursts->divide_at || bursts->divided_among != bursts->targets->ever)
		divide_budget(bursts, now);
	FOR_EACH_TARGET (target, bursts->targets) {
		account_target(bursts, target, now);
		if (pacer_must_stop(&target->pacer, now) && !target->in_full)
			bursts_stop(bursts, target);
		if (target->pacer.on)
			next = fmin(next, pacer_next_time(&target->pacer));
		bursts->bursting |= pacer_is_brief(&target->pacer);
		founding |= target->founder && !target->tried;
	}
	for (int which = 0; which < CHANNELS; which++) {
		struct pacer *pacer = &bursts->channels[which].pacer;

		account_channel(bursts, which, now);
		if (pacer_must_stop(pacer, now))
			stop_channel(bursts, which);
		if (pacer->on)
			next = fmin(next, pacer_next_time(pacer));
	}
	if (founding) /* attaching to what was asked for is not work to put off */
		bursts->own.allowance.balance = fmax(bursts->own.allowance.balance, 0);
	if (bursts->bursting || !may_start)
		return next;
	wait = fmax(allowance_wait(&bursts->whole, now),
		    allowance_wait(&bursts->own.allowance, now));
	return fmin(next, wait > 0 ? now + RETRY_SECONDS + wait : start_next(bursts, now));
}

bool bursts_keep_up(void *context)
{
	struct bursts *bursts = context;

	session_read_signals(bursts->session);
	if (!bursts->session->finished) {
		session_stay_alive(bursts->session, REPORT_PATIENCE);
		drain(bursts, DRAIN_ROUNDS / 4);
		bursts_pace(bursts, false);
	}
	return !bursts->session->interrupted;
}
