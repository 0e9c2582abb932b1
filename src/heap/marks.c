#include "heap/marks.h"

#include <string.h>

#define MOST_BLOCKS (NO_SPOT >> MARKS_PLACE_BITS) /* 32 GiB in which objects start */

void marks_init(struct marks *marks)
{
	memset(marks, 0, sizeof(*marks));
	table_init(&marks->numbers, sizeof(uint32_t), MOST_BLOCKS);
}

void marks_clear(struct marks *marks)
{
	table_clear(&marks->numbers);
	free(marks->starts);
	free(marks->bits);
	free(marks->ranks);
	marks_init(marks);
}

size_t marks_memory(const struct marks *marks)
{
	return marks->block_count * MARKS_BLOCK_WORDS * (sizeof(uint64_t) + sizeof(uint32_t)) +
	       marks->numbers.capacity * marks->numbers.slot_size;
}

static uint32_t *add_block(struct marks *marks, uint64_t key)
{
	uint64_t *start;
	uint32_t *number;

	if (marks->block_count >= MOST_BLOCKS ||
	    (marks->bit_block_count == marks->block_count &&
	     !array_append(&marks->bits, &marks->bit_block_count,
			   MARKS_BLOCK_WORDS * sizeof(*marks->bits))))
		return NULL;
	start = ARRAY_APPEND(marks->starts, marks->block_count);
	number = start ? table_insert(&marks->numbers, key) : NULL;
	if (number) {
		*start = (key - 1) << MARKS_BLOCK_SHIFT;
		*number = (uint32_t)marks->block_count - 1;
	}
	return number;
}

bool marks_load_block(struct marks *marks, uint64_t address)
{
	uint64_t key = (address >> MARKS_BLOCK_SHIFT) + 1;
	const uint32_t *number = table_find(&marks->numbers, key) ?: add_block(marks, key);

	if (number)
		marks->recent[key % COUNT(marks->recent)] = (struct recent_block){ key, *number };
	return number != NULL;
}

bool marks_has_address(const struct marks *marks, uint64_t address)
{
	uint64_t key = (address >> MARKS_BLOCK_SHIFT) + 1;
	const struct recent_block *recent = &marks->recent[key % COUNT(marks->recent)];
	const uint32_t *number =
		recent->key == key ? &recent->number : table_find(&marks->numbers, key);

	return number && marks_has(marks, marks_place(*number, address));
}

int64_t marks_count(struct marks *marks)
{
	size_t words = marks->block_count * MARKS_BLOCK_WORDS;
	uint32_t count = 0;

	marks->ranks = calloc(words + 1, sizeof(*marks->ranks));
	if (!marks->ranks)
		return -ENOMEM;
	for (size_t i = 0; i < words; i++) {
		marks->ranks[i] = count;
		count += marks_in_word(marks->bits[i]);
	}
	return count;
}
