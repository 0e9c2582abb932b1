/* The layouts are those of heapArena, mspan and special in Go's runtime package. */
#include "lang/go/spans.h"

#define ARENA_SHIFT 26
#define ARENA_COUNT (1ULL << (48 - ARENA_SHIFT))
#define ROOM_TO_GROW (64 * GIB) /* during one census */
#define LARGEST_WITHOUT_HEADER 512
#define MOST_SPECIALS 64
#define BITMAP_BYTES 128 /* of pointers, and of marks */
#define LARGEST_SHARED_SPAN (80 * KIB)
#define SWEPT_AND_CACHED 3 /* ahead of the heap's generation, which gains 2 in a collection */
#define STATE_IN_USE 1
#define STATE_STACKS 2

enum { START = 3, PAGES, FIRST_FREE = 6, EARLIEST_SWEEP = 10, LATEST_SWEEP = 14 };
enum { CLASS = 1, SIZE, LIMIT, SPECIALS = 5, LARGE_TYPE = 8 }; /* counted from the sweep word */
enum { SPECIAL_NEXT, SPECIAL_OFFSET };

/* Until 1.22 an arena began with bitmaps. */
static const uint64_t span_tables[] = { 0, MIB + 16 * KIB, 2 * MIB };

static int fetch(const struct go_spans *spans, bool fresh, uint64_t address, void *buffer,
		 size_t size)
{
	return fresh ? memory_read(spans->pages->memory, address, buffer, size)
		     : pages_read(spans->pages, address, buffer, size);
}

/* Whether the runtime knows the page, as one of objects or of stacks. */
static bool read_span(const struct go_spans *spans, bool fresh, uint64_t address,
		      struct go_span *span)
{
	uint64_t page = address >> GO_PAGE_SHIFT, arena, record, words[LATEST_SWEEP + SPECIALS + 1];
	const uint64_t *late = words + spans->sweep_word;
	uint32_t ahead;
	uint8_t class, state;

	*span = (struct go_span){ page };
	if (fetch(spans, fresh, spans->arenas + 8 * (spans->first_arena + (address >> ARENA_SHIFT)),
		  &arena, 8) < 0 ||
	    arena == 0 ||
	    fetch(spans, fresh,
		  arena + spans->spans_at + 8 * (page % (1 << (ARENA_SHIFT - GO_PAGE_SHIFT))),
		  &record, 8) < 0 ||
	    record == 0 ||
	    fetch(spans, fresh, record, words, 8 * (spans->sweep_word + SPECIALS + 1)) < 0 ||
	    words[START] % (1 << GO_PAGE_SHIFT) != 0 || words[PAGES] > ARENA_COUNT * KIB / 32 ||
	    page - (words[START] >> GO_PAGE_SHIFT) >= words[PAGES])
		return false;
	class = (uint8_t)(late[CLASS] >> 16);
	state = (uint8_t)(late[CLASS] >> 24);
	span->has_stacks = state == STATE_STACKS;
	if (state != STATE_IN_USE || late[SIZE] == 0 || late[SIZE] % 8 != 0 ||
	    late[SIZE] > words[PAGES] << GO_PAGE_SHIFT ||
	    late[LIMIT] - words[START] > words[PAGES] << GO_PAGE_SHIFT ||
	    (class > 1 && late[0] >> 32 != UINT32_MAX / late[SIZE] + 1))
		return span->has_stacks;
	span->start = words[START];
	span->object_size = late[SIZE];
	span->bytes = class > 1 ? late[LIMIT] - words[START] : late[SIZE];
	span->record = record;
	span->used_bits = late[-2 - spans->has_pins];
	span->first_free = (uint16_t)words[FIRST_FREE];
	ahead = (uint32_t)late[0] - 2 * spans->collections;
	span->is_unswept = !fresh && ahead != 0 && ahead != SWEPT_AND_CACHED;
	span->reciprocal = class > 1 ? (uint32_t)(late[0] >> 32) : 0;
	span->has_pointers = !(class & 1);
	span->has_specials = late[SPECIALS] != 0;
	if (spans->has_headers && span->has_pointers && class > 1 &&
	    late[SIZE] > LARGEST_WITHOUT_HEADER)
		span->header = 8;
	return true;
}

/* Go's pages are whole, and the end of the last has the bitmap of pointers. */
static void forget_contents(struct go_spans *spans, const struct go_span *span)
{
	for (uint64_t at = 0; at < MIN(span->bytes, LARGEST_SHARED_SPAN); at += 1 << GO_PAGE_SHIFT)
		for (uint64_t part = 0; part < 1 << GO_PAGE_SHIFT; part += PAGE_BYTES)
			pages_forget_one(spans->contents, span->start + at + part);
}

static void read_afresh(struct go_spans *spans, uint64_t address, struct go_span *span)
{
	if (!read_span(spans, true, address, span) || span->bytes == 0)
		return;
	spans->has_renewed = true;
	pages_forget_one(spans->pages, span->used_bits);
	pages_forget_one(spans->pages, span->used_bits + BITMAP_BYTES - 1);
	forget_contents(spans, span);
}

