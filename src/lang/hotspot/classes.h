/* A JVM's loaded classes, with what a census needs to know of their instances. */
#pragma once

#include "lang/hotspot/objects.h"

enum java_form {
	FORM_INSTANCE,
	FORM_REFERENCES, /* an array of them */
	FORM_PRIMITIVES,
	FORM_STRING,
	FORM_MIRROR,	  /* a Class, which has the static fields of the class that it stands for */
	FORM_BUFFER,	  /* a direct one */
	FORM_FINALIZER,	  /* holds its object once that waits to be finalized */
	FORM_STACK_CHUNK, /* a virtual thread's frames */
	FORM_THREAD_LOCAL, /* a key */
	FORM_LOCAL_ENTRY,  /* a key with one thread's value */
};

/* References that lie side by side in an instance. The JVM leaves weak ones out. */
struct run {
	uint32_t offset, count;
};

struct java_class {
	uint64_t address, mirror, name_hash;
	uint32_t bytes; /* of an instance, or of an array's header */
	uint32_t first_run, run_count;
	uint32_t static_count; /* of references */
	uint32_t offsets[3];   /* of the fields that its form needs */
	uint8_t form, element_shift;
	bool is_collection; /* its arrays and inner collections are part of it */
	bool is_link;	    /* of a collection: a node or an entry */
	bool is_library;
	/* Its loader is one that the application keeps, so its statics are roots. Other classes
	 * live only as long as something leads to them. */
	bool lasts;
};

struct classes {
	struct encoding encoding;
	struct java_class *items;
	size_t count;
	struct run *runs;
	size_t run_count;
	struct table indexes;	 /* from a class's address */
	uint32_t statics_offset; /* in a mirror */
};

/* Lists them anew. -ENOTSUP if they are not laid out as expected, and -ECANCELED when told to. */
int classes_load(struct classes *classes, bool (*keep_going)(void *context), void *context);
void classes_clear(struct classes *classes);

static inline const struct java_class *classes_find(const struct classes *classes, uint64_t address)
{
	const uint32_t *index = address ? table_find(&classes->indexes, address) : NULL;

	return index ? &classes->items[*index] : NULL;
}

/* NULL if no object starts there. */
static inline const struct java_class *classes_of_object(const struct classes *classes,
							 uint64_t object)
{
	if (!object_is_in_heap(&classes->encoding, object))
		return NULL;
	return classes_find(classes, object_class(&classes->encoding, object));
}

static inline uint32_t classes_static_offset(const struct classes *classes, uint32_t index)
{
	return classes->statics_offset + index * classes->encoding.oop_bytes;
}
