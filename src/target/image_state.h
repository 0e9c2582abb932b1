#pragma once

#include "binary/module.h"
#include "proc/maps.h"
#include "target/image.h"

struct image {
	struct modules *modules;
	pid_t pid;
	struct maps maps;
	struct module *executable;
	uint64_t next_refresh;
	struct texts unreadable;   /* sentences about files */
	struct perf_map *perf_map; /* made on the first sign of a JIT compiler */
	uint64_t perf_map_origin;
	bool lacks_frame_pointers; /* in generated code */
};

/* How to make the process's runtime write a perf map; NULL if it is none that is known to. */
const char *image_perf_map_remedy(const struct image *image);
/* Whether a lookup address is in the kernel's page for probes: a return probe has taken the place
 * of a return address, which only the kernel now knows. */
bool image_is_probe_code(const struct image *image, uint64_t address);
