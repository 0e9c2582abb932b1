/* A file mapped for reading, which its owner may truncate or rewrite at any moment. Pages that are
 * gone read as zeros, and zeros follow the end, so that a string always ends. */
#pragma once

#include "base/base.h"

struct view {
	uint8_t *bytes;
	size_t size;
	struct view *next;
};

int view_map(struct view *view, int fd, size_t size); /* `view` must stay where it is */
int view_allocate(struct view *view, size_t size);    /* zeros, for the caller to fill */
void view_unmap(struct view *view);
/* Lets go of a mapped file's whole pages below `end`; they come back when they are read. */
void view_release(const struct view *view, size_t end);

/* Some bytes, and reads of them that give zeros out of bounds. */
struct span {
	const uint8_t *bytes;
	size_t size;
};

struct span span_from(struct span span, uint64_t offset);
struct span span_part(struct span span, uint64_t offset, uint64_t size); /* cut to fit */
uint64_t span_number(struct span span, uint64_t offset, size_t width);
const char *span_text(struct span span, uint64_t offset); /* NULL if empty or without an end */
