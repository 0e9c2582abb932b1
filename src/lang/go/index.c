#include "lang/go/index.h"

#include "binary/contents.h"

#include <dwarf.h>

#define MOST_ENTRIES (1 << 23)

uint64_t go_entry_number(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Word number = 0;

	if (!dwarf_attr_integrate(entry, attribute, &found))
		return 0;
	if (dwarf_whatform(&found) == DW_FORM_addr)
		return dwarf_formaddr(&found, &number) == 0 ? number : 0;
	return dwarf_formudata(&found, &number) == 0 ? number : 0;
}

Dwarf_Off go_entry_link(Dwarf_Die *entry, unsigned attribute)
{
	Dwarf_Attribute found;
	Dwarf_Die target;

	if (!dwarf_formref_die(dwarf_attr_integrate(entry, attribute, &found), &target))
		return 0;
	return dwarf_dieoffset(&target);
}

static int add_variable(struct go_index *index, Dwarf_Die *entry)
{
	struct go_variable *variable;
	Dwarf_Attribute location;
	Dwarf_Block block;

	if (dwarf_formblock(dwarf_attr(entry, DW_AT_location, &location), &block) != 0 ||
	    block.length != 9 || block.data[0] != DW_OP_addr)
		return 0;
	variable = ARRAY_APPEND(index->variables, index->variable_count);
	if (!variable)
		return -ENOMEM;
	*variable = (struct go_variable){ span_number((struct span){ block.data, 9 }, 1, 8),
					  dwarf_dieoffset(entry) };
	return 0;
}

static int add_entry(struct go_index *index, Dwarf_Die *entry)
{
	struct table *table = &index->runtime_types;
	Dwarf_Addr address = 0;
	Dwarf_Off *known;

	if (dwarf_tag(entry) == DW_TAG_variable)
		return add_variable(index, entry);
	if (dwarf_tag(entry) == DW_TAG_subprogram) {
		table = &index->functions;
		dwarf_lowpc(entry, &address);
	} else {
		address = go_entry_number(entry, GO_AT_RUNTIME_TYPE);
	}
	if (address == 0)
		return 0;
	known = table_insert(table, address);
	if (!known)
		return -ENOMEM;
	*known = dwarf_dieoffset(entry);
	return 0;
}

static int compare_variables(const void *left, const void *right)
{
	const struct go_variable *a = left, *b = right;

	return (a->address > b->address) - (a->address < b->address);
}

static Dwarf *open_dwarf(struct go_index *index)
{
	struct module *module = index->module;

	if (!TAKE_AND_SET(index->is_open, true))
		index->entries = debug_entries_open(&module->debug, module->object,
						    module->caches->debug_allowance);
	return index->entries.dwarf;
}

void go_index_rest(struct go_index *index)
{
	debug_entries_clear(&index->entries);
	index->is_open = false;
}

int go_index_build(struct go_index *index, struct module *module)
{
	Dwarf *dwarf;
	Dwarf_Die unit, entry;
	size_t seen = 0;
	int result = 0;

	*index = (struct go_index){ module };
	dwarf = open_dwarf(index);
	table_init(&index->functions, sizeof(Dwarf_Off), MOST_ENTRIES);
	table_init(&index->runtime_types, sizeof(Dwarf_Off), MOST_ENTRIES);
	for (Dwarf_CU *next = NULL;
	     dwarf && result == 0 && seen++ < MOST_ENTRIES &&
	     dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit, NULL) == 0;) {
		if (!unit.addr || dwarf_srclang(&unit) != DW_LANG_Go ||
		    dwarf_child(&unit, &entry) != 0)
			continue;
		do
			result = add_entry(index, &entry);
		while (result == 0 && seen++ < MOST_ENTRIES &&
		       dwarf_siblingof(&entry, &entry) == 0);
	}
	if (result < 0)
		go_index_clear(index);
	else if (index->variables)
		qsort(index->variables, index->variable_count, sizeof(*index->variables),
		      compare_variables);
	return result;
}

void go_index_clear(struct go_index *index)
{
	go_index_rest(index);
	for (size_t i = 0; i < index->variable_count; i++)
		free(index->variables[i].name);
	free(index->variables);
	table_clear(&index->functions);
	table_clear(&index->runtime_types);
	*index = (struct go_index){ 0 };
}

bool go_index_entry(struct go_index *index, Dwarf_Off offset, Dwarf_Die *entry)
{
	return offset && dwarf_offdie(open_dwarf(index), offset, entry);
}

struct go_variable *go_index_variable(const struct go_index *index, uint64_t address)
{
	size_t low = 0, high = index->variable_count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (index->variables[middle].address <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? &index->variables[low - 1] : NULL;
}

bool go_index_function(struct go_index *index, uint64_t address, Dwarf_Die *entry)
{
	const Dwarf_Off *offset = address ? table_find(&index->functions, address) : NULL;

	return offset && go_index_entry(index, *offset, entry);
}
