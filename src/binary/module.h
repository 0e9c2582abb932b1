/* One ELF file that a target maps, with its symbols. Everything read here is untrusted: a bad file
 * gives a partial answer. Not thread-safe. */
#pragma once

#include "base/base.h"

struct module;

struct module_symbol {
	const char *name;
	uint64_t address, size; /* in the module's own terms: add a mapping's bias */
	bool is_function;
};

const char *module_name(const struct module *module); /* its base name, without " (deleted)" */
int module_fd(const struct module *module);
struct Elf *module_elf(const struct module *module);
/* A defined symbol, from the dynamic or the full table, without opening debug files. Go's table
 * stands in for a stripped one. Names last as long as the module. */
int module_find_symbol(struct module *module, const char *name, struct module_symbol *symbol);
/* The symbol whose extent covers `address`; never a neighbour. */
int module_symbol_at(struct module *module, uint64_t address, struct module_symbol *symbol);
/* A new string: demangled, without parameters, versions or the suffixes of a compiler's clones. */
char *name_demangle(const char *symbol);
/* The file's bytes from `address` to the end of their segment, or NULL. */
const uint8_t *module_bytes(const struct module *module, uint64_t address, size_t *size);
int module_file_offset(const struct module *module, uint64_t address, uint64_t *offset);

/* Copies the file's bytes at an address of the module. */
int module_copy(const struct module *module, uint64_t address, void *buffer, size_t size);
/* The bytes of a section that is loaded, and their address; or NULL. */
const uint8_t *module_section(struct module *module, const char *name, uint64_t *address,
			      size_t *size);
bool module_has_symbol(struct module *module, const char *name);
bool module_is_go(struct module *module); /* it has the tables of Go 1.16 or later */
