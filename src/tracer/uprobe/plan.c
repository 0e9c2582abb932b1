/* Turns an image's allocation functions into probes. */
#include "tracer/uprobe/entries.h"

struct planner {
	struct linkage linkage;
	const struct plan_options *options;
	struct plan *plan;
};

/* The kernel puts traps only in private, read-only mappings of a file. */
static const struct mapping *probeable_mapping(const struct planner *planner, uint64_t address)
{
	const struct mapping *mapping = image_mapping_at(planner->linkage.image, address);

	return mapping && mapping->module && mapping->executable && !mapping->writable &&
			       !mapping->shared
		       ? mapping
		       : NULL;
}

static int add_uprobe(struct planner *planner, const struct spot *spot, const char *function,
		      bool return_probe)
{
	const struct mapping *mapping = probeable_mapping(planner, spot->address);
	struct plan *plan = planner->plan;
	uint64_t offset;

	if (!mapping ||
	    module_file_offset(mapping->module, spot->address - mapping->bias, &offset) < 0)
		return -ENOEXEC;
	for (size_t i = 0; i < plan->count; i++)
		if (plan->uprobes[i].address == spot->address)
			return 0;
	return ARRAY_PUSH(plan->uprobes, plan->count,
			  { mapping->module, offset, spot->address, spot->point, spot->emulated,
			    return_probe, function });
}

static bool takes_return_probe(const struct planner *planner, const struct entry *entry,
			       const struct flow *flow)
{
	if (planner->options->no_return_probes || flow->signs_return_address)
		return false;
	if (entry->safety == RETURN_PROBE_SAFE_IN_LEAF)
		return !flow->calls && !flow->loses_returns;
	return entry->safety == RETURN_PROBE_SAFE;
}

static int add_allocating(struct planner *planner, const struct entry *entry,
			  const struct flow *flow)
{
	bool return_probe = takes_return_probe(planner, entry, flow);
	int result = return_probe || flow->return_count ? 0 : -ENOEXEC;
	size_t count = planner->plan->count;

	for (size_t i = 0; result == 0 && !return_probe && i < flow->return_count; i++)
		result = add_uprobe(planner, &flow->returns[i], entry->name, false);
	result = result ?: add_uprobe(planner, &flow->entry, entry->name, return_probe);
	if (planner->plan->count > count && return_probe)
		planner->plan->uprobes[count].has_thread_cache = entry->has_thread_cache;
	if (result < 0 || return_probe || !flow->loses_returns)
		return result;
	return REMARK(&planner->plan->blind_spots, "returns_not_probed", entry->name);
}

static int add_entry(struct planner *planner, const struct entry *entry)
{
	CLEARED(flow) struct flow flow = {};
	int result = flow_follow(&planner->linkage.code, entry->address, entry->point, &flow);

	if (result < 0)
		return result;
	if (entry->point.action == POINT_FREE)
		return add_uprobe(planner, &flow.entry, entry->name, false);
	return add_allocating(planner, entry, &flow);
}

static int add_entries(struct planner *planner, const struct entries *entries)
{
	struct plan *plan = planner->plan;

	for (const struct entry *entry = entries->items; entry < entries->items + entries->count;
	     entry++) {
		int result = entry->wanted ? add_entry(planner, entry) : 0;

		/* Allocations without their frees would all look like leaks. */
		if (result == -ENOEXEC && entry->point.action == POINT_FREE) {
			plan->count = 0;
			texts_clear(&plan->allocators);
			return REMARK(&plan->blind_spots, "free_not_probed", entry->name);
		}
		if (result == -ENOEXEC)
			result = REMARK(&plan->blind_spots, "allocation_not_probed", entry->name);
		if (result < 0)
			return result;
	}
	return 0;
}

static int add_loader(struct planner *planner)
{
	static const char hook[] = "_dl_debug_state";
	const struct linkage *linkage = &planner->linkage;

	for (size_t i = 0; i < linkage->count; i++) {
		const struct loaded *loaded = &linkage->modules[i];
		struct spot spot = { .point = { POINT_LOADER, POINT_NO_ARGUMENT, POINT_NO_ARGUMENT,
						POINT_NO_ARGUMENT } };
		int result;

		if (!loaded->module->object->dynamic.p_type ||
		    loaded->module->object->interpreter.p_type)
			continue;
		spot.address = loaded_function(loaded, hook);
		result = spot.address ? add_uprobe(planner, &spot, hook, false) : -ENOEXEC;
		if (result != -ENOEXEC)
			return result;
	}
	return 0;
}

/* exit() ends by calling this, in glibc and in musl. */
static int find_exit(struct planner *planner)
{
	static const char hook[] = "_Exit";
	struct spot spot = { .point = { POINT_EXIT, POINT_NO_ARGUMENT, POINT_NO_ARGUMENT,
					POINT_NO_ARGUMENT } };
	struct plan *plan = planner->plan;
	size_t count = plan->count;
	int result;

	for (size_t i = 0; !spot.address && i < planner->linkage.count; i++)
		spot.address = loaded_function(&planner->linkage.modules[i], hook);
	result = spot.address ? add_uprobe(planner, &spot, hook, false) : 0;
	if (plan->count > count)
		plan->exit = plan->uprobes[--plan->count];
	return result == -ENOEXEC ? 0 : result;
}

int plan_make(struct image *image, const struct plan_options *options, struct plan *plan)
{
	CLEARED(plan) struct plan made = {};
	struct planner planner = { .options = options, .plan = &made };
	struct entries entries = {};
	int result = linkage_open(&planner.linkage, image, options->pid);

	result = result ?: entries_find(&planner.linkage, options, &entries, &made);
	result = result ?: add_entries(&planner, &entries);
	result = result ?: add_loader(&planner);
	if (result == 0 && options->exit && made.allocators.count > 0)
		result = find_exit(&planner);
	free(entries.items);
	linkage_close(&planner.linkage);
	if (result == 0)
		*plan = TAKE_AND_SET(made, (struct plan){});
	return result;
}

void plan_clear(struct plan *plan)
{
	free(plan->uprobes);
	texts_clear(&plan->allocators);
	remarks_clear(&plan->blind_spots);
	*plan = (struct plan){};
}
