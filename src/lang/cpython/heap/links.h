/* Lists what a Python object refers to. Any length may be garbage: a list ends at the first word
 * that cannot be read, or when its receiver has had enough. */
#pragma once

#include "lang/cpython/heap/classes.h"

enum link_kind {
	LINK_ITEM,
	LINK_GUESS,	/* a word in a C type that describes none; its target looked alive */
	LINK_FIELD,	/* the name is leakd's own string */
	LINK_MEMBER,	/* a C string in the target */
	LINK_VARIABLE,	/* a str from a code object */
	LINK_ATTRIBUTE, /* a str, which the program may have made of its data */
};

struct link {
	uint64_t object;
	enum link_kind kind;
	enum purpose purpose;
	uint64_t name;
	uint64_t index;	  /* of an attribute among its namespace's entries */
	bool is_indirect; /* it is in a cell, which has the reference */
};

struct lister {
	struct classes *classes;
	bool (*receive)(struct lister *lister, const struct link *link); /* false: enough */
};

static inline bool link_pass(struct lister *lister, struct link link)
{
	return link.object == 0 || lister->receive(lister, &link);
}

/* `class` is NULL for PURPOSE_RUNNING. Returns the object's bytes, with the tables that it owns. */
uint64_t links_list(struct lister *lister, uint64_t object, const struct python_class *class,
		    enum purpose purpose);
