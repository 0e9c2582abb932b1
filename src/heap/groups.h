/* Gathers the objects whose chosen paths take the same steps: all items of one list, then one field
 * of all those items. A step that a path has taken before leads back to the same group, which folds
 * chains and trees. Only heavy groups are divided, so their number stays small. */
#pragma once

#include "heap/paths.h"

#define NO_GROUP UINT32_MAX

struct group {
	uint32_t parent; /* an earlier group, or NO_GROUP */
	uint8_t depth;
	bool repeats;
	enum step step;
	uint64_t key;		  /* of its step; a root's label */
	struct heap_step example; /* at the top, only `to` and `to_type` */
	uint64_t count;		  /* of the objects that its step leads to */
	uint64_t bytes;		  /* of its own members */
	float weight;		  /* about the bytes in and below it */
	float lead; /* at the top: by how much its example's type outweighs the others */
};

/* In `members`: the object is one that its group's step leads to, and not one behind those. */
#define MEMBER_IS_HEAD (1U << 31)

struct grouping {
	struct group *items;
	size_t count;
	uint32_t *members; /* by node: its group, or NO_GROUP */
};

/* Divides groups of at least `least_bytes`. It spoils `paths->parents`. The caller clears `groups`
 * whatever the result. */
int groups_gather(const struct graph *graph, const struct type_info *types, struct paths *paths,
		  uint64_t least_bytes, struct grouping *groups);
void grouping_clear(struct grouping *groups);
