#include "binary/code.h"

#include "binary/contents.h"
#include "binary/instruction.h"

#include <string.h>

#define LARGEST_FUNCTION MIB
#define CALL_REACH (128 * MIB)	   /* arm64's */
#define LEAST_JUMPS 8		   /* a tail call makes one or two */
#define USUAL_ENCODINGS 0x3b031b01 /* of .eh_frame_hdr: pairs of 32-bit offsets from its start */
#define INDEX_HEADER 12

/* The range of the unwind tables' entry that holds an address. The last entry has no known end. */
static struct module_symbol unwind_entry_at(const struct object *object, uint64_t address)
{
	const Elf64_Phdr *segment = &object->unwind_index;
	struct span index =
		span_part(object_bytes_at(object, segment->p_vaddr), 0, segment->p_filesz);
	struct span entries = span_from(index, INDEX_HEADER);
	size_t low = 0, high = MIN(span_number(index, 8, 4), entries.size / 8);
	uint64_t start = 0, end = 0;

	while (low < high && span_number(index, 0, 4) == USUAL_ENCODINGS) {
		size_t middle = (low + high) / 2;
		uint64_t found = segment->p_vaddr + (int32_t)span_number(entries, 8 * middle, 4);

		if (found <= address) {
			start = found;
			low = middle + 1;
		} else {
			end = found;
			high = middle;
		}
	}
	return (struct module_symbol){ NULL, start, start && end ? end - start : 0, true };
}

struct module_symbol machine_function_at(struct module *module, uint64_t address)
{
	return unwind_entry_at(module->object, address);
}

bool machine_starts_function(struct module *module, uint64_t address)
{
	struct module_symbol symbol;

	return unwind_entry_at(module->object, address).address == address ||
	       (module_symbol_at(module, address, &symbol) == 0 && symbol.address == address);
}

int machine_find_cold_part(struct module *module, const struct module_symbol *function,
			   struct module_symbol *cold)
{
	struct span code = span_part(object_bytes_at(module->object, function->address), 0,
				     MIN(function->size, LARGEST_FUNCTION));
	unsigned most = LEAST_JUMPS - 1;
	struct instruction jump;
	struct decoder decoder;
	struct table votes;

	if (decoder_open(&decoder, module->object->header.e_machine) < 0)
		return -ENOENT;
	table_init(&votes, sizeof(unsigned), 4096);
	for (uint64_t offset = 0; offset < code.size; offset += MAX(jump.size, 1)) {
		struct module_symbol entry;
		unsigned *count;

		if (!decoder_read(&decoder, code, function->address, function->address + offset,
				  &jump) ||
		    (jump.kind != INSTRUCTION_JUMP && jump.kind != INSTRUCTION_BRANCH) ||
		    jump.target - function->address < function->size)
			continue;
		entry = unwind_entry_at(module->object, jump.target);
		count = entry.size && entry.address != jump.target
				? table_insert(&votes, entry.address)
				: NULL;
		if (count && ++*count > most) {
			most = *count;
			*cold = entry;
			cold->name = function->name;
		}
	}
	table_clear(&votes);
	decoder_close(&decoder);
	return most >= LEAST_JUMPS ? 0 : -ENOENT;
}

uint64_t machine_next_call(struct module *module, uint64_t callee, uint64_t after)
{
	bool arm64 = module->object->header.e_machine == EM_AARCH64;
	uint64_t start = MAX(after + 1, callee - MIN(callee, CALL_REACH));
	Elf64_Shdr text;
	struct span code;

	if (!object_section(module->object, ".text", &text))
		return 0;
	start = MAX(start, text.sh_addr);
	code = span_part(span_from(object_contents(module->object, &text), start - text.sh_addr), 0,
			 2 * CALL_REACH);
	for (size_t i = 0; i + 4 <= code.size; i++) {
		uint32_t word, distance = (uint32_t)(callee - start - i);

		memcpy(&word, code.bytes + i, sizeof(word));
		if (arm64 ? distance % 4 == 0 &&
				    (word & 0x7fffffff) == (0x14000000 | (distance / 4 & 0x3ffffff))
			  : word == distance - 4)
			return start + i;
	}
	return 0;
}

static void add_variable(struct variables *variables, uint64_t address)
{
	for (size_t i = 0; i < variables->count; i++)
		if (variables->addresses[i] == address)
			return;
	if (address && address % 8 == 0 && variables->count < MOST_VARIABLES)
		variables->addresses[variables->count++] = address;
}

void machine_find_variables(unsigned machine, const uint8_t *code, size_t size, uint64_t address,
			    struct variables *variables)
{
	struct instruction instruction;
	struct decoder decoder;

	if (decoder_open(&decoder, machine) < 0)
		return;
	for (uint64_t at = address;
	     decoder_read(&decoder, (struct span){ code, size }, address, at, &instruction);
	     at += instruction.size)
		add_variable(variables, instruction.variable);
	decoder_close(&decoder);
}
