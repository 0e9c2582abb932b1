/* Node, and other programs that embed V8. */
#include "lang/heap_split.h"
#include "lang/v8/heap.h"
#include "lang/v8/layout.h"

#include <string.h>

#define V8_HINT_LIMIT (1ULL << 46)

/* V8 aligns its pages, and asks for them at random addresses far below those that the kernel
 * chooses for others. Most builds also keep them from children. */
static bool is_v8_page(const struct presence *presence, const struct mapping *mapping,
		       const struct mapping_usage *usage)
{
	return (mapping->path[0] == '\0' || text_starts_with(mapping->path, "[anon:")) &&
	       (usage->not_inherited ||
		(mapping->start % V8_PAGE == 0 && mapping->start >= 4 * GIB &&
		 mapping->start < MIN(V8_HINT_LIMIT, (uintptr_t)&presence / 2)));
}

static const struct heap_kind javascript_heap = {
	is_v8_page,
	"JavaScript",
	{ "outside_javascript_heap", "javascript_heap" },
	"outside_javascript_heap",
	"javascript_holders_unseen",
};

static bool is_v8(struct module *module)
{
	return module_has_symbol(module, "_ZN2v82V810GetVersionEv");
}

static int node_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_v8);
	struct heap_split *node;

	if (!module)
		return -ENOENT;
	node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	node->presence = (struct presence){ NULL, process, module, { "V8" } };
	node->kind = &javascript_heap;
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

static int node_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	return tiers_join(evidence, "Builtins_") ?: heap_split_add_evidence(presence, evidence);
}

const struct language node_language = {
	.detect = node_detect,
	.clear = heap_split_clear,
	.maps_pools = node_maps_pools,
	.open_heap = v8_heap_open,
	.sample = heap_split_sample,
	.add_evidence = node_add_evidence,
	.unscanned = "javascript_holders_unseen",
};
