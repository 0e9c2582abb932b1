#include "lang/hotspot/fields.h"

#define MOST_SUPERS 64
#define MOST_FIELDS 65536
#define ACCESS_STATIC 8
#define ARRAY_DATA 4 /* after the length, in the JVM's arrays of bytes and shorts */
/* Flags that each add a number to a packed field: its initial value, generic type and padding. */
#define FLAGS_WITH_NUMBERS 0x15

static const char *primitive_name(char letter)
{
	static const char letters[] = "BCDFIJSZ";
	static const char *const names[] = { "byte", "char", "double", "float",
					     "int",  "long", "short",  "boolean" };
	const char *found = letter ? strchr(letters, letter) : NULL;

	return found ? names[found - letters] : "";
}

struct vm_text class_name(const struct vm *vm, uint64_t class)
{
	struct vm_text symbol = vm_symbol(vm, vm_field(vm, class, VM_CLASS_NAME)), name;
	size_t dimensions = strspn(symbol.text, "["), length;
	char *element = symbol.text + dimensions, *lambda = strstr(element, "$$Lambda");

	element[strcspn(element, ";+")] = 0;
	if (lambda)
		lambda[strlen("$$Lambda")] = 0;
	for (char *slash = element; (slash = strchr(slash, '/'));)
		*slash = text_starts_with(slash, "/0x") ? 0 : '.';
	snprintf(name.text, sizeof(name.text), "%s",
		 dimensions == 0   ? element
		 : *element == 'L' ? element + 1
				   : primitive_name(*element));
	for (length = strlen(name.text); dimensions-- > 0 && length + 2 < sizeof(name.text);
	     length += 2)
		memcpy(name.text + length, "[]", 3);
	return name;
}

const char *class_simple_name(const char *name)
{
	const char *dot = strrchr(name, '.');

	return dot ? dot + 1 : name;
}

/* The fields that one class declares, in turn. */
struct cursor {
	uint64_t at;
	uint32_t left;
	uint32_t name, offset, access;
};

/* Until Java 20 a field is six shorts, and then a run of compressed numbers. */
static struct cursor first_field(const struct vm *vm, uint64_t class)
{
	struct cursor cursor = { vm_field(vm, class, VM_CLASS_FIELDS) + ARRAY_DATA };

	if (vm_has(vm, VM_CLASS_FIELD_COUNT)) {
		cursor.left = vm_field(vm, class, VM_CLASS_FIELD_COUNT);
	} else {
		cursor.left = vm_next_number(vm, &cursor.at);
		vm_next_number(vm, &cursor.at); /* the count of those that the JVM adds */
	}
	cursor.left %= MOST_FIELDS;
	return cursor;
}

static bool next_field(const struct vm *vm, struct cursor *cursor)
{
	uint16_t shorts[6];

	if (cursor->left-- == 0 || pages_read(vm->pages, cursor->at, shorts, 1) < 0)
		return false;
	if (vm_has(vm, VM_CLASS_FIELD_COUNT)) {
		if (pages_read(vm->pages, cursor->at, shorts, sizeof(shorts)) < 0)
			return false;
		*cursor =
			(struct cursor){ cursor->at + sizeof(shorts), cursor->left, shorts[1],
					 ((uint32_t)shorts[5] << 16 | shorts[4]) >> 2, shorts[0] };
		return true;
	}
	cursor->name = vm_next_number(vm, &cursor->at);
	vm_next_number(vm, &cursor->at); /* its signature */
	cursor->offset = vm_next_number(vm, &cursor->at);
	cursor->access = vm_next_number(vm, &cursor->at);
	for (uint32_t flags = vm_next_number(vm, &cursor->at) & FLAGS_WITH_NUMBERS; flags;
	     flags &= flags - 1)
		vm_next_number(vm, &cursor->at);
	return true;
}

/* Finds a field by whichever of its name and offset is set, and sets the other. */
static void search(const struct vm *vm, uint64_t class, bool is_static, struct vm_text *name,
		   uint32_t *offset)
{
	for (int depth = 0; class && depth < (is_static ? 1 : MOST_SUPERS); depth++) {
		uint64_t pool = vm_field(vm, class, VM_CLASS_POOL);

		for (struct cursor field = first_field(vm, class); next_field(vm, &field);) {
			struct vm_text found;

			if (!!(field.access & ACCESS_STATIC) != is_static ||
			    (*offset && field.offset != *offset))
				continue;
			found = vm_pool_symbol(vm, pool, field.name);
			if (*offset || strcmp(found.text, name->text) == 0) {
				*name = found;
				*offset = field.offset;
				return;
			}
		}
		class = vm_field(vm, class, VM_CLASS_SUPER);
	}
}

uint32_t class_find_field(const struct vm *vm, uint64_t class, bool is_static, const char *name)
{
	struct vm_text sought;
	uint32_t offset = 0;

	snprintf(sought.text, sizeof(sought.text), "%s", name);
	search(vm, class, is_static, &sought, &offset);
	return offset;
}

struct vm_text class_field_name(const struct vm *vm, uint64_t class, bool is_static,
				uint32_t offset)
{
	struct vm_text name = { "" };

	if (offset)
		search(vm, class, is_static, &name, &offset);
	return name;
}
