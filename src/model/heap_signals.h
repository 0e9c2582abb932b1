/* What a runtime says of its own heap. Reading it takes no walk. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum heap_pool {
	HEAP_POOL_OBJECTS, /* the collected heap itself */
	HEAP_POOL_CLASSES, /* Metaspace */
	HEAP_POOL_BUFFERS, /* direct buffers and ArrayBuffers */
	HEAP_POOL_COUNT,
};

/* Each figure is 0 where it is not known, or where there is no limit. */
struct heap_level {
	uint64_t live_bytes; /* in use after the last collection */
	uint64_t used_bytes; /* now, with garbage */
	uint64_t limit_bytes;
};

struct heap_signals {
	struct heap_level pools[HEAP_POOL_COUNT];
	uint64_t collections;	   /* of any kind, so far */
	uint64_t full_collections; /* those that also freed old objects */
};
