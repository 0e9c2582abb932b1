/* Follows a function's control flow, to find where to probe its entry and its returns. */
#pragma once

#include "binary/instruction.h"

/* Stands for memset and its like, which return their first argument. */
#define CODE_RETURNS_ARGUMENT UINT64_MAX

/* A target's code, by address. */
struct code {
	struct decoder *decoder;
	void *context;
	struct span (*bytes)(void *context, uint64_t address);
	bool (*starts_function)(void *context, uint64_t address);
	/* Where a jump to `address`, or through the slot there, leads: an address,
	 * CODE_RETURNS_ARGUMENT, or 0 if that is unknown. */
	uint64_t (*resolve)(void *context, uint64_t address, bool is_slot);
};

struct spot {
	uint64_t address;
	struct point point;
	bool emulated;
};

struct flow {
	struct spot entry;
	struct spot *returns; /* those of the functions that it ends by jumping to, as well */
	size_t return_count;
	bool loses_returns; /* some path could not be followed to a return that can be probed */
	bool calls, signs_return_address;
};

/* `point` names the arguments as they are at `address`. -ENOEXEC if the entry cannot be probed. */
int flow_follow(const struct code *code, uint64_t address, struct point point, struct flow *flow);
void flow_clear(struct flow *flow);
/* The address that a function jumps to with the arguments of `point` in place and having done
 * nothing else of note, or 0. */
uint64_t flow_forwards_to(const struct code *code, uint64_t address, struct point point);
