#include "lang/go/types.h"

#include "base/go_names.h"

#include <dwarf.h>
#include <string.h>

#define MOST_TYPES (1U << 19)
#define MOST_MEMBERS 4096
#define MOST_NESTING 32
#define LARGEST_TABULATED (2 * KIB)
#define LARGEST_PART_OFFSET (4 * KIB)
#define LARGEST_SIZE_CLASS (32 * KIB)
#define MAP_STORAGE "(map storage)"

enum { KIND_CHANNEL = 18, KIND_FUNCTION, KIND_INTERFACE, KIND_MAP, KIND_SLICE = 23, KIND_STRING };
enum key { KEY_ENTRY, KEY_MANY, KEY_BUFFER, KEY_PART, KEY_SIZED, KEY_CLOSURE, KEY_MADE };

/* The first row whose prefix a type's name has, says how it is shown. */
static const struct role {
	const char *prefix;
	unsigned traits;
	bool hides_fields;
	bool comes_in_runs; /* a pointer to one is to the first of many */
} roles[] = {
	{ "bucket<", HEAP_INTERNAL, true, true },
	{ "noalg.map.group[", HEAP_INTERNAL, true, true },
	{ "*table<", HEAP_INTERNAL, true, true },
	{ "table<", HEAP_INTERNAL, true },
	{ "groupReference<", HEAP_INTERNAL, true },
	{ "runtime.mapextra", HEAP_INTERNAL, true },
	{ "runtime.bmap", HEAP_INTERNAL, true },
	{ "*runtime.bmap", HEAP_INTERNAL, true },
	{ "[]*runtime.bmap", HEAP_INTERNAL, true },
	{ "noalg.struct { key ", 0, true },
	{ "sync/atomic.", 0, true },
	{ "sync.Pool", 0, true },
	{ "runtime.timerWhen", 0, true },
	{ "runtime.time" },
	{ "*runtime.timer" },
	{ "runtime.", HEAP_RUNTIME },
	{ "*runtime.", HEAP_RUNTIME },
	{ "sudog<", HEAP_RUNTIME },
	{ "" },
};

static const struct role *role_of(const char *name)
{
	const struct role *role = roles;

	while (!text_starts_with(name, role->prefix))
		role++;
	return role;
}

static uint64_t key_of(enum key key, uint64_t number)
{
	return (number << 3 | key) + 1;
}

static uint32_t find(const struct go_types *types, uint64_t key)
{
	const uint32_t *known = table_find(&types->known, key);

	return known ? *known : 0;
}

/* Takes the type's name. */
static uint32_t add(struct go_types *types, uint64_t key, struct go_type wanted)
{
	uint32_t *known = wanted.name ? table_insert(&types->known, key) : NULL;
	struct go_type *type = known ? ARRAY_APPEND(types->items, types->count) : NULL;

	if (!type) {
		free(wanted.name);
		return GO_UNTYPED;
	}
	*type = wanted;
	return *known = (uint32_t)types->count - 1;
}

static char *short_name(const char *before, const char *text, const char *after)
{
	struct heap_name name = { "" };

	go_name_append(&name, text);
	return text_format("%s%s%s", before, name.text, after);
}

int go_types_init(struct go_types *types, struct module *module)
{
	static const struct go_type fixed[GO_FIXED_TYPES] = {
		[GO_TEXT] = { "string", GO_MANY, .element = GO_UNTYPED },
		[GO_GOROUTINE] = { "goroutine" },
		[GO_POOL] = { "sync.Pool", GO_POINTER, .size = 8, .element = GO_POOLED },
		[GO_UNSAFE] = { "unsafe.Pointer", GO_RAW_POINTER, .size = 8,
				.element = GO_UNTYPED },
		[GO_POOLED] = { "(sync.Pool storage)", GO_OPAQUE, HEAP_RUNTIME },
	};
	int result = go_index_build(&types->index, module);

	table_init(&types->known, sizeof(uint32_t), MOST_TYPES);
	for (size_t i = 0; result == 0 && i < COUNT(fixed); i++) {
		struct go_type type = fixed[i];

		type.name = strdup(type.name ?: "");
		add(types, key_of(KEY_MADE, i), type);
	}
	if (result == 0 && types->count < COUNT(fixed))
		result = -ENOMEM;
	if (result < 0)
		go_types_clear(types);
	return result;
}

