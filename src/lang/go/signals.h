/* What Go's collector says of the heap. Its variables are known by their contents, so this works
 * in a stripped program, and gives nothing where they are not as expected. */
#pragma once

#include "lang/go/go.h"

struct go_signals {
	struct variables candidates;
	uint64_t globals_size; /* what the collector counts as its global variables */
	uint64_t controller;   /* runtime.gcController */
	size_t globals_word;   /* in it */
	uint64_t count;	       /* runtime.memstats.numgc */
};

void go_signals_locate(struct go_signals *source, const struct presence *go, uint64_t globals_size);
int go_signals_read(struct go_signals *source, struct memory *memory, struct heap_signals *signals);
