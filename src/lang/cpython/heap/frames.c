#include "lang/cpython/heap/frames.h"

#define MOST_VARIABLES 4096
#define MOST_STACK 256
#define REFERENCE_TAGS 3ULL /* from 3.14; a number has both */
#define CELL_CONTENTS 16
#define GENERATOR_FRAME 16
#define GENERATOR_STATE 5 /* before its frame; above 0 once it has finished */
#define FRAME_OBJECT_FRAME 24

static uint64_t untagged(uint64_t reference)
{
	return (reference & REFERENCE_TAGS) == REFERENCE_TAGS ? 0 : reference & ~REFERENCE_TAGS;
}

uint64_t frame_read_code(struct classes *classes, uint64_t frame)
{
	uint64_t code =
		untagged(word_at(classes, frame + classes->python->layout.offsets.frame_code));
	const struct python_class *class = frame ? class_of(classes, code) : NULL;

	return class && class->form == FORM_CODE ? code : 0;
}

uint64_t frame_within(struct classes *classes, uint64_t object, const struct python_class *class)
{
	uint64_t frame = object + class->size - classes->layout->frame_locals;

	if (classes->layout->code_free_names)
		return class->form == FORM_FRAME ? object
						 : word_at(classes, object + GENERATOR_FRAME);
	if (class->form == FORM_FRAME)
		return word_at(classes, object + FRAME_OBJECT_FRAME) == frame ? frame : 0;
	return (int8_t)pages_read_number(classes->pages, frame - GENERATOR_STATE, 1) > 0 ? 0
											 : frame;
}

/* A variable that inner functions share lies in a cell, which nobody needs to hear of. */
static void pass_variable(struct lister *lister, uint64_t name, uint64_t value)
{
	const struct python_class *class = value ? class_of(lister->classes, value) : NULL;
	bool is_in_cell = class && class->form == FORM_CELL;

	if (is_in_cell) {
		link_pass(lister, (struct link){ value, LINK_ITEM, PURPOSE_RUNTIME });
		value = word_at(lister->classes, value + CELL_CONTENTS);
	}
	link_pass(lister, (struct link){ value, LINK_VARIABLE, PURPOSE_OWN, name, 0, is_in_cell });
}

/* Returns the address after them. */
static uint64_t pass_variables(struct lister *lister, uint64_t names, uint64_t first,
			       uint64_t values)
{
	struct classes *classes = lister->classes;
	uint64_t count = MIN(tuple_length(classes, names), MOST_VARIABLES);

	for (uint64_t i = first; i < count; i++, values += 8)
		pass_variable(lister, tuple_item(classes, names, i),
			      untagged(word_at(classes, values)));
	return values;
}

static uint64_t find_top(const struct classes *classes, uint64_t frame, uint64_t bottom)
{
	uint64_t top = word_at(classes, frame + classes->layout->frame_top);

	if (classes->layout->top == TOP_DEPTH)
		return bottom + 8ULL * (uint32_t)top;
	if (classes->layout->top == TOP_INDEX)
		return frame + classes->layout->frame_locals + 8ULL * (uint32_t)top;
	return top;
}

uint64_t frame_variables(struct lister *lister, uint64_t frame, bool is_suspended)
{
	struct classes *classes = lister->classes;
	const struct heap_layout *layout = classes->layout;
	uint64_t code = frame_read_code(classes, frame), next = frame + layout->frame_locals, top;

	if (!code)
		return 0;
	link_pass(lister, (struct link){ code, LINK_ITEM });
	next = pass_variables(lister, word_at(classes, code + layout->code_local_names), 0, next);
	for (int cells = 1; layout->code_free_names && cells >= 0; cells--)
		next = pass_variables(
			lister, word_at(classes, code + layout->code_free_names + 8ULL * cells), 0,
			next);
	top = is_suspended ? find_top(classes, frame, next) : next;
	for (; next < top && top - next <= 8ULL * MOST_STACK; next += 8) {
		uint64_t value = untagged(word_at(classes, next));
		const struct python_class *class = class_of_guess(classes, value);

		if (class && class->form == FORM_COROUTINE)
			link_pass(lister, (struct link){ value, LINK_FIELD,
							 .name = (uintptr_t) "cr_await" });
		else if (class)
			link_pass(lister, (struct link){ value, LINK_GUESS });
	}
	return next - frame - layout->frame_locals;
}

/* Free variables have the last names. */
void closure_variables(struct lister *lister, uint64_t function)
{
	struct classes *classes = lister->classes;
	const struct heap_layout *layout = classes->layout;
	uint64_t cells = word_at(classes, function + layout->function_closure);
	uint64_t code = word_at(classes, function + layout->function_code);
	uint64_t names = cells ? word_at(classes, code + (layout->code_free_names
								  ?: layout->code_local_names))
			       : 0;
	uint64_t count = tuple_length(classes, cells), all = tuple_length(classes, names);

	if (count > 0 && count <= all)
		pass_variables(lister, names, all - count, cells + layout->tuple_items);
}
