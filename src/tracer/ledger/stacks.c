/* Stores each distinct stack once, as a run of 32-bit numbers of distinct frames. */
#include "tracer/ledger/ledger.h"

#include <string.h>

#define MOST_STACKS 196608
#define MOST_ENTRIES (3 * MIB)
#define MOST_FRAMES 196608
#define SHORT_STACK 4 /* frames kept once whole stacks have used their share of the room */
#define LONGEST_STACK 512

struct run {
	uint32_t start;
	uint16_t count;
	bool complete;
};

struct stacks {
	struct table stack_by_hash, number_by_frame;
	struct run *runs; /* by stack number */
	uint32_t *entries;
	uint64_t *frames;
	size_t run_count, entry_count, frame_count;
	uint64_t overflows;
};

int stacks_new(struct stacks **stacks)
{
	AUTO(stacks_free) struct stacks *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	table_init(&made->stack_by_hash, sizeof(uint32_t), MOST_STACKS);
	table_init(&made->number_by_frame, sizeof(uint32_t), MOST_FRAMES);
	/* Pages of these that are never written cost nothing. */
	made->runs = calloc(MOST_STACKS, sizeof(*made->runs));
	made->entries = calloc(MOST_ENTRIES, sizeof(*made->entries));
	made->frames = calloc(MOST_FRAMES, sizeof(*made->frames));
	if (!made->runs || !made->entries || !made->frames)
		return -ENOMEM;
	made->run_count = STACK_UNKNOWN + 1;
	*stacks = TAKE(made);
	return 0;
}

void stacks_free(struct stacks *stacks)
{
	if (!stacks)
		return;
	table_clear(&stacks->stack_by_hash);
	table_clear(&stacks->number_by_frame);
	free(stacks->runs);
	free(stacks->entries);
	free(stacks->frames);
	free(stacks);
}

static bool store_frames(struct stacks *stacks, const uint64_t *frames, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		size_t known = stacks->number_by_frame.count;
		uint32_t *number = table_insert(&stacks->number_by_frame, frames[i]);

		if (!number)
			return false;
		if (stacks->number_by_frame.count > known) {
			*number = stacks->frame_count;
			stacks->frames[stacks->frame_count++] = frames[i];
		}
		stacks->entries[stacks->entry_count + i] = *number;
	}
	return true;
}

/* Returns 0 if there is no room. Long stacks may use three quarters of it. */
static uint32_t intern(struct stacks *stacks, const uint64_t *frames, size_t count, bool complete)
{
	size_t quarters = count > SHORT_STACK ? 3 : 4;
	uint64_t hash = complete;
	uint32_t *stack;

	for (size_t i = 0; i < count; i++)
		hash = hash_word(hash + frames[i]);
	stack = table_find(&stacks->stack_by_hash, hash | 1);
	if (stack)
		return *stack;
	if (stacks->run_count >= MOST_STACKS / 4 * quarters ||
	    stacks->entry_count + count > MOST_ENTRIES / 4 * quarters ||
	    stacks->frame_count + count > MOST_FRAMES / 4 * quarters ||
	    !store_frames(stacks, frames, count))
		return 0;
	stack = table_insert(&stacks->stack_by_hash, hash | 1);
	if (!stack)
		return 0;
	*stack = stacks->run_count++;
	stacks->runs[*stack] = (struct run){ stacks->entry_count, count, complete };
	stacks->entry_count += count;
	return *stack;
}

uint32_t stacks_intern(struct stacks *stacks, const uint64_t *frames, size_t count, bool complete)
{
	uint32_t stack;

	if (count == 0)
		return STACK_UNKNOWN;
	stack = intern(stacks, frames, MIN(count, LONGEST_STACK),
		       complete && count <= LONGEST_STACK);
	if (stack != 0)
		return stack;
	stacks->overflows++;
	stack = count > SHORT_STACK ? intern(stacks, frames, SHORT_STACK, false) : 0;
	return stack != 0 ? stack : STACK_UNKNOWN;
}

uint32_t stacks_cut(struct stacks *stacks, uint32_t stack, size_t count)
{
	uint64_t frames[LONGEST_STACK];

	return stacks_intern(stacks, frames,
			     stacks_frames(stacks, stack, frames, MIN(count, COUNT(frames))),
			     false);
}

size_t stacks_frames(const struct stacks *stacks, uint32_t stack, uint64_t *frames, size_t most)
{
	const struct run *run = &stacks->runs[stack];
	size_t count = MIN(most, run->count);

	for (size_t i = 0; i < count; i++)
		frames[i] = stacks->frames[stacks->entries[run->start + i]];
	return count;
}

bool stacks_is_complete(const struct stacks *stacks, uint32_t stack)
{
	return stacks->runs[stack].complete;
}

uint64_t stacks_overflows(const struct stacks *stacks)
{
	return stacks->overflows;
}
