/* Questions about one module. */
#include "binary/module.h"

#include <string.h>

void module_free(struct module *module)
{
	if (!module)
		return;
	if (module->cfi)
		dwarf_cfi_end(module->cfi);
	debug_clear(&module->debug);
	symbols_clear(&module->dynamic);
	symbols_clear(&module->full);
	object_free(module->object);
	free(module->path);
	free(module);
}

const char *module_name(const struct module *module)
{
	return basename(module->path);
}

int module_fd(const struct module *module)
{
	return module->object->fd;
}

struct Elf *module_elf(const struct module *module)
{
	return module->object->elf;
}

location_t module_location(const struct module *module, uint64_t address)
{
	return module->origin << LOCATION_ADDRESS_BITS |
	       ((address - module->start) & LOCATION_ADDRESS_MASK);
}

bool module_is_intact(struct module *module)
{
	module->changed = module->changed || !object_is_intact(module->object);
	return !module->changed;
}

void module_release_pages(const struct module *module)
{
	object_release_pages(module->object);
	object_release_pages(module->debug.separate);
	object_release_pages(module->debug.shared);
}

int module_find_symbol(struct module *module, const char *name, struct module_symbol *symbol)
{
	struct symbols *tables[] = { &module->dynamic, &module->full };
	int result = -ENOENT;

	for (size_t i = 0; i < COUNT(tables) && result == -ENOENT; i++) {
		bool indexed = tables[i]->buckets || tables[i]->count == 0;

		result = symbols_find(tables[i], name, symbol);
		if (!indexed)
			module_release_pages(module);
	}
	if (result == -ENOENT && module->full.count == 0)
		return module_go_find_function(module, name, symbol);
	return result;
}

int module_symbol_at(struct module *module, uint64_t address, struct module_symbol *symbol)
{
	if (symbols_at(&module->full, address, symbol) == 0 ||
	    symbols_at(&module->dynamic, address, symbol) == 0)
		return 0;
	return module_go_function_at(module, address, symbol);
}

int module_function_at(struct module *module, uint64_t address, struct module_symbol *symbol)
{
	if (module_symbol_at(module, address, symbol) == 0)
		return 0;
	return symbols_at(debug_symbols(&module->debug, module->object), address, symbol);
}

struct source_map *module_source(struct module *module)
{
	return debug_source(&module->debug, module->object, &module->modules->debug_allowance);
}

const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *size)
{
	struct span span = object_bytes_at(module->object, address);

	if (span.bytes)
		*size = span.size;
	return span.bytes;
}

int module_file_offset(const struct module *module, uint64_t address, uint64_t *offset)
{
	struct span span = object_bytes_at(module->object, address);

	if (!span.bytes)
		return -ENOENT;
	*offset = (uint64_t)(span.bytes - module->object->view.bytes);
	return 0;
}

const struct go_table *module_go_table(struct module *module)
{
	if (!TAKE_AND_SET(module->go_searched, true))
		go_table_find(&module->go, module->object);
	return &module->go;
}

bool module_is_go(struct module *module)
{
	return module_go_table(module)->layout;
}

int module_go_function_at(struct module *module, uint64_t address, struct module_symbol *function)
{
	struct go_function found;
	int result = go_function_at(module_go_table(module), address, &found);

	if (result == 0)
		*function = found.symbol;
	return result;
}

int module_go_find_function(struct module *module, const char *name, struct module_symbol *function)
{
	struct go_function found;
	int result = go_function_named(module_go_table(module), name, &found);

	if (result == 0)
		*function = found.symbol;
	return result;
}
