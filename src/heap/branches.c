#include "heap/branches.h"

#include <string.h>

/* A group this many times too light may yet add up with its namesakes, or share much. */
#define NAMED_FROM 64
#define LEAST_NAMED_BYTES 128

/* What became of a group. */
struct fate {
	uint64_t bytes;	 /* in and below it */
	uint32_t branch; /* counting from 1 */
	bool is_named;
};

struct naming {
	struct heap_reader *reader;
	const struct type_info *types;
	struct census *census;
	struct table namesakes; /* by branch_key() */
};

struct namesake {
	uint32_t branch;
	uint64_t most_bytes; /* of one of its groups, which gives the branch its type */
};

static enum step ask_name(struct heap_reader *reader, const struct group *group,
			  struct heap_name *name)
{
	if (group->step == STEP_SCOPE)
		reader->methods->describe_type(reader, group->example.to_type, name);
	if (group->step == STEP_ROOT || group->step == STEP_STACK)
		reader->methods->name_root(reader, group->key, name);
	if (group->step == STEP_FIELD)
		reader->methods->name_edge(reader, &group->example, name);
	return group->step == STEP_FIELD && !name->text[0] ? STEP_ELEMENT : group->step;
}

static bool copy_name(char **copy, const char *text)
{
	return !text[0] || (*copy = strdup(text));
}

static int add_to_branch(struct naming *naming, const struct group *group, uint32_t parent,
			 struct fate *fate)
{
	struct census *census = naming->census;
	bool has_type = group->step != STEP_RUNTIME && group->step != STEP_SCOPE;
	struct heap_name name = { 0 };
	struct branch wanted = {
		parent, ask_name(naming->reader, group, &name), name.text, name.place,
		has_type ? census->types[naming->types[group->example.to_type].row].name : NULL
	};
	struct namesake *namesake;
	struct branch *branch;

	name.text[sizeof(name.text) - 1] = name.place[sizeof(name.place) - 1] = '\0';
	namesake = table_insert(&naming->namesakes, branch_key(hash_word(parent), &wanted));
	if (!namesake)
		return naming->namesakes.count < MOST_BRANCHES ? -ENOMEM : 0;
	if (!namesake->branch) {
		branch = census_add_branch(census);
		if (!branch || !copy_name(&branch->name, name.text) ||
		    !copy_name(&branch->place, name.place))
			return -ENOMEM;
		branch->parent = parent;
		branch->step = wanted.step;
		namesake->branch = (uint32_t)census->branch_count;
	}
	branch = &census->tree[namesake->branch - 1];
	if (has_type && fate->bytes >= namesake->most_bytes) {
		namesake->most_bytes = fate->bytes;
		branch->address = group->example.to;
		free(branch->type);
		if (!(branch->type = strdup(wanted.type)))
			return -ENOMEM;
	}
	branch->repeats |= group->repeats;
	branch->count += group->count;
	branch->bytes += fate->bytes;
	fate->branch = namesake->branch;
	fate->is_named = true;
	return 0;
}

static int name_groups(struct naming *naming, const struct graph *graph,
		       const struct grouping *groups, uint64_t least_bytes, struct fate *fates)
{
	for (size_t i = groups->count; i-- > 0;) {
		fates[i].bytes += groups->items[i].bytes;
		if (groups->items[i].parent != NO_GROUP)
			fates[groups->items[i].parent].bytes += fates[i].bytes;
	}
	for (size_t i = 0; i < groups->count; i++) {
		const struct group *group = &groups->items[i];
		const struct fate *above = group->parent == NO_GROUP ? NULL : &fates[group->parent];
		int result;

		graph_pace(graph, i * 128);
		fates[i].branch = above ? above->branch : 0;
		if ((above && !above->is_named) ||
		    fates[i].bytes < (naming->census->branch_count < MOST_BRANCHES / 2
					      ? MAX(LEAST_NAMED_BYTES, least_bytes / NAMED_FROM)
					      : least_bytes))
			continue;
		result = add_to_branch(naming, group, fates[i].branch, &fates[i]);
		if (result < 0)
			return result;
	}
	return 0;
}

int branches_name(struct heap_reader *reader, const struct graph *graph,
		  const struct type_info *types, struct grouping *groups, uint64_t least_bytes,
		  struct census *census)
{
	AUTO(free) struct fate *fates = calloc(groups->count, sizeof(*fates));
	struct naming naming = { reader, types, census };
	int result;

	if (!fates)
		return -ENOMEM;
	table_init(&naming.namesakes, sizeof(struct namesake), MOST_BRANCHES);
	result = name_groups(&naming, graph, groups, least_bytes, fates);
	table_clear(&naming.namesakes);
	for (uint32_t node = 0; result == 0 && node < graph->node_count; node++) {
		uint32_t member = groups->members[node];
		const struct fate *fate =
			member == NO_GROUP ? &(struct fate){ 0 } : &fates[member & ~MEMBER_IS_HEAD];

		groups->members[node] =
			fate->branch | (fate->is_named ? member & MEMBER_IS_HEAD : 0);
	}
	return result;
}
