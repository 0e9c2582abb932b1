/* One look at a managed heap: what is in it, and the paths that keep it. It holds names from code
 * and numbers, and nothing of the target's data. Strings and arrays are owned as a finding's are.
 */
#pragma once

#include "base/base.h"
#include "model/heap_signals.h"

struct census_type {
	char *name;
	bool of_runtime;       /* code, hidden classes and the like */
	uint64_t count, bytes; /* the objects' own */
	double items_per_second, bytes_per_second;
};

enum step {
	STEP_ROOT,    /* a variable */
	STEP_SCOPE,   /* a module or a class, whose branches are its variables */
	STEP_STACK,   /* a frame's local */
	STEP_RUNTIME, /* all that only the runtime holds */
	STEP_FIELD,
	STEP_ELEMENT, /* the items of one type in a container */
};

#define CENSUS_MOST_DEPTH 31
#define MOST_BRANCHES 0x7fff

/* The objects at the end of one path, with all that is best reached through them. Each object is
 * under one path only, so branches that are not above one another never overlap. */
struct branch {
	uint32_t parent; /* 1 + the index of an earlier branch, or 0 at the top */
	enum step step;
	char *name, *place, *type;
	char *made_by, *made_at; /* the function and line that allocated most of it, if known */
	bool repeats;		 /* the path comes round to here again, as in a chain or a tree */
	uint64_t count;		 /* of the objects at its end */
	uint64_t address;	 /* of one of them; not saved */
	uint64_t bytes;
	uint64_t shared_bytes; /* of those: what other paths reach too, and is not retained */
	uint32_t rival;	       /* 1 + the index of the branch that reaches most of that, or 0 */
	double items_per_second, bytes_per_second, shared_bytes_per_second;
	bool unsteady; /* it grew, but in no more than half of the intervals */
};

/* Why a census is partial. */
enum census_cut { CUT_NONE, CUT_OBJECTS, CUT_MEMORY, CUT_TIME };

struct census {
	char *runtime; /* "v8"; NULL if no heap was read */
	double time;   /* in seconds since the epoch */
	double seconds_taken;
	enum census_cut partial;
	bool unjudged; /* its finding has nothing else, and so no verdict */
	uint64_t objects;
	uint64_t live_bytes;
	uint64_t outside_bytes; /* of those: owned by objects, but outside the heap */
	uint64_t limit_bytes;
	double live_bytes_per_second;
	/* From the judge: the finding's growth and history are those of one of the heap's pools,
	 * and perhaps its limit too. */
	bool leads, meets_limit;
	enum heap_pool pool, limit_pool;
	uint64_t pool_bytes;
	struct census_type *types; /* worst first */
	size_t type_count;
	struct branch *tree;
	size_t branch_count;
};

void census_init(struct census *census); /* it has no rates until it is compared */
void census_clear(struct census *census);
/* Overwrites `to`, and leaves it empty on failure. */
int census_copy(const struct census *from, struct census *to);
/* Each returns an initialised element, or NULL when out of memory. */
struct census_type *census_add_type(struct census *census);
struct branch *census_add_branch(struct census *census);
/* Whether the tree is one, and within the limits. What was read from a file may not be. */
bool census_is_sound(const struct census *census);
void census_sort_types(struct census *census); /* by rate, then bytes */
/* Names a branch by its path, so that it is the same in each census. Never 0. */
uint64_t branch_key(uint64_t parent_key, const struct branch *branch);
/* Keeps the first `most_types`, and the branches with this share of the bytes or of the growth,
 * with their rivals. */
int census_trim(struct census *census, size_t most_types, double least_share);
