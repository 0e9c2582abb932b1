#include "binary/code.h"

#include <capstone.h>
#include <elf.h>
#include <string.h>

static void add(struct variables *variables, uint64_t address)
{
	for (size_t i = 0; i < variables->count; i++)
		if (variables->addresses[i] == address)
			return;
	if (address % 8 == 0 && variables->count < MOST_VARIABLES)
		variables->addresses[variables->count++] = address;
}

static void find_x86(const uint8_t *code, size_t size, uint64_t address,
		     struct variables *variables)
{
	cs_insn *instruction;
	csh decoder;

	if (cs_open(CS_ARCH_X86, CS_MODE_64, &decoder) != CS_ERR_OK)
		return;
	cs_option(decoder, CS_OPT_DETAIL, CS_OPT_ON);
	instruction = cs_malloc(decoder);
	while (instruction && cs_disasm_iter(decoder, &code, &size, &address, instruction)) {
		const cs_x86 *detail = &instruction->detail->x86;

		for (size_t i = 0; i < detail->op_count; i++)
			if (detail->operands[i].type == X86_OP_MEM &&
			    detail->operands[i].mem.base == X86_REG_RIP)
				add(variables, address + detail->operands[i].mem.disp);
	}
	if (instruction)
		cs_free(instruction, 1);
	cs_close(&decoder);
}

/* An adrp gives the page, and the next instruction adds the rest or goes through it. */
static void find_arm64(const uint8_t *code, size_t size, uint64_t address,
		       struct variables *variables)
{
	for (size_t i = 0; i + 8 <= size; i += 4) {
		uint32_t pair[2], low;
		int64_t pages;
		uint64_t page;

		memcpy(pair, code + i, sizeof(pair));
		if ((pair[0] & 0x9f000000) != 0x90000000 || (pair[1] >> 5 & 31) != (pair[0] & 31))
			continue;
		pages = (int32_t)((pair[0] >> 5) << 13 | (pair[0] >> 29 & 3) << 11) / 2048;
		page = ((address + i) & ~0xfffULL) + (uint64_t)pages * 4096;
		low = pair[1] >> 10 & 0xfff;
		if ((pair[1] & 0xffc00000) == 0x91000000) /* add */
			add(variables, page + low);
		else if ((pair[1] & 0xff800000) == 0xf9000000) /* ldr or str of 64 bits */
			add(variables, page + 8ULL * low);
	}
}

void machine_find_variables(unsigned machine, const uint8_t *code, size_t size, uint64_t address,
			    struct variables *variables)
{
	if (machine == EM_X86_64)
		find_x86(code, size, address, variables);
	else if (machine == EM_AARCH64)
		find_arm64(code, size, address, variables);
}
