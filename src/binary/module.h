/* What the files of this folder share about modules and locations. */
#pragma once

#include "binary/debug.h"
#include "binary/go_table.h"
#include "proc/maps.h"

/* A location is the number of an origin, above an address in that origin's own terms. */
#define LOCATION_ADDRESS_BITS 48
#define LOCATION_ADDRESS_MASK ((1ULL << LOCATION_ADDRESS_BITS) - 1)
#define ORIGIN_INTERNED 1 /* the address is an index into `interned` */
#define ORIGIN_UNKNOWN 2  /* the address is all that is known */
#define FIRST_ORIGIN 3

struct module {
	struct modules *modules;
	uint64_t origin;
	char *path; /* as the first process that mapped it would say it */
	struct object *object;
	uint64_t start, end; /* of its loaded segments */
	struct symbols dynamic, full;
	struct debug debug;
	struct go_table go;
	Dwarf_CFI *cfi;
	bool go_searched, cfi_opened, changed;
};

/* One of the two is set. */
struct origin {
	struct module *module;
	struct perf_map *perf_map;
};

struct modules {
	struct origin *origins;
	size_t origin_count;
	struct table files; /* a hash of a file's identity, to its module */
	struct frame *interned;
	size_t interned_count;
	struct table interned_indexes; /* a hash of a frame, to its index */
	struct table descriptions;     /* a location, to a struct description */
	struct table recipes;	       /* a location, to a struct recipe */
	uint64_t debug_allowance;
	struct heartbeat heartbeat;
};

struct description {
	struct frame *frames;
	size_t count;
	bool caller_is_inferred;
};

/* The module of the file behind `handle`, which `thread` maps as `mapping`. */
int modules_open(struct modules *modules, int handle, pid_t thread, const struct mapping *mapping,
		 struct module **module);
int modules_open_vdso(struct modules *modules, struct module **module);
/* Takes `perf_map` if it succeeds, and returns the new origin's number. */
int modules_add_perf_map(struct modules *modules, struct perf_map *perf_map);
const struct origin *modules_origin(const struct modules *modules, location_t location);
void modules_forget_descriptions(struct modules *modules);

location_t module_location(const struct module *module, uint64_t address);
const struct go_table *module_go_table(struct module *module);
struct source_map *module_source(struct module *module);
/* As module_symbol_at(), with the help of debug files. */
int module_function_at(struct module *module, uint64_t address, struct module_symbol *symbol);
bool module_is_intact(struct module *module);
void module_release_pages(const struct module *module);
void module_free(struct module *module);
DEFINE_CLEANUP(struct module *, module_free)
