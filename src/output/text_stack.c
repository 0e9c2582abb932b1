/* One stack as text, folded to the frames that someone would act on. */
#include "output/formats.h"

#include <string.h>

#define WIDEST_COLUMN 60 /* a longer name pushes its place aside */
#define LONGEST_NAME 160
#define SHORT_STACK 16 /* never folded */
#define INNER_FRAMES 8 /* shown in a long stack, unless they are nameless */
#define INNER_NAMELESS 3
#define MOST_OWN_FRAMES 24
#define LEAST_SHARED 4 /* frames that are worth replacing by "as above" */
#define MOST_STARTERS 10
#define STARTERS                                                                                   \
	"_start|__libc_start_main|__libc_start_call_main|clone|clone3|__clone|__clone3|"           \
	"start_thread|runtime.goexit|runtime.main"

struct stack {
	const struct site *site;
	const struct site *const *above;
	size_t above_count;
	const struct frame *own;
	size_t count;	    /* frames to print or fold */
	size_t own_printed; /* so far */
	size_t width;
};

/* What starts a program or a thread is the same everywhere. */
static size_t frames_after_start(const struct site *site)
{
	size_t count = site->frame_count;

	for (size_t i = count; i > 0 && count - i < MOST_STARTERS; i--)
		if (text_equal(site->frames[i - 1].function, "main"))
			return i;
	while (count > 1 && text_matches(site->frames[count - 1].function, STARTERS))
		count--;
	return count;
}

/* How many frames it takes to reach a named one that a stack above has too, and the arrow
 * if that is near. */
static size_t frames_before_shared(const struct stack *stack)
{
	const struct site *site = stack->site;
	size_t shared = 0, last;

	for (size_t i = 0; i < stack->above_count; i++)
		shared = MAX(shared, sites_shared_frames(site, stack->above[i]));
	last = site->frame_count - shared;
	for (size_t i = last; i < MIN(site->frame_count, site->frame_count - shared + LEAST_SHARED);
	     i++)
		if (&site->frames[i] == stack->own)
			last = i;
	while (last < stack->count && !site->frames[last].function)
		last++;
	return last + LEAST_SHARED < stack->count ? last + 1 : stack->count;
}

/* A long stack keeps its innermost frames, the application's own, the call by which they entered
 * each library on the way in, and its outermost frame. */
static bool is_worth_a_line(const struct stack *stack, size_t index)
{
	const struct frame *frame = &stack->site->frames[index];

	if (stack->count <= SHORT_STACK || index < INNER_NAMELESS || index + 1 >= stack->count ||
	    frame == stack->own)
		return true;
	if (!frame->function || stack->own_printed >= MOST_OWN_FRAMES)
		return false;
	if (index < INNER_FRAMES || frame->own)
		return true;
	if (!stack->own)
		return index < 2 * (size_t)SHORT_STACK;
	return frame < stack->own &&
	       (frame + 1 == stack->own ||
		(frame->module && frame[1].module && strcmp(frame->module, frame[1].module) != 0));
}

static bool has_nameless(const struct site *site, size_t count, const char *build_id)
{
	for (size_t i = 0; i < count; i++)
		if (!site->frames[i].function && text_equal(site->frames[i].build_id, build_id))
			return true;
	return false;
}

static bool build_id_is_told(const struct stack *stack, size_t index)
{
	const char *build_id = stack->site->frames[index].build_id;

	for (size_t i = 0; build_id && i < stack->above_count; i++)
		if (has_nameless(stack->above[i], MIN(stack->above[i]->frame_count, INNER_NAMELESS),
				 build_id))
			return true;
	return build_id && has_nameless(stack->site, index, build_id);
}

static void print_frame(const struct page *page, const struct stack *stack, size_t index,
			size_t repeats)
{
	struct frame frame = stack->site->frames[index];
	struct phrase name = phrase_short_function(&frame, LONGEST_NAME), place;
	size_t gap = stack->width - MIN(stack->width, phrase_width(name.text));
	bool marked = &stack->site->frames[index] == stack->own;

	if (build_id_is_told(stack, index))
		frame.build_id = NULL;
	place = phrase_place(&frame);
	if (repeats > 1)
		phrase_add(&place, "%s(%zu times)", place.text[0] ? " " : "", repeats);
	fprintf(page->out, "    %s%s%s", marked ? page->strong : "", marked ? "→ " : "  ",
		name.text);
	if (place.text[0])
		fprintf(page->out, "%*s   %s%s", (int)gap, "", marked ? "" : page->faint,
			place.text);
	fprintf(page->out, "%s\n", page->plain);
}

/* Prints one line, and returns how many frames it stands for. */
static size_t print_line(const struct page *page, struct stack *stack, size_t index)
{
	const struct frame *frame = &stack->site->frames[index];
	size_t run = 0;

	while (!is_worth_a_line(stack, index + run))
		run++;
	if (run > 1) {
		fprintf(page->out, "      %s… %zu more frames%s\n", page->faint, run, page->plain);
		return run;
	}
	for (run = 1; index + run < stack->count && frames_alike(frame, frame + run);)
		run++;
	print_frame(page, stack, index, run);
	stack->own_printed += frame->own;
	return run;
}

void text_stack(const struct page *page, const struct site *site, const struct site *const *above,
		size_t above_count)
{
	size_t whole = frames_after_start(site);
	struct stack stack = { site, above, above_count, site_own_frame(site), whole };

	stack.count = frames_before_shared(&stack);
	for (size_t i = 0; i < stack.count; i++) {
		size_t width =
			phrase_width(phrase_short_function(&site->frames[i], LONGEST_NAME).text);

		if (width <= WIDEST_COLUMN && is_worth_a_line(&stack, i))
			stack.width = MAX(stack.width, width);
	}
	for (size_t i = 0; i < stack.count;)
		i += print_line(page, &stack, i);
	if (site->frame_count == 0)
		fputs("      (no stack was recorded)\n", page->out);
	else if (stack.count < whole)
		fprintf(page->out, "      %s… as above%s\n", page->faint, page->plain);
	else if (site->truncated && whole == site->frame_count)
		fputs("      … the stack is cut short here\n", page->out);
}
