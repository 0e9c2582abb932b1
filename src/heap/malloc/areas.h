/* What each part of an address space is, to a scan for pointers. */
#pragma once

#include "heap/malloc/scan.h"

enum area_kind {
	AREA_IGNORED, /* code, constants, dead stack and an allocator's own variables */
	AREA_GLOBALS,
	AREA_THREAD_STORAGE,
	AREA_STACK, /* the live part */
	AREA_HEAP,  /* where glibc may keep chunks, with room to grow */
	AREA_OTHER, /* memory that may hold anything */
};

struct area {
	uint64_t start, end;
	enum area_kind kind;
	pid_t thread;
	bool has_allocator; /* these are the globals of a library that provides malloc() */
};

/* Sorted, and with no overlaps. Free the items. */
struct areas {
	struct area *items;
	size_t count;
};

int areas_find(const struct image *image, pid_t pid, struct reader *reader, struct areas *areas);
int areas_add(struct areas *areas, struct area area);			  /* unless it is empty */
const struct area *areas_at(const struct areas *areas, uint64_t address); /* or NULL */

/* The module whose data or bss holds `address`, as its first mapping; or NULL. */
const struct mapping *globals_mapping(const struct image *image, uint64_t address);
