#include "binary/source.h"

#include <dwarf.h>

#define MAX_RANGES (1024 * 1024)
#define MAX_DEPTH 128
#define MAX_VISITS (2 * 1024 * 1024)

struct unit_range {
	uint64_t start, end;
	Dwarf_Off unit;
};

/* The functions that hold an address, outermost first. */
struct search {
	uint64_t address;
	size_t visits, count;
	Dwarf_Die functions[COUNT(((struct places *)NULL)->items)];
};

static void index_units(struct source_map *source)
{
	Dwarf_Die unit;
	size_t visits = 0;

	source->indexed = true;
	for (Dwarf_CU *next = NULL;
	     dwarf_get_units(source->dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;) {
		Dwarf_Addr base, start, end;

		if (++visits > MAX_RANGES)
			return;
		for (ptrdiff_t at = 0;
		     unit.addr && (at = dwarf_ranges(&unit, at, &base, &start, &end)) > 0;) {
			if (++visits > MAX_RANGES)
				return;
			/* The linker leaves the ranges of discarded code at 0. */
			if (start > 1 && ARRAY_PUSH(source->ranges, source->range_count,
						    { start, end, dwarf_dieoffset(&unit) }) < 0)
				return;
		}
	}
}

static bool find_unit(struct source_map *source, uint64_t address, Dwarf_Die *unit)
{
	if (!source->indexed)
		index_units(source);
	for (size_t i = 0; i < source->range_count; i++)
		if (address >= source->ranges[i].start && address < source->ranges[i].end)
			return dwarf_offdie(source->dwarf, source->ranges[i].unit, unit);
	return false;
}

static bool holds(Dwarf_Die *entry, uint64_t address)
{
	Dwarf_Addr start;

	return dwarf_haspc(entry, address) > 0 && (dwarf_lowpc(entry, &start) != 0 || start != 0);
}

/* Lambdas and local classes put functions inside others whose code does not hold theirs, which
 * only a `thorough` search finds. */
static bool descend(struct search *search, Dwarf_Die *parent, unsigned depth, bool thorough)
{
	Dwarf_Die entry;

	if (depth > MAX_DEPTH || dwarf_child(parent, &entry) != 0)
		return false;
	do {
		int tag = dwarf_tag(&entry);
		bool function = tag == DW_TAG_subprogram || tag == DW_TAG_inlined_subroutine;

		if ((function || tag == DW_TAG_lexical_block) && holds(&entry, search->address)) {
			if (function && search->count < COUNT(search->functions))
				search->functions[search->count++] = entry;
			descend(search, &entry, depth + 1, false);
			return true;
		}
		if ((thorough || tag == DW_TAG_namespace || tag == DW_TAG_module) &&
		    descend(search, &entry, depth + 1, thorough))
			return true;
	} while (++search->visits < MAX_VISITS && dwarf_siblingof(&entry, &entry) == 0);
	return false;
}

static const char *name_of(Dwarf_Die *function)
{
	static const unsigned names[] = { DW_AT_linkage_name, DW_AT_MIPS_linkage_name };
	Dwarf_Attribute attribute;

	/* In C a linkage name is an internal alias, such as __GI___strdup. */
	for (size_t i = 0; i < COUNT(names); i++) {
		const char *name =
			dwarf_formstring(dwarf_attr_integrate(function, names[i], &attribute));

		if (text_matches(name, "_[ZR]*"))
			return name;
	}
	return dwarf_diename(function);
}

static struct place call_site_of(Dwarf_Die *unit, Dwarf_Die *inlined)
{
	struct place place = { 0 };
	Dwarf_Attribute attribute;
	Dwarf_Files *files;
	Dwarf_Word number;

	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_file, &attribute), &number) == 0 &&
	    dwarf_getsrcfiles(unit, &files, NULL) == 0)
		place.file = dwarf_filesrc(files, number, NULL, NULL);
	if (dwarf_formudata(dwarf_attr(inlined, DW_AT_call_line, &attribute), &number) == 0)
		place.line = (unsigned)number;
	return place;
}

void source_places(struct source_map *source, uint64_t address, struct places *places)
{
	struct search search = { .address = address };
	Dwarf_Line *line;
	Dwarf_Die unit;
	int number = 0;

	places->count = 1;
	places->items[0] = (struct place){ 0 };
	if (!source->dwarf || !find_unit(source, address, &unit))
		return;
	line = dwarf_getsrc_die(&unit, address);
	if (line && dwarf_lineno(line, &number) == 0)
		places->items[0] =
			(struct place){ NULL, dwarf_linesrc(line, NULL, NULL), (unsigned)number };
	if (!descend(&search, &unit, 0, false))
		descend(&search, &unit, 0, true);
	for (size_t i = 0; i < search.count; i++) {
		Dwarf_Die *function = &search.functions[search.count - 1 - i];

		if (i > 0)
			places->items[places->count++] = call_site_of(&unit, function + 1);
		places->items[i].function = name_of(function);
	}
}

void source_clear(struct source_map *source)
{
	dwarf_end(source->dwarf);
	free(source->ranges);
	*source = (struct source_map){ 0 };
}
