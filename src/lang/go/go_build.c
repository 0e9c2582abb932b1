/* What a Go binary says of how it was built. */
#include "lang/go/go.h"

#include <string.h>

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
	if (minor)
		snprintf(build->name.text, sizeof(build->name.text), "Go 1.%.*s",
			 (int)strspn(minor + 4, "0123456789"), minor + 4);
	text = next_string(&bytes, end, &length);
	module = memmem(text, length, MODULE_KEY, strlen(MODULE_KEY));
	if (!module)
		return;
	module += strlen(MODULE_KEY);
	for (size_t i = 0; module + i < bytes && module[i] > ' '; i++)
		if (i + 1 < sizeof(build->main_module))
			build->main_module[i] = (char)module[i];
}

static bool in_module(const char *function, const char *module)
{
	size_t length = strlen(module);

	return length > 0 && strncmp(function, module, length) == 0 &&
	       (function[length] == '.' || function[length] == '/');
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
