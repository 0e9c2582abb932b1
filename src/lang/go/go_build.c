/* What a Go binary says of how it was built. */
#include "lang/go/go.h"

#include <ctype.h>
#include <gelf.h>
#include <string.h>

#define LARGEST_FUNCTION (16 * KIB)
#define MAGIC "\xff Go buildinf:"
#define FLAGS_AT 15
#define FLAG_INLINE_STRINGS 2 /* from Go 1.18 */
#define STRINGS_AT 32
#define MODULE_KEY "\nmod\t"

/* A string with its length before it, as a varint. Moves `bytes` past it. */
static const uint8_t *next_string(const uint8_t **bytes, const uint8_t *end, size_t *length)
{
	const uint8_t *text = *bytes;

	*length = 0;
	for (unsigned shift = 0; text < end && shift < 35; shift += 7) {
		*length |= (size_t)(*text & 0x7f) << shift;
		if (!(*text++ & 0x80))
			break;
	}
	*length = MIN(*length, (size_t)(end - text));
	*bytes = text + *length;
	return text;
}

void go_build_parse(const uint8_t *bytes, size_t size, struct go_build *build)
{
	const uint8_t *end, *text, *module;
	char version[32] = "";
	const char *minor;
	size_t length;

	*build = (struct go_build){ .name = { "Go" } };
	if (size <= STRINGS_AT || memcmp(bytes, MAGIC, strlen(MAGIC)) != 0 ||
	    !(bytes[FLAGS_AT] & FLAG_INLINE_STRINGS))
		return;
	end = bytes + size;
	bytes += STRINGS_AT;
	text = next_string(&bytes, end, &length);
	memcpy(version, text, MIN(length, sizeof(version) - 1));
	minor = strstr(version, "go1.");
	if (minor && isdigit((unsigned char)minor[4])) {
		build->minor = (unsigned)strtoul(minor + 4, NULL, 10);
		snprintf(build->name.text, sizeof(build->name.text), "Go 1.%u", build->minor);
	}
	text = next_string(&bytes, end, &length);
	module = memmem(text, length, MODULE_KEY, strlen(MODULE_KEY));
	if (!module)
		return;
	module += strlen(MODULE_KEY);
	for (size_t i = 0; module + i < bytes && module[i] > ' '; i++)
		if (i + 1 < sizeof(build->main_module))
			build->main_module[i] = (char)module[i];
}

void go_build_read(struct module *module, struct go_build *build)
{
	uint64_t address;
	size_t size;
	const uint8_t *bytes = module_section(module, ".go.buildinfo", &address, &size);

	go_build_parse(bytes, bytes ? size : 0, build);
}

void go_find_variables(const struct presence *go, const char *function, struct variables *found)
{
	const struct image *image = go->process->image;
	struct variables all = { 0 };
	struct module_symbol symbol;
	const uint8_t *code;
	GElf_Ehdr header;
	size_t size;

	if (module_find_symbol(go->module, function, &symbol) < 0 ||
	    !gelf_getehdr(module_elf(go->module), &header) ||
	    !(code = module_bytes(go->module, symbol.address, &size)))
		return;
	machine_find_variables(header.e_machine, code,
			       MIN(size, MIN(symbol.size, LARGEST_FUNCTION)),
			       image_address_of(image, go->module, symbol.address), &all);
	for (size_t i = 0; i < all.count && found->count < MOST_VARIABLES; i++) {
		const struct mapping *mapping = image_mapping_at(image, all.addresses[i]);

		if (mapping && mapping->writable)
			found->addresses[found->count++] = all.addresses[i];
	}
}

static bool in_module(const char *function, const char *module)
{
	size_t length = strlen(module);

	return length > 0 && strncmp(function, module, length) == 0 &&
	       (function[length] == '.' || function[length] == '/');
}

bool go_build_declares(const struct go_build *build, const char *name)
{
	return text_starts_with(name, "main.") || in_module(name, build->main_module);
}

bool go_build_owns(const struct go_build *build, const struct frame *frame)
{
	const char *function = frame->function ?: "", *file = frame->file ?: "";
	size_t host = strcspn(function, "/[(");

	if (text_starts_with(function, "main."))
		return true;
	if (strchr(file, '@') || strstr(file, "/vendor/") || text_starts_with(file, "vendor/"))
		return false;
	/* Only packages outside the standard library have a dot before their first slash. */
	return in_module(function, build->main_module) ||
	       (function[host] == '/' && memchr(function, '.', host));
}