void go_types_clear(struct go_types *types)
{
	for (size_t i = 0; i < types->count; i++) {
		struct go_type *type = &types->items[i];

		for (size_t j = 0; j < type->member_count; j++)
			free(type->members[j].name);
		free(type->members);
		free(type->words);
		free(type->name);
	}
	free(types->items);
	table_clear(&types->known);
	go_index_clear(&types->index);
	*types = (struct go_types){ 0 };
}

static const char *name_at(struct go_types *types, Dwarf_Off offset)
{
	Dwarf_Die entry;

	return (go_index_entry(&types->index, offset, &entry) ? dwarf_diename(&entry) : NULL) ?: "";
}

/* Maps, channels and interfaces are typedefs with a kind. */
static bool skip_typedefs(struct go_types *types, Dwarf_Off offset, Dwarf_Die *entry)
{
	for (int i = 0; i < MOST_NESTING && go_index_entry(&types->index, offset, entry); i++) {
		if (dwarf_tag(entry) != DW_TAG_typedef || go_entry_number(entry, GO_AT_KIND))
			return true;
		offset = go_entry_link(entry, DW_AT_type);
	}
	return false;
}

static void classify(struct go_types *types, Dwarf_Die *entry, struct go_type *type)
{
	uint64_t kind = go_entry_number(entry, GO_AT_KIND);
	int tag = dwarf_tag(entry);

	type->size = go_entry_number(entry, DW_AT_byte_size);
	type->form = GO_SCALAR;
	if (kind == KIND_INTERFACE) {
		type->size = 16;
		type->form = strstr(name_at(types, go_entry_link(entry, DW_AT_type)), "eface")
				     ? GO_ANY
				     : GO_INTERFACE;
	} else if (kind == KIND_SLICE || kind == KIND_STRING) {
		type->form = GO_POINTER;
	} else if (tag == DW_TAG_pointer_type || tag == DW_TAG_typedef || kind == KIND_FUNCTION) {
		type->size = 8;
		type->form = GO_POINTER;
	} else if (tag == DW_TAG_structure_type || tag == DW_TAG_array_type) {
		type->form = tag == DW_TAG_array_type ? GO_ARRAY : GO_STRUCT;
	}
}

static uint32_t read_entry(struct go_types *types, Dwarf_Off offset)
{
	struct go_type type = { .element = GO_UNTYPED };
	const struct role *role;
	const char *name;
	Dwarf_Die entry;

	if (!skip_typedefs(types, offset, &entry))
		return GO_UNTYPED;
	type.unread = dwarf_dieoffset(&entry);
	if (find(types, key_of(KEY_ENTRY, type.unread)))
		return find(types, key_of(KEY_ENTRY, type.unread));
	name = dwarf_diename(&entry) ?: "?";
	role = role_of(name);
	classify(types, &entry, &type);
	type.traits = role->traits;
	type.hides_fields = role->hides_fields;
	type.name = short_name("", role->traits == HEAP_INTERNAL ? MAP_STORAGE : name, "");
	return add(types, key_of(KEY_ENTRY, type.unread), type);
}

/* A typedef is remembered too, so that a known type needs no DWARF. */
uint32_t go_type_of(struct go_types *types, Dwarf_Off offset)
{
	uint32_t type = find(types, key_of(KEY_ENTRY, offset)), *known;

	if (type)
		return type;
	type = read_entry(types, offset);
	known = table_insert(&types->known, key_of(KEY_ENTRY, offset));
	if (known)
		*known = type;
	return type;
}

static uint32_t many_of(struct go_types *types, enum key key, uint32_t element)
{
	const struct go_type *one = &types->items[element];
	unsigned traits = key == KEY_BUFFER ? HEAP_INTERNAL : one->traits;

	if (one->size == 0)
		return GO_UNTYPED;
	return find(types, key_of(key, element))
		       ?: add(types, key_of(key, element),
			      (struct go_type){
				      text_format("%s%s", one->traits == HEAP_INTERNAL ? "" : "[]",
						  one->name),
				      GO_MANY, traits, .element = element });
}

