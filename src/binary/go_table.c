/* The layouts are those of pcHeader, _func, inlinedCall and moduledata in Go's runtime package. */
#include "binary/go_table.h"

#include <string.h>

#define MAX_FUNCTIONS (4 * 1024 * 1024)
#define MAX_VALUE_BYTES MIB
#define MAX_SEARCHED_BYTES (256 * MIB)
#define INLINE_INDEX_TABLE 2
#define INLINE_TREE_DATA 3
#define MODULE_TEXT_WORD 22

/* A function's record is its entry, then these 32-bit fields. */
enum field {
	FIELD_NAME,
	FIELD_FRAME_SIZES = 3,
	FIELD_FILES,
	FIELD_LINES,
	FIELD_TABLE_COUNT,
	FIELD_UNIT,
};

static const struct go_layout {
	uint32_t magic;
	uint8_t entry_size;   /* 4 for an offset from the text, 8 for an address */
	uint8_t first_offset; /* the header's word that locates the names */
	uint8_t record_size;  /* before its lists of tables and data */
	uint8_t call_size;    /* of an inlined call; 0 where those are not read */
	uint8_t call_name, call_parent;
} layouts[] = {
	{ 0xfffffffa, 8, 3, 44 },	      /* Go 1.16 */
	{ 0xfffffff0, 4, 4, 40, 20, 12, 16 }, /* Go 1.18 */
	{ 0xfffffff1, 4, 4, 44, 16, 4, 8 },   /* Go 1.20 */
};

static uint64_t word(struct span span, uint64_t index)
{
	return span_number(span, 8 * index, 8);
}

static uint64_t entry_of(const struct go_table *table, uint64_t index)
{
	size_t size = table->layout->entry_size;

	return (size == 4 ? table->text : 0) +
	       span_number(table->functions, 2 * index * size, size);
}

int go_table_parse(struct go_table *table, struct span bytes, uint64_t text)
{
	struct go_table parsed = { .text = word(bytes, 3) ?: text,
				   .function_count = word(bytes, 1),
				   .quantum = span_number(bytes, 6, 1) };
	struct span *parts[] = { &parsed.names, &parsed.units, &parsed.files, &parsed.values,
				 &parsed.functions };
	uint64_t previous = 0;

	for (size_t i = 0; i < COUNT(layouts); i++)
		if (span_number(bytes, 0, 6) == layouts[i].magic)
			parsed.layout = &layouts[i];
	if (!parsed.layout || span_number(bytes, 7, 1) != 8 ||
	    (parsed.quantum != 1 && parsed.quantum != 4) || parsed.function_count == 0 ||
	    parsed.function_count > MAX_FUNCTIONS)
		return -EINVAL;
	for (size_t i = 0; i < COUNT(parts); i++) {
		uint64_t offset = word(bytes, parsed.layout->first_offset + i);

		if (offset <= previous)
			return -EINVAL;
		*parts[i] = span_from(bytes, offset);
		previous = offset;
	}
	if (parsed.functions.size < (2 * parsed.function_count + 1) * parsed.layout->entry_size)
		return -EINVAL;
	*table = parsed;
	return 0;
}

/* The word at `address` as the loader leaves it, less the bias. Some linkers store it only in the
 * relocation. */
static uint64_t relocated_word(const struct object *object, uint64_t address)
{
	uint64_t value = word(object_bytes_at(object, address), 0);
	struct span relocations = object_section_contents(object, ".rela.dyn");

	if (relocations.size == 0)
		relocations = object_section_contents(object, ".rela");
	for (size_t i = 0; value == 0 && i < MIN(relocations.size, MAX_SEARCHED_BYTES) / 8; i += 3)
		if (word(relocations, i) == address)
			value = word(relocations, i + 2);
	return value;
}

/* The address of the runtime's moduledata, or 0. It starts with the table's address and a slice of
 * the names, and the slices' lengths need no relocation. */
static uint64_t find_module_data(const struct go_table *table, const struct object *object,
				 uint64_t address)
{
	uint64_t functions = table->function_count + 1;

	for (size_t i = 0; i < object->segment_count; i++) {
		const Elf64_Phdr *segment = &object->segments[i];
		uint64_t start = (segment->p_vaddr + 7) & ~7ULL;
		struct span data = span_part(object_bytes_at(object, start), 0, MAX_SEARCHED_BYTES);

		for (size_t at = 0, tries = 0; (segment->p_flags & PF_W) && at < data.size / 8;
		     at++)
			if (word(data, at + 17) == functions && word(data, at + 18) == functions &&
			    tries++ < 8 && relocated_word(object, start + 8 * at) == address)
				return start + 8 * at;
	}
	return 0;
}

