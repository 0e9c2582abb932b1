/* From an address to places in the source, by DWARF. */
#pragma once

#include "base/base.h"

#include <elfutils/libdw.h>

struct place {
	const char *function, *file; /* either may be NULL; the function is not demangled */
	unsigned line;
};

/* Innermost first: each but the last is inlined into the next. */
struct places {
	struct place items[48];
	size_t count;
};

struct source_map {
	Dwarf *dwarf;
	struct unit_range *ranges; /* not every compiler writes .debug_aranges */
	size_t range_count;
	bool indexed;
};

void source_places(struct source_map *source, uint64_t address, struct places *places);
void source_clear(struct source_map *source);
