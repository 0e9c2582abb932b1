/* The properties of JavaScript's objects, as their maps describe them. */
#pragma once

#include "lang/v8/objects.h"

/* A property of an object that is not a dictionary. */
struct v8_property {
	uint64_t key, constant;
	bool in_object;
	int32_t slot; /* a word of the object or of its array of properties; -1 for a constant */
};

unsigned v8_property_count(struct v8 *v8, uint64_t map); /* 0 for a dictionary's */
struct v8_property v8_property_at(struct v8 *v8, uint64_t map, unsigned index);
uint64_t v8_constructor_of(struct v8 *v8, uint64_t map); /* its function, or 0 */
bool v8_is_main_global(struct v8 *v8, uint64_t global);
