#include "lang/v8/functions.h"

#define SCOPE_FLAGS 8
#define SCOPE_VARIABLES 24
#define SCOPE_START 32	     /* where the names come later than that */
#define MOST_LISTED_NAMES 75 /* from this many they are in a hash table */
#define MOST_VARIABLES 65536
#define MOST_SCOPE_TAIL 512 /* words; a module's is long */
#define UNCOMPILED_NAME 8
#define UNCOMPILED_START 16
#define DEBUG_INFO_WORDS 5
#define LONGEST_SOURCE (64 * MIB)

uint64_t v8_function_of(struct v8 *v8, uint64_t closure)
{
	if (!v8_is_function(v8, v8_type(v8, closure)))
		return 0;
	return v8_typed_field(v8, closure, v8->layout.offsets.function_shared,
			      v8->layout.types.shared);
}

uint64_t v8_function_script(struct v8 *v8, uint64_t function)
{
	uint64_t script = v8_field(v8, function, v8->layout.offsets.shared_script), found = 0;
	unsigned type = v8_type(v8, script);

	if (type == v8->layout.types.script)
		return script;
	/* Under a debugger or a coverage tool, a DebugInfo may stand in between. */
	for (size_t i = 1; type != V8_ODDBALL && i < DEBUG_INFO_WORDS && !found; i++)
		found = v8_typed_field(v8, script, i * V8_WORD, v8->layout.types.script);
	return found;
}

static uint32_t variable_count(struct v8 *v8, uint64_t scope)
{
	uint32_t count = v8_integer(v8_field(v8, scope, SCOPE_VARIABLES));

	return count <= MOST_VARIABLES ? count : 0;
}

static size_t names_offset(struct v8 *v8, uint64_t scope)
{
	size_t offset = (v8->layout.offsets.scope_names + 1UL) * V8_WORD;

	/* Later versions put a module's count of variables first. */
	if (variable_count(v8, scope) > 0 && !v8_is_object(v8_field(v8, scope, offset)))
		offset += V8_WORD;
	return offset;
}

/* Past the variables. A function's scope goes on with its name, that name's slot, and the inferred
 * name. */
static size_t tail_offset(struct v8 *v8, uint64_t scope)
{
	size_t count = variable_count(v8, scope);

	return names_offset(v8, scope) +
	       (count + (count < MOST_LISTED_NAMES ? count : 1)) * V8_WORD;
}

enum own_name { NO_OWN_NAME, OWN_NAME_ON_STACK, OWN_NAME_IN_CONTEXT, OWN_NAME_UNUSED };

static enum own_name own_name_of(struct v8 *v8, uint64_t scope)
{
	uint64_t flags = v8_field(v8, scope, SCOPE_FLAGS); /* a small integer before 13 */

	return ((uint32_t)flags ?: flags >> 32) >> 12 & 3;
}

static uint64_t uncompiled_data(struct v8 *v8, uint64_t function)
{
	uint64_t data = v8_field(v8, function, V8_SHARED_DATA);

	return v8_type(v8, data) - v8->layout.types.first_uncompiled < 4 ? data : 0;
}

static uint64_t scope_of(struct v8 *v8, uint64_t function)
{
	return v8_typed_field(v8, function, v8->layout.offsets.shared_name, v8->layout.types.scope);
}

bool v8_function_name(struct v8 *v8, uint64_t function, char *text, size_t size)
{
	uint64_t scope = scope_of(v8, function);
	uint64_t name = v8_field(v8, function, v8->layout.offsets.shared_name);
	uint64_t inferred = v8_field(v8, uncompiled_data(v8, function), UNCOMPILED_NAME);

	if (scope && own_name_of(v8, scope) != NO_OWN_NAME) {
		name = v8_field(v8, scope, tail_offset(v8, scope));
		inferred = v8_field(v8, scope, tail_offset(v8, scope) + 2UL * V8_WORD);
	}
	return v8_text(v8, name, text, size) || v8_text(v8, inferred, text, size);
}

