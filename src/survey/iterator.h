/* Every process's counters in one pass of a BPF task iterator, and how those that have gone ended.
 */
#pragma once

#include "model/observation.h"

/* A process as a pass found it. */
struct sighting {
	struct process_counters counters;
	uint64_t cgroup_token; /* changes when it moves to another cgroup; 0 if unknown */
	uint64_t started;      /* nanoseconds since boot; 0 if unknown */
	bool descendant;       /* the kernel saw it forked within the tree */
	bool member;
};

struct iterator;

int iterator_new(bool follows_tree, struct iterator **iterator);
void iterator_free(struct iterator *iterator);
/* Appends to an array that ARRAY_APPEND grows. */
int iterator_read(struct iterator *iterator, struct sighting **sightings, size_t *count);
void iterator_follow(struct iterator *iterator, const struct sighting *sighting);
enum departure iterator_departure(const struct iterator *iterator,
				  const struct process_counters *last);
