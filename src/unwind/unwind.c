/* Walks a snapshot as BPF would walk the stack, and notes each frame's rule on the way. */
#include "unwind/unwind.h"
#include "unwind/infer.h"

#include <string.h>

#define PAGE_BYTES (4 * KIB)
#define LOWEST_CODE PAGE_BYTES
#define MAX_FRAME_BYTES (8 * MIB)

enum outcome {
	STEPPED,
	ENDED,
	OUT_OF_DATA, /* the rule may be right, but the snapshot cannot show it */
	REFUTED,
};

struct walk {
	struct image *image;
	const struct machine *machine;
	struct span stack;
	uint64_t base;
	struct registers registers;
	enum pc_kind pc_kind;
};

static bool is_known(const struct walk *walk, unsigned number)
{
	return !(walk->registers.unknown >> number & 1);
}

static void restore(struct walk *walk, unsigned number, uint64_t address)
{
	if (stack_read(walk->stack, walk->base, address, &walk->registers.values[number]))
		walk->registers.unknown &= ~(1U << number);
	/* A slot below the snapshot has been popped, and the register holds its value again. */
	else if (address >= walk->base)
		walk->registers.unknown |= 1U << number;
}

static enum outcome step_over_signal(struct walk *walk)
{
	const struct machine *machine = walk->machine;
	uint64_t sp = walk->registers.values[machine->sp];

	if (!stack_read(walk->stack, walk->base, sp + machine->signal_pc, &walk->registers.pc))
		return OUT_OF_DATA;
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
		if (machine->signal_slots[number])
			restore(walk, number, sp + machine->signal_slots[number]);
	walk->pc_kind = PC_EXACT;
	return STEPPED;
}

static enum outcome step_by_rule(struct walk *walk, const struct recipe *recipe)
{
	const struct machine *machine = walk->machine;
	const struct unwind_rule *rule = &recipe->rule;
	struct registers *registers = &walk->registers;
	unsigned from = rule->kind == UNWIND_FROM_SP ? machine->sp : machine->fp;
	uint64_t cfa = registers->values[from] + (uint64_t)rule->cfa_offset;
	uint64_t size = cfa - registers->values[machine->sp];

	if (!is_known(walk, from))
		return OUT_OF_DATA;
	if (recipe->basis != BASIS_TABLES && !recipe->switches_stacks &&
	    (size > MAX_FRAME_BYTES || cfa % 8 != 0))
		return REFUTED;
	if (rule->return_offset == 0) {
		if (walk->pc_kind == PC_IN_CALL || !machine->has_link_register)
			return REFUTED;
		registers->pc = registers->values[machine->lr];
	} else if (size == 0) {
		return REFUTED;
	} else if (!stack_read(walk->stack, walk->base, cfa + (uint64_t)rule->return_offset,
			       &registers->pc)) {
		return OUT_OF_DATA;
	}
	if (rule->fp_offset != 0)
		restore(walk, machine->fp, cfa + (uint64_t)rule->fp_offset);
	for (unsigned number = 0; number < UNWIND_REGISTERS; number++)
		if (recipe->saved[number] != 0)
			restore(walk, number, cfa + (uint64_t)recipe->saved[number]);
	registers->values[machine->sp] = cfa;
	if (rule->sp_offset != 0 &&
	    !stack_read(walk->stack, walk->base, cfa + (uint64_t)rule->sp_offset,
			&registers->values[machine->sp]))
		return OUT_OF_DATA;
	return STEPPED;
}

/* What a rule without tables gives must be a place that a call, or a signal's handler, returns to.
 */
static bool may_be_returned_to(const struct walk *walk, uint64_t address, enum basis basis)
{
	const struct mapping *mapping = image_mapping_at(walk->image, address - 1);
	struct code code;

	if (address < LOWEST_CODE || address > LOCATION_ADDRESS_MASK ||
	    address - walk->base < walk->stack.size)
		return false;
	/* Code may have been mapped since the last refresh, but hardly over a module or the heap.
	 */
	if (!mapping || (!mapping->module && mapping->path[0] != '['))
		return true;
	/* Generated code pushes return addresses of its own making. */
	if (!mapping->executable || !mapping->module || basis == BASIS_FRAME_POINTER)
		return mapping->executable;
	address -= mapping->bias;
	code = code_around(mapping->module->object, address - 1);
	return (code.machine && infer_follows_call(&code, address)) ||
	       recipe_for(mapping->module, address - 1, PC_IN_CALL).rule.kind == UNWIND_SIGNAL;
}

/* A zero for a return address is the end where tables, or a cleared frame pointer, agree. But a
 * page that was swapped out is all zeros in a snapshot. */
static enum outcome judge_zero(const struct walk *walk, const struct recipe *recipe)
{
	const uint64_t *values = walk->registers.values;
	uint64_t page = MAX((values[walk->machine->sp] - 8) & -PAGE_BYTES, walk->base);
	struct span bytes =
		span_part(walk->stack, page - walk->base, PAGE_BYTES - page % PAGE_BYTES);
	bool blank = true;

	for (size_t i = 0; i < bytes.size && blank; i++)
		blank = bytes.bytes[i] == 0;
	if (blank)
		return OUT_OF_DATA;
	if (recipe->basis == BASIS_TABLES ||
	    (walk->machine->has_link_register && values[walk->machine->fp] == 0))
		return ENDED;
	return REFUTED;
}

