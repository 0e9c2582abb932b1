#include "unwind/effects.h"

#include <capstone.h>

struct disassembler {
	csh handle;
	cs_insn *instruction;
};

static void close_disassembler(void *state)
{
	struct disassembler *disassembler = state;

	if (disassembler->instruction)
		cs_free(disassembler->instruction, 1);
	cs_close(&disassembler->handle);
	free(disassembler);
}

static int open_disassembler(void **state)
{
	struct disassembler *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	if (cs_open(CS_ARCH_X86, CS_MODE_64, &made->handle) != CS_ERR_OK ||
	    cs_option(made->handle, CS_OPT_DETAIL, CS_OPT_ON) != CS_ERR_OK ||
	    !(made->instruction = cs_malloc(made->handle))) {
		close_disassembler(made);
		return -ENOMEM;
	}
	*state = made;
	return 0;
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

static void add_pop(struct effects *effects, enum tracked subject)
{
	effects_add(effects, (struct effect){ EFFECT_LOAD, subject, TRACKED_SP, 0 });
	effects_add(effects, (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_SP, 8 });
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

static void find_effects(const cs_insn *instruction, struct effects *effects)
{
	const cs_x86 *detail = &instruction->detail->x86;
	const cs_x86_op *to = &detail->operands[0], *from = &detail->operands[1];
	enum tracked subject = detail->op_count > 0 ? register_in(to) : UNTRACKED;
	struct effect effect = { EFFECT_SET, subject, UNTRACKED };

	if (detail->op_count > 0 && to->type == X86_OP_REG && to->reg == X86_REG_EBP) {
		if (to->access & CS_AC_WRITE)
			effects_add(effects, (struct effect){ EFFECT_SET, TRACKED_FP, UNTRACKED });
		return;
	}
	switch (instruction->id) {
	case X86_INS_PUSH:
	case X86_INS_PUSHFQ:
		effects_add(effects, (struct effect){ EFFECT_STORE, subject, TRACKED_SP, -8 });
		effect = (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_SP, -8 };
		break;
	case X86_INS_LEAVE:
		effects_add(effects, (struct effect){ EFFECT_SET, TRACKED_SP, TRACKED_FP });
		add_pop(effects, TRACKED_FP);
		return;
	case X86_INS_POP:
	case X86_INS_POPFQ:
		add_pop(effects, subject);
		return;
	case X86_INS_ADD:
	case X86_INS_SUB:
		if (from->type == X86_OP_IMM)
			effect = (struct effect){ EFFECT_SET, subject, subject,
						  (instruction->id == X86_INS_ADD ? 1 : -1) *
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
		    instruction->id == X86_INS_TEST)
			return;
	}
	effects_add(effects, effect);
}

static enum flow find_flow(csh handle, const cs_insn *instruction)
{
	const cs_x86_op *operand = &instruction->detail->x86.operands[0];

	switch (instruction->id) {
	case X86_INS_CALL:
		return FLOW_CALL;
	case X86_INS_RET:
		return FLOW_RETURN;
	case X86_INS_HLT:
	case X86_INS_INT3:
	case X86_INS_UD2:
		return FLOW_STOP;
	case X86_INS_JMP:
		if (operand->type == X86_OP_IMM)
			return FLOW_JUMP;
		/* Through the global offset table: a tail call. */
		return operand->type == X86_OP_MEM && operand->mem.base == X86_REG_RIP
			       ? FLOW_RETURN
			       : FLOW_INDIRECT;
	default:
		if (!cs_insn_group(handle, instruction, CS_GRP_JUMP))
			return FLOW_NEXT;
		return operand->type == X86_OP_IMM ? FLOW_BRANCH : FLOW_STOP;
	}
}

static bool decode(void *state, struct span code, uint64_t offset, struct effects *effects)
{
	const struct disassembler *disassembler = state;
	cs_insn *instruction = disassembler->instruction;

	code = span_from(code, offset);
	if (code.size == 0 ||
	    !cs_disasm_iter(disassembler->handle, &code.bytes, &code.size, &offset, instruction))
		return false;
	*effects =
		(struct effects){ instruction->size, find_flow(disassembler->handle, instruction),
				  (uint64_t)instruction->detail->x86.operands[0].imm };
	find_effects(instruction, effects);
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

const struct decoder *decoder_x86_64(void)
{
	static const struct decoder decoder = { open_disassembler, close_disassembler, decode,
						follows_call, follows_end };

	return &decoder;
}
