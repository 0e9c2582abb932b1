#include "tracer/uprobe/entries.h"

#include "binary/code.h"
#include "tracer/uprobe/allocators.h"

#include <string.h>

#define MOST_REFERENCES 500000
#define LONGEST_FORWARDING 8
#define MOST_INLINERS 8

struct search {
	const struct linkage *linkage;
	struct entries *entries;
	struct plan *plan;
	bool other_layouts;
};

/* One allocator in one module. */
struct instance {
	const struct loaded *loaded;
	const struct allocator *allocator;
	const struct loaded *interposer; /* whose functions are called in place of its own */
	bool knows_references;		 /* only other modules call it, by these names */
	struct table references;
};

static struct entry *entry_at(const struct entries *entries, uint64_t address)
{
	for (size_t i = 0; i < entries->count; i++)
		if (entries->items[i].address == address)
			return &entries->items[i];
	return NULL;
}

static int add_entry(struct entries *entries, const struct entry *found)
{
	struct entry *entry = entry_at(entries, found->address);

	if (!entry)
		return ARRAY_PUSH(entries->items, entries->count, *found);
	entry->wanted |= found->wanted;
	entry->safety = MAX(entry->safety, found->safety);
	return 0;
}

static bool holds_allocator(const struct loaded *loaded, const struct allocator *allocator)
{
	if (allocator->private_to && module_has_symbol(loaded->module, allocator->private_to))
		return false;
	/* Stripping hides where frees were inlined, and without those every block would look kept.
	 */
	if (allocator->slow_free && !loaded_function(loaded, allocator->slow_free))
		return false;
	for (size_t i = 0; i < COUNT(allocator->markers) && allocator->markers[i]; i++)
		if (loaded_function(loaded, allocator->markers[i]))
			return true;
	return false;
}

/* The allocator behind a module's own malloc and free, or NULL. */
static const struct allocator *standard_allocator(const struct loaded *loaded)
{
	if (!loaded_function(loaded, "malloc"))
		return NULL;
	/* glibc's loader has a malloc of its own, for use until the real one is ready. */
	if (loaded_function(loaded, "_dl_allocate_tls") &&
	    !loaded_function(loaded, "_int_malloc") &&
	    loaded_function(loaded, "_dl_rtld_di_serinfo"))
		return NULL;
	/* A static program that never frees links no free. Elsewhere one half is no allocator. */
	for (size_t i = 0; i < allocator_count; i++)
		if (!allocators[i].prefix[0] && holds_allocator(loaded, &allocators[i]) &&
		    (allocators[i].is_libc || loaded_function(loaded, "free")))
			return &allocators[i];
	return NULL;
}

/* An unknown malloc may be a wrapper that passes some calls on, so it hides nothing. */
static const struct loaded *find_interposer(const struct linkage *linkage,
					    const struct loaded *libc)
{
	const struct loaded *provider = linkage_provider(linkage, libc, "malloc");
	const struct allocator *allocator = provider ? standard_allocator(provider) : NULL;

	return allocator && !allocator->is_libc && !allocator->is_unknown ? provider : NULL;
}

static void list_references(const struct linkage *linkage, struct instance *instance)
{
	struct module *module = instance->loaded->module;
	const char *library = instance->allocator->library;

	table_init(&instance->references, sizeof(uint64_t), MOST_REFERENCES);
	instance->knows_references = library && module != image_executable(linkage->image) &&
				     text_starts_with(module_name(module), library);
	for (size_t i = 0; instance->knows_references && i < linkage->count; i++)
		if (linkage->modules[i].module != module)
			instance->knows_references =
				loaded_list_references(&linkage->modules[i],
						       &instance->references) == 0;
}

/* Returns 1 if the function is there and may be in use. */
static int add_function(struct search *search, const struct instance *instance,
			const struct allocator_function *function, const char *word)
{
	struct entry entry = { .point = function->point, .wanted = true };
	struct module_symbol symbol;
	char name[80];

	snprintf(name, sizeof(name), "%s%.*s", instance->allocator->prefix, (int)strcspn(word, " "),
		 word);
	if (module_find_symbol(instance->loaded->module, name, &symbol) < 0 ||
	    !symbol.is_function ||
	    (instance->interposer && loaded_function(instance->interposer, name)))
		return 0;
	entry.name = symbol.name;
	entry.has_thread_cache =
		instance->allocator->has_glibc_layout && strcmp(name, "malloc") == 0;
	if (function->part)
		module_find_symbol(instance->loaded->module, function->part, &symbol);
	entry.address = symbol.address + instance->loaded->bias;
	if (function->flags & FUNCTION_THROWS)
		entry.safety = RETURN_PROBE_UNSAFE;
	else if (instance->allocator->is_unknown)
		entry.safety = RETURN_PROBE_SAFE_IN_LEAF;
	if (function->flags & FUNCTION_ON_DEMAND && instance->knows_references)
		entry.wanted = table_find(&instance->references, linkage_name_hash(name));
	return add_entry(search->entries, &entry) ?: entry.wanted;
}

/* No probe sees a free that was inlined into a function of the program's own. */
static int admit_inlined_frees(struct search *search, const struct loaded *loaded,
			       const char *slow_free)
{
	struct module_symbol callee, caller;
	int result = 0;

	if (!slow_free || module_find_symbol(loaded->module, slow_free, &callee) < 0)
		return 0;
	for (uint64_t call = 0; result == 0 && search->plan->blind_spots.count < MOST_INLINERS &&
				(call = machine_next_call(loaded->module, callee.address, call));)
		if (module_symbol_at(loaded->module, call, &caller) == 0 &&
		    !entry_at(search->entries, caller.address + loaded->bias))
			result = REMARK(&search->plan->blind_spots, "free_inlined", caller.name);
	return result;
}

