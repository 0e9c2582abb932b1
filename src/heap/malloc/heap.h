/* Finds the block that a pointer leads to, and keeps a scan's marks. */
#pragma once

#include "heap/malloc/areas.h"

#define GRANULE 16

enum mark { MARK_CHUNK, MARK_QUEUED, MARK_SCANNED, MARK_COUNT };

enum extent_kind {
	EXTENT_NONE, /* free, or not memory */
	EXTENT_BLOCK,
	EXTENT_UNKNOWN,
};

struct extent {
	enum extent_kind kind;
	uint64_t start, end;
};

struct heap {
	struct reader *reader;
	struct areas areas;
	struct areas unknown;		  /* the memory whose blocks could not be listed */
	const struct owner_block *blocks; /* sorted by address */
	size_t block_count;
	struct table segments;
	bool is_full; /* a mark could not be kept */
};

/* Lists glibc's chunks, for as long as the reader allows. The caller has set the reader, the areas
 * and the blocks. */
int heap_map(struct heap *heap);
void heap_clear(struct heap *heap);
/* Whether heap_locate() is worth asking. Cheap, and reads nothing. */
bool heap_may_hold(const struct heap *heap, uint64_t address);
struct extent heap_locate(struct heap *heap, uint64_t address);
/* Marks the granule that holds `address`. False if it had the mark already, or there is no room. */
bool heap_mark(struct heap *heap, enum mark mark, uint64_t address);
void heap_unmark(struct heap *heap, enum mark mark, uint64_t address);
