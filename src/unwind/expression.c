#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_OPERATIONS 64

struct operands {
	uint64_t items[MAX_OPERATIONS];
	size_t count;
};

bool stack_read(struct span stack, uint64_t base, uint64_t address, uint64_t *value)
{
	if (span_from(stack, address - base).size < sizeof(*value))
		return false;
	*value = span_number(stack, address - base, sizeof(*value));
	return true;
}

int evaluation_register(const struct evaluation *evaluation, uint64_t number, uint64_t *value)
{
	const struct registers *registers = evaluation->registers;

	if (number == evaluation->machine->lr && !evaluation->machine->has_link_register) {
		*value = registers->pc;
		return 0;
	}
	if (number >= UNWIND_REGISTERS || (registers->unknown >> number & 1))
		return -ENODATA;
	*value = registers->values[number];
	return 0;
}

/* Operations that only push. -EINVAL for the others. */
static int produce(const struct evaluation *evaluation, const Dwarf_Op *operation,
		   const struct operands *operands, uint64_t *value)
{
	uint64_t offset = 0, depth;
	int result;

	switch (operation->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		*value = operation->atom - DW_OP_lit0;
		return 0;
	case DW_OP_const1u ... DW_OP_consts:
		*value = operation->number;
		return 0;
	case DW_OP_call_frame_cfa:
		*value = evaluation->cfa;
		return 0;
	case DW_OP_dup:
	case DW_OP_over:
	case DW_OP_pick:
		depth = operation->atom == DW_OP_pick ? operation->number
						      : operation->atom == DW_OP_over;
		if (depth >= operands->count)
			return -ENODATA;
		*value = operands->items[operands->count - 1 - depth];
		return 0;
	case DW_OP_breg0 ... DW_OP_breg31:
		result = evaluation_register(evaluation, operation->atom - DW_OP_breg0, value);
		offset = operation->number;
		break;
	case DW_OP_bregx:
		result = evaluation_register(evaluation, operation->number, value);
		offset = operation->number2;
		break;
	default:
		return -EINVAL;
	}
	if (result == 0)
		*value += offset;
	return result;
}

static int combine(uint8_t atom, uint64_t *left, uint64_t right)
{
	const int64_t a = (int64_t)*left, b = (int64_t)right;
	const struct {
		uint8_t atom;
		uint64_t result;
	} results[] = {
		{ DW_OP_plus, *left + right },
		{ DW_OP_minus, *left - right },
		{ DW_OP_mul, *left * right },
		{ DW_OP_and, *left & right },
		{ DW_OP_or, *left | right },
		{ DW_OP_xor, *left ^ right },
		{ DW_OP_shl, *left << (right & 63) },
		{ DW_OP_shr, *left >> (right & 63) },
		{ DW_OP_drop, *left },
		{ DW_OP_eq, a == b },
		{ DW_OP_ne, a != b },
		{ DW_OP_lt, a < b },
		{ DW_OP_le, a <= b },
		{ DW_OP_gt, a > b },
		{ DW_OP_ge, a >= b },
	};

	for (size_t i = 0; i < COUNT(results); i++) {
		if (results[i].atom == atom) {
			*left = results[i].result;
			return 0;
		}
	}
	return -EINVAL;
}

static int apply(const struct evaluation *evaluation, const Dwarf_Op *operation,
		 struct operands *operands)
{
	uint64_t *next = &operands->items[operands->count], *top;
	int result = produce(evaluation, operation, operands, next);

	if (result == 0)
		operands->count++;
	if (result != -EINVAL || operands->count == 0)
		return result;
	top = next - 1;
	if (operation->atom == DW_OP_deref)
		return stack_read(evaluation->stack, evaluation->base, *top, top) ? 0 : -ENODATA;
	if (operation->atom == DW_OP_plus_uconst)
		return combine(DW_OP_plus, top, operation->number);
	if (operands->count < 2)
		return -EINVAL;
	operands->count--;
	return combine(operation->atom, top - 1, *top);
}

int expression_evaluate(const struct evaluation *evaluation, const Dwarf_Op *operations,
			size_t count, uint64_t *value)
{
	struct operands operands = { .count = 0 };

	if (count == 0 || count > MAX_OPERATIONS)
		return -EINVAL;
	for (size_t i = 0; i < count; i++) {
		int result = apply(evaluation, &operations[i], &operands);

		if (result < 0)
			return result;
	}
	*value = operands.items[operands.count - 1];
	return 0;
}

int expression_fetch(const struct evaluation *evaluation, const Dwarf_Op *operations, size_t count,
		     uint64_t *value)
{
	uint64_t address;
	int result;

	if (count == 1 && operations->atom == DW_OP_regx)
		return evaluation_register(evaluation, operations->number, value);
	if (operations[count - 1].atom == DW_OP_stack_value)
		return expression_evaluate(evaluation, operations, count - 1, value);
	result = expression_evaluate(evaluation, operations, count, &address);
	if (result < 0)
		return result;
	return stack_read(evaluation->stack, evaluation->base, address, value) ? 0 : -ENODATA;
}
