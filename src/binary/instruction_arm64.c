/* arm64. The kernel emulates branches, returns, adr and adrp, and refuses branches that
 * authenticate, exclusive accesses and literal loads. Control flow and effects are matched by bit
 * pattern, since Capstone 4 predates pointer authentication and atomics. */
#include "binary/instruction.h"

#define WORD 4U
#define NOP 0xd503201f
#define CONSTANT_REACH 8

static const struct pattern {
	uint32_t mask, value;
	enum instruction_kind kind;
	unsigned writes;
	uint8_t offset_shift, offset_bits;
	bool emulated, refused, signs;
} patterns[] = {
	{ 0xfc000000, 0x14000000, INSTRUCTION_JUMP, 0, 0, 26, true },		   /* b */
	{ 0xff000010, 0x54000000, INSTRUCTION_BRANCH, 0, 5, 19, true },		   /* b.cond */
	{ 0xff000010, 0x54000010, INSTRUCTION_BRANCH, 0, 5, 19, .refused = true }, /* bc.cond */
	{ 0x7e000000, 0x34000000, INSTRUCTION_BRANCH, 0, 5, 19, true },		   /* cbz, cbnz */
	{ 0x7e000000, 0x36000000, INSTRUCTION_BRANCH, 0, 5, 14, true },		   /* tbz, tbnz */
	{ 0xfc000000, 0x94000000, INSTRUCTION_CALL, REGISTER_ALL, 0, 26, true },   /* bl */
	{ 0xfffffc1f, 0xd63f0000, INSTRUCTION_CALL, REGISTER_ALL, .emulated = true }, /* blr */
	{ 0xfffffc1f, 0xd61f0000, INSTRUCTION_JUMP_UNKNOWN, .emulated = true },	      /* br */
	{ 0xfffffc1f, 0xd65f0000, INSTRUCTION_RETURN, .emulated = true },	      /* ret */
	{ 0xfffffbff, 0xd65f0bff, INSTRUCTION_RETURN, .refused = true },	      /* retaa */
	{ 0xfefff800, 0xd61f0800, INSTRUCTION_JUMP_UNKNOWN, .refused = true },	      /* braa */
	{ 0xfefff800, 0xd63f0800, INSTRUCTION_CALL, REGISTER_ALL, .refused = true },  /* blraa */
	{ 0xffffff9f, 0xd503231f, INSTRUCTION_PLAIN, REGISTER_FRAME, .signs = true }, /* paciasp */
	{ 0xffffffff, NOP, INSTRUCTION_PADDING },				      /* nop */
	{ 0xffffff3f, 0xd503241f, INSTRUCTION_PADDING },			      /* bti */
	{ 0xfffff01f, 0xd503201f, INSTRUCTION_PLAIN, REGISTER_FRAME }, /* other hints */
	{ 0xffe0001f, 0xd4200000, INSTRUCTION_STOP, .refused = true }, /* brk */
	{ 0xffff0000, 0x00000000, INSTRUCTION_STOP, .refused = true }, /* udf */
	{ 0x3f000000, 0x08000000, INSTRUCTION_PLAIN, REGISTER_ALL, .refused = true }, /* ldxr */
	{ 0x3b000000, 0x18000000, INSTRUCTION_PLAIN, REGISTER_ALL, .refused = true }, /* literal */
};

static uint32_t bits(uint32_t word, unsigned lowest, unsigned count)
{
	return word >> lowest & ((1U << count) - 1);
}

static int64_t signed_bits(uint32_t word, unsigned lowest, unsigned count)
{
	int64_t sign = 1LL << (count - 1);

	return (bits(word, lowest, count) ^ sign) - sign;
}

