#include "binary/contents.h"

#include <string.h>

int module_new(struct object *object, const char *path, struct module **module)
{
	AUTO(object_free) struct object *owned = object;
	AUTO(free) char *copy = strdup(path);
	struct module *made = copy ? malloc(sizeof(*made)) : NULL;

	if (!made)
		return -ENOMEM;
	*made = (struct module){ .path = TAKE(copy), .object = TAKE(owned), .start = UINT64_MAX };
	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];

		made->start = MIN(made->start, segment->p_vaddr & -(uint64_t)getpagesize());
		made->end = MAX(made->end, segment->p_vaddr + segment->p_memsz);
	}
	symbols_init(&made->dynamic, object, SHT_DYNSYM);
	symbols_init(&made->full, object, SHT_SYMTAB);
	*module = made;
	return 0;
}

void module_forget_descriptions(struct module_caches *caches)
{
	struct description *description;

	for (size_t cursor = 0; (description = table_next(&caches->descriptions, &cursor, NULL));) {
		for (size_t i = 0; i < description->count; i++)
			frame_clear(&description->frames[i]);
		free(description->frames);
	}
	table_clear(&caches->descriptions);
}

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
	struct go_function function;
	int result = -ENOENT;

	for (size_t i = 0; i < COUNT(tables) && result == -ENOENT; i++) {
		bool indexed = tables[i]->buckets || tables[i]->count == 0;

		result = symbols_find(tables[i], name, symbol);
		if (!indexed)
			module_release_pages(module);
	}
	if (result != -ENOENT || module->full.count > 0 ||
	    go_function_named(module_go_table(module), name, &function) < 0)
		return result;
	*symbol = function.symbol;
	return 0;
}

bool module_has_symbol(struct module *module, const char *name)
{
	return module_find_symbol(module, name, &(struct module_symbol){ 0 }) == 0;
}

int module_symbol_at(struct module *module, uint64_t address, struct module_symbol *symbol)
{
	struct go_function function;

	if (symbols_at(&module->full, address, symbol) == 0 ||
	    symbols_at(&module->dynamic, address, symbol) == 0)
		return 0;
	if (go_function_at(module_go_table(module), address, &function) < 0)
		return -ENOENT;
	*symbol = function.symbol;
	return 0;
}

int module_function_at(struct module *module, uint64_t address, struct module_symbol *symbol)
{
	if (module_symbol_at(module, address, symbol) == 0)
		return 0;
	return symbols_at(debug_symbols(&module->debug, module->object), address, symbol);
}

struct source_map *module_source(struct module *module)
{
	return debug_source(&module->debug, module->object, &module->caches->debug_allowance);
}

const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *size)
{
	struct span span = object_bytes_at(module->object, address);

	if (span.bytes)
		*size = span.size;
	return span.bytes;
}

int module_copy(const struct module *module, uint64_t address, void *buffer, size_t size)
{
	struct span span = object_bytes_at(module->object, address);

	if (!span.bytes || span.size < size)
		return -EFAULT;
	memcpy(buffer, span.bytes, size);
	return 0;
}

const uint8_t *module_section(struct module *module, const char *name, uint64_t *address,
			      size_t *size)
{
	Elf64_Shdr header;
	struct span span;

	if (!object_section(module->object, name, &header) || !(header.sh_flags & SHF_ALLOC))
		return NULL;
	span = span_part(object_bytes_at(module->object, header.sh_addr), 0, header.sh_size);
	*address = header.sh_addr;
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
