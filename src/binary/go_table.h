/* The table by which Go's runtime reads its own stacks (.gopclntab), from Go 1.16 on. */
#pragma once

#include "binary/module.h"
#include "binary/object.h"
#include "binary/source.h"

struct go_table {
	const struct go_layout *layout; /* NULL if there is no table */
	uint64_t text, function_count, quantum;
	struct span names, units, files, values, functions;
	struct span function_data; /* where the trees of inlined calls are, if that is known */
	uint64_t module_data;	   /* the address of the runtime's moduledata, or 0 */
};

struct go_function {
	struct module_symbol symbol;
	struct span record;
};

void go_table_find(struct go_table *table, const struct object *object);
/* `text` is the address of Go's first function, for tables that do not hold it. */
int go_table_parse(struct go_table *table, struct span bytes, uint64_t text);
int go_function_at(const struct go_table *table, uint64_t address, struct go_function *function);
int go_function_named(const struct go_table *table, const char *name, struct go_function *function);
/* How far the function has moved the stack pointer by `address`, or a negative errno. */
int go_frame_size(const struct go_table *table, const struct go_function *function,
		  uint64_t address);
/* One of the function's numbered tables of values, at `address`; -1 where it has none. */
int32_t go_function_value(const struct go_table *table, const struct go_function *function,
			  unsigned number, uint64_t address);
/* The bytes from the start of one of its numbered pieces of data; empty if it has none. */
struct span go_function_data(const struct go_table *table, const struct go_function *function,
			     unsigned number);
void go_places(const struct go_table *table, const struct go_function *function, uint64_t address,
	       struct places *places);
