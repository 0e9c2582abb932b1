/* Building, checking and trimming a census. */
#include "model/shape_table.h"

#include <math.h>
#include <string.h>

DEFINE_INIT(census, census_shape)
DEFINE_CLEAR(census, census_shape)
DEFINE_COPY(census, census_shape)

struct census_type *census_add_type(struct census *census)
{
	struct census_type *type = ARRAY_APPEND(census->types, census->type_count);

	if (type)
		shape_init(&census_type_shape, type);
	return type;
}

struct branch *census_add_branch(struct census *census)
{
	struct branch *branch = ARRAY_APPEND(census->tree, census->branch_count);

	if (branch)
		shape_init(&branch_shape, branch);
	return branch;
}

bool census_is_sound(const struct census *census)
{
	for (size_t i = 0; i < census->branch_count; i++) {
		const struct branch *branch = &census->tree[i];
		int depth = 1;

		if (branch->parent > i || branch->rival > census->branch_count ||
		    branch->shared_bytes > branch->bytes)
			return false;
		for (uint32_t above = branch->parent; above; above = census->tree[above - 1].parent)
			depth++;
		if (depth > CENSUS_MOST_DEPTH)
			return false;
	}
	return census->branch_count <= MOST_BRANCHES;
}

static int compare_types(const void *left, const void *right)
{
	const struct census_type *a = left, *b = right;

	return keys_compare((double[]){ fmax(a->bytes_per_second, 0), (double)a->bytes },
			    (double[]){ fmax(b->bytes_per_second, 0), (double)b->bytes }, 2);
}

void census_sort_types(struct census *census)
{
	if (census->type_count > 1)
		qsort(census->types, census->type_count, sizeof(*census->types), compare_types);
}

static uint64_t hash_text(uint64_t seed, const char *text)
{
	return hash_bytes(seed, text, text ? strlen(text) : 0);
}

/* A field is the same field whatever it holds just now. */
uint64_t branch_key(uint64_t parent_key, const struct branch *branch)
{
	uint64_t key = hash_word(parent_key + branch->step);

	if (branch->step == STEP_ELEMENT)
		return hash_text(key, branch->type) | 1;
	return hash_text(hash_text(key, branch->name), branch->place) | 1;
}

static bool matters(const struct census *census, const struct branch *branch, double least_share)
{
	return (double)branch->bytes >= least_share * (double)census->live_bytes ||
	       (census->live_bytes_per_second > 0 &&
		branch->bytes_per_second >= least_share * census->live_bytes_per_second);
}

int census_trim(struct census *census, size_t most_types, double least_share)
{
	/* Indexed and filled as `parent` is, so that 0 stands for itself. */
	AUTO(free) uint32_t *moved = calloc(census->branch_count + 1, sizeof(*moved));
	uint32_t kept = 0;

	if (!moved)
		return -ENOMEM;
	while (census->type_count > most_types)
		shape_clear(&census_type_shape, &census->types[--census->type_count]);
	for (size_t i = 0; i < census->branch_count; i++)
		if (matters(census, &census->tree[i], least_share))
			moved[i + 1] = moved[census->tree[i].rival] = 1;
	for (size_t i = census->branch_count; i > 0; i--)
		moved[census->tree[i - 1].parent] |= moved[i];
	moved[0] = 0;
	for (size_t i = 0; i < census->branch_count; i++) {
		if (!moved[i + 1]) {
			shape_clear(&branch_shape, &census->tree[i]);
			continue;
		}
		census->tree[kept++] = census->tree[i];
		moved[i + 1] = kept;
	}
	census->branch_count = kept;
	for (size_t i = 0; i < kept; i++) {
		census->tree[i].parent = moved[census->tree[i].parent];
		census->tree[i].rival = moved[census->tree[i].rival];
	}
	return 0;
}
