#include "base/go_names.h"

#include "base/base.h"

#include <ctype.h>
#include <string.h>

static bool is_version(const char *element)
{
	size_t digits = element[0] == 'v' ? strspn(element + 1, "0123456789") : 0;

	return digits > 0 && element[digits + 1] == '.';
}

static const char *closing_bracket(const char *text)
{
	for (int depth = 1; *text && (depth += (*text == '[') - (*text == ']')) > 0;)
		text++;
	return text;
}

void go_shorten(const char *name, char *shortened, size_t size)
{
	size_t length = 0;

	while (*name && length + 1 < size) {
		size_t element = 0;

		if (length > 0 && name[-1] == '[' && text_starts_with(name, "go.shape.")) {
			length += (size_t)snprintf(shortened + length, size - length, "...");
			length = MIN(length, size - 1);
			name = closing_bracket(name);
			continue;
		}

		while (isalnum((unsigned char)name[element]) ||
		       (name[element] && strchr("._-~%", name[element])))
			element++;
		if (element > 0 && name[element] == '/' && !is_version(name + element + 1)) {
			name += element + 1;
			continue;
		}
		for (element = MAX(element, 1); element > 0 && length + 1 < size; element--)
			shortened[length++] = *name++;
	}
	shortened[length] = '\0';
}
