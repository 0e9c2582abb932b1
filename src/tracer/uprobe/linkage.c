#include "tracer/uprobe/linkage.h"

#include "binary/code.h"

#include <string.h>

/* Limits on the work that a hostile file can cause. */
#define MOST_RELOCATIONS (4 * 1000 * 1000)     /* in one file */
#define MOST_SLOTS_SEARCHED (20 * 1000 * 1000) /* for one plan */

static const char *const return_their_argument[] = { "memset", "memcpy", "memmove" };

struct relocation {
	uint64_t slot, addend; /* in the module's own terms */
	const char *name;      /* NULL if it names no symbol */
};

struct relocations {
	struct module *module;
	Elf_Scn *section;
	struct span rest; /* of that section */
	size_t total;
};

/* Those that the loader applies, which all go by the dynamic symbols. */
static bool next_relocation(struct relocations *cursor, struct relocation *relocation)
{
	const struct symbols *symbols = &cursor->module->dynamic;
	const struct object *object = cursor->module->object;
	Elf64_Shdr header;
	Elf64_Rela entry;

	while (cursor->rest.size < sizeof(entry)) {
		cursor->section = elf_nextscn(object->elf, cursor->section);
		if (!gelf_getshdr(cursor->section, &header))
			return false;
		if (header.sh_type == SHT_RELA && header.sh_flags & SHF_ALLOC)
			cursor->rest = object_contents(object, &header);
	}
	memcpy(&entry, cursor->rest.bytes, sizeof(entry));
	cursor->rest = span_from(cursor->rest, sizeof(entry));
	*relocation = (struct relocation){
		entry.r_offset, (uint64_t)entry.r_addend,
		span_text(symbols->names,
			  span_number(symbols->entries,
				      ELF64_R_SYM(entry.r_info) * sizeof(Elf64_Sym), 4))
	};
	return cursor->total++ < MOST_RELOCATIONS;
}

uint64_t linkage_name_hash(const char *name)
{
	return hash_bytes(0, name, strlen(name)) | 1;
}

int loaded_list_references(const struct loaded *loaded, struct table *names)
{
	struct relocations cursor = { loaded->module };
	struct relocation relocation;

	if (!elf_nextscn(loaded->module->object->elf, NULL))
		return -ENODATA;
	while (next_relocation(&cursor, &relocation))
		if (relocation.name && !table_insert(names, linkage_name_hash(relocation.name)))
			return -ENODATA;
	return cursor.total > MOST_RELOCATIONS ? -ENODATA : 0;
}

uint64_t loaded_function(const struct loaded *loaded, const char *name)
{
	struct module_symbol symbol;

	if (module_find_symbol(loaded->module, name, &symbol) < 0 || !symbol.is_function)
		return 0;
	return symbol.address + loaded->bias;
}

const struct loaded *linkage_provider(const struct linkage *linkage, const struct loaded *user,
				      const char *name)
{
	struct relocations cursor = { user->module };
	AUTO(memory_close) struct memory *memory = NULL;
	struct relocation relocation;

	if (memory_open(linkage->pid, &memory) < 0)
		return NULL;
	while (next_relocation(&cursor, &relocation)) {
		uint64_t bound;

		if (!relocation.name || strcmp(relocation.name, name) != 0 ||
		    memory_read(memory, relocation.slot + user->bias, &bound, sizeof(bound)) < 0)
			continue;
		for (size_t i = 0; bound && i < linkage->count; i++)
			if (loaded_function(&linkage->modules[i], name) == bound)
				return &linkage->modules[i];
	}
	return NULL;
}

/* Its module is NULL if none is there. */
static struct loaded loaded_at(const struct linkage *linkage, uint64_t address)
{
	const struct mapping *mapping = image_mapping_at(linkage->image, address);

	return mapping ? (struct loaded){ mapping->module, mapping->bias } : (struct loaded){ 0 };
}

static struct span code_bytes(void *linkage, uint64_t address)
{
	struct loaded loaded = loaded_at(linkage, address);

	if (!loaded.module)
		return (struct span){ 0 };
	return object_bytes_at(loaded.module->object, address - loaded.bias);
}

static bool code_starts_function(void *linkage, uint64_t address)
{
	struct loaded loaded = loaded_at(linkage, address);

	return !loaded.module || machine_starts_function(loaded.module, address - loaded.bias);
}

static bool returns_its_argument(const struct loaded *loaded, uint64_t address)
{
	struct module_symbol symbol;

	for (size_t i = 0; i < COUNT(return_their_argument); i++)
		if (module_find_symbol(loaded->module, return_their_argument[i], &symbol) == 0 &&
		    symbol.address + loaded->bias == address)
			return true;
	return false;
}

static uint64_t resolve_name(const struct linkage *linkage, const struct loaded *user,
			     const char *name)
{
	uint64_t address;

	for (size_t i = 0; i < COUNT(return_their_argument); i++)
		if (strcmp(name, return_their_argument[i]) == 0)
			return CODE_RETURNS_ARGUMENT;
	address = loaded_function(user, name);
	for (size_t i = 0; !address && i < linkage->count; i++)
		address = loaded_function(&linkage->modules[i], name);
	return address;
}

static uint64_t resolve_slot(struct linkage *linkage, const struct loaded *user, uint64_t slot)
{
	struct relocations cursor = { user->module };
	struct relocation relocation;

	while (linkage->slots_searched++ < MOST_SLOTS_SEARCHED &&
	       next_relocation(&cursor, &relocation)) {
		if (relocation.slot + user->bias != slot)
			continue;
		if (relocation.name)
			return resolve_name(linkage, user, relocation.name);
		/* The addend is the resolver of an indirect function, or the first value of a
		 * pointer that may have changed since. */
		if (returns_its_argument(user, relocation.addend + user->bias))
			return CODE_RETURNS_ARGUMENT;
	}
	return 0;
}

static uint64_t code_resolve(void *linkage, uint64_t address, bool is_slot)
{
	struct loaded loaded = loaded_at(linkage, address);

	if (!loaded.module)
		return 0;
	if (is_slot)
		return resolve_slot(linkage, &loaded, address);
	if (code_starts_function(linkage, address) && returns_its_argument(&loaded, address))
		return CODE_RETURNS_ARGUMENT;
	return address;
}

static int add_module(struct linkage *linkage, const struct mapping *mapping)
{
	for (size_t i = 0; i < linkage->count; i++)
		if (linkage->modules[i].module == mapping->module &&
		    linkage->modules[i].bias == mapping->bias)
			return 0;
	return ARRAY_PUSH(linkage->modules, linkage->count, { mapping->module, mapping->bias });
}

int linkage_open(struct linkage *linkage, struct image *image, pid_t pid)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	*linkage = (struct linkage){
		.image = image,
		.pid = pid,
		.code = { &linkage->decoder, linkage, code_bytes, code_starts_function,
			  code_resolve },
	};
	for (size_t i = 0; i < count; i++)
		if (mappings[i].module && add_module(linkage, &mappings[i]) < 0)
			return -ENOMEM;
	return decoder_open(&linkage->decoder, NATIVE_MACHINE);
}

void linkage_close(struct linkage *linkage)
{
	decoder_close(&linkage->decoder);
	free(TAKE(linkage->modules));
}
