/* Where a walk of Go's heap starts: global variables, goroutines and pending timers. */
#pragma once

#include "lang/go/frames.h"

struct go_roots {
	struct go_program *program;
	struct goroutines goroutines;
	struct variables processor_candidates; /* one is runtime.allp */
	struct go_frames frames;
	struct go_late_root *late; /* those without a type wait, so that a better one comes first */
	size_t late_count;
};

void go_roots_init(struct go_roots *roots, struct go_program *program,
		   const struct presence *presence);
void go_roots_clear(struct go_roots *roots);
int go_roots_add(struct go_roots *roots, struct heap_walk *walk);
/* Counts an object with the runtime's, unless something else turns out to hold it. */
void go_roots_add_unheld(struct go_roots *roots, uint64_t object);
int go_roots_add_late(struct go_roots *roots, struct heap_walk *walk);
void go_roots_name(struct go_roots *roots, uint64_t label, struct heap_name *name);
