/* x86-64. The kernel emulates relative jumps, branches and calls, pushes of a register, and the
 * one-byte nop; it single-steps everything else, `ret` included. */
#include "binary/instruction.h"

static const struct {
	unsigned bit;
	x86_reg names[5]; /* the whole register first */
} registers[] = {
	{ 1 << 0, { X86_REG_RDI, X86_REG_EDI, X86_REG_DI, X86_REG_DIL } },
	{ 1 << 1, { X86_REG_RSI, X86_REG_ESI, X86_REG_SI, X86_REG_SIL } },
	{ 1 << 2, { X86_REG_RDX, X86_REG_EDX, X86_REG_DX, X86_REG_DL, X86_REG_DH } },
	{ 1 << 3, { X86_REG_RCX, X86_REG_ECX, X86_REG_CX, X86_REG_CL, X86_REG_CH } },
	{ 1 << 4, { X86_REG_R8, X86_REG_R8D, X86_REG_R8W, X86_REG_R8B } },
	{ 1 << 5, { X86_REG_R9, X86_REG_R9D, X86_REG_R9W, X86_REG_R9B } },
	{ 1 << 6, { X86_REG_RAX, X86_REG_EAX, X86_REG_AX, X86_REG_AL, X86_REG_AH } },
	{ REGISTER_FRAME, { X86_REG_RSP, X86_REG_ESP, X86_REG_SP, X86_REG_SPL } },
	{ REGISTER_FRAME, { X86_REG_RBP, X86_REG_EBP, X86_REG_BP, X86_REG_BPL } },
};

/* Capstone's lists of written registers have gaps, and a wrong answer here corrupts a target. So
 * only these instructions are looked past: each changes its first operand and nothing else. */
static const x86_insn simple[] = {
	X86_INS_MOV,   X86_INS_MOVABS, X86_INS_MOVZX,  X86_INS_MOVSX, X86_INS_MOVSXD, X86_INS_LEA,
	X86_INS_ADD,   X86_INS_SUB,    X86_INS_AND,    X86_INS_OR,    X86_INS_XOR,    X86_INS_NOT,
	X86_INS_NEG,   X86_INS_INC,    X86_INS_DEC,    X86_INS_SHL,   X86_INS_SHR,    X86_INS_SAR,
	X86_INS_SETE,  X86_INS_SETNE,  X86_INS_SETO,   X86_INS_CMOVE, X86_INS_CMOVNE, X86_INS_CMOVA,
	X86_INS_CMOVB, X86_INS_CMOVAE, X86_INS_CMOVBE,
};

static const struct {
	x86_insn id;
	enum instruction_kind kind;
	unsigned writes;
} fixed[] = {
	{ X86_INS_CMP, INSTRUCTION_PLAIN, 0 },
	{ X86_INS_TEST, INSTRUCTION_PLAIN, 0 },
	{ X86_INS_MUL, INSTRUCTION_PLAIN, 1 << 2 | 1 << 6 },
	{ X86_INS_PUSH, INSTRUCTION_PLAIN, REGISTER_FRAME },
	{ X86_INS_NOP, INSTRUCTION_PADDING, 0 },
	{ X86_INS_ENDBR64, INSTRUCTION_PADDING, 0 },
	{ X86_INS_CALL, INSTRUCTION_CALL, REGISTER_ALL },
	{ X86_INS_RET, INSTRUCTION_RETURN, REGISTER_ALL },
	{ X86_INS_HLT, INSTRUCTION_STOP, REGISTER_ALL },
	{ X86_INS_INT3, INSTRUCTION_STOP, REGISTER_ALL },
	{ X86_INS_UD2, INSTRUCTION_STOP, REGISTER_ALL },
	{ X86_INS_UD2B, INSTRUCTION_FILLER, REGISTER_ALL },
};

static unsigned register_bit(x86_reg name)
{
	for (size_t i = 0; name != X86_REG_INVALID && i < COUNT(registers); i++)
		for (size_t j = 0; j < COUNT(registers[i].names); j++)
			if (registers[i].names[j] == name)
				return registers[i].bit;
	return 0;
}

static bool is_whole_register(const cs_x86_op *operand, uint8_t *number)
{
	for (*number = 0; *number < REGISTER_COUNT; ++*number)
		if (operand->type == X86_OP_REG && operand->reg == registers[*number].names[0])
			return true;
	return false;
}

static void read_simple(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_x86_op *operands = decoded->detail->x86.operands;

	if (operands[0].type == X86_OP_REG)
		instruction->writes = register_bit(operands[0].reg);
	else /* below the stack pointer is scratch space; from it up lies the return address */
		instruction->writes =
			operands[0].mem.base == X86_REG_RSP && operands[0].mem.disp > -8
				? REGISTER_FRAME
				: 0;
	instruction->copies = decoded->id == X86_INS_MOV &&
			      is_whole_register(&operands[0], &instruction->copy_to) &&
			      is_whole_register(&operands[1], &instruction->copy_from);
}

