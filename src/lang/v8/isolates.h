/* The V8 instances in a process: one for the main thread and one for each worker. Each has a heap
 * of its own, with its pages, counters and roots. */
#pragma once

#include "lang/v8/objects.h"
#include "model/heap_signals.h"

#define V8_MOST_ISOLATES 256

struct v8_counts {
	uint32_t full, all; /* collections, counted as they start */
};

struct v8_isolate {
	uint64_t address, heap;
	uint64_t handles; /* the space of its global handles */
	struct v8_counts at_start;
};

struct v8_isolates {
	const struct v8_version *version;
	struct memory *memory;
	struct v8_isolate items[V8_MOST_ISOLATES];
	size_t count;
};

struct v8_page {
	uint64_t start, end; /* of its objects */
	uint64_t heap;
	bool moves; /* each scavenge moves its objects */
};

/* Whether the header of a page of some heap is at `base`. Read-only pages belong to none. */
bool v8_page_read(const struct v8_version *version, struct pages *pages, uint64_t base,
		  struct v8_page *page);

/* Replaces the list, by what the pages at the starts of the mappings lead to. */
void v8_isolates_find(struct v8_isolates *isolates, struct pages *pages,
		      const struct mapping *mappings, size_t mapping_count);
/* These four read past any cache. */
struct v8_counts v8_isolate_counts(const struct v8_isolates *isolates, size_t index);
bool v8_isolate_is_compacting(const struct v8_isolates *isolates, size_t index);
/* The old generation after the last full collection, and its limit; zeros if they are not known. */
struct heap_level v8_isolate_level(const struct v8_isolates *isolates, size_t index);
/* -ENOENT if there is no isolate, or one has ended. */
int v8_isolates_signals(const struct v8_isolates *isolates, struct heap_signals *signals);

/* Each calls `found` with the address of every word that may be a root. */
typedef void v8_root_found(void *context, uint64_t slot);
void v8_isolate_roots(const struct v8_isolates *isolates, size_t index, struct pages *pages,
		      v8_root_found *found, void *context);
/* Of those, the strong handles that C++ code holds. */
void v8_isolate_handles(const struct v8_isolates *isolates, size_t index, struct pages *pages,
			v8_root_found *found, void *context);
/* The words of the JavaScript frames that are running, among which stale ones may lie. */
void v8_isolate_stack(const struct v8_isolates *isolates, size_t index, struct pages *pages,
		      v8_root_found *found, void *context);
