/* Reading stacks without probes, from a target that is parked in ppoll(), and checking frames. */
#pragma once

#include "support.h"
#include "unwind/unwind.h"

struct parked {
	struct child child;
	struct modules *modules;
	struct image *image;
	struct snapshot snapshot;
	struct unwound unwound;
	location_t locations[UNWIND_MAX_FRAMES];
	struct site site;
};

void parked_start(struct parked *parked, const char *const *words); /* and makes its image */
void parked_unwind(struct parked *parked);			    /* waits until it has parked */
const struct site *parked_describe(struct parked *parked);
void parked_clear(struct parked *parked);
/* All of the first three. */
const struct site *parked_stack(struct parked *parked, const char *program, const char *habit);
bool parked_has_blind_spot(const struct parked *parked, const char *words);

/* For naming addresses in the test's own process. */
void parked_look_at_self(struct parked *parked);
const struct frame *parked_frame_at(struct parked *parked, const void *address);

/* Fails the test unless the stack has these functions, innermost first, with or without others
 * between. Returns the frame of the first. */
const struct frame *expect_frames(const struct site *site, const char *const *functions);
size_t count_frames(const struct site *site, const char *function);
unsigned line_with(const char *path, const char *text);
const char *scratch_copy(const char *path, const char *name);
