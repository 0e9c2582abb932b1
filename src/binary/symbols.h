/* One ELF symbol table, indexed by name or by address when first asked. */
#pragma once

#include "binary/module.h"
#include "binary/object.h"

#define SYMBOLS_MAX (2 * 1024 * 1024)

struct symbols {
	struct span entries, names, versions;
	uint32_t count;
	uint32_t *buckets, *chains; /* by name; entry 0 ends a chain */
	struct extent *extents;	    /* by address */
	size_t extent_count;
};

/* `type` is SHT_SYMTAB or SHT_DYNSYM. A file without one gives an empty table. */
void symbols_init(struct symbols *symbols, const struct object *object, uint32_t type);
void symbols_clear(struct symbols *symbols);
int symbols_find(struct symbols *symbols, const char *name, struct module_symbol *symbol);
/* Of several names for one place, gives the one that a programmer would write. */
int symbols_at(struct symbols *symbols, uint64_t address, struct module_symbol *symbol);
