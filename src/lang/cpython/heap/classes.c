#include "lang/cpython/heap/classes.h"

#define MOST_CLASSES 500000
#define MOST_BASES 32
#define MOST_MEMBERS 256
#define LARGEST_INSTANCE MIB

#define MOST_REFERENCES (1U << 22) /* a program's lowest address */
#define IMMORTAL (1U << 31)

#define TYPE_SIZE 32
#define TYPE_ITEM_SIZE 40
#define TYPE_FLAGS 168
#define TYPE_WEAK_LIST_OFFSET 208
#define TYPE_MEMBERS 240
#define TYPE_BASE 256
#define TYPE_DICT_OFFSET 288
#define FLAG_READY (1U << 12)
#define FLAG_IS_METATYPE (1U << 31)
#define MEMBER_OBJECT 6
#define MEMBER_SLOT 16

static const struct {
	const char *name;
	enum form form;
} forms[] = {
	{ "str", FORM_STRING },
	{ "bytes", FORM_BYTES },
	{ "unicode", FORM_UNICODE },
	{ "int", FORM_INTEGER },
	{ "bytearray", FORM_BYTE_ARRAY },
	{ "array.array", FORM_ARRAY },
	{ "numpy.ndarray", FORM_NUMPY_ARRAY },
	{ "list", FORM_LIST },
	{ "tuple", FORM_TUPLE },
	{ "dict", FORM_DICT },
	{ "set", FORM_SET },
	{ "frozenset", FORM_SET },
	{ "collections.deque", FORM_DEQUE },
	{ "type", FORM_TYPE },
	{ "module", FORM_MODULE },
	{ "classobj", FORM_OLD_CLASS },
	{ "instance", FORM_OLD_INSTANCE },
	{ "function", FORM_FUNCTION },
	{ "code", FORM_CODE },
	{ "cell", FORM_CELL },
	{ "frame", FORM_FRAME },
	{ "generator", FORM_GENERATOR },
	{ "async_generator", FORM_GENERATOR },
	{ "coroutine", FORM_COROUTINE },
	{ "BaseException", FORM_EXCEPTION },
	{ "traceback", FORM_TRACEBACK },
	{ "_thread._local", FORM_THREAD_LOCAL },
	{ "thread._local", FORM_THREAD_LOCAL },
	{ "weakref", FORM_WEAK_REFERENCE },
	{ "weakref.ReferenceType", FORM_WEAK_REFERENCE },
	{ "weakproxy", FORM_WEAK_REFERENCE },
	{ "weakref.ProxyType", FORM_WEAK_REFERENCE },
	{ "weakcallableproxy", FORM_WEAK_REFERENCE },
	{ "weakref.CallableProxyType", FORM_WEAK_REFERENCE },
};

void classes_init(struct classes *classes, struct pages *pages, const struct image *image,
		  const struct cpython *python)
{
	size_t count;
	const struct mapping *mappings = image_mappings(image, &count);

	*classes = (struct classes){ pages, image, python, heap_layout_for(python->layout.minor),
				     .collector_header = 16 };
	table_init(&classes->known, sizeof(struct python_class *), MOST_CLASSES);
	for (const struct mapping *mapping = mappings; mapping < mappings + count; mapping++) {
		if (mapping->module != python->module || !mapping->writable)
			continue;
		classes->static_start = classes->static_start ?: mapping->start;
		classes->static_size = mapping->end - classes->static_start;
	}
}

void classes_forget(struct classes *classes)
{
	size_t cursor = 0;

	for (struct python_class **slot; (slot = table_next(&classes->known, &cursor, NULL));) {
		if (*slot)
			free((*slot)->members);
		free(*slot);
	}
	table_clear(&classes->known);
	memset(classes->recent, 0, sizeof(classes->recent));
}

/* Built-in types keep their names and members in the interpreter's file, whose pages a forked
 * worker has not got until it uses them. */
static bool copy_constant(struct classes *classes, uint64_t address, void *buffer, size_t size)
{
	const struct mapping *mapping;
	const uint8_t *bytes;
	size_t left;

	if (pages_read(classes->pages, address, buffer, size) == 0)
		return true;
	mapping = image_mapping_at(classes->image, address);
	bytes = mapping && mapping->module
			? module_bytes(mapping->module, address - mapping->bias, &left)
			: NULL;
	if (bytes && left >= size)
		memcpy(buffer, bytes, size);
	return bytes && left >= size;
}

bool classes_read_name(struct classes *classes, uint64_t address, char *text, size_t size)
{
	for (size_t i = 0; i + 1 < size; i++) {
		if (!copy_constant(classes, address + i, &text[i], 1)) {
			text[0] = '\0';
			return false;
		}
		if (!text[i])
			return true;
	}
	text[size - 1] = '\0';
	return true;
}

