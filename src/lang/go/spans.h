/* From any address to the object of Go's heap that it lies in, by the runtime's map of its arenas.
 * The layouts are learned from one known object, and used only if they describe it exactly. */
#pragma once

#include "binary/code.h"
#include "target/pages.h"

#define GO_PAGE_SHIFT 13
#define GO_SPANS_KEPT 16384

/* A run of objects of one size. */
struct go_span {
	uint64_t page; /* that it was looked up for */
	uint64_t start, object_size;
	uint64_t bytes;	 /* of all its objects; 0 if the page holds none */
	uint64_t record; /* the runtime's */
	/* A slot was in use when the record was read if it is before `first_free`, or has its bit.
	 */
	uint64_t used_bits;
	uint16_t first_free;
	bool is_unswept;     /* so those say nothing */
	uint32_t reciprocal; /* of the size, times 2^32; 0 if there is one object */
	uint8_t header;	     /* bytes before each object's contents, which give its type */
	bool has_pointers, has_specials, has_stacks;
};

struct go_spans {
	struct pages *pages;	/* the caller's */
	struct pages *contents; /* its cache of objects, which is kept no older than the records */
	uint32_t collections;
	bool has_renewed; /* a span, whose pages `contents` may still take for absent */
	bool has_pins;	  /* from Go 1.21 */
	bool has_headers; /* from Go 1.22 */
	bool has_marks;	  /* the Green Tea collector keeps them at the end of a span */
	uint64_t arenas, first_arena, spans_at;
	size_t sweep_word; /* of a record; the words after it have kept their order */
	uint64_t low, extent;
	struct go_span kept[GO_SPANS_KEPT];
};

/* One of `candidates` is mheap_.arenas, and `object` is a small object. -ENOTSUP if none fits. */
int go_spans_learn(struct go_spans *spans, const struct variables *candidates, uint64_t object);
void go_spans_forget(struct go_spans *spans);
void go_spans_load(struct go_spans *spans, uint64_t address, struct go_span *span);
/* Reads the record and the objects anew. The result is as go_span_at()'s. */
const struct go_span *go_spans_renew(struct go_spans *spans, uint64_t address);
/* The address of the runtime's type for an object or its elements, or 0 if it keeps none. */
uint64_t go_span_type(const struct go_spans *spans, const struct go_span *span,
		      struct pages *contents, uint64_t object);
/* A bit for each of an object's first 64 words that may be a pointer. Newer versions leave the rest
 * of a small object's room as the last one there left it. */
uint64_t go_span_pointers(const struct go_spans *spans, const struct go_span *span,
			  struct pages *contents, uint64_t object);
/* The heap profile's bucket, if the object was sampled; or 0. */
uint64_t go_span_bucket(const struct go_spans *spans, const struct go_span *span, uint64_t object);

/* NULL if no object is there. It lasts until the next call. */
static inline const struct go_span *go_span_at(struct go_spans *spans, uint64_t address)
{
	struct go_span *span = &spans->kept[(address >> GO_PAGE_SHIFT) % GO_SPANS_KEPT];

	if (address - spans->low >= spans->extent)
		return NULL;
	if (span->page != address >> GO_PAGE_SHIFT)
		go_spans_load(spans, address, span);
	return address - span->start < span->bytes ? span : NULL;
}

/* Whether the slot held an object when the record was read. */
static inline bool go_span_uses(struct go_spans *spans, const struct go_span *span,
				uint64_t address)
{
	uint64_t index = (address - span->start) * span->reciprocal >> 32;

	return index < span->first_free ||
	       pages_read_number(spans->pages, span->used_bits + index / 8, 1) >> index % 8 & 1;
}

/* As go_span_at(), for a pointer that is to be followed. Its object may have been made since the
 * page was cached, and then the cache has a dead object in its place, with pointers of its own. */
static inline const struct go_span *go_span_following(struct go_spans *spans, uint64_t address)
{
	const struct go_span *span = go_span_at(spans, address);

	/* The runtime's own variables point at free pages, which are the next to be used. */
	if (!span)
		return address - spans->low < spans->extent &&
				       !spans->kept[(address >> GO_PAGE_SHIFT) % GO_SPANS_KEPT]
						.has_stacks
			       ? go_spans_renew(spans, address)
			       : NULL;
	return !span->is_unswept && go_span_uses(spans, span, address)
		       ? span
		       : go_spans_renew(spans, address);
}

static inline uint64_t go_span_object(const struct go_span *span, uint64_t address)
{
	return span->start + ((address - span->start) * span->reciprocal >> 32) * span->object_size;
}
