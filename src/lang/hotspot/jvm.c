/* The HotSpot JVM. */
#include "lang/heap_split.h"
#include "lang/hotspot/heap.h"
#include "lang/hotspot/objects.h"

struct jvm {
	struct heap_split split;
	struct pages *pages;
	struct vm vm;
	struct encoding encoding;
};

/* ZGC reserves no one range, and keeps the heap in a file of its own. */
static bool is_java_heap(const struct presence *presence, const struct mapping *mapping,
			 const struct mapping_usage *usage)
{
	const struct encoding *encoding = &((const struct jvm *)presence)->encoding;

	(void)usage;
	return mapping->start - encoding->heap_start < encoding->heap_bytes ||
	       text_starts_with(mapping->path, "/memfd:java_heap");
}

static const struct heap_kind java_heap = {
	is_java_heap,	       "Java", { "outside_java_heap", "java_heap" }, "outside_java_heap",
	"java_holders_unseen",
};

/* The JVM as it is now, or NULL until it has started. */
static const struct vm *look(struct jvm *jvm)
{
	struct presence *presence = &jvm->split.presence;

	pages_forget(jvm->pages);
	if (!jvm->vm.version && vm_read_tables(presence, jvm->pages, &jvm->vm) == 0) {
		snprintf(presence->name.text, sizeof(presence->name.text), "Java %u",
			 jvm->vm.version);
		encoding_read(&jvm->vm, &jvm->encoding);
	}
	return jvm->vm.version ? &jvm->vm : NULL;
}

static bool is_hotspot(struct module *module)
{
	return module_has_symbol(module, "gHotSpotVMStructs");
}

static int jvm_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_hotspot);
	AUTO(free) struct jvm *jvm = NULL;

	if (!module)
		return -ENOENT;
	jvm = calloc(1, sizeof(*jvm));
	if (!jvm || !(jvm->pages = pages_new(process->memory, PAGES_SMALL)))
		return -ENOMEM;
	jvm->split.presence = (struct presence){ NULL, process, module, { "Java" } };
	jvm->split.kind = &java_heap;
	look(jvm);
	*presence = &TAKE(jvm)->split.presence;
	return 0;
}

static void jvm_clear(struct presence *presence)
{
	heap_split_clear(presence);
	free(((struct jvm *)presence)->pages);
}

/* Files that Java code maps go through libnio, and threads' stacks are no pool. */
static bool jvm_maps_pools(const char *function)
{
	return !strstr(function, "create_thread");
}

static void jvm_sample(struct presence *presence, double seconds)
{
	look((struct jvm *)presence);
	heap_split_sample(presence, seconds);
}

static int jvm_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	return tiers_join(evidence, NULL) ?: heap_split_add_evidence(presence, evidence);
}

const struct language jvm_language = {
	.detect = jvm_detect,
	.clear = jvm_clear,
	.maps_pools = jvm_maps_pools,
	.open_heap = hotspot_heap_open,
	.sample = jvm_sample,
	.add_evidence = jvm_add_evidence,
	.unscanned = "java_holders_unseen",
};
