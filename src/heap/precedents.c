#include "heap/precedents.h"

#include <string.h>

#define LEAST_SHARE 16	/* a precedent leads to at least this part of the heap */
#define KEPT_SHARE 0.75 /* of its bytes, or it may have been overtaken */

static bool has_lost(const struct heap_precedent *step, const struct grouping *groups,
		     bool *has_owner)
{
	double bytes = 0;

	for (const struct group *group = groups->items; group < groups->items + groups->count;
	     group++) {
		*has_owner |= group->example.to == step->owner;
		if (group->example.from == step->from && group->example.slot == step->slot)
			bytes += group->weight;
	}
	return bytes < KEPT_SHARE * (double)step->bytes;
}

uint32_t precedents_overtaken(const struct heap_precedent precedents[HEAP_PRECEDENTS],
			      const struct grouping *groups)
{
	uint32_t ways = 0;
	uint32_t emptied = 0; /* what lies behind these may be too light to have a group */

	for (size_t i = 0; i < HEAP_PRECEDENTS && precedents[i].from; i++) {
		bool is_there = precedents[i].way & emptied;

		if (has_lost(&precedents[i], groups, &is_there) && is_there) {
			ways |= precedents[i].way;
			emptied |= 1U << i;
		}
	}
	return ways;
}

void precedents_note(struct heap_precedent precedents[HEAP_PRECEDENTS],
		     const struct grouping *groups, uint64_t heap_bytes)
{
	uint32_t noted[HEAP_PRECEDENTS]; /* their groups */
	size_t count = 0;

	memset(precedents, 0, HEAP_PRECEDENTS * sizeof(*precedents));
	for (uint32_t i = 0; i < groups->count && count < HEAP_PRECEDENTS; i++) {
		const struct group *group = &groups->items[i];
		const struct heap_step *step = &group->example;
		uint32_t above = 0;

		if (!step->from || group->count != 1 ||
		    (uint64_t)group->weight < heap_bytes / LEAST_SHARE)
			continue;
		for (size_t j = 0; j < count; j++)
			above |= noted[j] == group->parent ? precedents[j].way : 0;
		if (!above && groups->items[group->parent].parent != NO_GROUP)
			continue;
		precedents[count] =
			(struct heap_precedent){ step->from, step->owner, (uint64_t)group->weight,
						 step->slot, above | 1U << count };
		noted[count++] = i;
	}
}