uint32_t go_type_many(struct go_types *types, uint32_t element)
{
	return many_of(types, KEY_MANY, element);
}

uint32_t go_type_part(struct go_types *types, uint32_t element, uint64_t offset)
{
	const struct go_type *one = &types->items[element];
	uint64_t key = key_of(KEY_PART, offset << 32 | element);

	if (one->size == 0 || offset % 8 != 0 || offset > LARGEST_PART_OFFSET)
		return GO_UNTYPED;
	return find(types, key)
		       ?: add(types, key,
			      (struct go_type){ text_format("struct with a %s in it", one->name),
						GO_PART, one->traits, .offset = offset,
						.element = element });
}

uint32_t go_type_sized(struct go_types *types, uint64_t size, bool is_inner)
{
	bool is_large = size > LARGEST_SIZE_CLASS;
	uint64_t key = key_of(KEY_SIZED, (is_large ? 0 : size) + is_inner);

	/* A growing slice is ever larger, and must keep its name from one census to the next. */
	return find(types, key)
		       ?: add(types, key,
			      (struct go_type){
				      is_large ? strdup("block of over 32 KiB")
					       : text_format("block of %s",
							     format_bytes((double)size).text),
				      GO_OPAQUE, is_inner ? HEAP_INTERNAL : 0 });
}

static void add_member(struct go_types *types, uint32_t type, Dwarf_Die *entry, uint64_t offset,
		       uint32_t member_type)
{
	struct go_type *owner = &types->items[type];
	const char *name = dwarf_diename(entry) ?: "";
	struct go_member *member;

	if (owner->member_count < MOST_MEMBERS &&
	    (member = ARRAY_APPEND(owner->members, owner->member_count)))
		*member =
			(struct go_member){ strdup(name + (name[0] == '&')), offset, member_type };
}

/* Go says what a closure captured from 1.23 on. */
uint32_t go_type_closure(struct go_types *types, const struct module_symbol *function)
{
	uint64_t key = key_of(KEY_CLOSURE, function->address);
	uint32_t type = find(types, key);
	Dwarf_Die entry;

	if (type)
		return type;
	type = add(types, key,
		   (struct go_type){ short_name("func ", function->name, ""), GO_STRUCT });
	if (type == GO_UNTYPED || !go_index_function(&types->index, function->address, &entry))
		return type;
	for (int end = dwarf_child(&entry, &entry); !end; end = dwarf_siblingof(&entry, &entry)) {
		uint64_t offset = go_entry_number(&entry, GO_AT_CLOSURE_OFFSET);
		uint32_t captured;

		if (offset == 0)
			continue;
		captured = go_type_of(types, go_entry_link(&entry, DW_AT_type));
		add_member(types, type, &entry, offset, captured);
		types->items[type].size =
			MAX(types->items[type].size, offset + types->items[captured].size);
	}
	return type;
}

static uint32_t made_pointer(struct go_types *types, enum go_form form, uint32_t element)
{
	uint64_t key = key_of(KEY_MADE, (uint64_t)form << 32 | element);

	return find(types, key)
		       ?: add(types, key, (struct go_type){ strdup(""), form, 0, 8, 0, element });
}

/* The header that a map or a channel points to takes the name that a programmer knows. */
static uint32_t read_header(struct go_types *types, Dwarf_Die *entry, bool is_map)
{
	Dwarf_Off carried = go_entry_link(entry, GO_AT_ELEMENT);
	AUTO(free)
	char *name =
		is_map ? text_format("map[%s]%s", name_at(types, go_entry_link(entry, GO_AT_KEY)),
				     name_at(types, carried))
		       : text_format("chan %s", name_at(types, carried));
	uint32_t header, element = is_map ? 0 : go_type_of(types, carried);
	Dwarf_Die pointer;
	char *shortened;

	if (!name || !skip_typedefs(types, go_entry_link(entry, DW_AT_type), &pointer))
		return GO_UNTYPED;
	header = go_type_of(types, go_entry_link(&pointer, DW_AT_type));
	if (header == GO_UNTYPED || !(shortened = short_name("", name, "")))
		return header;
	free(TAKE_AND_SET(types->items[header].name, shortened));
	types->items[header].carried = element;
	types->items[header].hides_fields = true;
	return header;
}

