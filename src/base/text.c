#include "base/base.h"

#include <stdarg.h>
#include <string.h>

static bool is_harmless(uint32_t code)
{
	static const struct {
		uint32_t first, last;
	} refused[] = {
		{ 0x0000, 0x001f }, { 0x007f, 0x009f }, /* controls */
		{ 0x061c, 0x061c }, { 0x200e, 0x200f }, /* direction marks */
		{ 0x2028, 0x202e }, { 0x2066, 0x2069 }, /* separators and direction overrides */
		{ 0xd800, 0xdfff }, { 0xfffe, 0xffff }, /* not characters */
	};

	for (size_t i = 0; i < COUNT(refused); i++)
		if (code >= refused[i].first && code <= refused[i].last)
			return false;
	return code <= 0x10ffff;
}

/* The length of the harmless UTF-8 character at `text`, or 0. */
static size_t harmless_length(const unsigned char *text)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = (size_t)__builtin_clz(~((uint32_t)text[0] << 24));
	uint32_t code;

	if (length == 0)
		return is_harmless(text[0]);
	if (length == 1 || length > 4)
		return 0;
	code = text[0] & (0x7fU >> length);
	for (size_t i = 1; i < length; i++) {
		if ((text[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (text[i] & 0x3f);
	}
	return code >= least[length] && is_harmless(code) ? length : 0;
}

char *text_clean(const char *text)
{
	const unsigned char *next = (const unsigned char *)text;
	char *clean = malloc(4 * strlen(text) + 1);
	char *end = clean;

	if (!clean)
		return NULL;
	while (*next) {
		size_t length = harmless_length(next);

		if (length > 0)
			end = mempcpy(end, next, length);
		else
			end += snprintf(end, 5, "\\x%02x", *next);
		next += MAX(length, 1);
	}
	*end = '\0';
	return clean;
}

char *text_format(const char *format, ...)
{
	va_list arguments;
	char *text;
	int length;

	va_start(arguments, format);
	length = vasprintf(&text, format, arguments);
	va_end(arguments);
	return length < 0 ? NULL : text;
}

bool text_starts_with(const char *text, const char *prefix)
{
	return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
	size_t length = strlen(text);

	return length >= strlen(suffix) && strcmp(text + length - strlen(suffix), suffix) == 0;
}

bool text_contains_any(const char *text, const char *const *parts)
{
	while (*parts && !strstr(text, *parts))
		parts++;
	return *parts != NULL;
}

int text_field(const char *text, const char *key, uint64_t *value)
{
	for (const char *found = strstr(text, key); found; found = strstr(found + 1, key)) {
		if (found == text || found[-1] == '\n') {
			*value = strtoull(found + strlen(key), NULL, 10);
			return 0;
		}
	}
	return -ENOENT;
}
