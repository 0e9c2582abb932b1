#include "lang/hotspot/vm.h"

#define MOST_ENTRIES 8192

/* The rows of gHotSpotVMStructs, gHotSpotVMTypes and gHotSpotVMLongConstants. */
struct field_row {
	uint64_t owner, name, type, is_static, offset, address;
};

struct type_row {
	uint64_t name, super, traits[2], size;
};

struct constant_row {
	uint64_t name, value;
};

#define NEEDED(name, names) [VM_##name] = { names, true },
#define OPTIONAL(name, names) [VM_##name] = { names, false },
static const struct {
	const char *names;
	bool needed;
} facts[VM_FACT_COUNT] = { VM_FACTS(NEEDED, OPTIONAL) };

const char *vm_string(const struct vm *vm, uint64_t address)
{
	size_t size = 0;
	const uint8_t *bytes = module_bytes(vm->module, address - vm->bias, &size);

	return bytes && memchr(bytes, 0, MIN(size, 256)) ? (const char *)bytes : "";
}

/* From each name of a fact to its number. */
static int list_names(struct table *sought)
{
	table_init(sought, sizeof(uint8_t), MOST_ENTRIES);
	for (size_t i = 0; i < VM_FACT_COUNT; i++) {
		for (const char *name = facts[i].names; *name; name += *name == ' ') {
			size_t length = strcspn(name, " ");
			uint8_t *fact = table_insert(sought, hash_bytes(0, name, length) | 1);

			if (!fact)
				return -ENOMEM;
			*fact = i;
			name += length;
		}
	}
	return 0;
}

static void note(struct vm *vm, const struct table *sought, const char *owner, const char *name,
		 struct vm_entry entry)
{
	char full[520];
	int length = snprintf(full, sizeof(full), "%s%s%s", owner, *owner ? "::" : "", name);
	const uint8_t *fact = table_find(sought, hash_bytes(0, full, length) | 1);

	if (fact)
		vm->facts[*fact] = entry;
}

static bool read_row(const struct vm *vm, uint64_t table, size_t index, void *row, size_t size)
{
	return table && index < MOST_ENTRIES &&
	       pages_read(vm->pages, table + index * size, row, size) == 0 && *(uint64_t *)row != 0;
}

static uint64_t find_table(const struct vm *vm, const char *name)
{
	struct module_symbol symbol;

	return module_find_symbol(vm->module, name, &symbol) < 0
		       ? 0
		       : pages_read_word(vm->pages, vm->bias + symbol.address);
}

static uint64_t type_key(const char *name)
{
	const char *last = strrchr(name, ' ');

	if (last && (text_starts_with(name, "volatile ") || text_starts_with(name, "const ")))
		name = strchr(name, ' ') + 1;
	return hash_bytes(0, name, strlen(name)) | 1;
}

/* Versions narrow and widen fields, so each is read at the size of its declared type. */
static void read_fields(struct vm *vm, const struct table *sought)
{
	uint64_t types = find_table(vm, "gHotSpotVMTypes");
	uint64_t fields = find_table(vm, "gHotSpotVMStructs");
	struct table widths;
	struct type_row type;
	struct field_row field;

	table_init(&widths, sizeof(uint8_t), MOST_ENTRIES);
	for (size_t i = 0; read_row(vm, types, i, &type, sizeof(type)); i++) {
		const char *name = vm_string(vm, type.name);
		uint8_t *width = table_insert(&widths, type_key(name));

		if (width)
			*width = MAX(1, MIN(type.size, sizeof(uint64_t)));
		note(vm, sought, "", name, (struct vm_entry){ type.size, 1 });
	}
	for (size_t i = 0; read_row(vm, fields, i, &field, sizeof(field)); i++) {
		const uint8_t *width = table_find(&widths, type_key(vm_string(vm, field.type)));

		note(vm, sought, vm_string(vm, field.owner), vm_string(vm, field.name),
		     (struct vm_entry){ (uint32_t)field.is_static ? field.address : field.offset,
					width ? *width : sizeof(uint64_t) });
	}
	table_clear(&widths);
}

