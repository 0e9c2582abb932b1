/* Finding a runtime's module, and things in it. */
#include "lang/language.h"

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

uint64_t image_address_of(const struct image *image, const struct module *module, uint64_t address)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	for (size_t i = 0; i < count; i++)
		if (mappings[i].module == module && mappings[i].executable)
			return mappings[i].bias + address;
	return 0;
}
