/* Where a Go program's DWARF describes its variables, functions and types. */
#pragma once

#include "binary/debug.h"
#include "binary/module.h"

#include <elfutils/libdw.h>

/* Go's own attributes. */
enum { GO_AT_KIND = 0x2900, GO_AT_KEY, GO_AT_ELEMENT, GO_AT_RUNTIME_TYPE = 0x2904 };
enum { GO_AT_CLOSURE_OFFSET = 0x2907 };

struct go_variable {
	uint64_t address; /* in the module's terms */
	Dwarf_Off entry;
	char *name; /* and its type, once a user has read them */
	uint32_t type;
};

/* It is empty for a stripped program. */
struct go_index {
	struct module *module;
	struct debug_entries entries;
	bool is_open;
	struct go_variable *variables; /* by address */
	size_t variable_count;
	struct table functions, runtime_types; /* from an address to a Dwarf_Off */
};

int go_index_build(struct go_index *index, struct module *module);
void go_index_clear(struct go_index *index);
/* Frees the DWARF itself, which is large, until an entry is next asked for. */
void go_index_rest(struct go_index *index);
bool go_index_entry(struct go_index *index, Dwarf_Off offset, Dwarf_Die *entry);
/* The last variable that starts at or before an address, or NULL. */
struct go_variable *go_index_variable(const struct go_index *index, uint64_t address);
bool go_index_function(struct go_index *index, uint64_t address, Dwarf_Die *entry);

/* An entry's attribute, or its abstract origin's; 0 if it has none. */
uint64_t go_entry_number(Dwarf_Die *entry, unsigned attribute);
Dwarf_Off go_entry_link(Dwarf_Die *entry, unsigned attribute);
