#include "tracer/uprobe/flow.h"

#include <string.h>

#define MOST_INSTRUCTIONS 20000
#define MOST_RETURNS 64
#define LONGEST_PROLOGUE 32 /* instructions */

struct walk {
	const struct code *code;
	struct flow *flow;
	struct table seen;
	uint64_t *targets; /* of every jump and branch */
	size_t target_count;
};

static bool read_at(const struct code *code, uint64_t address, struct instruction *instruction)
{
	return decoder_read(code->decoder, code->bytes(code->context, address), address, address,
			    instruction);
}

static bool goes_straight_on(const struct instruction *instruction)
{
	return instruction->kind == INSTRUCTION_PLAIN || instruction->kind == INSTRUCTION_PADDING;
}

/* Looks through a PLT entry, which other callers share. */
static uint64_t destination_of(const struct code *code, const struct instruction *jump)
{
	struct instruction stub;

	if (jump->kind == INSTRUCTION_JUMP_SLOT)
		return code->resolve(code->context, jump->target, true);
	if (read_at(code, jump->target, &stub) &&
	    (stub.kind != INSTRUCTION_PADDING || read_at(code, stub.address + stub.size, &stub)) &&
	    stub.kind == INSTRUCTION_JUMP_SLOT)
		return code->resolve(code->context, stub.target, true);
	return code->resolve(code->context, jump->target, false);
}

static int add_return(struct flow *flow, const struct instruction *instruction, uint8_t block)
{
	const struct point point = { POINT_RETURN, POINT_NO_ARGUMENT, POINT_NO_ARGUMENT, block };

	if (instruction->refused || flow->return_count == MOST_RETURNS) {
		flow->loses_returns = true;
		return 0;
	}
	return ARRAY_PUSH(flow->returns, flow->return_count,
			  { instruction->address, point, instruction->emulated });
}

static int follow_jump(struct walk *walk, const struct instruction *jump)
{
	uint64_t destination = destination_of(walk->code, jump);

	/* Probing memset's own returns would trap every memset in the program. */
	if (destination == CODE_RETURNS_ARGUMENT && jump->kind != INSTRUCTION_BRANCH)
		return add_return(walk->flow, jump, 0);
	if (destination && destination != CODE_RETURNS_ARGUMENT)
		return ARRAY_PUSH(walk->targets, walk->target_count, destination);
	walk->flow->loses_returns = true;
	return 0;
}

/* Returns 1 if the next instruction may run after this one. */
static int visit(struct walk *walk, const struct instruction *instruction)
{
	walk->flow->signs_return_address |= instruction->signs_return_address;
	switch (instruction->kind) {
	case INSTRUCTION_CALL:
		walk->flow->calls = true;
		return 1;
	case INSTRUCTION_BRANCH:
		return follow_jump(walk, instruction) ?: 1;
	case INSTRUCTION_JUMP:
	case INSTRUCTION_JUMP_SLOT:
		return follow_jump(walk, instruction);
	case INSTRUCTION_JUMP_UNKNOWN:
		walk->flow->loses_returns = true;
		return 0;
	case INSTRUCTION_RETURN:
		return add_return(walk->flow, instruction, POINT_NO_ARGUMENT);
	default:
		return goes_straight_on(instruction);
	}
}

static int walk_from(struct walk *walk, uint64_t address)
{
	const struct code *code = walk->code;
	bool after_call = false;

	while (address && !table_find(&walk->seen, address)) {
		struct instruction instruction;
		int result;

		/* Another function follows a call that never returns. */
		if (after_call && code->starts_function(code->context, address))
			break;
		if (!table_insert(&walk->seen, address) || !read_at(code, address, &instruction)) {
			walk->flow->loses_returns = true;
			break;
		}
		result = visit(walk, &instruction);
		if (result <= 0)
			return result;
		after_call = instruction.kind == INSTRUCTION_CALL ||
			     (after_call && instruction.kind == INSTRUCTION_PADDING);
		address += instruction.size;
	}
	return 0;
}

static bool is_jumped_to(const struct walk *walk, uint64_t address)
{
	for (size_t i = 0; i < walk->target_count; i++)
		if (walk->targets[i] == address)
			return true;
	return false;
}