static const struct pattern *find_pattern(uint32_t word)
{
	for (size_t i = 0; i < COUNT(patterns); i++)
		if ((word & patterns[i].mask) == patterns[i].value)
			return &patterns[i];
	return NULL;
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

/* Number 31 is the stack pointer as a base, and zero as data. */
static enum tracked data_register(uint32_t word, unsigned lowest)
{
	uint32_t number = bits(word, lowest, 5);

	if (number == 29)
		return TRACKED_FP;
	return number == 30 ? TRACKED_LR : UNTRACKED;
}

static enum tracked base_register(uint32_t word, unsigned lowest)
{
	return bits(word, lowest, 5) == 31 ? TRACKED_SP : data_register(word, lowest);
}

enum indexing { POST_INDEX = 1, NO_INDEX, PRE_INDEX };

static void add_transfer(struct instruction *instruction, uint32_t word, enum indexing indexing,
			 int64_t offset, bool pair)
{
	enum tracked base = base_register(word, 5);
	struct effect transfer = { bits(word, 22, 1) ? EFFECT_LOAD : EFFECT_STORE,
				   data_register(word, 0), base,
				   indexing == POST_INDEX ? 0 : offset };
	bool vector = bits(word, 26, 1);

	if (!vector)
		effect_add(instruction, transfer);
	transfer.subject = data_register(word, 10);
	transfer.offset += 8;
	if (!vector && pair)
		effect_add(instruction, transfer);
	if (indexing == POST_INDEX || indexing == PRE_INDEX)
		effect_add(instruction, (struct effect){ EFFECT_SET, base, base, offset });
}

/* A frame too large for an immediate has its size put in a register just before. */
static struct effect adjust_by_register(uint32_t word, struct span code, uint64_t offset)
{
	struct effect effect = { EFFECT_SET, base_register(word, 0), UNTRACKED };

	for (uint64_t back = 1; back <= CONSTANT_REACH; back++) {
		uint32_t earlier = span_number(code, offset - 4 * back, 4);

		if (bits(earlier, 0, 5) != bits(word, 16, 5))
			continue;
		if ((earlier & 0xffe00000) == 0xd2800000) { /* movz */
			effect.base = base_register(word, 5);
			effect.offset =
				(bits(word, 30, 1) ? -1 : 1) * (int64_t)bits(earlier, 5, 16);
		}
		break;
	}
	return effect;
}

static void find_effects(uint32_t word, struct span code, uint64_t offset,
			 struct instruction *instruction)
{
	if ((word & 0xbf800000) == 0x91000000) { /* add or sub, immediate */
		int64_t amount = (int64_t)bits(word, 10, 12) << 12 * bits(word, 22, 1);

		effect_add(instruction, (struct effect){ EFFECT_SET, base_register(word, 0),
							 base_register(word, 5),
							 bits(word, 30, 1) ? -amount : amount });
	} else if ((word & 0xbfe00000) == 0x8b200000) { /* add or sub, extended register */
		effect_add(instruction, adjust_by_register(word, code, offset));
	} else if ((word & 0xff800000) == 0x92000000) { /* and, which can align sp */
		effect_add(instruction,
			   (struct effect){ EFFECT_SET, base_register(word, 0), UNTRACKED });
	} else if ((word & 0xfa000000) == 0xa8000000 || (word & 0xfe000000) == 0x6c000000) {
		int64_t scale = bits(word, 26, 1) && bits(word, 31, 1) ? 16 : 8; /* ldp, stp */

		add_transfer(instruction, word, bits(word, 23, 2), scale * signed_bits(word, 15, 7),
			     true);
	} else if ((word & 0xfba00000) == 0xf8000000 || (word & 0xffa00000) == 0x3c800000) {
		add_transfer(instruction, word, bits(word, 10, 2), signed_bits(word, 12, 9), false);
	} else if ((word & 0xff800000) == 0xf9000000) { /* ldr or str, scaled offset */
		add_transfer(instruction, word, NO_INDEX, 8 * (int64_t)bits(word, 10, 12), false);
	}
}

/* An adrp gives a page, and the next instruction adds the rest or goes through it. A PLT entry
 * counts as one instruction: adrp x16; ldr x17, [x16, #n]; add x16, x16, #n; br x17. */
static void read_page_address(uint32_t word, struct span code, struct instruction *instruction)
{
	uint32_t next = span_number(code, WORD, WORD);
	uint64_t page = (instruction->address & ~0xfffULL) +
			(uint64_t)(4 * signed_bits(word, 5, 19) + bits(word, 29, 2)) * 4096;

	if (bits(next, 5, 5) != bits(word, 0, 5))
		return;
	if ((next & 0xffc00000) == 0x91000000) /* add */
		instruction->variable = page + bits(next, 10, 12);
	else if ((next & 0xff800000) == 0xf9000000) /* ldr or str of 64 bits */
		instruction->variable = page + 8ULL * bits(next, 10, 12);
	if ((next & 0xffc003ff) != 0xf9400211 || span_number(code, 3 * WORD, WORD) != 0xd61f0220)
		return;
	instruction->kind = INSTRUCTION_JUMP_SLOT;
	instruction->size = 4 * WORD;
	instruction->target = instruction->variable;
}

static bool read_instruction(struct decoder *decoder, struct span code, uint64_t offset,
			     struct instruction *instruction)
{
	struct span rest = span_from(code, offset);
	uint32_t word = span_number(rest, 0, WORD);
	const struct pattern *pattern = find_pattern(word);
	uint64_t address = instruction->address;

	if (rest.size < WORD || address % WORD)
		return false;
	instruction->size = WORD;
	find_effects(word, code, offset, instruction);
	if (pattern) {
		instruction->kind = pattern->kind;
		instruction->writes = pattern->writes;
		instruction->emulated = pattern->emulated;
		instruction->refused = pattern->refused;
		instruction->signs_return_address = pattern->signs;
		if (pattern->offset_bits)
			instruction->target =
				address + WORD * signed_bits(word, pattern->offset_shift,
							     pattern->offset_bits);
	} else if ((word & 0x1f000000) == 0x10000000) { /* adr, adrp */
		instruction->emulated = true;
		instruction->writes = number_bit(word & 31);
		if (bits(word, 31, 1))
			read_page_address(word, rest, instruction);
	} else if (cs_disasm_iter(decoder->handle, &rest.bytes, &rest.size, &address,
				  decoder->decoded)) {
		instruction->writes = registers_written(decoder->decoded);
		instruction->copy_to = word & 31;
		instruction->copy_from = word >> 16 & 31;
		instruction->copies = (word & 0xffe0ffe0) == 0xaa0003e0 && /* mov */
				      instruction->copy_to < ARGUMENT_COUNT &&
				      instruction->copy_from < ARGUMENT_COUNT;
	}
	return true;
}

static enum instruction_kind kind_before(struct span code, uint64_t offset)
{
	const struct pattern *pattern = find_pattern(span_number(code, offset - WORD, WORD));

	return pattern && offset % WORD == 0 ? pattern->kind : INSTRUCTION_PLAIN;
}

static bool follows_call(struct span code, uint64_t offset)
{
	return kind_before(code, offset) == INSTRUCTION_CALL;
}

static bool follows_end(struct span code, uint64_t offset)
{
	enum instruction_kind kind = kind_before(code, offset);

	if (kind == INSTRUCTION_PADDING)
		return span_number(code, offset - WORD, WORD) == NOP;
	return kind != INSTRUCTION_PLAIN && kind != INSTRUCTION_BRANCH;
}

const struct instruction_set arm64_instructions = { CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN,
						    read_instruction, follows_call, follows_end };
