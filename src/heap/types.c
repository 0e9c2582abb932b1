#include "heap/types.h"

#include <string.h>

/* A scope's text is a prefix for its variables, and may be empty. */
static struct census_type *find_row(struct census *census, struct table *rows,
				    const struct heap_name *name, unsigned traits)
{
	const char *text = name->text[0] ? name->text : traits & HEAP_SCOPE ? "(scope)" : "?";
	size_t length = strnlen(text, sizeof(name->text));
	size_t *row = table_insert(rows, hash_bytes(0, text, length) | 1);
	struct census_type *type;

	if (!row || *row)
		return row ? &census->types[*row - 1] : NULL;
	type = census_add_type(census);
	if (!type || !(type->name = strndup(text, length)))
		return NULL;
	type->of_runtime = true;
	*row = census->type_count;
	return type;
}

struct type_info *types_describe(struct heap_reader *reader, const struct graph *graph,
				 struct census *census)
{
	AUTO(free) struct type_info *types = calloc(graph->type_count + 1, sizeof(*types));
	__attribute__((cleanup(table_clear))) struct table rows;

	table_init(&rows, sizeof(size_t), HEAP_MOST_TYPES);
	for (uint32_t i = 1; types && i < graph->type_count; i++) {
		struct heap_name name;
		struct census_type *row;

		graph_pace(graph, i * 128UL);
		if (graph->totals[i].count == 0)
			continue;
		memset(&name, 0, sizeof(name));
		types[i].traits = reader->methods->describe_type(reader, i, &name);
		if (types[i].traits & HEAP_SCOPE)
			types[i].traits &= HEAP_SCOPE | HEAP_LIBRARY;
		if (types[i].traits & HEAP_RUNTIME)
			types[i].traits = HEAP_RUNTIME;
		row = find_row(census, &rows, &name, types[i].traits);
		if (!row)
			return NULL;
		row->count += graph->totals[i].count;
		row->bytes += graph->totals[i].bytes;
		row->of_runtime &= types[i].traits == HEAP_RUNTIME;
		types[i].row = (uint32_t)(row - census->types);
	}
	return TAKE(types);
}
