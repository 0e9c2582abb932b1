/* How a JVM encodes references and objects' headers, which its options decide. */
#pragma once

#include "lang/hotspot/vm.h"

#define HEADER_BYTES 8 /* the mark word, which every object has */
#define MARK_STATE 3
#define MARK_MOVED 3 /* the rest of the word is the address of its new copy */

struct encoding {
	const struct vm *vm;
	uint64_t heap_start, heap_bytes;
	uint64_t oop_base, class_base;
	uint8_t oop_shift, class_shift;
	uint8_t oop_bytes;   /* of a reference in an object */
	uint8_t class_bytes; /* of the field after the mark word; 0 if the class is in that word */
	uint8_t mark_class_shift; /* and then, where */
	bool coloured; /* the generational ZGC keeps its state in a reference's low bits */
	uint32_t alignment;
};

/* -ENOTSUP if the JVM's figures make no sense. */
int encoding_read(const struct vm *vm, struct encoding *encoding);
/* What a handle outside the heap refers to. */
uint64_t object_of_handle(const struct encoding *encoding, uint64_t handle);
uint64_t object_field(const struct encoding *encoding, uint64_t object, uint32_t offset);
uint64_t class_mirror(const struct encoding *encoding, uint64_t class);

static inline uint64_t object_of_narrow(const struct encoding *encoding, uint32_t narrow)
{
	return narrow ? encoding->oop_base + ((uint64_t)narrow << encoding->oop_shift) : 0;
}

static inline bool object_is_in_heap(const struct encoding *encoding, uint64_t address)
{
	return address - encoding->heap_start < encoding->heap_bytes &&
	       (address & (encoding->alignment - 1)) == 0;
}

/* The address that an object's header gives for its class, unchecked; 0 if there is none. */
static inline uint64_t object_class(const struct encoding *encoding, uint64_t object)
{
	struct pages *pages = encoding->vm->pages;
	uint64_t class;

	if (encoding->class_bytes == 8)
		return pages_read_word(pages, object + HEADER_BYTES);
	if (encoding->class_bytes == 4) {
		class = pages_read_number(pages, object + HEADER_BYTES, 4);
	} else {
		class = pages_read_word(pages, object);
		/* A full collection keeps the class in the word, and a copying one does not. */
		if ((class & MARK_STATE) == MARK_MOVED &&
		    object_is_in_heap(encoding, class - MARK_MOVED))
			class = pages_read_word(pages, class - MARK_MOVED);
		class >>= encoding->mark_class_shift;
	}
	return class ? encoding->class_base + (class << encoding->class_shift) : 0;
}

static inline uint32_t object_array_length(const struct encoding *encoding, uint64_t array)
{
	return pages_read_number(encoding->vm->pages, array + HEADER_BYTES + encoding->class_bytes,
				 4);
}
