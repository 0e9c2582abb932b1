#include "tracer/probe/probe.h"

#include <string.h>

#define MOST_BYTES (128 * MIB)
/* The list gives no sizes. Further than this from a function's start is code that it omits. */
#define LONGEST_FUNCTION (64 * KIB)

struct kernel_symbol {
	uint64_t address;
	char *name, *module;
};

/* A line is "ADDRESS TYPE NAME", then a tab and "[MODULE]" if it is in one. */
static int add_line(struct kernel_symbols *symbols, char *line)
{
	struct kernel_symbol symbol = { strtoull(line, &line, 16) };

	if (symbol.address == 0 || strnlen(line, 4) < 4 || !strchr("tTwW", line[1]))
		return 0;
	line += 3;
	symbol.name = strsep(&line, "\t");
	if (line && *line++ == '[')
		symbol.module = strsep(&line, "]");
	return ARRAY_PUSH(symbols->items, symbols->count, symbol);
}

int kernel_symbols_read(struct kernel_symbols *symbols)
{
	int result = file_read(&symbols->text, MOST_BYTES, "/proc/kallsyms");

	for (char *rest = symbols->text; rest && result == 0;)
		result = add_line(symbols, strsep(&rest, "\n"));
	if (result < 0 || symbols->count == 0) {
		kernel_symbols_clear(symbols);
		return result ?: -EPERM;
	}
	qsort(symbols->items, symbols->count, sizeof(*symbols->items), compare_starts);
	return 0;
}

void kernel_symbols_clear(struct kernel_symbols *symbols)
{
	free(symbols->text);
	free(symbols->items);
	*symbols = (struct kernel_symbols){ 0 };
}

void kernel_symbols_find(const struct kernel_symbols *symbols, uint64_t address,
			 struct frame *frame)
{
	size_t low = first_above(symbols->items, symbols->count, sizeof(*symbols->items), address);

	*frame = (struct frame){ .module = "kernel" };
	if (low == 0 || address - symbols->items[low - 1].address > LONGEST_FUNCTION)
		return;
	frame->function = symbols->items[low - 1].name;
	frame->module = symbols->items[low - 1].module ?: frame->module;
}
