/* One V8 object's type, size and strong references. */
#pragma once

#include "heap/reader.h"
#include "lang/v8/pointers.h"

struct v8_visitor {
	struct v8 *v8;
	struct v8_shapes *shapes;
	struct v8_pointers *pointers;
	struct heap_walk *walk;
	struct table key_slots; /* from the key of a dictionary to the slot of its edges */
	struct table stores;	/* large ArrayBuffers' bytes, which threads can share */
	/* What the census has met so far. */
	uint64_t *scripts;
	size_t script_count;
	uint64_t old_bytes[V8_MOST_ISOLATES], young_bytes;
	uint64_t strays; /* pointers into memory that is gone */
};

void v8_visitor_clear(struct v8_visitor *visitor); /* also before each census */
int v8_visit(struct v8_visitor *visitor, struct heap_walk *walk, struct heap_object *object);
