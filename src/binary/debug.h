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

/* Finds and holds the files while the target's root is still there. `path` is the module's, inside
 * `root`. Little is read until it is asked for. */
void debug_find(struct debug *debug, const struct object *object, int root, const char *path);
struct symbols *debug_symbols(struct debug *debug, const struct object *object);
/* Takes the size of compressed sections out of `allowance`. */
struct source_map *debug_source(struct debug *debug, const struct object *object,
				uint64_t *allowance);
void debug_clear(struct debug *debug);