const struct go_span *go_spans_renew(struct go_spans *spans, uint64_t address)
{
	read_afresh(spans, address, &spans->kept[(address >> GO_PAGE_SHIFT) % GO_SPANS_KEPT]);
	return go_span_at(spans, address);
}

/* A slice that has just grown may be in a span that is newer than the cache. */
void go_spans_load(struct go_spans *spans, uint64_t address, struct go_span *span)
{
	if (!read_span(spans, false, address, span))
		read_afresh(spans, address, span);
	else if (span->first_free > 0) /* it may have been read ahead before its newest objects */
		forget_contents(spans, span);
}

static bool learn_records(struct go_spans *spans, uint64_t object)
{
	struct go_span span;

	for (size_t i = 0; i < COUNT(span_tables); i++) {
		spans->spans_at = span_tables[i];
		for (spans->sweep_word = EARLIEST_SWEEP; spans->sweep_word <= LATEST_SWEEP;
		     spans->sweep_word++)
			if (read_span(spans, false, object, &span) && span.reciprocal &&
			    span.has_pointers &&
			    go_span_object(&span, object) + span.header == object)
				return true;
	}
	return false;
}

int go_spans_learn(struct go_spans *spans, const struct variables *candidates, uint64_t object)
{
	/* On x86-64 the map starts with the upper half of the address space. */
	for (size_t i = 0; i < 2 * candidates->count; i++) {
		spans->arenas = pages_read_word(spans->pages, candidates->addresses[i / 2]);
		spans->first_arena = i % 2 * ARENA_COUNT / 2;
		if (spans->arenas && learn_records(spans, object))
			return 0;
	}
	spans->arenas = 0;
	return -ENOTSUP;
}

void go_spans_forget(struct go_spans *spans)
{
	uint64_t first = spans->arenas + 8 * spans->first_arena;

	memset(spans->kept, 0, sizeof(spans->kept));
	spans->low = spans->extent = 0;
	for (uint64_t at = first, next; at < spans->arenas + 8 * ARENA_COUNT; at = next) {
		uint64_t address = (at - first) / 8 << ARENA_SHIFT;

		next = pages_skip_absent(spans->pages, at);
		if (next != at)
			continue;
		next += 8;
		if (pages_read_word(spans->pages, at) == 0)
			continue;
		spans->low = spans->low ?: address;
		spans->extent = address - spans->low + ROOM_TO_GROW;
	}
}

uint64_t go_span_type(const struct go_spans *spans, const struct go_span *span,
		      struct pages *contents, uint64_t object)
{
	if (span->header)
		return pages_read_word(contents, object);
	if (!spans->has_headers || !span->has_pointers || span->reciprocal)
		return 0;
	return pages_read_word(spans->pages, span->record + 8 * (spans->sweep_word + LARGE_TYPE));
}

uint64_t go_span_pointers(const struct go_spans *spans, const struct go_span *span,
			  struct pages *contents, uint64_t object)
{
	uint64_t first = (object - span->start) / 8, words = span->object_size / 8;
	uint64_t bitmap =
		span->start + (1 << GO_PAGE_SHIFT) - BITMAP_BYTES * (1 + spans->has_marks);
	const uint64_t *bits;
	uint64_t mask;

	if (!spans->has_headers || words < 3 || span->object_size > LARGEST_WITHOUT_HEADER ||
	    first + words > 8 * BITMAP_BYTES ||
	    !(bits = pages_borrow(contents, bitmap, BITMAP_BYTES)))
		return UINT64_MAX;
	mask = bits[first / 64] >> first % 64;
	if (first % 64 + words > 64)
		mask |= bits[first / 64 + 1] << (64 - first % 64);
	/* With no bit set, the object is newer than the copy of its bitmap. */
	return (mask & UINT64_MAX >> (64 - words)) ?: UINT64_MAX;
}

/* The kinds of special are numbered anew in most versions, and the offset has been widened. So a
 * profile's is known by what follows it: a memory bucket of about the object's size. */
uint64_t go_span_bucket(const struct go_spans *spans, const struct go_span *span, uint64_t object)
{
	uint64_t special =
		pages_read_word(spans->pages, span->record + 8 * (spans->sweep_word + SPECIALS));
	uint64_t words[4], bucket[5];

	for (int i = 0; special && i < MOST_SPECIALS; i++, special = words[SPECIAL_NEXT]) {
		if (pages_read(spans->pages, special, words, sizeof(words)) < 0)
			break;
		if (span->reciprocal &&
		    go_span_object(span, span->start + (uint16_t)words[SPECIAL_OFFSET]) != object)
			continue;
		for (size_t at = SPECIAL_OFFSET + 1; at < COUNT(words); at++)
			if (pages_read(spans->pages, words[at], bucket, sizeof(bucket)) == 0 &&
			    bucket[2] == 1 &&
			    span->object_size - bucket[4] <= span->object_size / 2)
				return words[at];
	}
	return 0;
}
