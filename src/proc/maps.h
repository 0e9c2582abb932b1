/* The text of /proc/PID/maps, as a list. */
#pragma once

#include "binary/modules.h"
#include "proc/mapping.h"

#define MAPS_MAX_DATA (128 * 1024) /* past this many mappings, only code is listed */
#define MAPS_MAX_CODE (16 * 1024)  /* and only this much more of it */

struct maps {
	struct mapping *items; /* sorted, and never overlapping */
	size_t count, omitted;
	struct texts paths;
	struct heartbeat heartbeat; /* for maps_read(); optional */
};

int maps_read(FILE *file, struct maps *maps); /* fills an empty list; clear it even on failure */
struct mapping *maps_find(const struct maps *maps, uint64_t address);
void maps_clear(struct maps *maps);