static uint32_t read_target(struct go_types *types, Dwarf_Die *entry)
{
	uint64_t kind = go_entry_number(entry, GO_AT_KIND);
	Dwarf_Off target = go_entry_link(entry, DW_AT_type);

	if (kind == KIND_STRING)
		return GO_TEXT;
	if (kind == KIND_SLICE)
		return go_type_many(types, go_type_of(types, go_entry_link(entry, GO_AT_ELEMENT)));
	if (kind == KIND_MAP || kind == KIND_CHANNEL)
		return read_header(types, entry, kind == KIND_MAP);
	/* Generic code has one shape for all pointers. */
	if (kind == KIND_FUNCTION || text_starts_with(dwarf_diename(entry) ?: "", "go.shape.*"))
		return GO_UNTYPED;
	if (role_of(name_at(types, target))->comes_in_runs)
		return go_type_many(types, go_type_of(types, target));
	return go_type_of(types, target);
}

static void read_members(struct go_types *types, uint32_t type, Dwarf_Die *entry)
{
	const char *owner = dwarf_diename(entry) ?: "";
	bool is_atomic = strstr(owner, "atomic.Pointer[") && !strchr("[*", owner[0]);
	/* Go's own untyped pointers are to things that have a type elsewhere. */
	bool is_programs = !types->items[type].traits && !types->items[type].hides_fields &&
			   !text_matches(owner, "reflect.*|runtime.*|internal/*|sync.*|*<*");
	uint32_t carried = types->items[type].carried, pointer = 0;
	Dwarf_Die child, array;

	for (int end = dwarf_child(entry, &child); !end; end = dwarf_siblingof(&child, &child)) {
		const char *name = dwarf_diename(&child) ?: "";
		Dwarf_Off declared = go_entry_link(&child, DW_AT_type);
		uint32_t member = go_type_of(types, declared);

		/* atomic.Pointer[T] mentions *T only in an empty array. */
		if (is_atomic && types->items[member].form == GO_ARRAY &&
		    skip_typedefs(types, declared, &array))
			pointer = go_type_of(types, go_entry_link(&array, DW_AT_type));
		if (is_programs && strcmp(types->items[member].name, "unsafe.Pointer") == 0)
			member = GO_UNSAFE;
		if (pointer && strcmp(name, "v") == 0)
			member = pointer;
		if (strcmp(owner, "sync.Pool") == 0 &&
		    (strcmp(name, "local") == 0 || strcmp(name, "victim") == 0))
			member = GO_POOL;
		if (carried && strcmp(name, "buf") == 0)
			member = made_pointer(types, GO_POINTER,
					      many_of(types, KEY_BUFFER, carried));
		if (text_starts_with(owner, "map<") && strcmp(name, "dirPtr") == 0 &&
		    skip_typedefs(types, declared, &array))
			member = made_pointer(types, GO_DIRECTORY, read_target(types, &array));
		if (types->items[member].size > 0)
			add_member(types, type, &child,
				   go_entry_number(&child, DW_AT_data_member_location), member);
	}
}

static const struct go_type *read_type(struct go_types *types, uint32_t type)
{
	enum go_form form = types->items[type].form;
	uint32_t element = types->items[type].element;
	Dwarf_Die entry;

	if (!go_index_entry(&types->index, TAKE_AND_SET(types->items[type].unread, 0), &entry))
		return &types->items[type];
	if (form == GO_STRUCT)
		read_members(types, type, &entry);
	else if (form == GO_ARRAY)
		element = go_type_of(types, go_entry_link(&entry, DW_AT_type));
	else if (form == GO_POINTER)
		element = read_target(types, &entry);
	types->items[type].element = element;
	return &types->items[type];
}

static const struct go_member *member_at(const struct go_types *types, const struct go_type *type,
					 uint64_t offset)
{
	for (size_t i = 0; i < type->member_count; i++)
		if (offset - type->members[i].offset < types->items[type->members[i].type].size)
			return &type->members[i];
	return NULL;
}

