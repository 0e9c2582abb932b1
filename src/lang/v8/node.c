/* Node, and other programs that embed V8. */
#include "lang/heap_split.h"
#include "lang/language.h"

#include <string.h>

#define V8_PAGE (256 * KIB)
#define V8_HINT_LIMIT (1ULL << 46)

struct node {
	struct presence presence;
	struct heap_split split;
};

static bool is_v8(struct module *module)
{
	return module_has_symbol(module, "_ZN2v82V810GetVersionEv");
}

static int node_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_v8);
	struct node *node;

	if (!module)
		return -ENOENT;
	node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	node->presence = (struct presence){ NULL, process, module, { "V8" } };
	if (module_has_symbol(module, "node_module_register"))
		node->presence.name = (struct label){ "Node" };
	*presence = &node->presence;
	return 0;
}

/* The same file holds libuv, OpenSSL and Node itself, and V8 may be the part with no symbols. */
static bool node_maps_pools(const char *function)
{
	static const char *const v8[] = { "N2v8", "NK2v8", "N5cppgc", "v8::", NULL };

	return function[0] == '\0' ||
	       (text_contains_any(function, v8) && !strstr(function, "Thread"));
}

/* V8 aligns its pages, and asks for them at random addresses far below those that the kernel
 * chooses for others. Most builds also keep them from children. */
static bool is_v8_page(const struct region *region, const void *context)
{
	(void)context;
	return (region->path[0] == '\0' || text_starts_with(region->path, "[anon:")) &&
	       (region->not_inherited ||
		(region->start % V8_PAGE == 0 && region->start >= 4 * GIB &&
		 region->start < MIN(V8_HINT_LIMIT, (uintptr_t)&context / 2)));
}

static void node_sample(struct presence *presence, double seconds)
{
	heap_split_sample(&((struct node *)presence)->split, presence->process->pid, is_v8_page,
			  NULL, seconds);
}

static int node_conclude(struct presence *presence, struct finding *finding)
{
	static const struct heap_words words = {
		.heap = "the JavaScript heap",
		.inside_counter = "javascript_heap",
		.outside_counter = "outside_javascript_heap",
		.inside_advice = "Start Node with --heapsnapshot-signal=SIGUSR2, and compare two "
				 "snapshots.",
		.outside_advice = "Buffers, native addons and Node's own C++ allocate there.",
	};

	finding_join_tiers(finding);
	return heap_split_conclude(&((struct node *)presence)->split, &words, finding);
}

const struct language node_language = {
	.detect = node_detect,
	.maps_pools = node_maps_pools,
	.sample = node_sample,
	.conclude = node_conclude,
};
