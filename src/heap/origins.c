#include "heap/origins.h"

#include <string.h>

#define FEWEST_SAMPLES 3

struct poll {
	uint64_t label;
	size_t lead, votes, samples;
};

/* Boyer and Moore's: only a label that has a majority matters, and it ends in the lead. */
static void vote(struct poll *poll, uint64_t label)
{
	if (poll->lead == 0)
		poll->label = label;
	poll->lead += poll->label == label ? 1 : -1;
	poll->samples++;
}

static void recount(struct poll *poll, uint64_t label)
{
	poll->votes += poll->label == label;
}

static void canvass(const struct graph *graph, const uint32_t *members, const struct census *census,
		    struct poll *polls, void (*ask)(struct poll *poll, uint64_t label))
{
	for (size_t i = 0; i < graph->origin_count; i++)
		for (uint32_t branch = members[graph->origins[i].node] & ~MEMBER_IS_HEAD; branch;
		     branch = census->tree[branch - 1].parent)
			ask(&polls[branch - 1], graph->origins[i].label);
}

int origins_name(struct heap_reader *reader, const struct graph *graph, const uint32_t *members,
		 struct census *census)
{
	AUTO(free) struct poll *polls = calloc(census->branch_count + 1, sizeof(*polls));

	if (!polls)
		return -ENOMEM;
	canvass(graph, members, census, polls, vote);
	canvass(graph, members, census, polls, recount);
	for (size_t i = 0; reader->methods->name_origin && i < census->branch_count; i++) {
		struct branch *branch = &census->tree[i];
		struct heap_name name = { 0 };

		if (polls[i].votes < FEWEST_SAMPLES || 2 * polls[i].votes <= polls[i].samples)
			continue;
		reader->methods->name_origin(reader, polls[i].label, &name);
		if (name.text[0] && !(branch->made_by = strndup(name.text, sizeof(name.text))))
			return -ENOMEM;
		if (name.place[0] && !(branch->made_at = strndup(name.place, sizeof(name.place))))
			return -ENOMEM;
	}
	return 0;
}
