/* Reads the description of a program's own allocator. */
#include "binary/instruction.h"
#include "tracer/uprobe/plan.h"

#include <string.h>

/* Reads "NAME[:N]", and returns what follows it; or NULL. */
static const char *parse_function(const char *text, char **name, unsigned *argument)
{
	const char *rest = text + strcspn(text, ":, \t\n");

	*name = rest > text ? strndup(text, (size_t)(rest - text)) : NULL;
	if (rest[0] == ':' && rest[1] >= '1' && rest[1] < '1' + ARGUMENT_COUNT) {
		*argument = (unsigned)(rest[1] - '1');
		rest += 2;
	}
	return *name ? rest : NULL;
}

int custom_allocator_parse(const char *text, struct custom_allocator *custom, struct error *error)
{
	struct custom_allocator parsed = {};
	const char *rest = parse_function(text, &parsed.allocate, &parsed.size_argument);

	rest = rest && *rest == ','
		       ? parse_function(rest + 1, &parsed.release, &parsed.block_argument)
		       : NULL;
	if (rest && !*rest && strcmp(parsed.allocate, parsed.release) != 0) {
		*custom = parsed;
		return 0;
	}
	custom_allocator_clear(&parsed);
	return error_set(
		error, -EINVAL,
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
