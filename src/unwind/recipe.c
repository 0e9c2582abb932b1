/* Chooses what to unwind a module's frame by. */
#include "unwind/recipe.h"

#include "unwind/infer.h"

#include <string.h>

#define MAX_RECIPES (12 * 1024)

static struct recipe recipe_of_kind(enum unwind_kind kind)
{
	return (struct recipe){ .rule.kind = kind };
}

struct recipe recipe_for_frame_pointer(void)
{
	return (struct recipe){ { 16, -8, -16, UNWIND_FROM_FP }, BASIS_FRAME_POINTER };
}

static bool is_at(const struct module *module, const struct landmark *landmark, uint64_t address)
{
	struct span code = object_bytes_at(module->object, address - landmark->before);

	return landmark->size > 0 && code.size >= landmark->size &&
	       memcmp(code.bytes, landmark->bytes, landmark->size) == 0;
}

static bool from_landmark(const struct module *module, uint64_t address, struct recipe *recipe)
{
	const struct machine *machine = machine_of(module->object->header.e_machine);

	for (size_t i = 0; i < COUNT(machine->landmarks); i++) {
		const struct landmark *landmark = &machine->landmarks[i];

		if (!is_at(module, landmark, address + 1) && !is_at(module, landmark, address))
			continue;
		*recipe = recipe_of_kind(landmark->kind);
		if (landmark->kind == UNWIND_SIGNAL)
			recipe->rule = (struct unwind_rule){ machine->signal_slots[machine->sp],
							     machine->signal_pc,
							     machine->signal_slots[machine->fp],
							     UNWIND_SIGNAL };
		return true;
	}
	return false;
}

static bool from_go(struct module *module, uint64_t address, struct recipe *recipe)
{
	/* The scheduler's stack starts afresh at mcall and morestack. The functions that lend it to
	 * a goroutine leave a frame pointer that leads back. */
	static const struct {
		const char *names; /* in the package runtime */
		enum unwind_kind kind;
	} special[] = {
		{ "goexit|mstart|rt0_go|mcall|morestack|clone", UNWIND_OUTERMOST },
		{ "systemstack|asmcgocall|nanotime1|walltime|callCgoMmap|callCgoMunmap",
		  UNWIND_FROM_FP },
		{ "cgocallback", UNWIND_IMPOSSIBLE },
	};
	struct go_function function;
	int size;

	if (go_function_at(module_go_table(module), address, &function) < 0)
		return false;
	for (size_t i = 0; i < COUNT(special) && text_starts_with(function.symbol.name, "runtime.");
	     i++) {
		if (!text_matches(function.symbol.name + strlen("runtime."), special[i].names))
			continue;
		*recipe = special[i].kind == UNWIND_FROM_FP ? recipe_for_frame_pointer()
							    : recipe_of_kind(special[i].kind);
		recipe->switches_stacks = true;
		return true;
	}
	size = go_frame_size(&module->go, &function, address);
	*recipe = recipe_of_kind(UNWIND_FROM_SP);
	if (module->object->header.e_machine == EM_AARCH64)
		recipe->rule = (struct unwind_rule){ size, -size, size ? -size - 8 : 0 };
	else
		recipe->rule = (struct unwind_rule){ size + 8, -8, size ? -16 : 0 };
	return true;
}

/* V8's built-in functions are generated code, stored in the binary without tables. */
static bool from_v8(struct module *module, uint64_t address, struct recipe *recipe)
{
	struct module_symbol symbol;

	if (!module_has_symbol(module, "_ZN2v87Isolate10GetCurrentEv"))
		return false;
	/* Where V8 is linked with musl, the C library has no tables either. */
	if (module_symbol_at(module, address, &symbol) == 0 &&
	    !text_matches(symbol.name, "Builtins_*|v8_*"))
		return false;
	*recipe = recipe_for_frame_pointer();
	return true;
}

static bool from_tables(struct module *module, uint64_t address, struct recipe *recipe)
{
	return from_landmark(module, address, recipe) || from_go(module, address, recipe) ||
	       cfi_recipe(module, address, recipe) == 0 || from_v8(module, address, recipe);
}

static struct recipe from_code(struct module *module, uint64_t address, enum pc_kind kind)
{
	struct recipe recipe = { .rule.kind = UNWIND_IMPOSSIBLE, .basis = BASIS_INFERENCE };
	struct code code = code_around(module->object, address);
	struct module_symbol function;

	/* The cold part of a function is entered with the frame already made. */
	if (module_function_at(module, address, &function) == 0 && !strstr(function.name, ".cold"))
		code.function = function.address;
	infer_rule(&code, address, kind, &recipe.rule);
	return recipe;
}

static bool is_usable(struct module *module)
{
	return machine_of(module->object->header.e_machine) && module_is_intact(module);
}

struct recipe recipe_for(struct module *module, uint64_t address, enum pc_kind kind)
{
	struct table *known = &module->caches->recipes;
	location_t location = module_location(module, address);
	struct recipe recipe, *slot = table_find(known, location);

	if (slot)
		return *slot;
	if (!is_usable(module))
		return recipe_of_kind(UNWIND_IMPOSSIBLE);
	if (!from_tables(module, address, &recipe))
		recipe = from_code(module, address, kind);
	if (known->count == known->limit) { /* full, or not yet set up */
		table_clear(known);
		table_init(known, sizeof(recipe), MAX_RECIPES);
	}
	slot = table_insert(known, location);
	if (slot)
		*slot = recipe;
	if (known->count % 64 == 0)
		module_release_pages(module);
	return recipe;
}