int32_t v8_function_start(struct v8 *v8, uint64_t function)
{
	uint64_t scope = scope_of(v8, function), data = uncompiled_data(v8, function);

	if (data)
		return (int32_t)v8_number(v8, data, UNCOMPILED_START, 4);
	if (scope && v8->layout.offsets.scope_names * V8_WORD > SCOPE_START)
		return v8_integer(v8_field(v8, scope, SCOPE_START));
	if (scope && own_name_of(v8, scope) != NO_OWN_NAME)
		return v8_integer(v8_field(v8, scope, tail_offset(v8, scope) + 3UL * V8_WORD));
	return -1;
}

bool v8_script_path(struct v8 *v8, uint64_t script, char *text, size_t size)
{
	uint64_t name = v8_field(v8, script, V8_SCRIPT_NAME);
	uint16_t start[5];
	char *query;

	v8_text(v8, name, text, size);
	/* A module's URL can hold its whole source, or a query. */
	if (v8_characters(v8, name, 0, start, COUNT(start)) == COUNT(start) &&
	    memcmp(start, u"data:", sizeof(start)) == 0)
		text[0] = '\0';
	if (text_starts_with(text, "file://")) {
		memmove(text, text + strlen("file://"), strlen(text) - strlen("file://") + 1);
		query = strchr(text, '?');
		if (query)
			*query = '\0';
	}
	return text[0] && !text_starts_with(text, "node:") && !strstr(text, "node_modules/");
}

unsigned v8_script_line(struct v8 *v8, uint64_t script, int32_t position)
{
	uint64_t source = v8_field(v8, script, V8_SCRIPT_SOURCE);
	int64_t line = 1 + (int32_t)(v8_field(v8, script, V8_SCRIPT_FIRST_LINE) >> 32);
	uint16_t characters[PAGE_BYTES / 2];

	if (position < 0 || (size_t)position > LONGEST_SOURCE)
		return 0;
	for (size_t at = 0, count; at < (size_t)position; at += count) {
		count = MIN(COUNT(characters), position - at);
		if (v8_characters(v8, source, at, characters, count) < count)
			return 0;
		for (size_t i = 0; i < count; i++)
			line += characters[i] == '\n';
	}
	return MAX(line, 0);
}

/* Its entries are pairs of a name and an index. */
static uint64_t find_in_table(struct v8 *v8, uint64_t table, uint32_t index)
{
	size_t length = MIN(v8_length(v8, table), 8UL * MOST_VARIABLES);

	for (size_t i = V8_TABLE_ENTRIES; i + 1 < length; i += 2)
		if (v8_integer(v8_item(v8, table, i + 1)) == (int32_t)index)
			return v8_item(v8, table, i);
	return 0;
}

uint64_t v8_scope_variable(struct v8 *v8, uint64_t scope, uint32_t slots, uint32_t slot)
{
	uint32_t count = variable_count(v8, scope);
	/* Variables come last, but for the name by which a function expression calls itself. */
	uint32_t first = slots - count - (own_name_of(v8, scope) == OWN_NAME_IN_CONTEXT);
	uint32_t index = slot - first;

	if (v8_type(v8, scope) != v8->layout.types.scope || first < 2 || first > 3 || slot < first)
		return 0;
	if (index >= count)
		return v8_field(v8, scope, tail_offset(v8, scope));
	if (count < MOST_LISTED_NAMES)
		return v8_field(v8, scope, names_offset(v8, scope) + (size_t)index * V8_WORD);
	return find_in_table(v8, v8_field(v8, scope, names_offset(v8, scope)), index);
}

/* Which optional fields follow the variables differs in each version. None is a map, so the scope
 * ends where the next object starts. */
size_t v8_scope_bytes(struct v8 *v8, uint64_t scope)
{
	size_t end = tail_offset(v8, scope);

	for (int i = 0; i < MOST_SCOPE_TAIL && (scope - 1 + end) % V8_PAGE != 0; i++) {
		uint64_t word = v8_field(v8, scope, end);

		if (v8_is_object(word) ? v8_type(v8, word) == v8->layout.types.map
				       : (uint32_t)word != 0)
			break;
		end += V8_WORD;
	}
	return end;
}
