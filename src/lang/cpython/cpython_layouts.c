/* CPython's layouts. `make test-runtimes` compares them with each version's own headers. */
#include "lang/cpython/cpython.h"

#define HEAP_FRAMES                                                                                \
	.runtime_interpreters = 32, .interpreter_threads = 8, .thread_next = 8, .thread_id = 176,  \
	.thread_frame = 24, .frame_previous = 24, .frame_code = 32, .code_file = 104,              \
	.code_name = 112, .code_qualified_name = 112, .code_first_line = 40, .code_lines = 120
#define STACK_FRAMES                                                                               \
	.thread_next = 8, .frame_instruction = 56, .code_file = 112, .code_name = 120,             \
	.code_qualified_name = 128, .code_lines = 136
#define PUBLISHED_INTERPRETER                                                                      \
	.runtime_interpreters = 40, .interpreter_next = 64, .interpreter_threads = 72
#define LONG_STRINGS .ascii_data = 48, .compact_data = 72
#define SHORT_STRINGS .ascii_data = 40, .compact_data = 56

// clang-format off
static const struct cpython_layout layouts[] = {
	{
		.minor = 7, .byte_strings = true,
		.offsets = {
			.interpreter_threads = 8, .interpreter_modules = 16, .thread_id = 144,
			.thread_frame = 16, .frame_previous = 24, .frame_code = 32,
			.frame_instruction = 120, .code_file = 80, .code_name = 88,
			.code_qualified_name = 88, .code_first_line = 96, .code_lines = 104,
		},
		.lines = CPYTHON_LINES_FORWARD,
	}, {
		.minor = 8, .new_symbol = "PyConfig_Clear",
		.offsets = { HEAP_FRAMES, .interpreter_modules = 56, .frame_instruction = 104 },
		.lines = CPYTHON_LINES_STEPS, LONG_STRINGS,
	}, {
		.minor = 9, .new_symbol = "PyCMethod_New",
		.offsets = { HEAP_FRAMES, .interpreter_modules = 856, .frame_instruction = 104 },
		.lines = CPYTHON_LINES_STEPS, LONG_STRINGS,
	}, {
		.minor = 10, .new_symbol = "PyIter_Send",
		.offsets = { HEAP_FRAMES, .interpreter_modules = 856, .frame_instruction = 96 },
		.lines = CPYTHON_LINES_RANGES, LONG_STRINGS,
	}, {
		.minor = 11,
		.offsets = {
			STACK_FRAMES, .runtime_interpreters = 40, .interpreter_threads = 16,
			.interpreter_modules = 888, .thread_id = 152, .thread_frame = 56,
			.frame_previous = 48, .frame_code = 32, .frame_mark = 68,
			.code_first_line = 72, .code_instructions = 184,
		},
		.rules = { .indirect = true, .indirect_offset = 8, .entry_mask = SCRIPT_ENTERED },
		.lines = CPYTHON_LINES_LOCATIONS, LONG_STRINGS,
	}, {
		.minor = 12,
		.offsets = {
			STACK_FRAMES, .runtime_interpreters = 40, .interpreter_threads = 72,
			.interpreter_modules = 944, .thread_id = 136, .thread_frame = 56,
			.frame_previous = 8, .frame_mark = 70,
			.code_first_line = 68, .code_instructions = 192,
		},
		.rules = { .indirect = true, .shim_mark = 3 },
		.lines = CPYTHON_LINES_LOCATIONS, SHORT_STRINGS,
	}, {
		.minor = 13,
		.offsets = {
			STACK_FRAMES, .thread_id = 152, .thread_frame = 72, .frame_previous = 8,
			.frame_mark = 70, .code_first_line = 68, .code_instructions = 200,
		},
		.published = {
			PUBLISHED_INTERPRETER, .interpreter_modules = 88, .thread_next = 168,
			.thread_frame = 184, .thread_id = 192,
		},
		.rules = { .shim_mark = 3 },
		.lines = CPYTHON_LINES_LOCATIONS, SHORT_STRINGS,
	}, {
		.minor = 14,
		.offsets = {
			STACK_FRAMES, .thread_id = 152, .thread_frame = 72, .frame_previous = 8,
			.frame_mark = 74, .code_first_line = 68, .code_instructions = 208,
		},
		.published = {
			PUBLISHED_INTERPRETER, .interpreter_modules = 96, .thread_next = 192,
			.thread_frame = 208, .thread_id = 216,
			.frame_mark = 288, /* a debug build has it elsewhere */
		},
		.rules = { .shim_mark = 3 },
		.lines = CPYTHON_LINES_LOCATIONS, SHORT_STRINGS,
	},
};
// clang-format on

const struct cpython_layout *cpython_layout_for(unsigned minor)
{
	for (size_t i = 0; i < COUNT(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