static int add_allocator(struct search *search, const struct loaded *loaded,
			 const struct allocator *allocator)
{
	struct instance instance = { loaded, allocator };
	bool in_use = false;
	int result = 0;

	if (allocator->is_libc)
		instance.interposer = find_interposer(search->linkage, loaded);
	list_references(search->linkage, &instance);
	for (size_t i = 0; result >= 0 && i < allocator_function_count; i++) {
		const struct allocator_function *function = &allocator_functions[i];

		for (const char *word = function->names;
		     result >= 0 && word && function->api & allocator->apis;
		     word = strchr(word, ' ')) {
			word += *word == ' ';
			result = add_function(search, &instance, function, word);
			in_use |= result > 0;
		}
	}
	table_clear(&instance.references);
	if (result >= 0)
		result = admit_inlined_frees(search, loaded, allocator->slow_free);
	if (result < 0 || !in_use)
		return MIN(result, 0);
	if (allocator->has_glibc_layout)
		search->plan->layout = HEAP_GLIBC;
	else
		search->other_layouts = true;
	if (allocator->is_unknown)
		return texts_add(&search->plan->allocators, "malloc in %s",
				 module_name(loaded->module));
	return texts_add(&search->plan->allocators, "%s", allocator->name);
}

static int search_module(struct search *search, const struct loaded *loaded)
{
	const struct allocator *standard = standard_allocator(loaded);
	int result = standard ? add_allocator(search, loaded, standard) : 0;

	for (size_t i = 0; result >= 0 && i < allocator_count; i++)
		if (allocators[i].prefix[0] && holds_allocator(loaded, &allocators[i]))
			result = add_allocator(search, loaded, &allocators[i]);
	return result;
}

/* Counts the modules that define the function, and lists it in each if `point` is given. */
static int add_custom_function(struct search *search, const char *name, const struct point *point)
{
	int found = 0;

	for (size_t i = 0; i < search->linkage->count; i++) {
		const struct loaded *loaded = &search->linkage->modules[i];
		struct entry entry = { loaded_function(loaded, name), name, .wanted = true,
				       .safety = RETURN_PROBE_SAFE_IN_LEAF };

		/* Go's functions, named package.function, take arguments in other registers. */
		if (!entry.address || (strchr(name, '.') && module_is_go(loaded->module)))
			continue;
		found++;
		if (!point)
			continue;
		entry.point = *point;
		if (add_entry(search->entries, &entry) < 0)
			return -ENOMEM;
	}
	return found;
}

static int add_custom(struct search *search, const struct custom_allocator *custom)
{
	const struct point allocate = { POINT_ALLOCATE, (uint8_t)custom->size_argument,
					POINT_NO_ARGUMENT, POINT_NO_ARGUMENT };
	const struct point release = { POINT_FREE, POINT_NO_ARGUMENT, POINT_NO_ARGUMENT,
				       (uint8_t)custom->block_argument };
	const char *names[] = { custom->allocate, custom->release };

	/* With only half of the pair, every block would look leaked. */
	for (size_t i = 0; i < COUNT(names); i++)
		if (!add_custom_function(search, names[i], NULL))
			return REMARK(&search->plan->blind_spots, "no_such_allocator", names[i],
				      custom->allocate);
	if (add_custom_function(search, custom->allocate, &allocate) < 0 ||
	    add_custom_function(search, custom->release, &release) < 0)
		return -ENOMEM;
	search->other_layouts = true;
	return texts_add(&search->plan->allocators, "%s", custom->allocate);
}

/* A function that only jumps to another of the same meaning needs no probe of its own. */
static void skip_forwarders(const struct linkage *linkage, struct entries *entries)
{
	for (size_t i = 0; i < entries->count; i++) {
		struct entry *entry = &entries->items[i];

		for (int hops = 0; entry->wanted && hops < LONGEST_FORWARDING; hops++) {
			struct entry *next =
				entry_at(entries, flow_forwards_to(&linkage->code, entry->address,
								   entry->point));

			if (!next || memcmp(&next->point, &entry->point, sizeof(next->point)) != 0)
				break;
			entry->wanted = false;
			next->wanted = true;
			entry = next;
		}
	}
}

/* Go has a heap of its own, and a program that the loader has yet to link has none. */
static bool lacks_allocator(const struct linkage *linkage, const struct entries *entries)
{
	bool linking = false;

	for (size_t i = 0; i < linkage->count; i++) {
		if (module_is_go(linkage->modules[i].module))
			return false;
		linking |= linkage->count <= 2 &&
			   linkage->modules[i].module->object->interpreter.p_type;
	}
	return !entries->count && !linking;
}

int entries_find(const struct linkage *linkage, const struct plan_options *options,
		 struct entries *entries, struct plan *plan)
{
	struct search search = { linkage, entries, plan };
	int result = 0;

	for (size_t i = 0; result >= 0 && i < linkage->count; i++)
		result = search_module(&search, &linkage->modules[i]);
	for (size_t i = 0; result >= 0 && i < options->custom_count; i++)
		result = add_custom(&search, &options->customs[i]);
	if (result < 0)
		return result;
	if (search.other_layouts)
		plan->layout = HEAP_OPAQUE;
	skip_forwarders(linkage, entries);
	return lacks_allocator(linkage, entries) ? REMARK(&plan->blind_spots, "no_allocator") : 0;
}
