/* What one goroutine's stack points to. */
#pragma once

#include "lang/go/frames.h"

struct go_local {
	uint64_t address;
	uint32_t target, name; /* its type, and its number among the frames' names */
};

/* Starts as zeros. */
struct go_stack {
	uint32_t name;		 /* of the function that it waits in */
	bool is_runtimes;	 /* no other code is on it */
	struct go_local *locals; /* of the outermost frame first */
	size_t local_count;
	struct go_activation *activations;
	size_t activation_count;
};

int go_stack_read(struct go_frames *frames, const struct goroutine *goroutine,
		  struct go_stack *stack);
void go_stack_clear(struct go_stack *stack);