bool classes_read_text(struct classes *classes, uint64_t object, char *text, size_t size)
{
	const struct python_class *class = class_of(classes, object);

	text[0] = '\0';
	return class &&
	       class->form == (classes->python->layout.byte_strings ? FORM_BYTES : FORM_STRING) &&
	       cpython_read_string(classes->pages->memory, &classes->python->layout, object, text,
				   size) == 0;
}

static void add_members(struct classes *classes, uint64_t base, struct python_class *class)
{
	uint64_t table = word_at(classes, base + TYPE_MEMBERS);
	struct {
		uint64_t name;
		uint32_t kind;
		uint64_t offset, flags, documentation;
	} member;

	for (int i = 0; table && i < MOST_MEMBERS && class->member_count < MOST_MEMBERS; i++) {
		struct class_member *added;

		if (!copy_constant(classes, table + i * sizeof(member), &member, sizeof(member)) ||
		    !member.name)
			return;
		if ((member.kind != MEMBER_OBJECT && member.kind != MEMBER_SLOT) ||
		    member.offset >= class->size || (int64_t)member.offset == class->dict_offset)
			continue;
		added = ARRAY_APPEND(class->members, class->member_count);
		if (added)
			*added = (struct class_member){ member.name, member.offset };
	}
}

static bool read_class_name(struct classes *classes, uint64_t type, char *name)
{
	return classes_read_name(classes, word_at(classes, type + CPYTHON_TYPE_NAME), name,
				 CLASS_NAME_SIZE);
}

/* A class's name has no dot, and it may be called "list" without being one. */
static void add_base(struct classes *classes, uint64_t base, struct python_class *class)
{
	uint64_t flags = word_at(classes, base + TYPE_FLAGS);
	char name[CLASS_NAME_SIZE];

	add_members(classes, base, class);
	if (!read_class_name(classes, base, name) || (flags & FLAG_HEAP_TYPE && !strchr(name, '.')))
		return;
	for (size_t i = 0; i < COUNT(forms); i++)
		if (strcmp(name, forms[i].name) == 0)
			class->form = forms[i].form;
	if ((flags & FLAG_COLLECTED || class->form == FORM_CODE) && !class->opaque_size)
		class->opaque_size = MIN(word_at(classes, base + TYPE_SIZE), class->size);
}

static bool is_type(const struct classes *classes, uint64_t address)
{
	return address % 8 == 0 &&
	       word_at(classes, word_at(classes, address + CPYTHON_OBJECT_TYPE) + TYPE_FLAGS) &
		       FLAG_IS_METATYPE &&
	       word_at(classes, address + TYPE_FLAGS) & FLAG_READY &&
	       word_at(classes, address + TYPE_SIZE) - 16 < LARGEST_INSTANCE;
}

static struct python_class *read_class(struct classes *classes, uint64_t address)
{
	AUTO(free) struct python_class *class = calloc(1, sizeof(*class));

	if (!class || !read_class_name(classes, address, class->name))
		return NULL;
	class->address = address;
	class->flags = word_at(classes, address + TYPE_FLAGS);
	class->size = word_at(classes, address + TYPE_SIZE) % (2 * LARGEST_INSTANCE);
	class->item_size = word_at(classes, address + TYPE_ITEM_SIZE) % LARGEST_INSTANCE;
	class->dict_offset = (int64_t)word_at(classes, address + TYPE_DICT_OFFSET);
	class->weak_list_offset = (int64_t)word_at(classes, address + TYPE_WEAK_LIST_OFFSET);
	if (class->flags & FLAG_HEAP_TYPE && classes->layout->shared_keys)
		class->shared_keys = word_at(classes, address + classes->layout->shared_keys);
	for (int i = 0; address && i < MOST_BASES;
	     i++, address = word_at(classes, address + TYPE_BASE))
		add_base(classes, address, class);
	if (class->form == FORM_STRING && class->item_size)
		class->form = FORM_BYTES;
	return TAKE(class);
}

struct python_class *classes_learn(struct classes *classes, uint64_t type)
{
	struct python_class **slot = table_find(&classes->known, type);

	if (!slot && is_type(classes, type) && (slot = table_insert(&classes->known, type)))
		*slot = read_class(classes, type);
	if (!slot || !*slot)
		return NULL;
	return classes->recent[type / 16 % COUNT(classes->recent)] = *slot;
}

/* A C struct that starts with two types has a pointer where an object has its count. */
struct python_class *class_of_guess(struct classes *classes, uint64_t word)
{
	struct python_class *class;
	uint32_t count;

	if (word < PAGE_BYTES || word - classes->static_start < classes->static_size)
		return NULL;
	class = class_of(classes, word);
	count = class ? (uint32_t)word_at(classes, word) : 0;
	if (count >= IMMORTAL)
		return class->form == FORM_STRING ? class : NULL;
	return count < MOST_REFERENCES ? class : NULL;
}
