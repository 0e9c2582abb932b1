/* Reads the description of a program's own allocator. */
#include "binary/instruction.h"
#include "tracer/uprobe/uprobe.h"

#include <string.h>

/* Reads "NAME[:N]". */
static int parse_function(const char *text, size_t length, char **name, unsigned *argument)
{
	size_t name_length = strcspn(text, ":, \t\n");
	const char *rest = text + name_length;

	*argument = 0;
	if (length == name_length + 2 && rest[0] == ':' && rest[1] >= '1' &&
	    rest[1] < '1' + ARGUMENT_COUNT)
		*argument = (unsigned)(rest[1] - '1');
	else if (length != name_length)
		return -EINVAL;
	if (!name_length)
		return -EINVAL;
	*name = strndup(text, name_length);
	return *name ? 0 : -ENOMEM;
}

int custom_allocator_parse(const char *text, struct custom_allocator *custom, struct error *error)
{
	const char *comma = strchr(text, ',');
	struct custom_allocator parsed = {};
	int result = comma ? 0 : -EINVAL;

	if (result == 0)
		result = parse_function(text, (size_t)(comma - text), &parsed.allocate,
					&parsed.size_argument);
	if (result == 0)
		result = parse_function(comma + 1, strlen(comma + 1), &parsed.release,
					&parsed.block_argument);
	if (result == 0 && strcmp(parsed.allocate, parsed.release) == 0)
		result = -EINVAL;
	if (result == 0) {
		*custom = parsed;
		return 0;
	}
	custom_allocator_clear(&parsed);
	return error_set(
		error, result,
		"'%.100s' does not name an allocator: give two different symbols as "
		"ALLOCATE[:N],FREE[:N], where N, from 1 to 6, is the argument that holds the "
		"size or the block",
		text);
}

void custom_allocator_clear(struct custom_allocator *custom)
{
	free(custom->allocate);
	free(custom->release);
	*custom = (struct custom_allocator){};
}
