#include "tracer/meter.h"

#include <time.h>

#define MOST_HEIRS 4096
#define LEAST_SLOWING_DEMAND 0.08
#define MANY_BURSTS 8
#define CLEAR_SLOWDOWN 2
#define MOST_BURSTS 0.75
#define OWN_FAULTS 5 /* for each burst: more than putting the target's code back causes */
#define SATURATED_DEMAND 0.6

/* The kernel's three CPU clocks of a process. The first two move by ticks. */
enum process_clock { TICKS_ALL, TICKS_USER, SCHEDULED };

/* Returns 0 if the process has gone. */
static double read_clock(pid_t pid, enum process_clock which)
{
	return clock_seconds((clockid_t)(~(unsigned)pid << 3 | which));
}

static void read_gauge(struct meter *meter, enum stretch stretch)
{
	pid_t pid = meter->process->pid;
	double user = read_clock(pid, TICKS_USER);
	const struct usage usage = { session_clock(),
				     { read_clock(pid, SCHEDULED),
				       read_clock(pid, TICKS_ALL) - user },
				     MIN((int)meter->process->threads, meter->session->cpus) };

	meter->owed += gauge_read(&meter->gauge, &usage, stretch);
}

void meter_init(struct meter *meter, const struct session *session,
		const struct process_counters *process, volatile struct process_slot *slot)
{
	*meter = (struct meter){ session, process, slot };
	read_gauge(meter, STRETCH_REST);
}

static double gain(uint64_t *last, uint64_t now)
{
	return (double)(now - TAKE_AND_SET(*last, now));
}

double meter_take_cost(struct meter *meter, const struct pacer *pacer)
{
	const struct hit_costs *costs = &meter->session->costs;
	volatile struct process_slot *slot = meter->slot;
	double cost =
		gauge_cost(&meter->gauge,
			   gain(&meter->hits, slot->hits) * costs->trap +
				   gain(&meter->stepped_hits, slot->stepped_hits) * costs->step +
				   gain(&meter->walk_time, slot->heap_walk_time) / SECOND);

	if (pacer->settled && gauge_wants_reading(&meter->gauge, session_clock()))
		read_gauge(meter, STRETCH_SETTLED);
	return cost + gain(&meter->heir_time, slot->heir_time) / SECOND +
	       TAKE_AND_SET(meter->owed, 0);
}

static uint64_t read_faults(const struct meter *meter)
{
	struct process_counters counters = *meter->process;

	process_read_stat(counters.pid, &counters);
	return counters.minor_faults;
}

void meter_start(struct meter *meter, struct pacer *pacer)
{
	meter->faults_at_start = read_faults(meter);
	read_gauge(meter, STRETCH_REST);
	if (pacer->starts == 0)
		pacer->demand = gauge_worst_demand(&meter->gauge);
}

/* A target that was held back catches up as soon as the probes are out, so this comes first. */
void meter_read_pace(struct meter *meter, const struct pacer *pacer, double now,
		     struct ledger *heap)
{
	uint64_t faults = read_faults(meter);
	double in_burst = (double)faults - (double)meter->faults_at_start;

	if (pacer->stops > 0 && in_burst >= 0 && !pacer->settled) {
		double all = (double)(faults - meter->faults_at_stop);
		double scaled_up = in_burst * (now - meter->stopped_at) / (now - pacer->since);

		meter->faults += all;
		meter->faults_in_bursts += in_burst;
		meter->faults_scaled_up += scaled_up;
		meter->lagging_bursts += all > OWN_FAULTS && all > CLEAR_SLOWDOWN * scaled_up;
		ledger_note_pace(heap, pacer->since, all, scaled_up);
	}
	meter->faults_at_stop = faults;
	meter->stopped_at = now;
}

void meter_stop(struct meter *meter, const struct pacer *pacer)
{
	read_gauge(meter, pacer->settled ? STRETCH_SETTLED : STRETCH_BURST);
}

void meter_note_fork(struct meter *meter, pid_t child)
{
	if (meter->heir_count < MOST_HEIRS)
		ARRAY_PUSH(meter->heirs, meter->heir_count, child);
	if (meter->heir_count == 1)
		meter->forked_at = session_clock();
}

/* BPF has charged for those that have already exec'd or exited. */
void meter_release_heirs(struct meter *meter)
{
	for (size_t i = 0; i < meter->heir_count; i++)
		if (probe_release_heir(meter->session->probe, meter->heirs[i]))
			meter->owed += read_clock(meter->heirs[i], SCHEDULED);
	free(TAKE(meter->heirs));
	meter->heir_count = 0;
}

/* Light probes cannot hold a target back, unless it gets as little of a processor as they take.
 * Then it faults far more between bursts than in them, and not only in a few lumps that they
 * missed. */
static bool may_be_slowed(const struct meter *meter, const struct pacer *pacer)
{
	bool is_even = meter->faults_in_bursts >= OWN_FAULTS * (double)pacer->stops ||
		       meter->lagging_bursts >= MOST_BURSTS * (double)pacer->stops;

	return pacer->demand >= LEAST_SLOWING_DEMAND ||
	       (pacer->stops >= MANY_BURSTS && is_even &&
		meter->faults > CLEAR_SLOWDOWN * meter->faults_scaled_up);
}

void meter_describe(const struct meter *meter, const struct pacer *pacer, struct heap_sight *sight)
{
	sight->demand = pacer->demand;
	if (pacer->stops < 2 || !may_be_slowed(meter, pacer))
		return;
	if (meter->faults_in_bursts < 10 || meter->faults < OWN_FAULTS * (double)pacer->stops)
		sight->slowed = pacer->demand >= SATURATED_DEMAND;
	else if (meter->faults > 1.2 * meter->faults_scaled_up)
		sight->slowdown = meter->faults / meter->faults_scaled_up;
}
