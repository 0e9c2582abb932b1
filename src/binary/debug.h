/* A module's debug information, wherever it is kept. */
#pragma once

#include "binary/source.h"
#include "binary/symbols.h"

struct debug {
	struct object *separate; /* found by build id or .gnu_debuglink */
	struct object *shared;	 /* what dwz moved out */
	struct object *mini;	 /* MiniDebugInfo: symbols alone */
	struct symbols symbols;
	struct source_map source;
	Dwarf *shared_dwarf;
	bool symbols_loaded, source_loaded;
	uint64_t refused_bytes; /* what expanding it would have taken, if that was too much */
};

/* Types, variables and where locals are, with no lines. It has a mapping of its own, because only
 * closing that frees what was expanded. */
struct debug_entries {
	struct object *object;
	Dwarf *dwarf; /* NULL if there is none, or it would take more than the allowance */
};

/* Finds and holds the files while the target's root is still there. `path` is the module's, inside
 * `root`. Little is read until it is asked for. */
void debug_find(struct debug *debug, const struct object *object, int root, const char *path);
struct symbols *debug_symbols(struct debug *debug, const struct object *object);
/* Takes the size of compressed sections out of `allowance`. */
struct source_map *debug_source(struct debug *debug, const struct object *object,
				uint64_t *allowance);
void debug_clear(struct debug *debug);
struct debug_entries debug_entries_open(struct debug *debug, const struct object *object,
					uint64_t allowance);
void debug_entries_clear(struct debug_entries *entries);
