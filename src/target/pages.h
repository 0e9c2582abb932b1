/* The one cache of a target's memory, for reading many small things. It never brings a page in.
 * What it gives is as old as the last pages_forget(), and pages are not all of the same age. */
#pragma once

#include "target/memory.h"

#include <string.h>

#define PAGE_BYTES 4096ULL /* the cache's unit: the smallest page that any machine has */
#define PAGES_IN_GROUP 64
#define PAGES_SMALL (256 * KIB) /* enough for names and for lists that are read in order */

/* Users may read the first three fields. The others are here only so that a hit can be inline. */
struct pages {
	bool ended;	/* the address space is gone */
	bool met_swap;	/* a page that was asked for is in swap; the user may reset this */
	uint64_t reads; /* system calls so far */
	struct memory *memory;
	uint64_t forgotten_at;
	size_t count, next; /* of slots, which are filled in turn */
	unsigned shift;
	uint32_t
		*index; /* the slot that a page was last put in; far larger, so few pages collide */
	uint64_t *numbers; /* of the page in each slot */
	struct residency *residency;
	uint8_t *bytes;
	uint8_t joined[PAGE_BYTES + sizeof(uint64_t)];
};

/* Keeps at most about `size` bytes, and takes them only as it fills. `memory` must outlive it.
 * NULL when out of memory; give it to free(). */
struct pages *pages_new(struct memory *memory, size_t size);
void pages_forget(struct pages *pages); /* later reads see memory as it is then */

/* All of the range, or -EFAULT or -ESRCH as memory_read() gives them. */
int pages_read(struct pages *pages, uint64_t address, void *buffer, size_t size);
/* `address` if its page is present; or else a later one, with no present page before it. */
uint64_t pages_skip_absent(struct pages *pages, uint64_t address);
const void *pages_borrow_missed(struct pages *pages, uint64_t address, size_t size);

/* Groups are scattered, since heaps align their regions to large powers of two. */
static inline uint32_t *pages_slot(const struct pages *pages, uint64_t number)
{
	return &pages->index[(number / PAGES_IN_GROUP * 0x9e3779b97f4a7c15ULL >> pages->shift) +
			     number % PAGES_IN_GROUP];
}

/* As pages_forget(), for the one page that holds `address`, if it is there. */
static inline void pages_forget_one(struct pages *pages, uint64_t address)
{
	size_t slot = *pages_slot(pages, address / PAGE_BYTES);

	if (pages->numbers[slot] == address / PAGE_BYTES)
		pages->numbers[slot] = UINT64_MAX;
}

/* Up to PAGE_BYTES in place, aligned as `address` is, until the next call on this cache. NULL if
 * they cannot all be read. It is quickest for a range within one page. */
static inline const void *pages_borrow(struct pages *pages, uint64_t address, size_t size)
{
	uint64_t number = address / PAGE_BYTES, offset = address % PAGE_BYTES;
	size_t slot = *pages_slot(pages, number);

	if (__builtin_expect(pages->numbers[slot] == number && size <= PAGE_BYTES - offset, 1))
		return pages->bytes + slot * PAGE_BYTES + offset;
	return pages_borrow_missed(pages, address, size);
}

/* An unsigned number of up to 8 bytes, at any alignment; 0 if it cannot be read. */
static inline uint64_t pages_read_number(struct pages *pages, uint64_t address, size_t size)
{
	const void *bytes = pages_borrow(pages, address, size);
	uint64_t number = 0;

	if (bytes)
		memcpy(&number, bytes, size);
	return number;
}

static inline uint64_t pages_read_word(struct pages *pages, uint64_t address)
{
	return pages_read_number(pages, address, sizeof(uint64_t));
}
