#include "heap/groups.h"

#include <string.h>

#define MOST_LIGHT_GROUPS 65536 /* after these, only a heavy object gets a group */
#define MOST_STEPS (1U << 19)
#define MIXER 0x9e3779b97f4a7c15ULL
#define PLACED (NO_NODE - 2) /* as a parent: the node is in its group */
#define PLACED_TOP (NO_NODE - 3)

/* A node's weight is last needed when it gets its group, so the two share their place. */
union cell {
	float weight;
	uint32_t member;
};

struct gathering {
	const struct graph *graph;
	const struct type_info *types;
	uint32_t *parents;
	union cell *cells;
	struct grouping *groups;
	struct table steps; /* from a group and a step's key to the group that it leads to */
	struct recent_step {
		uint64_t key;
		uint32_t group;
	} recent[256];
	float least_bytes;
};

/* Bytes are summed in doubles along each run of siblings, which keeps a float close enough. */
static void weigh(const struct graph *graph, const struct paths *paths, union cell *cells)
{
	double run = 0;

	for (uint32_t i = paths->count; i-- > 0;) {
		uint32_t node = paths->order[i], parent = paths->parents[node];

		graph_pace(graph, i);
		if (i >= PREFETCHED) {
			uint32_t coming = paths->order[i - PREFETCHED];

			__builtin_prefetch(&graph->nodes[coming]);
			__builtin_prefetch(&paths->parents[coming]);
			__builtin_prefetch(&cells[coming]);
		}
		cells[node].weight += (float)node_bytes(&graph->nodes[node]);
		run += cells[node].weight;
		if (i > 0 && paths->parents[paths->order[i - 1]] == parent)
			continue;
		if (parent != PARENT_TOP)
			cells[parent].weight += (float)run;
		run = 0;
	}
}

static uint32_t find_repeat(const struct grouping *groups, uint32_t above, uint64_t key)
{
	while (above != NO_GROUP &&
	       (groups->items[above].step != STEP_FIELD || groups->items[above].key != key))
		above = groups->items[above].parent;
	return above;
}

static uint32_t add_group(struct gathering *gathering, const struct group *wanted, float weight)
{
	struct grouping *groups = gathering->groups;
	bool is_top = wanted->parent == NO_GROUP;
	uint32_t repeat = wanted->step == STEP_FIELD
				  ? find_repeat(groups, wanted->parent, wanted->key)
				  : NO_GROUP;
	int depth = is_top ? 0 : groups->items[wanted->parent].depth + 1;
	struct group *group;

	if (repeat != NO_GROUP) {
		groups->items[repeat].repeats = true;
		return repeat;
	}
	if (depth >= CENSUS_MOST_DEPTH ||
	    (groups->count >= MOST_LIGHT_GROUPS && weight < gathering->least_bytes))
		return NO_GROUP;
	group = ARRAY_APPEND(groups->items, groups->count);
	if (!group)
		return NO_GROUP;
	*group = *wanted;
	group->depth = (uint8_t)depth;
	return (uint32_t)groups->count - 1;
}

static inline uint64_t step_key(uint32_t parent, enum step step, uint64_t key)
{
	return (key * MIXER + ((uint64_t)parent << 8 | step)) << 1 | 1;
}

/* NO_GROUP if the step is new. */
static inline uint32_t find_step(struct gathering *gathering, uint64_t key)
{
	struct recent_step *recent = &gathering->recent[key * MIXER >> 56];
	const uint32_t *known =
		recent->key == key ? &recent->group : table_find(&gathering->steps, key);

	if (known)
		*recent = (struct recent_step){ key, *known };
	return known ? *known : NO_GROUP;
}

static inline void join(struct gathering *gathering, uint32_t node, uint32_t parent, uint32_t index)
{
	struct group *group = &gathering->groups->items[index];

	group->count++;
	if (group->parent == parent) {
		group->weight += gathering->cells[node].weight;
		index |= MEMBER_IS_HEAD;
	}
	gathering->cells[node].member = index;
}

/* Where there is no room for the group, the node stays in the one above. */
static void join_new(struct gathering *gathering, uint32_t node, struct group *wanted)
{
	uint32_t index = NO_GROUP, *known;

	wanted->example.to = graph_address(gathering->graph, node);
	wanted->example.to_type = gathering->graph->nodes[node].type;
	if (gathering->steps.count < MOST_STEPS)
		index = add_group(gathering, wanted, gathering->cells[node].weight);
	if (index == NO_GROUP) {
		gathering->cells[node].member = wanted->parent;
		return;
	}
	known = table_insert(&gathering->steps,
			     step_key(wanted->parent, wanted->step, wanted->key));
	if (known)
		*known = index;
	join(gathering, node, wanted->parent, index);
}

/* Roots of one name can be of many types, as JNI's references are. If one type has most of the
 * weight, this running vote ends with an example of it. */
static void vote(struct gathering *gathering, uint32_t node, float weight)
{
	uint32_t type = gathering->graph->nodes[node].type;
	struct group *group =
		&gathering->groups->items[gathering->cells[node].member & ~MEMBER_IS_HEAD];

	group->lead += type == group->example.to_type ? weight : -weight;
	if (group->lead >= 0)
		return;
	group->lead = -group->lead;
	group->example.to = graph_address(gathering->graph, node);
	group->example.to_type = type;
}

