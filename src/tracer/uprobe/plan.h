/* Where uprobes go in a target's allocator. */
#pragma once

#include "point.h"
#include "target/image.h"

/* A program's own allocator: `allocate` takes a size and returns a block, `release` takes it. */
struct custom_allocator {
	char *allocate, *release;
	unsigned size_argument, block_argument; /* from 0 */
};

/* Reads "ALLOCATE[:N],FREE[:N]", where N counts arguments from 1. */
int custom_allocator_parse(const char *text, struct custom_allocator *custom, struct error *error);
void custom_allocator_clear(struct custom_allocator *custom);

struct uprobe {
	struct module *module;
	uint64_t file_offset;
	uint64_t address; /* in the target */
	struct point point;
	bool emulated; /* the kernel need not single-step it */
	/* An entry that gets a return probe. The other entries have POINT_RETURN probes. */
	bool return_probe;
	const char *function;
	bool has_thread_cache; /* the entry of glibc's malloc */
};

/* What the allocator's own bookkeeping says of a block that was seen allocated. */
enum heap_layout { HEAP_OPAQUE, HEAP_GLIBC };

struct plan_options {
	bool no_return_probes;
	const struct custom_allocator *customs;
	size_t custom_count;
	bool exit; /* also find where it exits */
	pid_t pid; /* the image's; without it, an interposed allocator is probed for nothing */
};

/* Every probe for one image. No two have the same address. */
struct plan {
	struct uprobe *uprobes;
	size_t count;
	struct uprobe exit; /* apart from those, since it stays on; no module if there is none */
	enum heap_layout layout;
	struct texts allocators;
	struct remarks blind_spots;
};

/* Finds the allocators in use. Finding none is a blind spot, not an error. A dynamic image also
 * gets one POINT_LOADER probe. Plan again when code is added: a new library may bring an allocator,
 * or be the first to use one of its rarer functions. */
int plan_make(struct image *image, const struct plan_options *options, struct plan *plan);
void plan_clear(struct plan *plan);
