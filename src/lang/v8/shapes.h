/* What each V8 map says of its objects, worked out once. A shape's number is the walker's type. */
#pragma once

#include "lang/v8/objects.h"

enum v8_kind {
	V8_KIND_RUNTIME, /* V8's own */
	V8_KIND_PART,	 /* of the object that points to it */
	V8_KIND_VALUE,	 /* a number or a symbol */
	V8_KIND_STRING,
	V8_KIND_OBJECT,
	V8_KIND_PROPERTIES,
	V8_KIND_WEAK_TABLE,
	V8_KIND_BUFFER,
	V8_KIND_GLOBAL,
	V8_KIND_SCOPE,
	V8_KIND_STREAM, /* of instructions */
	/* These have a shape for each function or scope, and not for each map. */
	V8_KIND_CLOSURE,
	V8_KIND_GENERATOR,
	V8_KIND_CONTEXT,
};

/* Pieces of a joined string, which no path shows. */
#define V8_STRING_PIECE 1

struct v8_shape {
	uint64_t map;
	uint64_t source; /* the function or the scope */
	uint64_t first;	 /* object */
	uint64_t script; /* where that is known */
	uint32_t count;
	/* An object has `header` bytes, and `unit` more for each of (second word >> shift & mask).
	 */
	uint32_t mask;
	uint16_t header;
	uint8_t unit, shift;
	uint16_t first_pointer, pointers_end; /* in words; an end of 0 is the object's own */
	uint16_t type;
	uint8_t weak_words; /* a bit for each of the first 8 that holds nothing */
	uint8_t kind;
};

struct v8_shapes {
	struct v8 *v8;
	struct v8_shape *items; /* pointers into it last until the next look-up */
	size_t count;
	struct table numbers;
	struct v8_recent_shape {
		uint64_t key;
		uint32_t number;
	} recent[1024];
};

int v8_shapes_reset(struct v8_shapes *shapes, struct v8 *v8); /* starts as zeros */
void v8_shapes_clear(struct v8_shapes *shapes);
/* A shape's number: that of a map, or with `base` not 0, the variant of that shape for the function
 * or scope `key`. 0 if `key` is not such a thing, or is the map of free space. */
uint32_t v8_shapes_look_up(struct v8_shapes *shapes, uint64_t key, uint32_t base);

static inline uint32_t v8_shape_of(struct v8_shapes *shapes, uint64_t map)
{
	struct v8_recent_shape *recent = &shapes->recent[map / V8_WORD % COUNT(shapes->recent)];

	if (recent->key != map || !recent->number)
		*recent = (struct v8_recent_shape){ map, v8_shapes_look_up(shapes, map, 0) };
	return recent->number;
}

/* Not for scopes and streams, whose sizes are elsewhere. */
static inline uint64_t v8_shape_bytes(const struct v8_shape *shape, uint64_t second_word)
{
	return (shape->header + (second_word >> shape->shift & shape->mask) * shape->unit + 7) &
	       ~7ULL;
}

static inline size_t v8_shape_pointers_end(const struct v8_shape *shape, uint64_t bytes)
{
	return shape->pointers_end ? MIN(shape->pointers_end, bytes / V8_WORD) : bytes / V8_WORD;
}

uint64_t v8_stream_code(struct v8 *v8, uint64_t stream); /* the object that describes it, or 0 */
uint64_t v8_stream_bytes(struct v8 *v8, uint64_t stream);
