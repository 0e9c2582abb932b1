#include "lang/hotspot/code.h"
#include "lang/hotspot/fields.h"

#define MOST_CODE_HEAPS 8
#define MOST_HOPS 4096
#define FREE_SEGMENT 0xff
#define MOST_FRAME_WORDS 65536
#define HAS_LINES 1
#define LINES_END 0
#define LINES_LONG_STEP 0xff
#define MOST_LINES 65536

/* A code heap has a byte for each segment, which says how far back to look for its block's first.
 */
static uint64_t blob_in(const struct vm *vm, uint64_t heap, uint64_t address)
{
	uint64_t space = heap + vm_fact(vm, VM_CODE_SPACE), low = vm_field(vm, space, VM_SPACE_LOW);
	uint64_t map = vm_field(vm, heap + vm_fact(vm, VM_CODE_MAP), VM_SPACE_LOW);
	unsigned shift = vm_field(vm, heap, VM_CODE_SEGMENT_SHIFT) % 32;
	uint64_t segment = (address - low) >> shift;

	if (address < low || address >= vm_field(vm, space, VM_SPACE_HIGH))
		return 0;
	for (int hops = 0; hops < MOST_HOPS; hops++) {
		uint64_t back = pages_read_number(vm->pages, map + segment, 1);

		if (back == 0)
			return low + (segment << shift) + vm_fact(vm, VM_BLOCK_SIZE);
		if (back == FREE_SEGMENT || back > segment)
			break;
		segment -= back;
	}
	return 0;
}

struct code code_returned_to(const struct vm *vm, uint64_t address)
{
	uint64_t heaps = vm_variable(vm, VM_CODE_HEAPS),
		 items = vm_field(vm, heaps, VM_ARRAY_ITEMS);
	size_t count = MIN(pages_read_number(vm->pages, heaps, 4), MOST_CODE_HEAPS);
	struct code code = { CODE_NONE };
	const char *name;
	uint64_t words;

	for (size_t i = 0; i < count && !code.blob; i++)
		code.blob = blob_in(vm, pages_read_word(vm->pages, items + 8 * i), address - 1);
	if (!code.blob)
		return code;
	name = vm_string(vm, vm_field(vm, code.blob, VM_BLOB_NAME));
	words = vm_field(vm, code.blob, VM_BLOB_FRAME_WORDS);
	code.frame_bytes = words <= MOST_FRAME_WORDS ? words * sizeof(uint64_t) : 0;
	if (strcmp(name, "Interpreter") == 0)
		code.kind = CODE_INTERPRETER;
	else
		code.kind = text_ends_with(name, "nmethod") ? CODE_COMPILED : CODE_STUB;
	return code;
}

/* Where a compiled method keeps its debugging tables. Java 23 moved two of them out of its blob,
 * and 25 the third. */
struct tables {
	uint64_t calls, calls_end, scopes, methods;
};

static struct tables tables_of(const struct vm *vm, uint64_t blob)
{
	uint64_t base =
		vm_has(vm, VM_BLOB_IMMUTABLE) ? vm_field(vm, blob, VM_BLOB_IMMUTABLE) : blob;
	struct tables tables = { base + vm_field(vm, blob, VM_BLOB_CALLS_OFFSET),
				 base + vm_field(vm, blob, VM_BLOB_CALLS_END),
				 vm_field(vm, blob, VM_BLOB_SCOPES),
				 blob + vm_field(vm, blob, VM_BLOB_METHODS_OFFSET) };

	if (vm_has(vm, VM_BLOB_IMMUTABLE)) {
		tables.scopes = tables.calls_end;
		tables.methods += vm_field(vm, blob, VM_BLOB_DATA_OFFSET);
	}
	if (vm_has(vm, VM_BLOB_MUTABLE))
		tables.methods = vm_field(vm, blob, VM_BLOB_MUTABLE) +
				 vm_field(vm, blob, VM_BLOB_RELOCATION_BYTES);
	return tables;
}

