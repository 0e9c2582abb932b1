/* The DWARF expressions that unwind tables use, evaluated against a snapshot. */
#pragma once

#include "unwind/recipe.h"

struct evaluation {
	const struct machine *machine;
	const struct registers *registers;
	struct span stack;
	uint64_t base, cfa;
};

int evaluation_register(const struct evaluation *evaluation, uint64_t number, uint64_t *value);
int expression_evaluate(const struct evaluation *evaluation, const Dwarf_Op *operations,
			size_t count, uint64_t *value);
/* The value in the place that an expression describes. */
int expression_fetch(const struct evaluation *evaluation, const Dwarf_Op *operations, size_t count,
		     uint64_t *value);
