/* The child process that reads one heap, and what passes between it and the daemon.
 *
 * Its job is an investigation's, with heap, a PID, and start_ticks. Its standard output is a
 * socket, from which it reads orders until that closes. It answers each with a line of JSON:
 * name, runtime and keeps_garbage, as in a heap_look, unless the process is native; setup, the CPU
 * seconds that opening took; gauged and walkable, for what the heap offers; signals and census, as
 * far as they could be read; error, with failed if another try may do better. */
#pragma once

#include "model/finding.h"
#include "model/heap_signals.h"

struct order {
	uint64_t census_memory; /* the most that the child may hold in all; 0 for signals alone */
};

#define SIGNAL_WORDS (sizeof(struct heap_signals) / sizeof(uint64_t))

union signal_words {
	struct heap_signals signals;
	uint64_t words[SIGNAL_WORDS];
};

int heap_child_serve(json_t *job, struct error *error);
