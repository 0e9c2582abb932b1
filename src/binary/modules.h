/* The ELF files that targets map, with their symbols and lines. Everything read here is untrusted:
 * a bad file gives a partial answer. Not thread-safe. */
#pragma once

#include "base/heartbeat.h"
#include "model/finding.h"

/* Each is opened once and held open, so that names outlive the target and its files. */
struct modules;
struct module;

int modules_new(struct modules **modules);
void modules_free(struct modules *modules);
DEFINE_CLEANUP(struct modules *, modules_free)
/* How much memory compressed debug information may take in all, once expanded: 512 MiB unless set.
 * Frames in a file that would pass it have names but no lines, and a blind spot says so. */
void modules_limit_debug_memory(struct modules *modules, uint64_t bytes);

void modules_set_heartbeat(struct modules *modules, struct heartbeat heartbeat);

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

/* Go's own tables, which stripped binaries keep: Go 1.16 and later. Strings last as long as the
 * module. The lookups give -ENOENT where there is no such Go function. */
bool module_is_go(struct module *module);
int module_go_function_at(struct module *module, uint64_t address, struct module_symbol *function);
/* Reads through every function's name: look a name up once, and keep the answer. */
int module_go_find_function(struct module *module, const char *name,
			    struct module_symbol *function);

/* A place in code that keeps its meaning after the process, or its mapping, is gone. The same
 * place in the same file has the same location in every process. Never 0. */
typedef uint64_t location_t;

/* A location for a frame that has no address: an interpreter's, or the kernel's. Copies `frame`;
 * equal frames get one location. */
int modules_intern_frame(struct modules *modules, const struct frame *frame, location_t *location);
/* The module and the address in it, or NULL for JIT code and interned frames. Cheap. */
struct module *modules_resolve(const struct modules *modules, location_t location,
			       uint64_t *address);
/* Appends the frames of a stack to `site`, inlined callers included. This is the call that loads
 * debug information. */
int modules_describe(struct modules *modules, const location_t *locations, size_t count,
		     struct site *site);
