/* From locations to frames. */
#include "binary/names.h"
#include "target/perf_map.h"
#include "unwind/recipe.h"
#include "unwind/unwind.h"

#include <limits.h>
#include <string.h>

static char *copy_of(const char *text)
{
	return text && text[0] ? text_format("%.*s", PATH_MAX, text) : NULL;
}

/* Returns whether the code is Go's. */
static bool find_places(struct module *module, uint64_t address, struct places *places)
{
	struct go_function function;
	struct module_symbol symbol;

	if (go_function_at(module_go_table(module), address, &function) == 0) {
		go_places(&module->go, &function, address, places);
		return true;
	}
	source_places(module_source(module), address, places);
	/* A symbol has the public name, and the namespaces that DWARF leaves to be pieced together.
	 */
	if (module_function_at(module, address, &symbol) == 0)
		places->items[places->count - 1].function = symbol.name;
	return false;
}

static void mark_debug_knowledge(struct module *module, struct frame *frame, bool may_be_own)
{
	struct frame bare = { 0 };

	frame->debug_named = frame->inlined || (frame->function &&
						module_symbol_at(module, frame->offset,
								 &(struct module_symbol){ 0 }) < 0);
	bare.function = frame->debug_named ? NULL : frame->function;
	frame->debug_disowned =
		may_be_own && !frame->own && !frame->inlined && frame_is_own(&bare, module);
}

static int build_description(struct module *module, uint64_t address,
			     struct description *description)
{
	struct recipe recipe = recipe_for(module, address, PC_EITHER);
	struct places places = { .count = 1 };
	bool intact = module_is_intact(module);
	bool may_be_own = recipe.rule.kind != UNWIND_SIGNAL && recipe.rule.kind != UNWIND_OUTERMOST;
	bool go = intact && find_places(module, address, &places);

	description->frames = calloc(places.count, sizeof(struct frame));
	if (!description->frames)
		return -ENOMEM;
	description->count = places.count;
	description->caller_is_inferred = recipe.basis == BASIS_INFERENCE;
	if (recipe.rule.kind == UNWIND_SIGNAL)
		places.items[places.count - 1].function = "(signal)";
	for (size_t i = 0; i < places.count; i++) {
		const struct place *place = &places.items[i];
		struct frame *frame = &description->frames[i];

		*frame = (struct frame){
			.function = place->function && !go ? name_demangle(place->function)
							   : copy_of(place->function),
			.module = copy_of(module_name(module)),
			.file = copy_of(place->file),
			.build_id = copy_of(module->object->build_id),
			.line = place->line,
			.offset = address,
			.inlined = i + 1 < places.count,
		};
		frame->own =
			may_be_own && (go ? go_frame_is_own(frame) : frame_is_own(frame, module));
		if (intact && !go && (frame->inlined || recipe.rule.kind != UNWIND_SIGNAL))
			mark_debug_knowledge(module, frame, may_be_own);
	}
	/* Lines and names are scattered over the file, and each read maps its neighbours too. */
	module_release_pages(module);
	return 0;
}

static const struct description *description_of(struct module *module, uint64_t address)
{
	struct table *known = &module->caches->descriptions;
	struct description *description;

	if (known->count == known->limit)
		module_forget_descriptions(module->caches);
	description = table_insert(known, module_location(module, address));
	if (description && !description->frames &&
	    build_description(module, address, description) < 0)
		return NULL;
	return description;
}

static int append_frames(struct site *site, const struct frame *frames, size_t count, bool inferred)
{
	for (size_t i = 0; i < count; i++) {
		struct frame *frame = ARRAY_APPEND(site->frames, site->frame_count);

		if (!frame || frame_copy(&frames[i], frame) < 0)
			return -ENOMEM;
		frame->inferred = frame->inferred || inferred;
	}
	return 0;
}

static int append_generated(struct site *site, struct perf_map *perf_map, uint64_t address,
			    bool inferred)
{
	struct frame *frame = ARRAY_APPEND(site->frames, site->frame_count);
	char name[PERF_MAP_LINE_SIZE];

	if (!frame)
		return -ENOMEM;
	*frame = (struct frame){ .module = strdup(perf_map ? "[jit]" : "[unknown]"),
				 .offset = address,
				 .inferred = inferred };
	if (perf_map && perf_map_find(perf_map, address, name) == 0)
		return name_generated_frame(name, frame);
	return 0;
}

int modules_describe(struct modules *modules, const location_t *locations, size_t count,
		     struct site *site)
{
	bool inferred = false;
	int result = 0;

	for (size_t i = 0; i < count && result == 0; i++) {
		uint64_t address = locations[i] & LOCATION_ADDRESS_MASK;
		struct module *module = modules_resolve(modules, locations[i], &address);
		const struct frame *interned = modules_interned_frame(modules, locations[i]);

		if (module) {
			const struct description *description = description_of(module, address);

			if (!description)
				return -ENOMEM;
			result = append_frames(site, description->frames, description->count,
					       inferred);
			inferred = description->caller_is_inferred;
		} else if (interned) {
			result = append_frames(site, interned, 1, false);
		} else {
			result = append_generated(site, modules_perf_map(modules, locations[i]),
						  address, TAKE_AND_SET(inferred, false));
		}
	}
	return result;
}
