/* The HotSpot JVM. */
#include "lang/hotspot/frames.h"
#include "lang/hotspot/heap.h"
#include "lang/language.h"

#define FRESH_TIME MILLISECOND /* one stack's frames share pages */

struct jvm {
	struct presence presence;
	struct pages *pages;
	uint64_t looked_at;
	struct vm vm;
};

/* The JVM as it is now, or NULL until it has started. */
static const struct vm *look(struct jvm *jvm)
{
	struct presence *presence = &jvm->presence;

	if (clock_now() - jvm->looked_at > FRESH_TIME) {
		jvm->looked_at = clock_now();
		pages_forget(jvm->pages);
	}
	if (!jvm->vm.version && vm_read_tables(presence, jvm->pages, &jvm->vm) == 0) {
		snprintf(presence->name.text, sizeof(presence->name.text), "Java %u",
			 jvm->vm.version);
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
	jvm->presence = (struct presence){ NULL, process, module, { "Java" } };
	look(jvm);
	*presence = &TAKE(jvm)->presence;
	return 0;
}

static void jvm_clear(struct presence *presence)
{
	free(((struct jvm *)presence)->pages);
}

/* Files that Java code maps go through libnio, and threads' stacks are no pool. */
static bool jvm_maps_pools(const char *function)
{
	return !strstr(function, "create_thread");
}

static void jvm_script_layout(const struct presence *presence, struct script_layout *layout)
{
	layout->has_notes = true;
	layout->notes = frames_offsets(&((const struct jvm *)presence)->vm);
}

static bool jvm_frame_rule(struct presence *presence, const struct bare_frame *frame,
			   struct unwind_rule *rule)
{
	const struct vm *vm = frame->mapping->module ? NULL : look((struct jvm *)presence);

	return vm && frames_rule(vm, frame->address, rule);
}

static int name_frame(struct presence *presence, const struct noted_frame *frame,
		      location_t *locations)
{
	const struct vm *vm = look((struct jvm *)presence);

	return vm ? frames_locate(vm, presence->process->modules, frame, locations) : -ENOENT;
}

static size_t jvm_weave(struct presence *presence, const location_t *native, size_t native_count,
			const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	return noted_frames_weave(presence, name_frame, native, native_count, words, word_count,
				  woven, most);
}

static void jvm_sample(struct presence *presence, double seconds)
{
	look((struct jvm *)presence);
	(void)seconds;
}

static int jvm_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	(void)presence;
	return tiers_join(evidence, NULL);
}

const struct language jvm_language = {
	.detect = jvm_detect,
	.mapped_files = "*.jsa|*.aot|*/hsperfdata_*", /* the JDK's classes; counters */
	.clear = jvm_clear,
	.maps_pools = jvm_maps_pools,
	.script_layout = jvm_script_layout,
	.weave = jvm_weave,
	.frame_rule = jvm_frame_rule,
	.open_heap = hotspot_heap_open,
	.sample = jvm_sample,
	.add_evidence = jvm_add_evidence,
};