/* Which of the function's arguments each register holds, some way into the function. */
struct prologue {
	uint8_t holds[REGISTER_COUNT];
	bool frame_changed;
};

#define PROLOGUE_AT_ENTRY ((struct prologue){ { 0, 1, 2, 3, 4, 5, POINT_NO_ARGUMENT } })

static void prologue_step(struct prologue *prologue, const struct instruction *instruction)
{
	uint8_t copied =
		instruction->copies ? prologue->holds[instruction->copy_from] : POINT_NO_ARGUMENT;

	for (size_t i = 0; i < REGISTER_COUNT; i++)
		if (instruction->writes & 1U << i)
			prologue->holds[i] = copied;
	prologue->frame_changed |= !!(instruction->writes & REGISTER_FRAME);
}

static bool find_argument(const struct prologue *prologue, uint8_t *argument)
{
	const uint8_t *holder;

	if (*argument == POINT_NO_ARGUMENT || prologue->holds[*argument] == *argument)
		return true;
	holder = memchr(prologue->holds, *argument, REGISTER_COUNT);
	if (holder)
		*argument = (uint8_t)(holder - prologue->holds);
	return holder;
}

/* Renumbers the point's arguments to where they now are. False if one of its needs is lost. */
static bool prologue_keeps(const struct prologue *prologue, struct point *point)
{
	return (point->action == POINT_FREE || !prologue->frame_changed) &&
	       find_argument(prologue, &point->size) && find_argument(prologue, &point->count) &&
	       find_argument(prologue, &point->block);
}

/* Every call runs the instructions up to the first branch, and runs them once unless something
 * jumps back among them. */
static int choose_entry(const struct walk *walk, uint64_t address, struct point point,
			struct spot *spot)
{
	struct prologue prologue = PROLOGUE_AT_ENTRY;
	struct instruction instruction;
	int result = -ENOEXEC;

	for (int i = 0; i < LONGEST_PROLOGUE && read_at(walk->code, address, &instruction); i++) {
		struct point moved = point;

		if ((i > 0 && is_jumped_to(walk, address)) || !prologue_keeps(&prologue, &moved) ||
		    instruction.kind == INSTRUCTION_STOP || instruction.kind == INSTRUCTION_FILLER)
			break;
		if (instruction.emulated || (result < 0 && !instruction.refused)) {
			*spot = (struct spot){ address, moved, instruction.emulated };
			result = 0;
		}
		if (instruction.emulated || !goes_straight_on(&instruction))
			break;
		prologue_step(&prologue, &instruction);
		address += instruction.size;
	}
	return result;
}

int flow_follow(const struct code *code, uint64_t address, struct point point, struct flow *flow)
{
	struct walk walk = { code, flow };
	int result;

	*flow = (struct flow){};
	table_init(&walk.seen, sizeof(uint64_t), MOST_INSTRUCTIONS);
	result = walk_from(&walk, address);
	for (size_t i = 0; result == 0 && i < walk.target_count; i++)
		result = walk_from(&walk, walk.targets[i]);
	result = result ?: choose_entry(&walk, address, point, &flow->entry);
	table_clear(&walk.seen);
	free(walk.targets);
	if (result < 0)
		flow_clear(flow);
	return result;
}

void flow_clear(struct flow *flow)
{
	free(flow->returns);
	*flow = (struct flow){};
}

uint64_t flow_forwards_to(const struct code *code, uint64_t address, struct point point)
{
	struct prologue prologue = PROLOGUE_AT_ENTRY;
	struct instruction instruction;

	for (int i = 0; i < LONGEST_PROLOGUE && read_at(code, address, &instruction); i++) {
		struct point moved = point;

		if (prologue.frame_changed || !prologue_keeps(&prologue, &moved) ||
		    memcmp(&moved, &point, sizeof(point)) != 0)
			break;
		if (instruction.kind == INSTRUCTION_JUMP ||
		    instruction.kind == INSTRUCTION_JUMP_SLOT)
			return destination_of(code, &instruction);
		if (!goes_straight_on(&instruction))
			break;
		prologue_step(&prologue, &instruction);
		address += instruction.size;
	}
	return 0;
}
