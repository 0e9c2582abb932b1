#include "base/base.h"

#include <fnmatch.h>
#include <stdarg.h>
#include <string.h>
#include <unistr.h>

/* The length of the harmless UTF-8 character at `text`, or 0. */
static size_t harmless_length(const char *text)
{
	static const struct {
		uint32_t first, last;
	} refused[] = {
		{ 0x0000, 0x001f }, { 0x007f, 0x009f }, /* controls */
		{ 0x061c, 0x061c }, { 0x200e, 0x200f }, /* direction marks */
		{ 0x2028, 0x202e }, { 0x2066, 0x2069 }, /* separators and direction overrides */
		{ 0xfffe, 0xffff },			/* not characters */
	};
	ucs4_t code = 0;
	int length = u8_strmbtouc(&code, (const uint8_t *)text);

	for (size_t i = 0; i < COUNT(refused); i++)
		if (code >= refused[i].first && code <= refused[i].last)
			return 0;
	return (size_t)MAX(length, 0);
}

char *text_clean(const char *text)
{
	char *clean = calloc(4 * strlen(text) + 1, 1), *end = clean;

	for (size_t length; clean && *text; text += MAX(length, 1)) {
		length = *text >= ' ' && *text <= '~' ? 1 : harmless_length(text);
		if (length > 0)
			end = mempcpy(end, text, length);
		else
			end += snprintf(end, 5, "\\x%02x", (unsigned char)*text);
	}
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

struct label format_label(const char *format, ...)
{
	struct label label;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(label.text, sizeof(label.text), format, arguments);
	va_end(arguments);
	return label;
}

bool text_equal(const char *left, const char *right)
{
	return left && right ? strcmp(left, right) == 0 : left == right;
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

bool text_matches(const char *text, const char *patterns)
{
	for (size_t length; text && *patterns; patterns += length + (patterns[length] == '|')) {
		char pattern[64] = "";

		length = strcspn(patterns, "|");
		memcpy(pattern, patterns, MIN(length, sizeof(pattern) - 1));
		if (fnmatch(pattern, text, 0) == 0)
			return true;
	}
	return false;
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
