/* Keeps a trace within its budget: charges what probes cost, and does what the pacers say. */
#pragma once

#include "tracer/target.h"

struct channel_state {
	struct pacer pacer;
	uint64_t hits, walk_time;
	int failure; /* a negative errno, once it cannot be attached */
};

struct bursts {
	struct session *session;
	struct targets *targets;
	struct channel_state channels[CHANNELS];
	uint64_t lifecycle_hits;
	/* All that is taken from targets and from the rest of the host. Each has a pacer of its
	 * own, but a stream of newcomers could otherwise leave their debts behind. */
	struct allowance whole;
	double spent;
	struct upkeep own;
	struct allowance censuses; /* their part of that */
	double own_cpu;
	double probing_since, paced_at, divide_at;
	size_t divided_among;  /* targets->ever, when the budget was last divided */
	bool bursting;	       /* a burst is on, which other work must not make longer */
	bool in_full;	       /* some target is outside the budget, and so is the work for it */
	bool descriptors_rise; /* some target's have, so their channel is wanted */
};

void bursts_init(struct bursts *bursts, struct session *session, struct targets *targets);
/* Accounts for costs, and switches probes on and off. Returns when it next needs calling. */
double bursts_pace(struct bursts *bursts, bool may_start);
/* Between slices of a long job: keeps up with events and the budget. False once interrupted. */
bool bursts_keep_up(void *bursts);
bool bursts_can_afford_work(const struct bursts *bursts); /* of leakd's own, that could wait */
int bursts_start(struct bursts *bursts, struct target *target, struct error *error);
void bursts_stop(struct bursts *bursts, struct target *target);
void bursts_shed_children(struct bursts *bursts, struct target *target);
/* Returns once no probe is left, so that leakd may take as long as it likes. */
void bursts_stand_down(struct bursts *bursts);
