#include "lang/v8/pointers.h"

#define ADDRESS_BITS 48
#define MOST_PAGES (1U << 20)
#define MOST_COPIES (1U << 21)
#define MOST_COPIED_BYTES (64 * MIB) /* past these, young objects are read where they are */
#define FRESH_FOR MILLISECOND
#define ATTEMPTS 3

void v8_pointers_clear(struct v8_pointers *pointers)
{
	table_clear(&pointers->pages);
	table_clear(&pointers->copies);
	free(TAKE(pointers->v8->copies));
	pointers->v8->copied_bytes = pointers->copy_room = 0;
}

void v8_pointers_reset(struct v8_pointers *pointers)
{
	v8_pointers_clear(pointers);
	table_init(&pointers->pages, sizeof(struct v8_known_page), MOST_PAGES);
	table_init(&pointers->copies, sizeof(uint32_t), MOST_COPIES);
	memset(pointers->recent, 0, sizeof(pointers->recent));
}

static void read_page(struct v8_pointers *pointers, struct v8_known_page *page)
{
	const struct v8_isolates *isolates = pointers->isolates;
	struct v8_page read;

	if (!v8_page_read(isolates->version, pointers->fresh, page->base, &read)) {
		page->is_unreadable = !pages_borrow(pointers->fresh, page->base, 1);
		return;
	}
	for (size_t i = 0; i < isolates->count; i++)
		if (isolates->items[i].heap == read.heap)
			*page = (struct v8_known_page){ page->base, read.start, read.end, i,
							read.moves };
}

static void freshen(struct v8_pointers *pointers)
{
	if (clock_now() - pointers->fresh->forgotten_at > FRESH_FOR)
		pages_forget(pointers->fresh);
}

void v8_pointers_load_page(struct v8_pointers *pointers, uint64_t base, struct v8_known_page *page)
{
	struct v8_known_page *known;

	*page = (struct v8_known_page){ base };
	if (base == 0 || base >> ADDRESS_BITS)
		return;
	known = table_insert(&pointers->pages, base);
	if (known && known->base) {
		*page = *known;
		return;
	}
	freshen(pointers);
	read_page(pointers, page);
	if (known)
		*known = *page;
}

static bool is_young(struct v8_pointers *pointers, uint64_t word)
{
	const struct v8_known_page *page = v8_is_object(word) ? v8_page_of(pointers, word) : NULL;

	return page && page->moves && word > page->start && word < page->end;
}

static uint64_t *make_room(struct v8_pointers *pointers, size_t bytes)
{
	struct v8 *v8 = pointers->v8;

	if (v8->copied_bytes + bytes > pointers->copy_room) {
		size_t room = MAX(2 * pointers->copy_room, 2 * V8_PAGE);
		uint64_t *larger = room <= MOST_COPIED_BYTES ? realloc(v8->copies, room) : NULL;

		if (!larger)
			return NULL;
		v8->copies = larger;
		pointers->copy_room = room;
	}
	return v8->copies + v8->copied_bytes / V8_WORD;
}

/* One scavenge leaves a forwarding address in the place of each map, and all else as it was. */
static uint64_t forward(struct v8_pointers *pointers, uint64_t word)
{
	uint64_t map = pages_read_word(pointers->fresh, word - 1);

	return map != 0 && map % V8_WORD == 0 ? map + 1 : word;
}

/* The word that stands for a young object: its copy's, or its own if that failed, or the old
 * object's that it has become. Addresses are used again, so a copy is of one `epoch`. */
static uint64_t copy_object(struct v8_pointers *pointers, uint64_t word, uint64_t epoch)
{
	const uint32_t *known = table_find(&pointers->copies, word | epoch);
	uint32_t number, *place;
	uint64_t bytes, *copy;

	if (!known) {
		word = forward(pointers, word);
		known = table_find(&pointers->copies, word | epoch);
	}
	if (known)
		return V8_COPIED | *known | 1;
	if (!is_young(pointers, word))
		return word & ~V8_COPIED;
	number = v8_shape_of(pointers->shapes, pages_read_word(pointers->fresh, word - 1));
	if (!number) { /* it may be newer than the cached page */
		pages_forget(pointers->fresh);
		number = v8_shape_of(pointers->shapes, pages_read_word(pointers->fresh, word - 1));
	}
	if (!number)
		return word;
	bytes = v8_shape_bytes(&pointers->shapes->items[number],
			       pages_read_word(pointers->fresh, word - 1 + V8_WORD));
	bytes = MAX(bytes, 2UL * V8_WORD);
	copy = bytes <= V8_PAGE - word % V8_PAGE + 1 ? make_room(pointers, bytes) : NULL;
	if (!copy || pages_read(pointers->fresh, word - 1, copy, bytes) < 0 ||
	    copy[0] != pointers->shapes->items[number].map ||
	    MAX(v8_shape_bytes(&pointers->shapes->items[number], copy[1]), 2UL * V8_WORD) != bytes)
		return word;
	place = table_insert(&pointers->copies, word | epoch);
	if (!place)
		return word;
	*place = pointers->v8->copied_bytes;
	pointers->v8->copied_bytes += bytes;
	return V8_COPIED | *place | 1;
}

/* Copies what the copies from `at` on lead to, and points them at that. */
static void copy_behind(struct v8_pointers *pointers, size_t at, uint64_t epoch)
{
	struct v8 *v8 = pointers->v8;

	while (at < v8->copied_bytes / V8_WORD) {
		uint32_t number = v8_shape_of(pointers->shapes, v8->copies[at]);
		const struct v8_shape shape = pointers->shapes->items[number];
		uint64_t bytes = v8_shape_bytes(&shape, v8->copies[at + 1]);
		size_t end = at + v8_shape_pointers_end(&shape, bytes);

		for (size_t i = at + shape.first_pointer; i < end; i++) {
			uint64_t word = v8->copies[i];

			if (v8_is_object(word) && word & V8_COPIED)
				word = 0; /* raw bits, which must not pass for a copy's address */
			else if (is_young(pointers, word))
				word = copy_object(pointers, word, epoch);
			v8->copies[i] = word;
		}
		at += MAX(bytes / V8_WORD, 2);
	}
}

uint64_t v8_pointers_copy(struct v8_pointers *pointers, uint64_t word, uint64_t slot)
{
	const struct v8_isolates *isolates = pointers->isolates;
	size_t isolate = v8_page_of(pointers, word)->isolate;
	uint64_t counts = isolates->items[isolate].heap + isolates->version->heap.counts;

	for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
		size_t before = pointers->v8->copied_bytes;
		uint64_t began, epoch;
		uint32_t count;

		freshen(pointers);
		began = pointers->fresh->forgotten_at;
		count = pages_read_word(pointers->fresh, counts) >> 32;
		epoch = (uint64_t)count << ADDRESS_BITS;
		word = pages_read_word(pointers->fresh, slot);
		if (!is_young(pointers, word))
			break;
		word = copy_object(pointers, word, epoch);
		copy_behind(pointers, before / V8_WORD, epoch);
		/* A second scavenge writes over what the first one left. */
		if (clock_now() - began < 2 * FRESH_FOR || attempt + 1 == ATTEMPTS ||
		    v8_isolate_counts(isolates, isolate).all - count < 2)
			return word & V8_COPIED || word <= v8_page_of(pointers, word)->end
				       ? word - 1
				       : 0;
		table_clear(&pointers->copies);
		pointers->v8->copied_bytes = before;
	}
	return v8_is_object(word) && word <= v8_page_of(pointers, word)->end ? word - 1 : 0;
}
