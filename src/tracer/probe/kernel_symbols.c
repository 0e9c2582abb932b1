#include "tracer/probe/probe.h"

#include <string.h>

#define MOST_BYTES (128 * MIB)
/* The list gives no sizes. Further than this from a function's start is code that it omits. */
#define LONGEST_FUNCTION (64 * KIB)

struct kernel_symbol {
	uint64_t address;
	char *name, *module;
};

struct kernel_symbols {
	char *text;
	struct kernel_symbol *items;
	size_t count;
};

DEFINE_CLEANUP(struct kernel_symbols *, kernel_symbols_free)

static int compare_addresses(const void *left, const void *right)
{
	const struct kernel_symbol *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

/* A line is "ADDRESS TYPE NAME", then a tab and "[MODULE]" if it is in one. */
static int add_line(struct kernel_symbols *symbols, char *line)
{
	uint64_t address = strtoull(line, &line, 16);
	struct kernel_symbol *symbol;

	if (address == 0 || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
		return 0;
	symbol = ARRAY_APPEND(symbols->items, symbols->count);
	if (!symbol)
		return -ENOMEM;
	line += 3;
	symbol->address = address;
	symbol->name = strsep(&line, "\t");
	if (line && *line++ == '[')
		symbol->module = strsep(&line, "]");
	return 0;
}

int kernel_symbols_new(struct kernel_symbols **symbols)
{
	AUTO(kernel_symbols_free) struct kernel_symbols *made = calloc(1, sizeof(*made));
	int result = made ? file_read(&made->text, MOST_BYTES, "/proc/kallsyms") : -ENOMEM;

	for (char *rest = result == 0 ? made->text : NULL; rest && result == 0;)
		result = add_line(made, strsep(&rest, "\n"));
	if (result < 0)
		return result;
	if (made->count == 0)
		return -EPERM;
	qsort(made->items, made->count, sizeof(*made->items), compare_addresses);
	*symbols = TAKE(made);
	return 0;
}

void kernel_symbols_free(struct kernel_symbols *symbols)
{
	if (!symbols)
		return;
	free(symbols->text);
	free(symbols->items);
	free(symbols);
}

void kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct frame *frame)
{
	size_t low = 0, high = symbols ? symbols->count : 0;

	*frame = (struct frame){ .module = "kernel" };
	while (low < high) {
		size_t middle = (low + high) / 2;

		if (symbols->items[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == 0 || address - symbols->items[low - 1].address > LONGEST_FUNCTION)
		return;
	frame->function = symbols->items[low - 1].name;
	if (symbols->items[low - 1].module)
		frame->module = symbols->items[low - 1].module;
}
