/* arm64. The kernel emulates branches, returns, adr and adrp, and refuses branches that
 * authenticate, exclusive accesses and literal loads. Control flow is matched by bit pattern, since
 * Capstone 4 predates pointer authentication. */
#include "tracer/uprobe/instruction.h"

#include <string.h>

#define WORD 4U

static const struct pattern {
	uint32_t mask, value;
	enum instruction_kind kind;
	unsigned writes;
	uint8_t offset_shift, offset_bits;
	bool emulated, refused, signs;
} patterns[] = {
	{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 0, 26, true },		 /* b */
	{ 0xff000010, 0x54000000, INSTRUCTION_BRANCH, 0, 5, 19, true },		 /* b.cond */
	{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 0, 5, 19, true },		 /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 0, 5, 14, true },		 /* tbz, tbnz */
	{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, REGISTER_ALL, 0, 26, true }, /* bl */
	{ 0xfffffc1f, 0xd63f0000, INSTRUCTION_CALL, REGISTER_ALL, .emulated = true }, /* blr */
	{ 0xfffffc1f, 0xd61f0000, INSTRUCTION_JUMP_UNKNOWN, .emulated = true },	      /* br */
	{ 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN, .emulated = true },	      /* ret */
	{ 0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, .refused = true },	      /* retaa */
	{ 0xfefff800, 0xd61f0800, INSTRUCTION_JUMP_UNKNOWN, .refused = true },	      /* braa */
	{ 0xfefff800, 0xd63f0800, INSTRUCTION_CALL, REGISTER_ALL, .refused = true },  /* blraa */
	{ 0xffffff9f, 0xd503231f, INSTRUCTION_PLAIN, REGISTER_FRAME, .signs = true }, /* paciasp */
	{ 0xffffffff, 0xd503201f, INSTRUCTION_PADDING },			      /* nop */
	{ 0xffffff3f, 0xd503241f, INSTRUCTION_PADDING },			      /* bti */
	{ 0xfffff01f, 0xd503201f, INSTRUCTION_PLAIN, REGISTER_FRAME }, /* other hints */
	{ 0xffe0001f, 0xd4200000, INSTRUCTION_STOP, .refused = true }, /* brk */
	{ 0xffff0000, 0x00000000, INSTRUCTION_STOP, .refused = true }, /* udf */
	{ 0x3f000000, 0x08000000, INSTRUCTION_PLAIN, REGISTER_ALL, .refused = true }, /* ldxr */
	{ 0x3b000000, 0x18000000, INSTRUCTION_PLAIN, REGISTER_ALL, .refused = true }, /* literal */
};

static uint32_t word_at(const uint8_t *bytes, size_t index)
{
	uint32_t word;

	memcpy(&word, bytes + index * WORD, WORD);
	return word;
}

static uint64_t signed_field(uint32_t word, unsigned shift, unsigned bits)
{
	uint64_t field = (word >> shift) & ((1ULL << bits) - 1), sign = 1ULL << (bits - 1);

	return (field ^ sign) - sign;
}

static unsigned number_bit(unsigned number)
{
	return number < ARGUMENT_COUNT ? 1U << number : number >= 29 ? REGISTER_FRAME : 0;
}

static unsigned register_bit(unsigned name)
{
	if (name >= ARM64_REG_X0 && name <= ARM64_REG_X28)
		return number_bit(name - ARM64_REG_X0);
	if (name >= ARM64_REG_W0 && name <= ARM64_REG_W30)
		return number_bit(name - ARM64_REG_W0);
	return name == ARM64_REG_X29 || name == ARM64_REG_X30 || name == ARM64_REG_SP ||
			       name == ARM64_REG_WSP
		       ? REGISTER_FRAME
		       : 0;
}

/* Errs towards too many: the first operand, unless the instruction only compares or stores; every
 * register of an access to memory that is not a plain store; and a base that is written back. */
static unsigned registers_written(const cs_insn *decoded)
{
	const cs_arm64 *detail = &decoded->detail->arm64;
	bool reads_only = decoded->id == ARM64_INS_CMP || decoded->id == ARM64_INS_CMN ||
			  decoded->id == ARM64_INS_TST || decoded->id == ARM64_INS_CCMP ||
			  decoded->id == ARM64_INS_STP || decoded->id == ARM64_INS_STR;
	unsigned writes = 0, named = 0;

	if (!detail->op_count || decoded->id == ARM64_INS_SVC)
		return REGISTER_ALL;
	for (size_t i = 0; i < detail->op_count; i++) {
		const cs_arm64_op *operand = &detail->operands[i];

		if (operand->type == ARM64_OP_REG && !reads_only)
			named |= register_bit(operand->reg);
		if (i == 0 || operand->type == ARM64_OP_MEM)
			writes |= named;
		if (operand->type == ARM64_OP_MEM && detail->writeback)
			writes |= register_bit(operand->mem.base);
	}
	return writes;
}

/* A PLT entry counts as one instruction: adrp x16; ldr x17, [x16, #n]; add x16, x16, #n; br x17. */
static bool read_linkage_entry(const uint8_t *bytes, size_t size, struct instruction *instruction)
{
	uint32_t page = word_at(bytes, 0);

	if (size < 4 * WORD || (page & 0x9f00001f) != 0x90000010 ||
	    (word_at(bytes, 1) & 0xffc003ff) != 0xf9400211 || word_at(bytes, 3) != 0xd61f0220)
		return false;
	instruction->kind = INSTRUCTION_JUMP_SLOT;
	instruction->size = 4 * WORD;
	instruction->target = (instruction->address & ~0xfffULL) +
			      ((signed_field(page, 5, 19) << 2 | (page >> 29 & 3)) << 12) +
			      (word_at(bytes, 1) >> 10 & 0xfff) * sizeof(uint64_t);
	return true;
}

static void read_pattern(const struct pattern *pattern, uint32_t word,
			 struct instruction *instruction)
{
	instruction->kind = pattern->kind;
	instruction->writes = pattern->writes;
	instruction->emulated = pattern->emulated;
	instruction->refused = pattern->refused;
	instruction->signs_return_address = pattern->signs;
	if (pattern->offset_bits)
		instruction->target =
			instruction->address +
			WORD * signed_field(word, pattern->offset_shift, pattern->offset_bits);
}

bool instruction_read_arm64(struct decoder *decoder, const uint8_t *bytes, size_t size,
			    struct instruction *instruction)
{
	uint64_t address = instruction->address;
	uint32_t word;

	if (size < WORD || address % WORD)
		return false;
	word = word_at(bytes, 0);
	instruction->size = WORD;
	for (const struct pattern *pattern = patterns; pattern < patterns + COUNT(patterns);
	     pattern++) {
		if ((word & pattern->mask) == pattern->value) {
			read_pattern(pattern, word, instruction);
			return true;
		}
	}
	if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		instruction->emulated = true;
		instruction->writes = number_bit(word & 31);
		read_linkage_entry(bytes, size, instruction);
	} else if (cs_disasm_iter(decoder->handle, &bytes, &size, &address, decoder->decoded)) {
		instruction->writes = registers_written(decoder->decoded);
		instruction->copy_to = word & 31;
		instruction->copy_from = word >> 16 & 31;
		instruction->copies = (word & 0xffe0ffe0) == 0xaa0003e0 && /* mov */
				      instruction->copy_to < ARGUMENT_COUNT &&
				      instruction->copy_from < ARGUMENT_COUNT;
	}
	return true;
}
