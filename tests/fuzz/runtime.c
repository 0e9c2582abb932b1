/* What src/lang parses: Python's tables of lines, Go's build information, code and smaps. */
#include "lang/cpython/cpython.h"
#include "lang/go/go.h"
#include "lang/heap_split.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static bool is_heap(const struct presence *presence, const struct mapping *mapping,
		    const struct mapping_usage *usage)
{
	(void)presence;
	return usage->not_inherited || mapping->path[0];
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(fclose) FILE *smaps = size > 0 ? fmemopen((void *)data, size, "r") : NULL;
	struct variables variables = { 0 };
	struct go_build build;

	for (int format = CPYTHON_LINES_FORWARD; format <= CPYTHON_LINES_LOCATIONS; format++)
		cpython_line_at(format, data, size, 1, (uint32_t)size);
	go_build_parse(data, size, &build);
	machine_find_variables(EM_X86_64, data, size, 0x400000, &variables);
	machine_find_variables(EM_AARCH64, data, size, 0x400000, &variables);
	if (smaps)
		heap_split_measure(&(struct heap_split){ .kind = &(struct heap_kind){ is_heap } },
				   &(struct maps_reader){ smaps }, (double[2]){ 0 });
	return 0;
}
