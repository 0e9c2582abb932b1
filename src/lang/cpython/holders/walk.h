/* One look at an interpreter: the objects that can be reached from its modules and its running
 * functions, each with the shortest path to it. */
#pragma once

#include "lang/cpython/holders/objects.h"

#define NO_PARENT UINT32_MAX

struct node {
	uint64_t object, key;
	uint64_t path;	  /* a hash that is the same in each look */
	uint64_t pattern; /* likewise, but the same for any subscripts */
	uint32_t parent;
	enum link_kind link : 8;
	bool is_bulk; /* it is, or is inside, one item among many */
};

struct walk {
	struct objects objects;
	struct node *nodes; /* parents first */
	size_t count;
	bool is_partial;
	struct table
		names; /* the strings that its functions use as names, once a path needs them */
};

/* Fills a walk whose objects have been initialised, for as long as their reader allows. */
void walk_run(struct walk *walk);
void walk_clear(struct walk *walk);
/* A new string, such as "loader.Depends.registry[...]": never a key. Subscripts in which the path
 * differs from that of one of the `others`, which have the same pattern, are written as [*]. */
char *walk_path(struct walk *walk, uint32_t node, const uint32_t *others, size_t other_count);