static uint64_t field(const struct go_table *table, const struct go_function *function,
		      enum field which)
{
	return span_number(function->record, table->layout->entry_size + 4 * which, 4);
}

static int function_numbered(const struct go_table *table, uint64_t index,
			     struct go_function *function)
{
	size_t size = table->layout->entry_size;
	uint64_t entry = entry_of(table, index);
	struct go_function found = {
		.symbol = { NULL, entry, entry_of(table, index + 1) - entry, true },
		.record = span_from(table->functions,
				    span_number(table->functions, (2 * index + 1) * size, size)),
	};

	found.symbol.name = span_text(table->names, field(table, &found, FIELD_NAME));
	if (!found.symbol.name || found.record.size < table->layout->record_size)
		return -ENOENT;
	*function = found;
	return 0;
}

static uint32_t next_number(struct span *bytes)
{
	uint32_t number = 0;

	for (unsigned shift = 0; shift < 35 && bytes->size > 0; shift += 7) {
		uint8_t byte = bytes->bytes[0];

		*bytes = span_from(*bytes, 1);
		number |= (uint32_t)(byte & 0x7f) << shift;
		if (!(byte & 0x80))
			break;
	}
	return number;
}

/* A table of values is pairs of steps, in the value and the address. -1 where it has none. */
static int32_t value_at(const struct go_table *table, const struct go_function *function,
			uint64_t offset, uint64_t address)
{
	struct span steps = span_part(table->values, offset, offset ? MAX_VALUE_BYTES : 0);
	uint64_t end = function->symbol.address;
	uint32_t value = UINT32_MAX;

	for (bool first = true; steps.size > 0; first = false) {
		uint32_t step = next_number(&steps);

		if (step == 0 && !first)
			break;
		value += -(step & 1) ^ (step >> 1);
		end += next_number(&steps) * table->quantum;
		if (address < end)
			return (int32_t)value;
	}
	return -1;
}

int go_frame_size(const struct go_table *table, const struct go_function *function,
		  uint64_t address)
{
	int32_t size =
		value_at(table, function, field(table, function, FIELD_FRAME_SIZES), address);

	return size < 0 || size > (int32_t)GIB ? -ENOENT : size;
}

int go_function_at(const struct go_table *table, uint64_t address, struct go_function *function)
{
	uint64_t low = 0, high = table->function_count;

	if (!table->layout || address < entry_of(table, 0) || address >= entry_of(table, high))
		return -ENOENT;
	while (high - low > 1) {
		uint64_t middle = low + (high - low) / 2;

		if (entry_of(table, middle) <= address)
			low = middle;
		else
			high = middle;
	}
	/* C code can lie between two Go functions; the first one's tables stop short of it. */
	if (function_numbered(table, low, function) < 0 ||
	    go_frame_size(table, function, address) < 0)
		return -ENOENT;
	return 0;
}

int go_function_named(const struct go_table *table, const char *name, struct go_function *function)
{
	for (uint64_t index = 0; index < table->function_count; index++) {
		struct go_function found;

		if (function_numbered(table, index, &found) == 0 &&
		    strcmp(found.symbol.name, name) == 0) {
			*function = found;
			return 0;
		}
	}
	return -ENOENT;
}

int32_t go_function_value(const struct go_table *table, const struct go_function *function,
			  unsigned number, uint64_t address)
{
	uint64_t offset = span_number(function->record, table->layout->record_size + 4 * number, 4);

	return number < field(table, function, FIELD_TABLE_COUNT)
		       ? value_at(table, function, offset, address)
		       : -1;
}

struct span go_function_data(const struct go_table *table, const struct go_function *function,
			     unsigned number)
{
	uint64_t lists = table->layout->record_size;
	uint64_t at = lists + 4 * (field(table, function, FIELD_TABLE_COUNT) + number);

	if (number >= span_number(function->record, lists - 1, 1))
		return (struct span){ 0 };
	return span_from(table->function_data, span_number(function->record, at, 4));
}

