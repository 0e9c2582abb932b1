/* What a module's machine code shows where its symbols do not, for x86-64 and arm64. */
#pragma once

#include "binary/module.h"

/* A compiler may move a function's rare paths far from the rest, and stripping takes the name of
 * that part. It is the unwind tables' entry that most of the function's outward jumps land in. */
int machine_find_cold_part(struct module *module, const struct module_symbol *function,
			   struct module_symbol *cold);

/* The extent of the unwind tables' entry that covers an address; its size is 0 if none does. */
struct module_symbol machine_function_at(struct module *module, uint64_t address);
/* By its symbols or, in a stripped file, by its unwind tables. */
bool machine_starts_function(struct module *module, uint64_t address);

/* An address within the next call or far jump to `callee` that lies past `after`; or 0. It matches
 * bytes, since decoding a whole program takes seconds. */
uint64_t machine_next_call(struct module *module, uint64_t callee, uint64_t after);

#define MOST_VARIABLES 32

struct variables {
	uint64_t addresses[MOST_VARIABLES]; /* each once, in the order of first use */
	size_t count;
};

/* Adds the word-aligned addresses that code refers to relative to itself, as it does to global
 * variables. `machine` is an ELF machine number. */
void machine_find_variables(unsigned machine, const uint8_t *code, size_t size, uint64_t address,
			    struct variables *variables);
