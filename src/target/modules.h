/* The modules of all targets, and locations in them. Each module is opened once and held open, so
 * that names outlive the target and its files. Not thread-safe. */
#pragma once

#include "binary/module.h"
#include "proc/maps.h"

struct modules;
struct perf_map;

int modules_new(struct modules **modules);
void modules_free(struct modules *modules);
DEFINE_CLEANUP(struct modules *, modules_free)
/* How much memory compressed debug information may take in all, once expanded: 512 MiB unless set.
 * Frames in a file that would pass it have names but no lines, and a blind spot says so. */
void modules_limit_debug_memory(struct modules *modules, uint64_t bytes);
void modules_set_heartbeat(struct modules *modules, struct heartbeat heartbeat);
struct heartbeat modules_heartbeat(const struct modules *modules);

/* The module that `thread` maps as `mapping`: a file, or the vDSO. */
int modules_open(struct modules *modules, pid_t thread, const struct mapping *mapping,
		 struct module **module);
int mapping_open(pid_t thread, const struct mapping *mapping); /* a descriptor of its file */

/* A place in code that keeps its meaning after the process, or its mapping, is gone. The same
 * place in the same file has the same location in every process. Never 0. */
typedef uint64_t location_t;

/* It is the number of an origin, above an address in that origin's own terms. */
#define LOCATION_ADDRESS_BITS 48
#define LOCATION_ADDRESS_MASK ((1ULL << LOCATION_ADDRESS_BITS) - 1)
#define ORIGIN_UNKNOWN 2 /* the address is all that is known */

location_t module_location(const struct module *module, uint64_t address);
/* Takes `perf_map` if it succeeds, and returns the new origin's number. */
int modules_add_perf_map(struct modules *modules, struct perf_map *perf_map);
/* A location for a frame that has no address: an interpreter's, or the kernel's. Copies `frame`;
 * equal frames get one location. */
int modules_intern_frame(struct modules *modules, const struct frame *frame, location_t *location);
/* The module and the address in it, or NULL for JIT code and interned frames. Cheap. */
struct module *modules_resolve(const struct modules *modules, location_t location,
			       uint64_t *address);
/* Each is NULL for a location of another kind. */
const struct frame *modules_interned_frame(const struct modules *modules, location_t location);
struct perf_map *modules_perf_map(const struct modules *modules, location_t location);