static void read_constants(struct vm *vm, const struct table *sought)
{
	uint64_t constants = find_table(vm, "gHotSpotVMLongConstants");
	struct constant_row constant;

	for (size_t i = 0; read_row(vm, constants, i, &constant, sizeof(constant)); i++)
		note(vm, sought, "", vm_string(vm, constant.name),
		     (struct vm_entry){ constant.value, 1 });
}

/* The options that are asked for are sizes, or else small enough for their first byte. */
static void read_options(struct vm *vm, const struct table *sought)
{
	uint64_t flag = vm_variable(vm, VM_FLAGS);

	for (size_t left = MIN(vm_variable(vm, VM_FLAG_COUNT), MOST_ENTRIES); left > 0; left--) {
		const char *name = vm_string(vm, vm_field(vm, flag, VM_FLAG_NAME));
		uint8_t width = text_ends_with(name, "Size")	? 8
				: text_ends_with(name, "Bytes") ? 2
								: 1;

		note(vm, sought, "", name,
		     (struct vm_entry){ vm_field(vm, flag, VM_FLAG_ADDRESS), width });
		flag += vm_fact(vm, VM_FLAG_SIZE);
	}
}

int vm_read_tables(const struct presence *presence, struct pages *pages, struct vm *vm)
{
	CLEARED(table) struct table sought = { 0 };

	*vm = (struct vm){ presence->module,
			   image_address_of(presence->process->image, presence->module, 0), pages };
	vm->has_continuations = module_has_symbol(vm->module, "JVM_RegisterContinuationMethods");
	/* Java 8 numbered its virtual machine apart from itself, and had no modules. */
	if (!module_has_symbol(vm->module, "JVM_DefineModule"))
		return -ENOTSUP;
	if (list_names(&sought) < 0)
		return -ENOMEM;
	read_fields(vm, &sought);
	if (!vm_variable(vm, VM_HEAP))
		return -EAGAIN;
	read_constants(vm, &sought);
	read_options(vm, &sought);
	for (size_t i = 0; i < VM_FACT_COUNT; i++)
		if (facts[i].needed && !vm_has(vm, i))
			return -ENOTSUP;
	if (vm_variable(vm, VM_VERSION) < VM_OLDEST_VERSION)
		return -ENOTSUP;
	vm->version = vm_variable(vm, VM_VERSION);
	return 0;
}

struct vm_text vm_symbol(const struct vm *vm, uint64_t symbol)
{
	struct vm_text name = { "" };
	size_t length = MIN(vm_field(vm, symbol, VM_SYMBOL_LENGTH), sizeof(name.text) - 1);

	if (pages_read(vm->pages, symbol + vm_fact(vm, VM_SYMBOL_TEXT), name.text, length) < 0)
		name.text[0] = 0;
	return name;
}

struct vm_text vm_pool_symbol(const struct vm *vm, uint64_t pool, uint64_t index)
{
	uint64_t slot = pool + vm_fact(vm, VM_POOL_SIZE) + index * sizeof(uint64_t);

	return vm_symbol(vm, pages_read_word(vm->pages, slot) & ~1ULL);
}

/* Up to five digits in base 64, of which a high one says that another follows. Since Java 20 each
 * is stored one higher, so that no byte is 0. */
uint32_t vm_next_number(const struct vm *vm, uint64_t *address)
{
	unsigned unused = vm->version >= 20;
	uint32_t number = 0;

	for (unsigned shift = 0; shift <= 24; shift += 6) {
		uint32_t byte = pages_read_number(vm->pages, (*address)++, 1);

		number += (MAX(byte, unused) - unused) << shift;
		if (byte < 192)
			break;
	}
	return number;
}
