/* Go's types, numbered for the walker, and what each word of a value points to. They are read from
 * DWARF when first needed. A type only names things: with a wrong one, or none, the same objects
 * are reached. */
#pragma once

#include "heap/reader.h"
#include "lang/go/index.h"

/* Numbers that every program has. */
enum {
	GO_UNTYPED = 1,	  /* any function gives this where it has no better answer */
	GO_UNTYPED_INNER, /* and reached from an object that has no type either */
	GO_TEXT,	  /* a string's bytes */
	GO_GOROUTINE,
	GO_POOL,   /* a sync.Pool's pointer to what it keeps */
	GO_UNSAFE, /* a field in which a program keeps a pointer that it swaps atomically */
	GO_POOLED, /* which is soon dropped, and so is a holder only if there is no other */
	GO_FIXED_TYPES,
};

enum go_form {
	GO_OPAQUE,
	GO_SCALAR,
	GO_POINTER,	/* to `element`; so are strings, slices, maps, channels and functions */
	GO_RAW_POINTER, /* that of GO_UNSAFE */
	GO_ANY,
	GO_INTERFACE,
	GO_DIRECTORY, /* a Swiss map's pointer to its tables, or to its only group */
	GO_STRUCT,
	GO_ARRAY,
	GO_MANY, /* an object full of `element` */
	GO_PART, /* an object of which only an `element` at `offset` is known */
};

struct go_word {
	uint32_t target;
	uint32_t slot; /* its number in the value, with each array's index taken as 0 */
	uint8_t form;  /* up to GO_DIRECTORY; an interface's is at its second word */
	bool is_named; /* it is in a field that a path shows */
};

struct go_member {
	char *name;
	uint64_t offset;
	uint32_t type;
};

struct go_type {
	char *name;
	enum go_form form;
	unsigned traits;
	uint64_t size, offset;
	uint32_t element;
	bool hides_fields;
	Dwarf_Off unread; /* the entry that has its element or members, until they are read */
	uint32_t carried; /* by a channel */
	struct go_member *members;
	size_t member_count;
	uint64_t numbers; /* see go_type_numbers() */
	bool knows_numbers;
	struct go_word *words; /* of a small type, once asked for */
};

struct go_types {
	struct go_index index;
	struct go_type *items; /* they move when one is added */
	size_t count;
	struct table known;
};

int go_types_init(struct go_types *types, struct module *module);
void go_types_clear(struct go_types *types);

uint32_t go_type_of(struct go_types *types, Dwarf_Off entry);
uint32_t go_type_many(struct go_types *types, uint32_t element);
uint32_t go_type_part(struct go_types *types, uint32_t element, uint64_t offset);
/* For an object of which only the size is known. */
uint32_t go_type_sized(struct go_types *types, uint64_t size, bool is_inner);
uint32_t go_type_closure(struct go_types *types, const struct module_symbol *function);

struct go_word go_type_find_word(struct go_types *types, uint32_t type, uint64_t offset);
/* A bit for each of the first 64 words of an object that cannot be a pointer. */
uint64_t go_type_numbers(struct go_types *types, uint32_t type);
/* What a GO_DIRECTORY points to while the map is small. */
uint32_t go_type_group(struct go_types *types, uint32_t directory);
/* The type of a struct's field, whose offset is added to `offset`; or GO_UNTYPED. */
uint32_t go_type_field(struct go_types *types, uint32_t type, const char *name, uint64_t *offset);
/* Appends the way to a word of the type: ".recent[…].owner". */
void go_type_path(struct go_types *types, uint32_t type, uint32_t slot, struct heap_name *name);

static inline struct go_word go_type_word(struct go_types *types, uint32_t type, uint64_t offset)
{
	const struct go_type *found = &types->items[type];

	return found->words && offset < found->size ? found->words[offset / 8]
						    : go_type_find_word(types, type, offset);
}

/* Appends, with each import path cut to its package. */
void go_name_append(struct heap_name *name, const char *text);
