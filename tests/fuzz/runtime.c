/* What src/lang parses: Python's tables of lines, Go's build information and code. */
#include "lang/cpython/cpython.h"
#include "lang/go/go.h"

#include <elf.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct variables variables = { 0 };
	struct go_build build;

	for (int format = CPYTHON_LINES_FORWARD; format <= CPYTHON_LINES_LOCATIONS; format++)
		cpython_line_at(format, data, size, 1, (uint32_t)size);
	go_build_parse(data, size, &build);
	machine_find_variables(EM_X86_64, data, size, 0x400000, &variables);
	machine_find_variables(EM_AARCH64, data, size, 0x400000, &variables);
	return 0;
}
