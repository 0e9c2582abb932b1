/* Reading single V8 objects. Objects are tagged words, as V8 holds them. Any may be stale or
 * hostile: what cannot be read is 0, which is no object. */
#pragma once

#include "lang/v8/layout.h"
#include "target/image.h"
#include "target/pages.h"

/* Marks the address of a young object's copy: the rest is an offset in `copies`. */
#define V8_COPIED (1ULL << 55)
#define V8_NO_TYPE 0xfffeU

struct v8 {
	struct v8_layout layout;
	const struct image *image;
	struct pages *pages;
	uint64_t *copies;
	size_t copied_bytes;
	uint64_t misses; /* how often a word that is tagged as an object led to none */
};

static inline bool v8_is_object(uint64_t word)
{
	return word % V8_WORD == 1; /* a weak reference ends in 3, and a small integer in 0 */
}

/* The small integer in a word; -1 if it is something else. */
static inline int32_t v8_integer(uint64_t word)
{
	return (uint32_t)word == 0 ? (int32_t)(word >> 32) : -1;
}

/* As pages_borrow(), at an untagged address. */
static inline const void *v8_borrow(struct v8 *v8, uint64_t address, size_t size)
{
	if (!(address & V8_COPIED))
		return pages_borrow(v8->pages, address, size);
	address ^= V8_COPIED;
	return address < v8->copied_bytes && size <= v8->copied_bytes - address
		       ? (const char *)v8->copies + address
		       : NULL;
}

static inline bool v8_is_context(const struct v8 *v8, unsigned type)
{
	return type >= v8->layout.types.first_context && type <= v8->layout.types.last_context;
}

/* Classes, and the constructors of arrays and promises, have types of their own. */
static inline bool v8_is_function(const struct v8 *v8, unsigned type)
{
	return type - v8->layout.types.function <= 16;
}

uint64_t v8_number(struct v8 *v8, uint64_t object, size_t offset, size_t size);
uint64_t v8_field(struct v8 *v8, uint64_t object, size_t offset);
uint64_t v8_item(struct v8 *v8, uint64_t array, size_t index);
uint32_t v8_length(struct v8 *v8, uint64_t array);
unsigned v8_type(struct v8 *v8, uint64_t object); /* its instance type, or V8_NO_TYPE */
/* The field, if it holds an object of that type. */
uint64_t v8_typed_field(struct v8 *v8, uint64_t object, size_t offset, unsigned type);

uint32_t v8_string_length(struct v8 *v8, uint64_t string);
/* Up to `count` characters from `start`, which are few. Returns how many could be read. */
size_t v8_characters(struct v8 *v8, uint64_t string, size_t start, uint16_t *out, size_t count);
/* A string as UTF-8, or its end if it does not fit. False, and "", if it is empty or no string. */
bool v8_text(struct v8 *v8, uint64_t string, char *text, size_t size);
