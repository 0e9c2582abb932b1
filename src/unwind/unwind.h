/* From a copy of a stack to the addresses of its frames, and on to their names. */
#pragma once

#include "target/image.h"
#include "unwind_rule.h"

/* Registers and a copy of the stack from sp up, taken at one moment. */
struct snapshot {
	uint64_t pc; /* a lookup address */
	uint64_t registers[UNWIND_REGISTERS];
	const uint8_t *bytes;
	size_t size;
};

struct unwound {
	uint64_t addresses[UNWIND_MAX_FRAMES];	     /* lookup addresses, innermost first */
	struct unwind_rule rules[UNWIND_MAX_FRAMES]; /* the rule for each, for BPF to keep */
	size_t count;
	bool complete;
	/* The last address is in no executable mapping: refresh and try again, and do not keep its
	 * rule. This function never refreshes by itself. */
	bool unmapped;
};

void image_unwind(struct image *image, const struct snapshot *snapshot, struct unwound *unwound);
/* Appends the frames of a stack to `site`, inlined callers included. This is the call that loads
 * debug information. */
int modules_describe(struct modules *modules, const location_t *locations, size_t count,
		     struct site *site);
