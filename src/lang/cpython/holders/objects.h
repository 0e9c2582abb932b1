/* CPython's objects, read through their types. Any address may be garbage: a reader then finds no
 * type, or a bounded number of wrong children. */
#pragma once

#include "heap/malloc/reader.h"
#include "lang/cpython/cpython.h"

#define MOST_MEMBERS 48
#define NAME_SIZE 64

enum form {
	FORM_PLAIN,
	FORM_LIST,
	FORM_DICT,
	FORM_SET,
	FORM_DEQUE,
	FORM_TUPLE,
	FORM_STRING,
	FORM_TYPE,
	FORM_MODULE,
	FORM_FUNCTION,
	FORM_CELL,
	FORM_GENERATOR, /* or coroutine */
	FORM_WEAK_REFERENCE,
};

struct type {
	char name[NAME_SIZE];
	enum form form;
	uint64_t flags, size, item_size, shared_keys;
	int64_t dict_offset;
	uint64_t opaque_size; /* how much of an instance belongs to a C type that leakd does not
				 know */
	struct member {
		uint64_t name, offset;
	} members[MOST_MEMBERS];
	size_t member_count;
};

struct objects {
	struct reader *reader;
	const struct image *image;
	const struct cpython *python;
	const struct object_layout *layout;
	struct table types;
};

enum link_kind {
	LINK_MODULE,	/* the key is a str */
	LINK_ATTRIBUTE, /* a str */
	LINK_MEMBER,	/* a C string in the target */
	LINK_FIELD,	/* an enum field */
	LINK_NAMESPACE, /* to the dict of an object's attributes */
	LINK_HIDDEN,	/* through a field that Python code cannot name */
	LINK_FRAME,	/* to a frame, which need not be an object; its function's name, a str */
	LINK_KEY,	/* to a dict's value; any object */
	LINK_INDEX,	/* a number */
	LINK_ELEMENT,	/* to a set's member, or a dict's key */
};

enum field { FIELD_CLASS, FIELD_DEFAULTS, FIELD_KEYWORD_DEFAULTS, FIELD_CELL };

struct link {
	enum link_kind kind;
	uint64_t key, object;
};

typedef void (*link_visit)(struct link link, void *context);

void objects_init(struct objects *objects, struct reader *reader, const struct image *image,
		  const struct cpython *python);
void objects_clear(struct objects *objects);
/* NULL unless `object` looks like a live object. It lasts until objects_clear(). */
const struct type *object_type(struct objects *objects, uint64_t object);
bool type_is_container(const struct type *type); /* a list, dict, set or deque */
bool type_may_hold(const struct type *type);	 /* whether its instances can lead to others */
/* A terminated C string, cut to fit. */
bool object_read_name(struct objects *objects, uint64_t address, char *text, size_t size);

uint64_t object_length(struct objects *objects, uint64_t object, const struct type *type);
bool object_is_bounded(struct objects *objects, uint64_t object, const struct type *type);
uint64_t object_size(struct objects *objects, uint64_t object, const struct type *type);
/* Visits a container's or tuple's newest items, at most `most`. */
void object_visit_items(struct objects *objects, uint64_t object, const struct type *type,
			uint64_t most, link_visit visit, void *context);
/* Visits everything else that an object refers to. */
void object_visit_attributes(struct objects *objects, uint64_t object, const struct type *type,
			     link_visit visit, void *context);
uint64_t frame_code(struct objects *objects, uint64_t frame);
/* Visits a link to the frame, if it is one. */
void frame_visit(struct objects *objects, uint64_t frame, link_visit visit, void *context);
void frame_visit_locals(struct objects *objects, uint64_t frame, link_visit visit, void *context);
