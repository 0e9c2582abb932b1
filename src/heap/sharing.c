/* Only a branch that an object lies under can retain it, and there are at most 31 of those. So each
 * object has a bit for each depth, and an edge clears the bits of the branches that its source is
 * not retained by. Bits are only ever cleared, which makes this linear where dominators of single
 * objects would cost several more arrays. */
#include "heap/sharing.h"

#define BRANCH_MASK 0x7fffU /* of a member */
#define RIVAL_SHIFT 16	    /* the branch whose edge first cleared one of its bits */
#define IS_WAITING 0x8000U
#define MOST_RIVALRIES 65536

struct sharing {
	const struct graph *graph;
	const struct type_info *types;
	struct census *census;
	uint32_t *members, *retainers;
	uint32_t *waiting;
	uint32_t waiting_count;
	uint32_t swept; /* later nodes have their turn to come anyway */
	struct level {
		uint32_t parent;
		uint32_t bits; /* of it and all above it */
	} * levels;	       /* by 1 + a branch's index */
};

static uint32_t common_branch(const struct level *levels, uint32_t a, uint32_t b)
{
	while (a != b) {
		if (a > b)
			a = levels[a].parent;
		else
			b = levels[b].parent;
	}
	return a;
}

static inline uint32_t own_bit(const struct level *levels, uint32_t branch)
{
	return levels[branch].bits ^ levels[branch].bits >> 1;
}

static inline void restrict_to(struct sharing *sharing, uint32_t node, uint32_t bits,
			       uint32_t rival)
{
	uint32_t *member = &sharing->members[node];

	if (*member & MEMBER_IS_HEAD)
		bits |= own_bit(sharing->levels, *member & BRANCH_MASK);
	if (!(sharing->retainers[node] & ~bits))
		return;
	sharing->retainers[node] &= bits;
	if (!(*member >> RIVAL_SHIFT & BRANCH_MASK))
		*member |= rival << RIVAL_SHIFT;
	if (node < sharing->swept && !(*member & IS_WAITING)) {
		*member |= IS_WAITING;
		sharing->waiting[sharing->waiting_count++] = node;
	}
}

static void pass_on(struct sharing *sharing, uint32_t node)
{
	const struct graph *graph = sharing->graph;
	uint32_t branch = sharing->members[node] & BRANCH_MASK;
	bool of_runtime = node_traits(graph, sharing->types, node) & HEAP_RUNTIME;

	FOR_EACH_EDGE (edge, graph, node) {
		uint32_t target = graph->targets[edge], other, common;
		bool is_inward;

		if (target == NO_NODE || graph->slots[edge] == SLOT_DOUBTFUL ||
		    sharing->retainers[target] == 0)
			continue;
		other = sharing->members[target] & BRANCH_MASK;
		common = common_branch(sharing->levels, branch, other);
		is_inward = common == branch || common == other;
		if ((of_runtime && common != branch) ||
		    (common == 0 && node_traits(graph, sharing->types, target) & HEAP_SCOPE))
			continue;
		restrict_to(
			sharing, target, sharing->retainers[node] & sharing->levels[common].bits,
			is_inward && common ? sharing->members[node] >> RIVAL_SHIFT & BRANCH_MASK
					    : branch);
	}
}

static void settle(struct sharing *sharing)
{
	const struct graph *graph = sharing->graph;
	size_t turn = 0;

	/* A root that has no branch of its own to this object is one more way to it. */
	FOR_EACH_ROOT (root, graph)
		if (root->kind != HEAP_ROOT_RUNTIME && root->node != NO_NODE)
			restrict_to(sharing, root->node, 0, 0);
	while (sharing->swept < graph->node_count || sharing->waiting_count > 0) {
		uint32_t node = sharing->swept < graph->node_count
					? sharing->swept++
					: sharing->waiting[--sharing->waiting_count];

		graph_pace(graph, turn++);
		sharing->members[node] &= ~IS_WAITING;
		pass_on(sharing, node);
	}
}

/* Adds bytes to the branches that they lie under and are not retained by. */
static void charge(struct sharing *sharing, struct table *rivalries, uint32_t node, uint64_t bytes)
{
	uint32_t rival = sharing->members[node] >> RIVAL_SHIFT & BRANCH_MASK;

	for (uint32_t branch = sharing->members[node] & BRANCH_MASK; branch;
	     branch = sharing->levels[branch].parent) {
		uint64_t *total;

		if (sharing->retainers[node] & own_bit(sharing->levels, branch))
			continue;
		sharing->census->tree[branch - 1].shared_bytes += bytes;
		if (!rival || common_branch(sharing->levels, branch, rival) == branch)
			continue;
		total = table_insert(rivalries, (uint64_t)branch << 32 | rival);
		if (total)
			*total += bytes;
	}
}

static void sum_up(struct sharing *sharing, struct table *rivalries)
{
	const struct graph *graph = sharing->graph;

	for (uint32_t node = 0; node < graph->node_count; node++) {
		graph_pace(graph, node);
		if (sharing->retainers[node] !=
		    sharing->levels[sharing->members[node] & BRANCH_MASK].bits)
			charge(sharing, rivalries, node, node_bytes(&graph->nodes[node]));
	}
}

static void choose_rivals(struct census *census, const struct table *rivalries)
{
	const uint64_t *bytes;
	size_t cursor = 0;
	uint64_t key;

	while ((bytes = table_next(rivalries, &cursor, &key))) {
		struct branch *branch = &census->tree[(key >> 32) - 1];

		if (!branch->rival ||
		    *bytes > *(uint64_t *)table_find(rivalries, key >> 32 << 32 | branch->rival))
			branch->rival = (uint32_t)key;
	}
}

int sharing_measure(const struct graph *graph, const struct type_info *types, struct paths *paths,
		    uint32_t *members, struct census *census)
{
	AUTO(free) struct level *levels = calloc(census->branch_count + 1, sizeof(*levels));
	struct sharing sharing = { graph,	   types,	 census,	  members,
				   paths->parents, paths->order, .levels = levels };
	struct table rivalries;

	if (!levels)
		return -ENOMEM;
	for (size_t i = 0; i < census->branch_count; i++) {
		uint32_t parent = census->tree[i].parent;

		levels[i + 1] = (struct level){ parent, levels[parent].bits << 1 | 1 };
	}
	for (uint32_t node = 0; node < graph->node_count; node++)
		sharing.retainers[node] = levels[members[node] & BRANCH_MASK].bits;
	settle(&sharing);
	table_init(&rivalries, sizeof(uint64_t), MOST_RIVALRIES);
	sum_up(&sharing, &rivalries);
	choose_rivals(census, &rivalries);
	table_clear(&rivalries);
	return 0;
}
