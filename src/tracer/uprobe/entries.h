/* The functions through which one image allocates and frees. */
#pragma once

#include "tracer/uprobe/linkage.h"
#include "tracer/uprobe/plan.h"

enum return_safety {
	RETURN_PROBE_SAFE,
	RETURN_PROBE_SAFE_IN_LEAF, /* what it calls might throw, or walk the stack */
	RETURN_PROBE_UNSAFE,
};

struct entry {
	uint64_t address;
	const char *name; /* lasts as long as the module and the options do */
	struct point point;
	enum return_safety safety;
	bool has_thread_cache;
	bool wanted; /* it may be called, and no other entry would see the call */
};

struct entries {
	struct entry *items;
	size_t count;
};

/* Each address is listed once. Also fills in the plan's allocators, layout and blind spots. */
int entries_find(const struct linkage *linkage, const struct plan_options *options,
		 struct entries *entries, struct plan *plan);