/* The first group is the runtime's, and also takes the roots that find no room. */
static void place_top(struct gathering *gathering, uint32_t node, enum step step, uint64_t key)
{
	uint32_t parent = step == STEP_ELEMENT ? 0 : NO_GROUP;
	uint32_t known = find_step(gathering, step_key(parent, step, key));
	float weight = gathering->cells[node].weight;

	if (parent == 0)
		gathering->groups->items[0].weight += weight;
	gathering->parents[node] = PLACED_TOP;
	if (parent == 0 &&
	    node_traits(gathering->graph, gathering->types, node) & (HEAP_RUNTIME | HEAP_INTERNAL))
		gathering->cells[node].member = 0;
	else if (known != NO_GROUP)
		join(gathering, node, parent, known);
	else
		join_new(gathering, node, &(struct group){ parent, .step = step, .key = key });
	if (gathering->cells[node].member == NO_GROUP)
		gathering->cells[node].member = 0;
	else if (step == STEP_ROOT || step == STEP_STACK)
		vote(gathering, node, weight);
}

static void place_roots(struct gathering *gathering, enum heap_root_kind kind, enum step step)
{
	const struct graph *graph = gathering->graph;

	FOR_EACH_ROOT (root, graph) {
		if (root->kind != kind || root->node == NO_NODE ||
		    gathering->parents[root->node] != PARENT_TOP)
			continue;
		place_top(gathering, root->node, step,
			  step == STEP_ELEMENT ? gathering->types[graph->nodes[root->node].type].row
					       : root->label);
	}
}

static void place_child(struct gathering *gathering, uint32_t owner, uint32_t from, uint32_t edge,
			uint32_t parent)
{
	const struct graph *graph = gathering->graph;
	uint32_t node = graph->targets[edge], slot = graph->slots[edge];
	const struct type_info *type = &gathering->types[graph->nodes[node].type];
	uint32_t from_type = graph->nodes[from].type, owner_type = graph->nodes[owner].type;
	enum step step = STEP_ELEMENT;
	uint64_t key = type->row;
	uint32_t known;

	if (type->traits & (HEAP_INTERNAL | HEAP_RUNTIME) ||
	    gathering->groups->items[parent].weight < gathering->least_bytes) {
		gathering->cells[node].member = parent;
		return;
	}
	if (slot < SLOT_DOUBTFUL && !(gathering->types[from_type].traits & HEAP_RUNTIME)) {
		step = STEP_FIELD;
		key += ((uint64_t)owner_type << 40 | (uint64_t)from_type << 16 | slot) * MIXER;
	}
	known = find_step(gathering, step_key(parent, step, key));
	if (known != NO_GROUP) {
		join(gathering, node, parent, known);
		return;
	}
	join_new(gathering, node,
		 &(struct group){ parent, .step = step, .key = key,
				  .example = { .from = graph_address(graph, from),
					       .owner = graph_address(graph, owner),
					       .from_type = from_type,
					       .owner_type = owner_type,
					       .slot = slot } });
}

static void place_all(struct gathering *gathering, const struct paths *paths)
{
	const struct graph *graph = gathering->graph;
	uint32_t owner = 0;

	for (uint32_t i = 0; i < paths->count; i++) {
		uint32_t node = paths->order[i];
		uint32_t group = gathering->cells[node].member & ~MEMBER_IS_HEAD;

		graph_pace(graph, i);
		if (paths->count - i > PREFETCHED) {
			graph_prefetch(graph, paths->order + i);
			__builtin_prefetch(&gathering->cells[paths->order[i + PREFETCHED]]);
			__builtin_prefetch(&gathering->parents[paths->order[i + PREFETCHED]]);
		}
		if (gathering->parents[node] == PLACED_TOP ||
		    !(node_traits(graph, gathering->types, node) & HEAP_INTERNAL))
			owner = node;
		gathering->groups->items[group].bytes += node_bytes(&graph->nodes[node]);
		FOR_EACH_EDGE (edge, graph, node) {
			uint32_t target = graph->targets[edge];

			if (target == NO_NODE || gathering->parents[target] != node)
				continue;
			gathering->parents[target] = PLACED;
			place_child(gathering, owner, node, edge, group);
		}
	}
}

int groups_gather(const struct graph *graph, const struct type_info *types, struct paths *paths,
		  uint64_t least_bytes, struct grouping *groups)
{
	union cell *cells = calloc(graph->node_count + 1UL, sizeof(*cells));
	struct gathering gathering = { graph, types,  paths->parents,
				       cells, groups, .least_bytes = (float)least_bytes };

	*groups = (struct grouping){ .members = (uint32_t *)cells };
	if (!cells ||
	    add_group(&gathering, &(struct group){ NO_GROUP, .step = STEP_RUNTIME }, 0) == NO_GROUP)
		return -ENOMEM;
	table_init(&gathering.steps, sizeof(uint32_t), MOST_STEPS);
	weigh(graph, paths, cells);
	for (uint32_t node = 0; node < graph->node_count; node++) {
		if (paths->parents[node] == NO_NODE)
			cells[node].member = NO_GROUP;
		else if (node_traits(graph, types, node) & HEAP_SCOPE)
			place_top(&gathering, node, STEP_SCOPE, graph->nodes[node].type);
	}
	place_roots(&gathering, HEAP_ROOT_GLOBAL, STEP_ROOT);
	place_roots(&gathering, HEAP_ROOT_LIBRARY, STEP_ROOT);
	place_roots(&gathering, HEAP_ROOT_STACK, STEP_STACK);
	place_roots(&gathering, HEAP_ROOT_RUNTIME, STEP_ELEMENT);
	place_all(&gathering, paths);
	table_clear(&gathering.steps);
	return 0;
}

void grouping_clear(struct grouping *groups)
{
	free(TAKE(groups->items));
	free(TAKE(groups->members));
}
