/* Tells a Python object from garbage, and learns its layout from its type: the bases say what it is
 * made of, and the members where its references are. So most C types need no layout here. */
#pragma once

#include "lang/cpython/cpython.h"
#include "lang/cpython/heap/layouts.h"
#include "target/pages.h"

#define CLASS_NAME_SIZE 96
#define FLAG_HEAP_TYPE (1U << 9)
#define FLAG_COLLECTED (1U << 14)

enum form {
	FORM_PLAIN,
	FORM_STRING, /* of Python 3 */
	FORM_BYTES,
	FORM_UNICODE, /* of Python 2 */
	FORM_INTEGER,
	FORM_BYTE_ARRAY,
	FORM_ARRAY,
	FORM_NUMPY_ARRAY,
	FORM_LIST,
	FORM_TUPLE,
	FORM_DICT,
	FORM_SET,
	FORM_DEQUE,
	FORM_TYPE,
	FORM_MODULE,
	FORM_OLD_CLASS,
	FORM_OLD_INSTANCE,
	FORM_FUNCTION,
	FORM_CODE,
	FORM_CELL,
	FORM_FRAME,
	FORM_GENERATOR,
	FORM_COROUTINE,
	FORM_EXCEPTION,
	FORM_TRACEBACK,
	FORM_THREAD_LOCAL,
	FORM_WEAK_REFERENCE,
	FORM_COUNT,
};

/* What an object is to whatever led to it. */
enum purpose {
	PURPOSE_OWN,
	PURPOSE_NAMESPACE,  /* a dict of attributes */
	PURPOSE_NAMESPACES, /* a dict of those */
	PURPOSE_PART,	    /* a generator's frame */
	PURPOSE_RUNTIME,    /* a name, a constant, a tuple of bases */
	PURPOSE_RUNNING,    /* a thread's frame that is no object */
	PURPOSE_COUNT,
};

struct python_class {
	uint64_t address;
	char name[CLASS_NAME_SIZE];
	enum form form;
	uint64_t flags, size, item_size, shared_keys;
	int64_t dict_offset, weak_list_offset;
	uint64_t opaque_size; /* how much of an instance belongs to a C type */
	struct class_member {
		uint64_t name, offset;
	} * members;
	size_t member_count;
	uint32_t types[PURPOSE_COUNT]; /* the walker's, once given out */
};

struct classes {
	struct pages *pages;
	const struct image *image;
	const struct cpython *python;
	const struct heap_layout *layout;
	uint64_t static_start, static_size; /* the interpreter's own objects, which never die */
	unsigned collector_header;
	struct table known; /* of pointers, by the address of the type */
	struct python_class *recent[256];
};

void classes_init(struct classes *classes, struct pages *pages, const struct image *image,
		  const struct cpython *python);
void classes_forget(struct classes *classes); /* and frees what they took */
struct python_class *classes_learn(struct classes *classes, uint64_t type);
/* A terminated C string, cut to fit. */
bool classes_read_name(struct classes *classes, uint64_t address, char *text, size_t size);
/* A str, cut to fit. False, and empty, if it is none. */
bool classes_read_text(struct classes *classes, uint64_t object, char *text, size_t size);

static inline uint64_t word_at(const struct classes *classes, uint64_t address)
{
	return pages_read_word(classes->pages, address);
}

/* NULL unless `object` looks alive. Where a freed one had its count, its allocator keeps a pointer
 * or zero. The top bits are flags from 3.14. */
static inline struct python_class *class_of(struct classes *classes, uint64_t object)
{
	const uint64_t *header = object % 8 ? NULL : pages_borrow(classes->pages, object, 16);
	struct python_class *recent;

	if (!header || (uint32_t)header[0] == 0 || (uint16_t)(header[0] >> 32) != 0)
		return NULL;
	recent = classes->recent[header[1] / 16 % COUNT(classes->recent)];
	return recent && recent->address == header[1] ? recent : classes_learn(classes, header[1]);
}

/* The same, and stricter, for a word that may never have pointed to an object. */
struct python_class *class_of_guess(struct classes *classes, uint64_t word);

/* A tuple's length; 0 if it is no tuple. */
static inline uint64_t tuple_length(struct classes *classes, uint64_t object)
{
	const struct python_class *class = class_of(classes, object);

	return class && class->form == FORM_TUPLE ? word_at(classes, object + CPYTHON_OBJECT_SIZE)
						  : 0;
}

static inline uint64_t tuple_item(const struct classes *classes, uint64_t tuple, uint64_t index)
{
	return word_at(classes, tuple + classes->layout->tuple_items + 8 * index);
}
