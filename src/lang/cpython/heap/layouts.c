/* `make test-runtimes` compares these with each version's own headers. */
#include "lang/cpython/heap/layouts.h"

#define DEQUE_OF_3                                                                                 \
	.deque_first_block = 24, .deque_first_index = 40, .deque_length = 16, .block_items = 8,    \
	.block_length = 64, .block_next = 520
#define EARLY_FUNCTION                                                                             \
	.function_code = 16, .function_defaults = 32, .function_keyword_defaults = 40,             \
	.function_closure = 48
#define LATE_FUNCTION                                                                              \
	.function_code = 48, .function_defaults = 56, .function_keyword_defaults = 64,             \
	.function_closure = 72
#define BEFORE_3_11                                                                                \
	DEQUE_OF_3, .dicts = DICT_COMPACT, .code_names = 64, .code_local_names = 72,               \
		    .code_free_names = 80, .exception_traceback = 32, .tuple_items = 24
#define FROM_3_11                                                                                  \
	DEQUE_OF_3, LATE_FUNCTION, .dicts = DICT_SHORT, .code_names = 32, .code_local_names = 96,  \
				   .exception_traceback = 40, .frame_top = 64

// clang-format off
static const struct heap_layout layouts[] = {
	{
		.minor = 7, .dicts = DICT_OPEN, .frame_locals = 376, .frame_top = 72,
		.code_names = 48, .code_local_names = 56, .code_free_names = 64,
		.function_code = 16, .function_defaults = 32, .function_closure = 40,
		.tuple_items = 24, .set_key = 8,
		.deque_first_block = 16, .deque_first_index = 32, .deque_length = 48,
		.block_length = 62, .block_next = 496,
	}, {
		.minor = 8, BEFORE_3_11, EARLY_FUNCTION, .shared_keys = 872,
		.frame_locals = 360, .frame_top = 72,
	}, {
		.minor = 9, BEFORE_3_11, EARLY_FUNCTION, .shared_keys = 864,
		.frame_locals = 360, .frame_top = 72,
	}, {
		.minor = 10, BEFORE_3_11, LATE_FUNCTION, .shared_keys = 872,
		.frame_locals = 352, .frame_top = 80, .top = TOP_DEPTH,
	}, {
		.minor = 11, FROM_3_11, .shared_keys = 872, .values = VALUES_POINTER,
		.frame_locals = 72, .top = TOP_INDEX, .tuple_items = 24,
	}, {
		.minor = 12, FROM_3_11, .shared_keys = 880, .values = VALUES_TAGGED,
		.frame_locals = 72, .top = TOP_INDEX, .tuple_items = 24, .digits_shift = 3,
	}, {
		.minor = 13, FROM_3_11, .shared_keys = 880, .values = VALUES_INLINE, .values_header = 8,
		.frame_locals = 72, .top = TOP_INDEX, .tuple_items = 24, .digits_shift = 3,
	}, {
		.minor = 14, FROM_3_11, .shared_keys = 880, .values = VALUES_INLINE, .values_header = 8,
		.frame_locals = 80, .tuple_items = 32, .digits_shift = 3,
	},
};
// clang-format on

const struct heap_layout *heap_layout_for(unsigned minor)
{
	for (size_t i = 0; i < COUNT(layouts); i++)
		if (layouts[i].minor == minor)
			return &layouts[i];
	return NULL;
}
