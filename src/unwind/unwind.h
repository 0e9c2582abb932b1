/* From a copy of a stack to the addresses of its frames, and on to their names. */
#pragma once

#include "target/image.h"
#include "unwind_rule.h"

struct snapshot;

/* A frame in code that has no unwind tables, as a runtime's generated code has none. */
struct bare_frame {
	const struct snapshot *snapshot;
	const struct mapping *mapping;
	uint64_t address, sp, fp; /* a lookup address; fp is 0 if it is not known */
	bool in_call;		  /* or else it was stopped anywhere, as in its prologue */
};

/* Who knows such frames. `rule` starts as the one for a frame pointer; false leaves it unused. */
struct unwind_guide {
	bool (*rule_for)(void *context, const struct bare_frame *frame, struct unwind_rule *rule);
	void *context;
};

/* Registers and a copy of the stack from sp up, taken at one moment. */
struct snapshot {
	uint64_t pc; /* a lookup address */
	uint64_t registers[UNWIND_REGISTERS];
	const uint8_t *bytes;
	size_t size;
	struct unwind_guide guide; /* may be zeros */
};

uint64_t snapshot_word(const struct snapshot *snapshot, uint64_t address); /* 0 if outside it */

struct unwound {
	uint64_t addresses[UNWIND_MAX_FRAMES];	     /* lookup addresses, innermost first */
	struct unwind_rule rules[UNWIND_MAX_FRAMES]; /* the rule for each, for BPF to keep */
	uint64_t frame_pointers[UNWIND_MAX_FRAMES];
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
