/* Node, and other programs that embed V8. */
#include "lang/language.h"
#include "lang/v8/frames.h"
#include "lang/v8/heap.h"
#include "lang/v8/layout.h"

#include <string.h>

struct node {
	struct presence presence;
	struct v8_frames *frames; /* NULL if its version is not known */
};

static bool is_v8(struct module *module)
{
	return module_has_symbol(module, "_ZN2v82V810GetVersionEv");
}

static int node_detect(struct process *process, struct presence **presence)
{
	struct module *module = image_find_module(process->image, is_v8);
	struct node *node;
	struct presence *made;

	if (!module)
		return -ENOENT;
	node = calloc(1, sizeof(*node));
	if (!node)
		return -ENOMEM;
	made = &node->presence;
	*made = (struct presence){ NULL, process, module, { "V8" } };
	if (module_has_symbol(module, "node_module_register"))
		made->name = (struct label){ "Node" };
	if (v8_frames_new(made, &node->frames) == -ENOMEM) {
		free(node);
		return -ENOMEM;
	}
	*presence = made;
	return 0;
}

static struct v8_frames *frames_of(const struct presence *presence)
{
	return ((const struct node *)presence)->frames;
}

static void node_clear(struct presence *presence)
{
	v8_frames_free(frames_of(presence));
}

static void node_script_layout(const struct presence *presence, struct script_layout *layout)
{
	layout->has_notes = frames_of(presence) != NULL;
	if (layout->has_notes)
		layout->notes = v8_frames_offsets(frames_of(presence));
}

static bool node_frame_rule(struct presence *presence, const struct bare_frame *frame,
			    struct unwind_rule *rule)
{
	rule->note = frames_of(presence) ? v8_frames_note(frames_of(presence), frame) : NOTE_NONE;
	return rule->note != NOTE_NONE;
}

static int name_frame(struct presence *presence, const struct noted_frame *frame,
		      location_t *locations)
{
	return frames_of(presence) ? v8_frames_name(frames_of(presence), frame, locations)
				   : -ENOENT;
}

static size_t node_weave(struct presence *presence, const location_t *native, size_t native_count,
			 const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	return noted_frames_weave(presence, name_frame, native, native_count, words, word_count,
				  woven, most);
}

/* The same file holds libuv, OpenSSL and Node itself, and V8 may be the part with no symbols. */
static bool node_maps_pools(const char *function)
{
	static const char *const v8[] = { "N2v8", "NK2v8", "N5cppgc", "v8::", NULL };

	return function[0] == '\0' ||
	       (text_contains_any(function, v8) && !strstr(function, "Thread"));
}

/* Only the frames inside the innermost of JavaScript's count. A factory touches pages of the heap,
 * but what it takes from malloc is a buffer's bytes. */
static bool is_housekeeping(const struct site_evidence *site)
{
	static const char *const parts[] = { "compiler::",
					     "maglev::",
					     "baseline::",
					     "interpreter::",
					     "Compiler",
					     "Parser",
					     "Zone::",
					     "CollectGarbage",
					     "Scavenge",
					     "MarkCompact",
					     "Marking",
					     "Sweep",
					     "GCJob",
					     "RememberedSet",
					     "SlotSet",
					     "MemoryChunk",
					     "Space::",
					     "SpaceBase::",
					     "PageMetadata",
					     "MemoryAllocator",
					     "HeapAllocator",
					     "MainAllocator",
					     "AllocationObserver",
					     NULL };

	for (size_t i = 0; i < site->frame_count; i++) {
		const char *function = site->frames[i].function ?: "";

		if (strcmp(site->frames[i].module ?: "", "[jit]") == 0)
			break;
		if (text_starts_with(function, "v8::internal::") &&
		    (text_contains_any(function, parts) ||
		     (site->source == SOURCE_FAULT && strstr(function, "Factory"))))
			return true;
	}
	return false;
}

static int node_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	for (size_t i = 0; i < evidence->site_count; i++)
		if (is_housekeeping(&evidence->sites[i]))
			evidence->sites[i].marks |= MARK_HOUSEKEEPING;
	(void)presence;
	return tiers_join(evidence, "Builtins_");
}

const struct language node_language = {
	.detect = node_detect,
	.clear = node_clear,
	.maps_pools = node_maps_pools,
	.script_layout = node_script_layout,
	.weave = node_weave,
	.frame_rule = node_frame_rule,
	.open_heap = v8_heap_open,
	.add_evidence = node_add_evidence,
};
