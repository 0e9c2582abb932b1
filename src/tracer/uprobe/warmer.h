/* Keeps the end of a burst prompt.
 *
 * To write or remove traps the kernel takes a lock whose first writer waits for an RCU grace
 * period, some 20 ms; writers that follow closely do not. A burst that ends cold therefore
 * overruns, and before Linux 6.12 the target's calls stall meanwhile. The warmer keeps taking that
 * lock, by switching a probe on a file that nobody maps. */
#pragma once

#include "tracer/uprobe/kernel.h"
#include "tracer/uprobe/tracefs.h"

/* Starts zeroed, and does nothing until warmer_init() has succeeded. */
struct warmer {
	struct tracefs tracefs;
	struct tracefs_event event;
	struct helper helper;
	atomic_bool wanted;
};

int warmer_init(struct warmer *warmer, struct tracefs tracefs);
void warmer_clear(struct warmer *warmer);
/* Keeps the lock warm from a thread, until warmer_stop() or for as long as a burst may last. */
void warmer_start(struct warmer *warmer);
void warmer_stop(struct warmer *warmer);
/* Takes the lock once, from any thread. */
void warmer_touch(const struct warmer *warmer);
