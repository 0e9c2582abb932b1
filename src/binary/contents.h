/* What an open module is made of, for the code that reads its tables. */
#pragma once

#include "binary/debug.h"
#include "binary/go_table.h"
#include "model/finding.h"

struct description {
	struct frame *frames;
	size_t count;
	bool caller_is_inferred;
};

/* What modules share, so that one limit holds for all of them. */
struct module_caches {
	struct table descriptions; /* a location, to a struct description */
	struct table recipes;	   /* a location, to the unwinder's struct recipe */
	uint64_t debug_allowance;
};

void module_forget_descriptions(struct module_caches *caches);

struct module {
	struct module_caches *caches;
	uint64_t origin;
	char *path; /* as the first process that mapped it would say it */
	struct object *object;
	uint64_t start, end; /* of its loaded segments */
	struct symbols dynamic, full;
	struct debug debug;
	struct go_table go;
	Dwarf_CFI *cfi;
	bool go_searched, cfi_opened, changed;
};

/* Takes `object`, even if it fails. */
int module_new(struct object *object, const char *path, struct module **module);
void module_free(struct module *module);
DEFINE_CLEANUP(struct module *, module_free)
const struct go_table *module_go_table(struct module *module);
struct source_map *module_source(struct module *module);
/* As module_symbol_at(), with the help of debug files. */
int module_function_at(struct module *module, uint64_t address, struct module_symbol *symbol);
bool module_is_intact(struct module *module);
void module_release_pages(const struct module *module);