static enum go_form form_at(const struct go_type *type, uint64_t offset)
{
	if (type->form == GO_ANY || type->form == GO_INTERFACE)
		return offset == 8 ? type->form : GO_OPAQUE;
	if (type->form == GO_OPAQUE || type->form >= GO_STRUCT)
		return GO_OPAQUE;
	return offset == 0 ? type->form : GO_SCALAR; /* a length or a capacity */
}

/* Goes down through fields and arrays, and spells the way if `name` is given. */
static struct go_word descend(struct go_types *types, uint32_t number, uint64_t offset,
			      struct heap_name *name)
{
	struct go_word word = { GO_UNTYPED };
	uint64_t first = 0;

	for (int depth = 0; depth < MOST_NESTING; depth++) {
		const struct go_type *type = read_type(types, number);
		const struct go_member *member = member_at(types, type, offset);
		uint64_t stride = types->items[type->element].size;

		if (member) {
			word.is_named |= !type->hides_fields;
			if (name && !type->hides_fields) {
				go_name_append(name, ".");
				go_name_append(name, member->name ?: "");
			}
			first += member->offset;
			offset -= member->offset;
			number = member->type;
		} else if (type->form == GO_ARRAY && stride > 0) {
			if (name)
				go_name_append(name, "[…]");
			offset %= stride;
			number = type->element;
		} else {
			word.form = form_at(type, offset);
			if (word.form == GO_POINTER || word.form == GO_DIRECTORY)
				word.target = type->element;
			word.slot = (uint32_t)((first + offset) / 8);
			break;
		}
	}
	return word;
}

struct go_word go_type_find_word(struct go_types *types, uint32_t type, uint64_t offset)
{
	uint64_t size = types->items[type].size;
	struct go_word *words;

	if (offset >= size)
		return (struct go_word){ GO_UNTYPED };
	if (size > LARGEST_TABULATED || !(words = calloc(size / 8 + 1, sizeof(*words))))
		return descend(types, type, offset, NULL);
	for (uint64_t at = 0; at < size; at += 8)
		words[at / 8] = descend(types, type, at, NULL);
	types->items[type].words = words;
	return words[offset / 8];
}

uint64_t go_type_numbers(struct go_types *types, uint32_t type)
{
	bool is_many = types->items[type].form == GO_MANY;
	uint32_t element = is_many ? types->items[type].element : type;
	uint64_t size = types->items[element].size, numbers = 0;

	if (types->items[type].knows_numbers)
		return types->items[type].numbers;
	for (uint64_t i = 0; size > 0 && i < 64; i++)
		if (go_type_word(types, element, is_many ? 8 * i % size : 8 * i).form == GO_SCALAR)
			numbers |= 1ULL << i;
	types->items[type].knows_numbers = true;
	return types->items[type].numbers = numbers;
}

uint32_t go_type_group(struct go_types *types, uint32_t directory)
{
	uint32_t table = go_type_word(types, types->items[directory].element, 0).target;
	uint64_t offset = 0;

	return go_type_word(types, go_type_field(types, table, "groups", &offset), 0).target;
}

uint32_t go_type_field(struct go_types *types, uint32_t number, const char *name, uint64_t *offset)
{
	const struct go_type *type = read_type(types, number);

	for (size_t i = 0; i < type->member_count; i++) {
		if (strcmp(type->members[i].name ?: "", name) == 0) {
			*offset += type->members[i].offset;
			return type->members[i].type;
		}
	}
	return GO_UNTYPED;
}

void go_type_path(struct go_types *types, uint32_t number, uint32_t slot, struct heap_name *name)
{
	const struct go_type *type = &types->items[number];
	bool is_map = type->traits == HEAP_INTERNAL && types->items[type->element].hides_fields;

	/* A map's storage has an array of its own. */
	if (type->form == GO_MANY && !is_map)
		go_name_append(name, "[…]");
	if (type->form == GO_MANY || type->form == GO_PART)
		number = type->element;
	descend(types, number, 8ULL * slot, name);
}

void go_name_append(struct heap_name *name, const char *text)
{
	size_t length = strlen(name->text);

	go_shorten(text, name->text + length, sizeof(name->text) - length);
}
