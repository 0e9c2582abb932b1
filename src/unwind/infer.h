/* Derives unwind rules from machine code, for code that has no tables. */
#pragma once

#include "unwind/recipe.h"

struct code {
	const struct machine *machine;
	struct span bytes;
	uint64_t start;	   /* the address of the bytes */
	uint64_t entry;	   /* where the kernel starts the program, or 0 */
	uint64_t function; /* where the function in question starts, or 0 if that is unknown */
};

struct code code_around(const struct object *object, uint64_t address); /* its segment */
/* -ENOENT if the code does not show the rule for this lookup address. */
int infer_rule(const struct code *code, uint64_t address, enum pc_kind kind,
	       struct unwind_rule *rule);
/* Whether the bytes before `address` can be read as a call. */
bool infer_follows_call(const struct code *code, uint64_t address);
