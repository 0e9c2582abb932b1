/* What has been seen of one process's managed heap over time. It owns its censuses. */
#pragma once

#include "model/census.h"

#define MOST_CENSUSES 12

/* All zero for a process with no managed heap. */
struct heap_record {
	bool is_managed;
	bool keeps_garbage; /* its collector lets the process's size wander far from what is live */
	bool is_unreadable; /* for good: its version is not known, say */
	char *runtime;	    /* as in a census */
	struct census *censuses; /* oldest first */
	size_t census_count;
	struct heap_signals signals; /* the latest */
	uint64_t full_collections;   /* since the first signals */
	uint64_t most_used_bytes;    /* of objects, with garbage */
};

void heap_record_clear(struct heap_record *record);
void heap_record_note(struct heap_record *record, const struct heap_signals *signals);
/* Takes the census, and leaves it empty. Past MOST_CENSUSES, drops the one that is least missed. */
int heap_record_add(struct heap_record *record, struct census *census);