static void read_jump(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_x86_op *operand = &decoded->detail->x86.operands[0];

	instruction->writes = 0;
	if (operand->type == X86_OP_IMM) {
		instruction->kind =
			decoded->id == X86_INS_JMP ? INSTRUCTION_JUMP : INSTRUCTION_BRANCH;
	} else if (decoded->id != X86_INS_JMP) { /* to another segment */
		instruction->kind = INSTRUCTION_STOP;
	} else if (instruction->variable) {
		instruction->kind = INSTRUCTION_JUMP_SLOT;
		instruction->target = instruction->variable;
	} else {
		instruction->kind = INSTRUCTION_JUMP_UNKNOWN;
	}
}

/* Calls are left out: not every kernel that emulates one keeps a shadow stack in step with it. */
static bool is_emulated(const uint8_t *bytes, unsigned size)
{
	if (size == 1)
		return bytes[0] == 0x90 || (bytes[0] & 0xf8) == 0x50;
	return (bytes[0] == 0x41 && (bytes[1] & 0xf8) == 0x50) || bytes[0] == 0xe9 ||
	       bytes[0] == 0xeb || (bytes[0] & 0xf0) == 0x70 ||
	       (bytes[0] == 0x0f && (bytes[1] & 0xf0) == 0x80);
}

/* The kernel refuses lock and most segment prefixes, and mistakes some vector instructions for
 * branches or nops. */
static bool is_refused(const cs_insn *decoded)
{
	const uint8_t *prefix = decoded->detail->x86.prefix, first = decoded->bytes[0];

	return prefix[0] == X86_PREFIX_LOCK || first == 0xc4 || first == 0xc5 || first == 0x62 ||
	       (prefix[1] && prefix[1] != X86_PREFIX_FS && prefix[1] != X86_PREFIX_GS);
}

static enum tracked whole_register(x86_reg name)
{
	if (name == X86_REG_RSP)
		return TRACKED_SP;
	return name == X86_REG_RBP ? TRACKED_FP : UNTRACKED;
}

static enum tracked register_in(const cs_x86_op *operand)
{
	return operand->type == X86_OP_REG ? whole_register(operand->reg) : UNTRACKED;
}

static enum tracked base_of(const cs_x86_op *operand)
{
	if (operand->type != X86_OP_MEM || operand->mem.index != X86_REG_INVALID)
		return UNTRACKED;
	return whole_register(operand->mem.base);
}

static void add_pop(struct instruction *instruction, enum tracked subject)
{
	effect_add(instruction, (struct effect){ EFFECT_LOAD, subject, TRACKED_SP, 0 });
	effect_add(instruction, (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_SP, 8 });
}

static struct effect effect_of_move(const cs_x86_op *to, const cs_x86_op *from)
{
	if (to->type == X86_OP_MEM)
		return (struct effect){ EFFECT_STORE, register_in(from), base_of(to),
					to->mem.disp };
	if (from->type == X86_OP_MEM)
		return (struct effect){ EFFECT_LOAD, register_in(to), base_of(from),
					from->mem.disp };
	return (struct effect){ EFFECT_SET, register_in(to), register_in(from) };
}

static void find_effects(const cs_insn *decoded, struct instruction *instruction)
{
	const cs_x86 *detail = &decoded->detail->x86;
	const cs_x86_op *to = &detail->operands[0], *from = &detail->operands[1];
	enum tracked subject = detail->op_count > 0 ? register_in(to) : UNTRACKED;
	struct effect effect = { EFFECT_SET, subject, UNTRACKED };

	if (detail->op_count > 0 && to->type == X86_OP_REG && to->reg == X86_REG_EBP) {
		if (to->access & CS_AC_WRITE)
			effect_add(instruction,
				   (struct effect){ EFFECT_SET, TRACKED_FP, UNTRACKED });
		return;
	}
	switch (decoded->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		effect_add(instruction, (struct effect){ EFFECT_STORE, subject, TRACKED_SP, -8 });
		effect = (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_SP, -8 };
		break;
	case X86_INS_LEAVE:
		effect_add(instruction, (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_FP });
		add_pop(instruction, TRACKED_FP);
		return;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		add_pop(instruction, subject);
		return;
	case X86_INS_ADD:
	case X86_INS_SUB:
		if (from->type == X86_OP_IMM)
			effect = (struct effect){ EFFECT_SET, subject, subject,
						  (decoded->id == X86_INS_ADD ? 1 : -1) *
							  (int64_t)(int32_t)from->imm };
		break;
	case X86_INS_LEA:
		effect = (struct effect){ EFFECT_SET, subject, base_of(from), from->mem.disp };
		break;
	case X86_INS_MOV:
		effect = effect_of_move(to, from);
		break;
	default:
		if (subject == UNTRACKED || !(to->access & CS_AC_WRITE) ||
		    decoded->id == X86_INS_TEST)
			return;
	}
	effect_add(instruction, effect);
}