static enum outcome step(struct walk *walk, const struct mapping *mapping,
			 const struct recipe *recipe)
{
	struct registers *registers = &walk->registers;
	enum outcome outcome = STEPPED;

	switch (recipe->rule.kind) {
	case UNWIND_OUTERMOST:
		return ENDED;
	case UNWIND_IMPOSSIBLE:
		return REFUTED;
	case UNWIND_SIGNAL:
		return step_over_signal(walk);
	case UNWIND_COMPLEX:
		if (cfi_step(mapping->module, mapping->bias, walk->stack, walk->base, registers) <
		    0)
			return OUT_OF_DATA;
		break;
	default:
		outcome = step_by_rule(walk, recipe);
	}
	if (outcome != STEPPED)
		return outcome;
	registers->pc &= walk->machine->address_mask;
	if (registers->pc == 0)
		return judge_zero(walk, recipe);
	if (recipe->basis != BASIS_TABLES &&
	    !may_be_returned_to(walk, registers->pc, recipe->basis))
		return REFUTED;
	registers->pc--;
	walk->pc_kind = PC_IN_CALL;
	return STEPPED;
}

static struct recipe recipe_at(const struct walk *walk, const struct mapping *mapping,
			       bool *unmapped)
{
	const struct recipe none = { .rule.kind = UNWIND_IMPOSSIBLE };

	if (image_is_probe_code(walk->image, walk->registers.pc))
		return none;
	*unmapped = !mapping || !mapping->executable;
	if (*unmapped)
		return none;
	if (!mapping->module)
		return recipe_for_frame_pointer();
	return recipe_for(mapping->module, walk->registers.pc - mapping->bias, walk->pc_kind);
}

/* On arm64 a frame record may lie anywhere in its frame, so a step by the frame pointer leaves sp
 * too low. The caller's own record then says where its frame ends. */
static void anchor_to_record(const struct walk *walk, struct unwind_rule *rule)
{
	const struct machine *machine = walk->machine;
	const uint64_t *values = walk->registers.values;
	uint64_t by_sp = values[machine->sp] + (uint64_t)rule->cfa_offset;
	uint64_t by_fp = values[machine->fp] - (uint64_t)rule->fp_offset;

	if (!machine->has_link_register || rule->kind != UNWIND_FROM_SP || rule->fp_offset == 0 ||
	    rule->return_offset != rule->fp_offset + 8 || by_fp - by_sp >= PAGE_BYTES)
		return;
	rule->kind = UNWIND_FROM_FP;
	rule->cfa_offset = -rule->fp_offset;
}

uint64_t snapshot_word(const struct snapshot *snapshot, uint64_t address)
{
	uint64_t word;

	return stack_read((struct span){ snapshot->bytes, snapshot->size },
			  snapshot->registers[machine_native()->sp], address, &word)
		       ? word
		       : 0;
}

static void ask_guide(const struct walk *walk, const struct bare_frame *frame,
		      struct recipe *recipe)
{
	const struct unwind_guide *guide = &frame->snapshot->guide;
	struct recipe guided = recipe_for_frame_pointer();

	if (guide->rule_for && recipe->basis != BASIS_TABLES && frame->mapping &&
	    frame->mapping->executable && !image_is_probe_code(walk->image, frame->address) &&
	    guide->rule_for(guide->context, frame, &guided.rule))
		*recipe = guided;
}

void image_unwind(struct image *image, const struct snapshot *snapshot, struct unwound *unwound)
{
	struct walk walk = { image,
			     machine_native(),
			     { snapshot->bytes, snapshot->size },
			     .registers.pc = snapshot->pc,
			     .pc_kind = PC_EITHER };
	enum outcome outcome = STEPPED;
	bool by_frame_pointer = false;

	memcpy(walk.registers.values, snapshot->registers, sizeof(snapshot->registers));
	walk.base = snapshot->registers[walk.machine->sp];
	unwound->count = 0;
	unwound->unmapped = false;
	while (outcome == STEPPED && unwound->count < UNWIND_MAX_FRAMES) {
		uint64_t pc = walk.registers.pc;
		const struct mapping *mapping = image_mapping_at(image, pc);
		struct recipe recipe = recipe_at(&walk, mapping, &unwound->unmapped);
		bool generated = recipe.basis == BASIS_FRAME_POINTER && mapping && !mapping->module;
		bool in_call = walk.pc_kind == PC_IN_CALL;
		const uint64_t *values = walk.registers.values;
		uint64_t fp = is_known(&walk, walk.machine->fp) ? values[walk.machine->fp] : 0;

		ask_guide(&walk,
			  &(struct bare_frame){ snapshot, mapping, pc, values[walk.machine->sp], fp,
						in_call },
			  &recipe);
		if (by_frame_pointer)
			anchor_to_record(&walk, &recipe.rule);
		by_frame_pointer = recipe.basis == BASIS_FRAME_POINTER;
		outcome = step(&walk, mapping, &recipe);
		/* One odd stack says nothing against tables, or code that is known to keep fp. */
		if (outcome == REFUTED && (generated || recipe.basis == BASIS_INFERENCE))
			recipe.rule = (struct unwind_rule){ .kind = UNWIND_IMPOSSIBLE };
		if (outcome == REFUTED && generated && in_call)
			image_note_missing_frame_pointer(image);
		unwound->addresses[unwound->count] = pc;
		unwound->frame_pointers[unwound->count] = fp;
		unwound->rules[unwound->count++] = recipe.rule;
	}
	unwound->complete = outcome == ENDED;
}
