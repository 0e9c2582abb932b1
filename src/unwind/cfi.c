/* Call frame information, from .eh_frame or .debug_frame, as libdw reads it. */
#include "unwind/expression.h"

#include <dwarf.h>

/* Where a register's value in the caller is. */
struct whereabouts {
	Dwarf_Op *operations, room[3];
	size_t count; /* 0: unchanged if `operations` is NULL, and otherwise undefined */
};

static bool has_debug_frame(const struct module *module)
{
	const struct object *object = module->debug.separate ?: module->object;

	return object_has_section(object, ".debug_frame") ||
	       object_has_section(object, ".zdebug_frame");
}

static Dwarf_Frame *find_frame(struct module *module, uint64_t address)
{
	Dwarf_Frame *frame;
	Dwarf *dwarf;

	if (!TAKE_AND_SET(module->cfi_opened, true) && module->object->elf)
		module->cfi = dwarf_getcfi_elf(module->object->elf);
	if (dwarf_cfi_addrframe(module->cfi, address, &frame) == 0)
		return frame;
	dwarf = has_debug_frame(module) ? module_source(module)->dwarf : NULL;
	return dwarf && dwarf_cfi_addrframe(dwarf_getcfi(dwarf), address, &frame) == 0 ? frame
										       : NULL;
}

static int locate(Dwarf_Frame *frame, int number, struct whereabouts *where)
{
	return dwarf_frame_register(frame, number, where->room, &where->operations, &where->count);
}

/* Whether a register is unchanged, which gives 0, or stored at an offset from the CFA. */
static bool find_offset(Dwarf_Frame *frame, int number, int32_t *offset)
{
	struct whereabouts where;

	*offset = 0;
	if (locate(frame, number, &where) < 0)
		return false;
	if (where.count == 0)
		return true;
	if (where.count != 2 || where.operations[0].atom != DW_OP_call_frame_cfa ||
	    where.operations[1].atom != DW_OP_plus_uconst)
		return false;
	*offset = (int32_t)where.operations[1].number;
	return *offset == (int64_t)where.operations[1].number;
}

static bool sp_is_cfa(Dwarf_Frame *frame, const struct machine *machine)
{
	struct whereabouts where;

	return locate(frame, machine->sp, &where) == 0 &&
	       (where.count == 0 ||
		(where.count == 2 && where.operations[1].atom == DW_OP_stack_value));
}

static enum unwind_kind reduce(Dwarf_Frame *frame, const struct machine *machine,
			       struct unwind_rule *rule)
{
	int column = dwarf_frame_info(frame, NULL, NULL, NULL);
	struct whereabouts where;
	Dwarf_Op *cfa;
	size_t count;

	if (locate(frame, column, &where) < 0 || dwarf_frame_cfa(frame, &cfa, &count) < 0)
		return UNWIND_IMPOSSIBLE;
	if (where.count == 0 && where.operations)
		return UNWIND_OUTERMOST;
	if (count == 0)
		return UNWIND_IMPOSSIBLE;
	if (count != 1 || cfa->atom != DW_OP_bregx || column != machine->lr ||
	    (cfa->number != machine->sp && cfa->number != machine->fp) ||
	    (int32_t)cfa->number2 != (int64_t)cfa->number2 || !sp_is_cfa(frame, machine) ||
	    !find_offset(frame, column, &rule->return_offset) ||
	    !find_offset(frame, machine->fp, &rule->fp_offset))
		return UNWIND_COMPLEX;
	if (rule->return_offset == 0 && !machine->has_link_register)
		return UNWIND_IMPOSSIBLE;
	rule->cfa_offset = (int32_t)cfa->number2;
	return cfa->number == machine->sp ? UNWIND_FROM_SP : UNWIND_FROM_FP;
}

int cfi_recipe(struct module *module, uint64_t address, struct recipe *recipe)
{
	const struct machine *machine = machine_of(module->object->header.e_machine);
	AUTO(free) Dwarf_Frame *frame = find_frame(module, address);

	if (!frame)
		return -ENOENT;
	*recipe = (struct recipe){ .basis = BASIS_TABLES };
	recipe->rule.kind = reduce(frame, machine, &recipe->rule);
	for (int number = 0; number < machine->lr; number++) {
		int32_t offset;

		if (number != machine->fp && find_offset(frame, number, &offset) &&
		    offset == (int16_t)offset)
			recipe->saved[number] = (int16_t)offset;
	}
	return 0;
}

static int recover(Dwarf_Frame *frame, int number, const struct evaluation *evaluation,
		   uint64_t *value)
{
	struct whereabouts where;

	if (locate(frame, number, &where) < 0)
		return -EINVAL;
	if (where.count == 0)
		return evaluation_register(evaluation, (uint64_t)number, value);
	return expression_fetch(evaluation, where.operations, where.count, value);
}

int cfi_step(struct module *module, uint64_t bias, struct span stack, uint64_t base,
	     struct registers *registers)
{
	const struct machine *machine = machine_of(module->object->header.e_machine);
	AUTO(free) Dwarf_Frame *frame = find_frame(module, registers->pc - bias);
	struct evaluation evaluation = { machine, registers, stack, base };
	struct registers caller = { 0 };
	Dwarf_Op *operations;
	size_t count;

	if (!frame || dwarf_frame_cfa(frame, &operations, &count) < 0 ||
	    expression_evaluate(&evaluation, operations, count, &evaluation.cfa) < 0 ||
	    recover(frame, dwarf_frame_info(frame, NULL, NULL, NULL), &evaluation, &caller.pc) < 0)
		return -EINVAL;
	for (int number = 0; number < UNWIND_REGISTERS; number++)
		if (recover(frame, number, &evaluation, &caller.values[number]) < 0)
			caller.unknown |= 1U << number;
	if (sp_is_cfa(frame, machine)) {
		caller.values[machine->sp] = evaluation.cfa;
		caller.unknown &= ~(1U << machine->sp);
	}
	*registers = caller;
	return 0;
}
