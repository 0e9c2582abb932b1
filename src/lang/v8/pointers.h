/* From a word in the heap to the object that the walker should visit.
 *
 * A word counts only if it leads into a page of a known heap. Old objects stay where they are.
 * Young ones move at each scavenge, which may be milliseconds apart, and the head of a growing
 * structure is always young. So when a word leads to one, the word is read again, and all that is
 * young behind it is copied at once. The walker visits the copies. */
#pragma once

#include "lang/v8/isolates.h"
#include "lang/v8/shapes.h"

struct v8_known_page {
	uint64_t base, start, end; /* no objects if it is no heap's page */
	uint16_t isolate;
	bool moves, is_unreadable;
};

struct v8_pointers {
	struct v8 *v8;
	struct v8_shapes *shapes;
	const struct v8_isolates *isolates;
	struct pages *fresh; /* forgotten often */
	struct table pages, copies;
	size_t copy_room;
	struct v8_known_page recent[512];
};

void v8_pointers_reset(struct v8_pointers *pointers); /* once its first four fields are set */
void v8_pointers_clear(struct v8_pointers *pointers);
void v8_pointers_load_page(struct v8_pointers *pointers, uint64_t base, struct v8_known_page *page);
uint64_t v8_pointers_copy(struct v8_pointers *pointers, uint64_t word, uint64_t slot);

/* It lasts until the next call. */
static inline const struct v8_known_page *v8_page_of(struct v8_pointers *pointers, uint64_t address)
{
	struct v8_known_page *page = &pointers->recent[address / V8_PAGE % COUNT(pointers->recent)];

	if (__builtin_expect(page->base != (address & -V8_PAGE), 0))
		v8_pointers_load_page(pointers, address & -V8_PAGE, page);
	return page;
}

/* The untagged address to visit for the word that was read at `slot`, or 0. */
static inline uint64_t v8_follow(struct v8_pointers *pointers, uint64_t word, uint64_t slot)
{
	const struct v8_known_page *page;

	if (!v8_is_object(word))
		return 0;
	if (slot & V8_COPIED && word & V8_COPIED)
		return word - 1;
	page = v8_page_of(pointers, word);
	if (word < page->start || word > page->end)
		return 0;
	return page->moves && !(slot & V8_COPIED) ? v8_pointers_copy(pointers, word, slot)
						  : word - 1;
}
