/* Records the frames of an interpreter that has a struct chain_layout. */
#pragma once

#include "script.h"

/* A context is that of whichever thread holds the interpreter's lock. Gives its innermost frame,
 * if this is that thread, and where its frames end. */
static __always_inline __u64 chain_in_context(const struct chain_layout *chain, __u64 context,
					      __u64 sp, __u64 *end)
{
	__u64 stack = context + chain->native_stack;

	if (SCRIPT_READ(__u64, stack) - sp > SCRIPT_READ(__u64, stack + CHAIN_STACK_SIZE))
		return 0;
	*end = SCRIPT_READ(__u64, context + CHAIN_ARRAY) +
	       8 * SCRIPT_READ(__u64, context + CHAIN_ARRAY_WORDS);
	return SCRIPT_READ(__u64, context + CHAIN_INNERMOST);
}

/* The next frame out. Global, as is the next, so that the loop's body has no branches to verify. */
__noinline __u64 chain_next(__u64 frame, __u64 end, __u32 frame_bytes, __u32 previous)
{
	if (frame_bytes == 0)
		return SCRIPT_READ(__u64, frame + previous);
	return frame + frame_bytes < end ? frame + frame_bytes : 0;
}

/* A native function's frame has a stale word for its place. */
__noinline __u64 chain_place(__u64 function, __u64 address, __u32 native_mark)
{
	if (native_mark && SCRIPT_READ(__u8, function) == native_mark)
		return 0;
	return SCRIPT_READ(__u64, address);
}

/* As script_walk(). */
static __always_inline __u32 chain_walk(const struct script_layout *layout, __u64 sp, __u64 *words)
{
	const struct chain_layout *chain = &layout->chain;
	__u64 frame = SCRIPT_READ(__u64, layout->runtime_address), end = 0;
	__u32 count;

	if (chain->frame_bytes)
		frame = chain_in_context(chain, frame, sp, &end);
#pragma nounroll
	for (count = 0; count < SCRIPT_MAX_WORDS && frame; count += SCRIPT_FRAME_WORDS) {
		words[count] = SCRIPT_READ(__u64, frame + chain->function);
		words[count + 1] =
			chain_place(words[count], frame + chain->place, chain->native_mark);
		frame = chain_next(frame, end, chain->frame_bytes, chain->previous);
	}
	return count;
}
