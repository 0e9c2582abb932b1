#include "lang/v8/properties.h"

#include "lang/v8/functions.h"

#define MOST_LINKS 1100 /* between maps, of which there is one for each property */
#define MOST_DICTIONARY_ITEMS 8192
#define DICTIONARY_MAP (1U << 21)

unsigned v8_property_count(struct v8 *v8, uint64_t map)
{
	uint32_t bits = v8_number(v8, map, V8_MAP_BITS, 4);

	return bits & DICTIONARY_MAP ? 0 : bits >> 10 & 1023;
}

struct v8_property v8_property_at(struct v8 *v8, uint64_t map, unsigned index)
{
	uint64_t descriptors = v8_field(v8, map, V8_MAP_DESCRIPTORS);
	size_t offset = v8->layout.offsets.descriptors + 3UL * V8_WORD * index;
	uint32_t details = v8_field(v8, descriptors, offset + V8_WORD) >> 32;
	int32_t first = (int32_t)v8_number(v8, map, V8_MAP_FIRST_PROPERTY, 1);
	int32_t inside = (int32_t)v8_number(v8, map, V8_MAP_WORDS, 1) - first;
	int32_t field = (int32_t)(details >> 19 & 1023);
	struct v8_property property = { v8_field(v8, descriptors, offset), .slot = -1 };

	if (details >> 5 & 1) {
		property.constant = v8_field(v8, descriptors, offset + 2UL * V8_WORD);
		return property;
	}
	property.in_object = field < inside;
	property.slot = field < inside ? first + field : field - inside + V8_ITEMS / V8_WORD;
	return property;
}

static bool string_is(struct v8 *v8, uint64_t string, const char *wanted)
{
	char text[16];

	return v8_string_length(v8, string) == strlen(wanted) &&
	       v8_text(v8, string, text, sizeof(text)) && strcmp(text, wanted) == 0;
}

/* The value of an object's own property `constructor`. */
static uint64_t own_constructor(struct v8 *v8, uint64_t object)
{
	uint64_t map = v8_field(v8, object, 0), properties = v8_field(v8, object, V8_PROPERTIES);
	size_t length = MIN(v8_length(v8, properties), MOST_DICTIONARY_ITEMS);

	for (unsigned i = 0, count = v8_property_count(v8, map); i < count; i++) {
		struct v8_property property = v8_property_at(v8, map, i);

		if (string_is(v8, property.key, "constructor"))
			return property.slot < 0
				       ? property.constant
				       : v8_field(v8, property.in_object ? object : properties,
						  (size_t)property.slot * V8_WORD);
	}
	if (v8_type(v8, properties) - v8->layout.types.fixed_array != V8_PAST_ARRAY_DICTIONARY)
		return 0;
	/* An entry is a key, a value and details. A value that is this word comes before a number.
	 */
	for (size_t i = V8_TABLE_ENTRIES; i + 1 < length; i++)
		if (v8_is_object(v8_item(v8, properties, i + 1)) &&
		    string_is(v8, v8_item(v8, properties, i), "constructor"))
			return v8_item(v8, properties, i + 1);
	return 0;
}

/* A map has the constructor of the base class, and only the prototype has the derived one. */
uint64_t v8_constructor_of(struct v8 *v8, uint64_t map)
{
	uint64_t prototype = v8_field(v8, map, V8_MAP_PROTOTYPE), function = 0;
	unsigned type = v8_type(v8, prototype);

	if (type != V8_NO_TYPE && type > v8->layout.types.proxy)
		function = v8_function_of(v8, own_constructor(v8, prototype));
	for (int i = 0; !function && i < MOST_LINKS && v8_type(v8, map) == v8->layout.types.map;
	     i++)
		map = v8_field(v8, map, V8_MAP_CONSTRUCTOR);
	return function ?: v8_function_of(v8, map);
}

/* Each of vm's contexts has a global object too, and those can leak. Node's own have `process`. */
bool v8_is_main_global(struct v8 *v8, uint64_t global)
{
	uint64_t table = v8_field(v8, global, V8_PROPERTIES);
	size_t length = MIN(v8_length(v8, table), MOST_DICTIONARY_ITEMS);

	for (size_t i = V8_TABLE_ENTRIES; i < length; i++)
		if (string_is(v8, v8_field(v8, v8_item(v8, table, i), V8_GLOBAL_CELL_NAME),
			      "process"))
			return true;
	return false;
}
