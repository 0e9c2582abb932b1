/* Learns what an object is from its type: its bases say how it is laid out, and its members where
 * its references are. So slots, functions, methods and partials need no layouts here. */
#include "lang/cpython/holders/objects.h"

#include <string.h>

#define MOST_TYPES 20000
#define MOST_BASES 32
#define LARGEST_INSTANCE MIB

#define TYPE_SIZE 32
#define TYPE_ITEM_SIZE 40
#define TYPE_FLAGS 168
#define TYPE_MEMBERS 240
#define TYPE_BASE 256
#define TYPE_DICT_OFFSET 288
#define FLAG_HEAP_TYPE (1 << 9)
#define FLAG_READY (1 << 12)
#define FLAG_COLLECTED (1 << 14)
#define FLAG_IS_METATYPE (1U << 31)
#define MEMBER_OBJECT 6
#define MEMBER_SLOT 16

static const struct {
	const char *name;
	enum form form;
} forms[] = {
	{ "list", FORM_LIST },
	{ "dict", FORM_DICT },
	{ "set", FORM_SET },
	{ "tuple", FORM_TUPLE },
	{ "str", FORM_STRING },
	{ "collections.deque", FORM_DEQUE },
	{ "type", FORM_TYPE },
	{ "module", FORM_MODULE },
	{ "function", FORM_FUNCTION },
	{ "cell", FORM_CELL },
	{ "generator", FORM_GENERATOR },
	{ "coroutine", FORM_GENERATOR },
	{ "async_generator", FORM_GENERATOR },
	{ "weakref", FORM_WEAK_REFERENCE },
	{ "weakref.ReferenceType", FORM_WEAK_REFERENCE },
	{ "weakproxy", FORM_WEAK_REFERENCE },
	{ "weakref.ProxyType", FORM_WEAK_REFERENCE },
};

void objects_init(struct objects *objects, struct reader *reader, const struct image *image,
		  const struct cpython *python)
{
	*objects = (struct objects){ reader, image, python, &python->layout.objects };
	table_init(&objects->types, sizeof(struct type *), MOST_TYPES);
}

void objects_clear(struct objects *objects)
{
	size_t cursor = 0;

	for (struct type **slot; (slot = table_next(&objects->types, &cursor, NULL));)
		free(*slot);
	table_clear(&objects->types);
}

/* Built-in types keep their names and members in the interpreter's file, whose pages a forked
 * worker has not got until it uses them. */
static bool copy_constant(struct objects *objects, uint64_t address, void *buffer, size_t size)
{
	const struct mapping *mapping;
	const uint8_t *bytes;
	size_t left;

	if (reader_copy(objects->reader, address, buffer, size))
		return true;
	mapping = image_mapping_at(objects->image, address);
	bytes = mapping && mapping->module
			? module_bytes(mapping->module, address - mapping->bias, &left)
			: NULL;
	if (bytes && left >= size)
		memcpy(buffer, bytes, size);
	return bytes && left >= size;
}

bool object_read_name(struct objects *objects, uint64_t address, char *text, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++) {
		if (!copy_constant(objects, address + i, &text[i], 1))
			return false;
		if (!text[i])
			return true;
	}
	text[size - 1] = '\0';
	return true;
}

static bool read_type_name(struct objects *objects, uint64_t type, char *name)
{
	return object_read_name(objects, reader_word(objects->reader, type + CPYTHON_TYPE_NAME),
				name, NAME_SIZE);
}

static void add_members(struct objects *objects, uint64_t base, struct type *type)
{
	uint64_t table = reader_word(objects->reader, base + TYPE_MEMBERS);
	struct {
		uint64_t name;
		uint32_t kind;
		uint64_t offset, flags, documentation;
	} member;

	for (int i = 0; i < 4 * MOST_MEMBERS && type->member_count < MOST_MEMBERS; i++) {
		if (!copy_constant(objects, table + i * sizeof(member), &member, sizeof(member)) ||
		    !member.name)
			return;
		if ((member.kind == MEMBER_OBJECT || member.kind == MEMBER_SLOT) &&
		    member.offset < type->size && (int64_t)member.offset != type->dict_offset)
			type->members[type->member_count++] =
				(struct member){ member.name, member.offset };
	}
}

/* A class's name has no dot, and it may be called "list" without being one. */
static void add_base(struct objects *objects, uint64_t base, struct type *type)
{
	uint64_t flags = reader_word(objects->reader, base + TYPE_FLAGS);
	char name[NAME_SIZE];

	add_members(objects, base, type);
	if (!read_type_name(objects, base, name) || (flags & FLAG_HEAP_TYPE && !strchr(name, '.')))
		return;
	for (size_t i = 0; i < COUNT(forms); i++)
		if (strcmp(name, forms[i].name) == 0)
			type->form = forms[i].form;
	if (flags & FLAG_COLLECTED && !type->opaque_size)
		type->opaque_size = MIN(reader_word(objects->reader, base + TYPE_SIZE), type->size);
}

static bool is_type(struct reader *reader, uint64_t address)
{
	return address % 8 == 0 &&
	       reader_word(reader,
			   reader_word(reader, address + CPYTHON_OBJECT_TYPE) + TYPE_FLAGS) &
		       FLAG_IS_METATYPE &&
	       reader_word(reader, address + TYPE_FLAGS) & FLAG_READY &&
	       reader_word(reader, address + TYPE_SIZE) - 16 < LARGEST_INSTANCE;
}

static struct type *read_type(struct objects *objects, uint64_t address)
{
	struct reader *reader = objects->reader;
	AUTO(free) struct type *type = calloc(1, sizeof(*type));

	if (!type || !read_type_name(objects, address, type->name))
		return NULL;
	type->flags = reader_word(reader, address + TYPE_FLAGS);
	type->size = reader_word(reader, address + TYPE_SIZE);
	type->item_size = reader_word(reader, address + TYPE_ITEM_SIZE) % LARGEST_INSTANCE;
	type->dict_offset = (int64_t)reader_word(reader, address + TYPE_DICT_OFFSET);
	if (type->flags & FLAG_HEAP_TYPE)
		type->shared_keys = reader_word(reader, address + objects->layout->shared_keys);
	for (int i = 0; address && i < MOST_BASES;
	     i++, address = reader_word(reader, address + TYPE_BASE))
		add_base(objects, address, type);
	if (type->form != FORM_PLAIN)
		type->opaque_size = 0;
	return TAKE(type);
}

const struct type *object_type(struct objects *objects, uint64_t object)
{
	struct type **slot;
	uint64_t header[2];

	if (object % 8 || !reader_copy(objects->reader, object, header, sizeof(header)) ||
	    !header[0])
		return NULL;
	slot = table_find(&objects->types, header[1]);
	if (slot)
		return *slot;
	slot = is_type(objects->reader, header[1]) ? table_insert(&objects->types, header[1])
						   : NULL;
	return slot ? *slot = read_type(objects, header[1]) : NULL;
}

bool type_is_container(const struct type *type)
{
	return type->form >= FORM_LIST && type->form <= FORM_DEQUE;
}

bool type_may_hold(const struct type *type)
{
	return type->flags & FLAG_COLLECTED;
}