/* Calls are sorted by their offset in the code, and the first has a negative one. */
static uint32_t scope_of_call(const struct vm *vm, const struct tables *tables, int64_t offset)
{
	uint64_t size = MAX(vm_fact(vm, VM_CALL_SIZE), 8);
	uint64_t low = 0, high = (tables->calls_end - tables->calls) / size;

	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		uint64_t call = pages_read_word(vm->pages, tables->calls + middle * size);

		if ((int32_t)call == offset)
			return call >> 32;
		if ((int32_t)call < offset)
			low = middle + 1;
		else
			high = middle;
	}
	return 0;
}

size_t code_positions(const struct vm *vm, struct code code, uint64_t address,
		      struct position *positions, size_t most)
{
	struct tables tables = tables_of(vm, code.blob);
	uint64_t start = vm_field(vm, code.blob, VM_BLOB_CODE)
				 ?: code.blob + vm_field(vm, code.blob, VM_BLOB_CODE_OFFSET);
	size_t count = 0;

	for (uint32_t scope = scope_of_call(vm, &tables, (int64_t)(address - start));
	     scope && count < most; count++) {
		uint64_t at = tables.scopes + scope, number;

		scope = vm_next_number(vm, &at);
		number = vm_next_number(vm, &at);
		positions[count].method =
			pages_read_word(vm->pages, tables.methods + 8 * (number - 1));
		positions[count].bytecode = vm_next_number(vm, &at) - 1;
	}
	if (count == 0 && most > 0)
		positions[count++] =
			(struct position){ vm_field(vm, code.blob, VM_BLOB_METHOD), UINT32_MAX };
	return count;
}

struct position position_in_interpreter(const struct vm *vm, uint64_t method, uint64_t bytecode)
{
	uint64_t body = vm_field(vm, method, VM_METHOD_BODY);
	uint64_t index = bytecode - body - vm_fact(vm, VM_BODY_SIZE);

	return (struct position){ method, index < vm_field(vm, body, VM_BODY_CODE_BYTES)
						  ? index
						  : UINT32_MAX };
}

static uint32_t next_signed(const struct vm *vm, uint64_t *at)
{
	uint32_t number = vm_next_number(vm, at);

	return number >> 1 ^ -(number & 1);
}

/* The table follows the bytecode. Its entries are steps, which need not be in order. */
static unsigned line_of(const struct vm *vm, uint64_t body, uint32_t bytecode)
{
	uint64_t at = body + vm_fact(vm, VM_BODY_SIZE) + vm_field(vm, body, VM_BODY_CODE_BYTES);
	uint32_t index = 0, line = 0, best_index = 0, best_line = 0;

	if (bytecode == UINT32_MAX || !(vm_field(vm, body, VM_BODY_FLAGS) & HAS_LINES))
		return 0;
	for (int i = 0; i < MOST_LINES; i++) {
		uint32_t step = pages_read_number(vm->pages, at++, 1);

		if (step == LINES_END)
			break;
		index += step == LINES_LONG_STEP ? next_signed(vm, &at) : step >> 3;
		line += step == LINES_LONG_STEP ? next_signed(vm, &at) : step & 7;
		if (index <= bytecode && index >= best_index) {
			best_index = index;
			best_line = line;
		}
	}
	return best_line;
}

bool position_describe(const struct vm *vm, struct position position, struct java_place *place)
{
	uint64_t body = vm_field(vm, position.method, VM_METHOD_BODY);
	uint64_t pool = vm_field(vm, body, VM_BODY_POOL), class = vm_field(vm, pool, VM_POOL_CLASS);
	uint64_t file = vm_field(vm, pool, VM_POOL_FILE) ?: vm_field(vm, class, VM_CLASS_FILE);

	/* Only what a class leads back from is taken for its constants, and so for names. */
	if (!class || vm_field(vm, class, VM_CLASS_POOL) != pool)
		return false;
	*place = (struct java_place){
		.class = class_name(vm, class),
		.method = vm_pool_symbol(vm, pool, vm_field(vm, body, VM_BODY_NAME)),
		.line = line_of(vm, body, position.bytecode),
	};
	if (file)
		place->file = vm_pool_symbol(vm, pool, file);
	return place->class.text[0] && place->method.text[0];
}