static bool read_instruction(struct decoder *decoder, struct span code, uint64_t offset,
			     struct instruction *instruction)
{
	const cs_insn *decoded = decoder->decoded;
	const cs_x86 *detail = &decoded->detail->x86;
	uint64_t next = instruction->address;

	code = span_from(code, offset);
	if (!cs_disasm_iter(decoder->handle, &code.bytes, &code.size, &next, decoder->decoded))
		return false;
	instruction->size = decoded->size;
	instruction->target = (uint64_t)detail->operands[0].imm;
	for (size_t i = 0; i < detail->op_count; i++)
		if (detail->operands[i].type == X86_OP_MEM &&
		    detail->operands[i].mem.base == X86_REG_RIP)
			instruction->variable = next + (uint64_t)detail->operands[i].mem.disp;
	find_effects(decoded, instruction);
	instruction->emulated = is_emulated(decoded->bytes, decoded->size);
	instruction->refused = is_refused(decoded);
	for (size_t i = 0; i < COUNT(simple); i++)
		if (simple[i] == decoded->id)
			read_simple(decoded, instruction);
	for (size_t i = 0; i < COUNT(fixed); i++) {
		if (fixed[i].id == decoded->id) {
			instruction->kind = fixed[i].kind;
			instruction->writes = fixed[i].writes;
		}
	}
	if (cs_insn_group(decoder->handle, decoded, CS_GRP_JUMP))
		read_jump(decoded, instruction);
	/* Zeros fill gaps between sections. Decoding on through them would lose step. */
	if (decoded->size == 2 && !decoded->bytes[0] && !decoded->bytes[1])
		instruction->kind = INSTRUCTION_FILLER;
	return true;
}

static uint8_t byte_at(struct span code, uint64_t offset)
{
	return (uint8_t)span_number(code, offset, 1);
}

/* The size of an indirect call (ff /2) at `offset`, or 0. */
static size_t indirect_call_size(struct span code, uint64_t offset)
{
	static const uint8_t displacements[] = { 0, 1, 4, 0 };
	unsigned form = byte_at(code, offset + 1), mode = form >> 6, base = form & 7;
	bool indexed = mode != 3 && base == 4;

	if (byte_at(code, offset) != 0xff || (form >> 3 & 7) != 2)
		return 0;
	if (indexed)
		base = byte_at(code, offset + 2) & 7;
	return 2 + indexed + (mode == 0 && base == 5 ? 4 : displacements[mode]);
}

static bool follows_near(struct span code, uint64_t offset, uint8_t opcode)
{
	return byte_at(code, offset - 5) == opcode &&
	       offset + (uint64_t)(int32_t)span_number(code, offset - 4, 4) < code.size;
}

static bool follows_call(struct span code, uint64_t offset)
{
	for (size_t size = 2; size <= 7; size++)
		if (indirect_call_size(code, offset - size) == size)
			return true;
	return follows_near(code, offset, 0xe8);
}

static bool follows_nop(struct span code, uint64_t offset)
{
	static const uint8_t forms[] = {
		[3] = 0x00, [4] = 0x40, [5] = 0x44, [7] = 0x80, [8] = 0x84
	};

	for (size_t size = 3; size < COUNT(forms); size++)
		if (span_number(code, offset - size, 3) == ((uint64_t)forms[size] << 16 | 0x1f0f))
			return true;
	return byte_at(code, offset - 1) == 0x90;
}

static bool follows_end(struct span code, uint64_t offset)
{
	uint8_t last = byte_at(code, offset - 1), other = byte_at(code, offset - 2);
	bool padded = offset % 16 == 0 && follows_nop(code, offset);
	bool returns = last == 0xc3 && other != 0x89; /* not mov to rbx */

	return padded || returns || last == 0xcc || last == 0xf4 || other == 0xeb ||
	       (other == 0x0f && last == 0x0b) || (other == 0xff && (last & 0xf8) == 0xe0) ||
	       follows_near(code, offset, 0xe8) || follows_near(code, offset, 0xe9);
}

const struct instruction_set x86_64_instructions = { CS_ARCH_X86, CS_MODE_64, read_instruction,
						     follows_call, follows_end };
