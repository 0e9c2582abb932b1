/* Finding a runtime's module, and things in it. */
#include "lang/language.h"

#include <gelf.h>
#include <string.h>

struct module *image_find_module(const struct image *image, bool (*wanted)(struct module *module))
{
	struct module *executable = image_executable(image);
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	if (executable && wanted(executable))
		return executable;
	for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++)
		if (mapping->executable && mapping->module && mapping->module != executable &&
		    wanted(mapping->module))
			return mapping->module;
	return NULL;
}

bool module_has_symbol(struct module *module, const char *name)
{
	struct module_symbol symbol;

	return module_find_symbol(module, name, &symbol) == 0;
}

uint64_t image_address_of(const struct image *image, const struct module *module, uint64_t address)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	for (size_t i = 0; i < count; i++)
		if (mappings[i].module == module && mappings[i].executable)
			return mappings[i].bias + address;
	return 0;
}

int module_copy(const struct module *module, uint64_t address, void *buffer, size_t size)
{
	size_t available;
	const uint8_t *bytes = module_bytes(module, address, &available);

	if (!bytes || available < size)
		return -EFAULT;
	memcpy(buffer, bytes, size);
	return 0;
}

const uint8_t *module_section(struct module *module, const char *name, uint64_t *address,
			      size_t *size)
{
	Elf *elf = module_elf(module);
	size_t names;

	if (!elf || elf_getshdrstrndx(elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		GElf_Shdr header;
		const char *found = gelf_getshdr(section, &header)
					    ? elf_strptr(elf, names, header.sh_name)
					    : NULL;
		const uint8_t *bytes;

		if (!found || strcmp(found, name) != 0 || !(header.sh_flags & SHF_ALLOC))
			continue;
		bytes = module_bytes(module, header.sh_addr, size);
		if (bytes) {
			*address = header.sh_addr;
			*size = MIN(*size, header.sh_size);
		}
		return bytes;
	}
	return NULL;
}
