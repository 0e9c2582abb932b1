#include "lang/go/stacks.h"

#define MOST_ACTIVATIONS 65536
#define MOST_LOCALS (1 << 20)
#define MOST_SEARCHED MIB /* of a running goroutine's stack */
#define OUTERMOST_WITHIN 512

struct go_activation {
	const struct go_frame *frame;
	uint64_t top;
};

struct reading {
	struct go_frames *frames;
	struct go_program *program;
	const struct goroutine *goroutine;
	struct go_stack *stack;
	bool is_out_of_memory;
};

/* A goroutine that runs has saved no registers. But each frame begins with its caller's frame
 * pointer and a return address, which must agree on the caller's size; so they can be found from
 * the top down. The last few may be of calls that have returned. */
static void find_innermost(struct reading *reading, uint64_t *sp, uint64_t *pc)
{
	const struct goroutine *goroutine = reading->goroutine;
	uint64_t size = MIN(goroutine->stack_high - goroutine->stack_low, MOST_SEARCHED), outer = 0;
	struct go_program *program = reading->program;

	for (uint64_t depth = 16; depth <= (outer ? size : OUTERMOST_WITHIN); depth += 8) {
		uint64_t at = goroutine->stack_high - depth, links[2], bottom;
		const struct go_frame *frame;

		if (pages_read(program->contents, at, links, sizeof(links)) < 0 ||
		    (outer && links[0] != outer) ||
		    !(frame = go_frame_at(reading->frames, links[1], false)))
			continue;
		bottom = program->is_arm64 ? outer + 8 : at + 16;
		if (!outer ? !frame->is_last
			   : !program->is_arm64 && bottom + frame->size != outer + 16)
			continue;
		if (outer) {
			*sp = bottom;
			*pc = links[1];
		}
		outer = at;
	}
}

static void unwind(struct reading *reading)
{
	const struct goroutine *goroutine = reading->goroutine;
	struct go_stack *stack = reading->stack;
	uint64_t sp = goroutine->sp, pc = goroutine->pc;
	const struct go_frame *frame = NULL;

	if (sp == 0)
		find_innermost(reading, &sp, &pc);
	while (sp >= goroutine->stack_low && stack->activation_count < MOST_ACTIVATIONS &&
	       (frame = go_frame_at(reading->frames, pc, frame && frame->is_interrupted)) &&
	       !frame->is_last && sp + frame->size <= goroutine->stack_high) {
		struct go_activation *activation =
			ARRAY_APPEND(stack->activations, stack->activation_count);

		reading->is_out_of_memory |= !activation;
		if (!activation)
			return;
		*activation = (struct go_activation){ frame, sp + frame->size };
		if (frame->size == 0)
			return;
		pc = pages_read_word(reading->program->contents,
				     reading->program->is_arm64 ? sp : activation->top - 8);
		/* The signal's handler made room for the link register. */
		sp = activation->top +
		     (reading->program->is_arm64 && frame->is_interrupted ? 16 : 0);
	}
}

static void add_word(struct reading *reading, uint64_t address, struct go_word word, uint32_t name)
{
	struct go_stack *stack = reading->stack;
	struct pages *pages = reading->program->contents;
	struct go_value value = { 0, pages_read_word(pages, address) };
	struct go_local *local;

	if (!go_may_point(reading->program, value.word) || stack->local_count >= MOST_LOCALS)
		return;
	value.before = pages_read_word(pages, address - 8);
	value.after = pages_read_word(pages, address + 8);
	local = ARRAY_APPEND(stack->locals, stack->local_count);
	reading->is_out_of_memory |= !local;
	if (local)
		*local = (struct go_local){ value.word, go_target(reading->program, word, &value),
					    name };
}

/* What the runtime's frames hold, such as the channel that is waited on, is their caller's. */
static void add_live_words(struct reading *reading)
{
	struct go_stack *stack = reading->stack;
	const struct go_frame *best = NULL;
	uint32_t name = 0;

	for (size_t i = stack->activation_count; i-- > 0;) {
		const struct go_activation *activation = &stack->activations[i];
		const struct go_frame *frame = activation->frame;
		bool has_names = frame->origin != GO_OF_RUNTIME;

		if (has_names || !name)
			name = frame->name;
		if (!best || (has_names && frame->origin >= best->origin))
			best = frame;
		/* Of two copies of a pointer, the one with a name comes first. */
		for (int named = 1; named >= 0; named--)
			for (const struct go_slot *slot = frame->slots;
			     slot < frame->slots + frame->slot_count; slot++)
				if (slot->size == 0 && !!slot->name == named)
					add_word(reading, activation->top + slot->offset,
						 slot->word,
						 has_names && named ? slot->name : name);
	}
	stack->name = best ? best->name : 0;
	stack->is_runtimes = best && best->origin == GO_OF_RUNTIME;
}

static const struct go_slot *variable_at(const struct go_stack *stack, uint64_t address,
					 uint64_t *start)
{
	size_t low = 0, high = stack->activation_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (stack->activations[middle].top <= address)
			low = middle + 1;
		else
			high = middle;
	}
	/* Arguments lie in the frame of the caller. */
	for (size_t i = low - MIN(low, 1); i <= low && i < stack->activation_count; i++) {
		const struct go_frame *frame = stack->activations[i].frame;

		for (const struct go_slot *slot = frame->slots;
		     slot < frame->slots + frame->slot_count; slot++) {
			*start = stack->activations[i].top + slot->offset;
			if (address - *start < slot->size)
				return slot;
		}
	}
	return NULL;
}

/* The list grows as it is read, since one variable may point to another. */
static void add_pointed_to(struct reading *reading)
{
	const struct goroutine *goroutine = reading->goroutine;
	struct go_types *types = &reading->program->types;
	struct go_stack *stack = reading->stack;
	__attribute__((cleanup(table_clear))) struct table seen;

	table_init(&seen, 1, MOST_ACTIVATIONS);
	for (size_t i = 0; i < stack->local_count; i++) {
		struct go_local local = stack->locals[i];
		const struct go_slot *variable;
		uint64_t start, size;
		uint32_t type;

		if (local.address < goroutine->stack_low ||
		    local.address >= goroutine->stack_high ||
		    !(variable = variable_at(stack, local.address, &start)) ||
		    table_find(&seen, start) || !table_insert(&seen, start))
			continue;
		type = variable->type == GO_UNTYPED && start == local.address ? local.target
									      : variable->type;
		if (types->items[type].form == GO_MANY)
			type = types->items[type].element;
		size = MIN(variable->size, goroutine->stack_high - start);
		for (uint64_t at = 0; at < size; at += 8)
			add_word(reading, start + at,
				 go_type_word(types, type, at % MAX(8, types->items[type].size)),
				 variable->name ?: local.name);
	}
}

int go_stack_read(struct go_frames *frames, const struct goroutine *goroutine,
		  struct go_stack *stack)
{
	struct reading reading = { frames, frames->program, goroutine, stack };

	go_stack_clear(stack);
	unwind(&reading);
	add_live_words(&reading);
	add_pointed_to(&reading);
	if (stack->activation_count == 0) {
		const struct go_frame *first = go_frame_at(frames, goroutine->start, false);

		stack->name = first ? first->name : 0;
	}
	return reading.is_out_of_memory ? -ENOMEM : 0;
}

void go_stack_clear(struct go_stack *stack)
{
	free(stack->locals);
	free(stack->activations);
	*stack = (struct go_stack){ 0 };
}
