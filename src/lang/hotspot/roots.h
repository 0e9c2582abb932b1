/* The roots of a Java heap: static fields, threads with their locals and frames, and handles. */
#pragma once

#include "heap/reader.h"
#include "lang/hotspot/classes.h"

/* Starts as zeros. */
struct roots {
	struct table names; /* from a label, for roots that are not static fields */
	struct table keys;  /* from a ThreadLocal to the label of the static field that holds it */
	struct table entries; /* of live threads' locals, whose values are roots */
};

void roots_give(struct roots *roots, const struct classes *classes, struct heap_walk *walk);
void roots_name(const struct roots *roots, const struct classes *classes, uint64_t label,
		struct heap_name *name);
void roots_clear(struct roots *roots);