static struct span inlined_call_at(const struct go_table *table, const struct go_function *function,
				   uint64_t address)
{
	int32_t index = go_function_value(table, function, INLINE_INDEX_TABLE, address);
	uint64_t size = table->layout->call_size;

	return span_part(go_function_data(table, function, INLINE_TREE_DATA),
			 (uint64_t)index * size, index < 0 ? 0 : size);
}

static struct place place_at(const struct go_table *table, const struct go_function *function,
			     uint64_t address)
{
	int32_t file = value_at(table, function, field(table, function, FIELD_FILES), address);
	int32_t line = value_at(table, function, field(table, function, FIELD_LINES), address);
	uint64_t slot = field(table, function, FIELD_UNIT) + (uint64_t)file;

	if (file < 0 || line < 0)
		return (struct place){ 0 };
	return (struct place){ NULL,
			       span_text(table->files, span_number(table->units, 4 * slot, 4)),
			       (unsigned)line };
}

void go_places(const struct go_table *table, const struct go_function *function, uint64_t address,
	       struct places *places)
{
	for (places->count = 0;;) {
		struct span call = inlined_call_at(table, function, address);
		struct place *place = &places->items[places->count++];

		*place = place_at(table, function, address);
		place->function = function->symbol.name;
		if (call.size == 0 || places->count == COUNT(places->items))
			return;
		place->function =
			span_text(table->names, span_number(call, table->layout->call_name, 4));
		address =
			function->symbol.address + span_number(call, table->layout->call_parent, 4);
	}
}

/* Whether a sample of inlined calls make sense with `function_data` as it is. */
static bool inlined_calls_are_sound(const struct go_table *table)
{
	unsigned seen = 0;

	for (uint64_t index = 0; index < MIN(table->function_count, 512) && seen < 16; index++) {
		struct go_function function;
		struct span call;
		uint64_t name;

		if (function_numbered(table, index, &function) < 0)
			return false;
		call = inlined_call_at(table, &function,
				       function.symbol.address + function.symbol.size / 2);
		if (call.size == 0)
			continue;
		name = span_number(call, table->layout->call_name, 4);
		if (!span_text(table->names, name) || name == 0 ||
		    span_number(table->names, name - 1, 1) != 0 ||
		    span_number(call, table->layout->call_parent, 4) >= function.symbol.size)
			return false;
		seen++;
	}
	return seen > 0;
}

/* Where moduledata keeps this address changes between versions that share a table layout. */
static void find_function_data(struct go_table *table, const struct object *object,
			       uint64_t module_data)
{
	for (uint64_t index = 36; index < 48; index++) {
		table->function_data =
			object_bytes_at(object, relocated_word(object, module_data + 8 * index));
		if (inlined_calls_are_sound(table))
			return;
	}
	table->function_data = (struct span){ 0 };
}

static bool try_address(struct go_table *table, const struct object *object, uint64_t address)
{
	uint64_t module_data;

	if (go_table_parse(table, object_bytes_at(object, address), 0) < 0)
		return false;
	module_data = find_module_data(table, object, address);
	if (module_data) {
		table->module_data = module_data;
		table->text = relocated_word(object, module_data + 8 * MODULE_TEXT_WORD);
		find_function_data(table, object, module_data);
	}
	if (table->text == 0)
		*table = (struct go_table){ 0 };
	return table->layout;
}

/* An external linker merges the table of a position-independent program into other data. */
static void search_section(struct go_table *table, const struct object *object, const char *name)
{
	Elf64_Shdr header;
	struct span data;

	if (!object_section(object, name, &header))
		return;
	data = span_part(object_contents(object, &header), 0, MAX_SEARCHED_BYTES);
	for (size_t at = 0, tries = 0; at < data.size / 8 && tries < 8; at++)
		if ((word(data, at) & 0xff00fffffffffff0) == 0x08000000fffffff0 && ++tries &&
		    try_address(table, object, header.sh_addr + 8 * at))
			return;
}

void go_table_find(struct go_table *table, const struct object *object)
{
	Elf64_Shdr header;

	*table = (struct go_table){ 0 };
	if (object_section(object, ".gopclntab", &header) ||
	    object_section(object, ".data.rel.ro.gopclntab", &header))
		try_address(table, object, header.sh_addr);
	else if (object_has_section(object, ".go.buildinfo") ||
		 object_has_section(object, ".note.go.buildid"))
		search_section(table, object, ".data.rel.ro");
}
