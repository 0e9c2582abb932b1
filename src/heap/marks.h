/* Which addresses a walk has reached: one bit for each 8 bytes, in blocks made on demand.
 *
 * A spot is an address in 32 bits: its block's number, then its place in the block. Once marking
 * is over, counting bits numbers the marked spots densely, so no table of objects is ever hashed.
 */
#pragma once

#include "base/base.h"

#define MARKS_BLOCK_SHIFT 16
#define MARKS_PLACE_BITS (MARKS_BLOCK_SHIFT - 3)
#define MARKS_BLOCK_WORDS (1U << MARKS_PLACE_BITS >> 6)
#define NO_SPOT UINT32_MAX

struct marks {
	struct table numbers; /* of blocks, by 1 + (address >> MARKS_BLOCK_SHIFT) */
	struct recent_block {
		uint64_t key;
		uint32_t number;
	} recent[1024];
	uint64_t *starts; /* of blocks */
	size_t block_count;
	uint64_t *bits;
	size_t bit_block_count;
	uint32_t *ranks; /* the marks before each word of bits */
};

void marks_init(struct marks *marks);
void marks_clear(struct marks *marks);
size_t marks_memory(const struct marks *marks);
/* Brings the address's block into `recent`. False if there is no room for another. */
bool marks_load_block(struct marks *marks, uint64_t address);
bool marks_has_address(const struct marks *marks, uint64_t address);
/* Ends marking. Returns how many spots are marked, or -ENOMEM. */
int64_t marks_count(struct marks *marks);

static inline uint32_t marks_place(uint32_t block, uint64_t address)
{
	return block << MARKS_PLACE_BITS | (uint32_t)(address >> 3) % (1U << MARKS_PLACE_BITS);
}

/* NO_SPOT if there is no room. */
static inline uint32_t marks_spot(struct marks *marks, uint64_t address)
{
	uint64_t key = (address >> MARKS_BLOCK_SHIFT) + 1;
	const struct recent_block *recent = &marks->recent[key % COUNT(marks->recent)];

	if (recent->key != key && !marks_load_block(marks, address))
		return NO_SPOT;
	return marks_place(recent->number, address);
}

static inline uint64_t marks_address(const struct marks *marks, uint32_t spot)
{
	return marks->starts[spot >> MARKS_PLACE_BITS] + spot % (1U << MARKS_PLACE_BITS) * 8ULL;
}

static inline bool marks_has(const struct marks *marks, uint32_t spot)
{
	return marks->bits[spot / 64] >> spot % 64 & 1;
}

static inline void marks_flip(struct marks *marks, uint32_t spot)
{
	marks->bits[spot / 64] ^= 1ULL << spot % 64;
}

/* The builtin is a call into a library, unless the build is for newer processors only. */
static inline uint32_t marks_in_word(uint64_t bits)
{
	bits -= bits >> 1 & 0x5555555555555555ULL;
	bits = (bits & 0x3333333333333333ULL) + (bits >> 2 & 0x3333333333333333ULL);
	return (uint32_t)(((bits + (bits >> 4)) & 0x0f0f0f0f0f0f0f0fULL) * 0x0101010101010101ULL >>
			  56);
}

/* How many marked spots come before this one. */
static inline uint32_t marks_rank(const struct marks *marks, uint32_t spot)
{
	return marks->ranks[spot / 64] +
	       marks_in_word(marks->bits[spot / 64] & ((1ULL << spot % 64) - 1));
}
