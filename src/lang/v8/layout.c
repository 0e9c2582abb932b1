#include "lang/v8/layout.h"

#include "lang/language.h"

#define NO_TYPE 0xffff

static const struct v8_version versions[] = {
	{ 10, 2, /* Node 18 */
	  .page = { false, 16, 24, 32 }, .heap = { 80, 576, 616, 0, 224, { 2584, 2592 } },
	  .thread = { 17608, 17720, 17752 }, .code = { 16, 24, 48, 40 }, .handle_space = 16,
	  .feedback_slots = 48, .weak_cell_target = 16, .bytecode_positions = 32,
	  .position_flags = 1, .inlined_functions = 2, .inlining_positions = 7 },
	{ 11, 3, /* Node 20 */
	  .page = { false, 16, 24, 32 }, .heap = { 80, 552, 576, 0, 224, { 2544 } },
	  .thread = { 272, 384, 416 }, .code = { 16, 24, 48, 56 }, .handle_space = 8,
	  .feedback_slots = 56, .weak_cell_target = 16, .bytecode_positions = 32,
	  .position_flags = 1, .inlined_functions = 2, .inlining_positions = 7 },
	{ 12, 4, /* Node 22 */
	  .page = { true, 24, 32, 40 }, .heap = { 24, 408, 432, 0, 72, { 2064 } },
	  .thread = { 368, 304, 424 }, .code = { 8, 16, 48, 0 }, .handle_space = 8,
	  .feedback_slots = 56, .weak_cell_target = 16, .bytecode_positions = 24,
	  .position_flags = 1, .inlined_functions = 2, .inlining_positions = 7 },
	{ 13, 6, /* Node 24 */
	  .page = { true, 64, 72, 56 }, .heap = { 24, 544, 568, 0, 80, { 2128 } },
	  .thread = { 416, 352, 472 }, .code = { 8, 16, 52, 0 }, .handle_space = 8,
	  .feedback_slots = 48, .weak_cell_target = 16, .bytecode_positions = 24,
	  .position_flags = 1, .inlined_functions = 3, .inlining_positions = 8 },
	{ 14, 1, /* Node 25 */
	  .page = { true, 64, 72, 56 }, .heap = { 24, 544, 568, 0, 80, { 2128 } },
	  .thread = { 424, 360, 480 }, .code = { 8, 16, 52, 0 }, .handle_space = 8,
	  .feedback_slots = 48, .weak_cell_target = 16, .bytecode_positions = 24,
	  .position_flags = 2, .inlined_functions = 3, .inlining_positions = 8 },
	{ 14, 6, /* Node 26 */
	  .page = { true, 64, 72, 56 }, .heap = { 8, 552, 576, 1992, 48, { 72 } },
	  .thread = { 424, 360, 480 }, .code = { 8, 16, 52, 0 }, .handle_space = 8,
	  .feedback_slots = 48, .weak_cell_target = 24, .bytecode_positions = 24,
	  .position_flags = 2, .inlined_functions = 3, .inlining_positions = 8 },
};

struct constant {
	size_t offset; /* in struct v8_layout */
	const char *symbols[3];
	bool optional;
};

#define TYPE(field, name)                                                                          \
	offsetof(struct v8_layout, types.field),                                                   \
	{                                                                                          \
		"type_" name "_TYPE"                                                               \
	}
#define VALUE(field, ...)                                                                          \
	offsetof(struct v8_layout, field),                                                         \
	{                                                                                          \
		__VA_ARGS__                                                                        \
	}

static const struct constant constants[] = {
	{ TYPE(map, "Map__MAP") },
	{ TYPE(fixed_array, "FixedArray__FIXED_ARRAY") },
	{ TYPE(byte_array, "ByteArray__BYTE_ARRAY") },
	{ TYPE(double_array, "FixedDoubleArray__FIXED_DOUBLE_ARRAY") },
	{ TYPE(weak_array, "WeakFixedArray__WEAK_FIXED_ARRAY") },
	{ TYPE(weak_list, "WeakArrayList__WEAK_ARRAY_LIST") },
	{ TYPE(array_list, "ArrayList__ARRAY_LIST"), true },
	{ TYPE(trusted_array, "TrustedFixedArray__TRUSTED_FIXED_ARRAY"), true },
	{ TYPE(trusted_weak_array, "TrustedWeakFixedArray__TRUSTED_WEAK_FIXED_ARRAY"), true },
	{ TYPE(trusted_bytes, "TrustedByteArray__TRUSTED_BYTE_ARRAY"), true },
	{ TYPE(protected_array, "ProtectedFixedArray__PROTECTED_FIXED_ARRAY"), true },
	{ TYPE(protected_weak_array, "ProtectedWeakFixedArray__PROTECTED_WEAK_FIXED_ARRAY"), true },
	{ TYPE(embedder_data, "EmbedderDataArray__EMBEDDER_DATA_ARRAY") },
	{ TYPE(feedback_cells, "ClosureFeedbackCellArray__CLOSURE_FEEDBACK_CELL_ARRAY"), true },
	{ TYPE(match_info, "RegExpMatchInfo__REG_EXP_MATCH_INFO"), true },
	{ TYPE(arguments_map, "SloppyArgumentsElements__SLOPPY_ARGUMENTS_ELEMENTS") },
	{ TYPE(boilerplate, "ObjectBoilerplateDescription__OBJECT_BOILERPLATE_DESCRIPTION"), true },
	{ TYPE(script_contexts, "ScriptContextTable__SCRIPT_CONTEXT_TABLE"), true },
	{ TYPE(property_array, "PropertyArray__PROPERTY_ARRAY") },
	{ TYPE(descriptors, "DescriptorArray__DESCRIPTOR_ARRAY") },
	{ TYPE(strong_descriptors, "StrongDescriptorArray__STRONG_DESCRIPTOR_ARRAY") },
	{ VALUE(types.first_context, "FirstContextType") },
	{ VALUE(types.last_context, "LastContextType") },
	{ TYPE(context_cell, "ContextCell__CONTEXT_CELL"), true },
	{ TYPE(scope, "ScopeInfo__SCOPE_INFO") },
	{ TYPE(shared, "SharedFunctionInfo__SHARED_FUNCTION_INFO") },
	{ TYPE(script, "Script__SCRIPT") },
	{ TYPE(module, "SourceTextModule__SOURCE_TEXT_MODULE") },
	{ TYPE(bytecode, "BytecodeArray__BYTECODE_ARRAY") },
	{ TYPE(interpreter_data, "InterpreterData__INTERPRETER_DATA") },
	{ TYPE(code, "Code__CODE") },
	/* Before 11, instructions follow the code object's own header. */
	{ VALUE(types.stream, "type_InstructionStream__INSTRUCTION_STREAM_TYPE",
		"type_Code__CODE_TYPE") },
	{ TYPE(feedback, "FeedbackVector__FEEDBACK_VECTOR") },
	{ TYPE(preparse, "PreparseData__PREPARSE_DATA") },
	{ TYPE(free_space, "FreeSpace__FREE_SPACE"), true },
	{ TYPE(first_uncompiled,
	       "UncompiledDataWithPreparseData__UNCOMPILED_DATA_WITH_PREPARSE_DATA") },
	{ TYPE(allocation_site, "AllocationSite__ALLOCATION_SITE") },
	{ TYPE(reaction, "PromiseReaction__PROMISE_REACTION") },
	{ TYPE(capability, "PromiseCapability__PROMISE_CAPABILITY") },
	{ TYPE(accessors, "AccessorPair__ACCESSOR_PAIR") },
	{ TYPE(call_site, "CallSiteInfo__CALL_SITE_INFO") },
	{ TYPE(error_stack, "ErrorStackData__ERROR_STACK_DATA") },
	{ TYPE(weak_cell, "WeakCell__WEAK_CELL") },
	{ TYPE(cell, "Cell__CELL") },
	{ TYPE(property_cell, "PropertyCell__PROPERTY_CELL") },
	{ TYPE(proxy, "JSProxy__JS_PROXY") },
	{ TYPE(global, "JSGlobalObject__JS_GLOBAL_OBJECT") },
	{ TYPE(function, "JSFunction__JS_FUNCTION") },
	{ TYPE(bound_function, "JSBoundFunction__JS_BOUND_FUNCTION") },
	{ TYPE(array_buffer, "JSArrayBuffer__JS_ARRAY_BUFFER") },
	{ TYPE(typed_array, "JSTypedArray__JS_TYPED_ARRAY") },
	{ TYPE(array, "JSArray__JS_ARRAY") },
	{ TYPE(promise, "JSPromise__JS_PROMISE") },
	{ TYPE(weak_reference, "JSWeakRef__JS_WEAK_REF") },
	{ TYPE(async_function, "JSAsyncFunctionObject__JS_ASYNC_FUNCTION_OBJECT") },
	{ TYPE(async_generator, "JSAsyncGeneratorObject__JS_ASYNC_GENERATOR_OBJECT") },
	{ VALUE(offsets.function_shared, "class_JSFunction__shared__SharedFunctionInfo") },
	{ VALUE(offsets.function_context, "class_JSFunction__context__Context") },
	{ VALUE(offsets.shared_name, "class_SharedFunctionInfo__name_or_scope_info__Object",
		"class_SharedFunctionInfo__name_or_scope_info__Tagged_Object_",
		"class_SharedFunctionInfo__name_or_scope_info__Tagged_NameOrScopeInfoT_") },
	{ VALUE(offsets.shared_script, "class_SharedFunctionInfo__script_or_debug_info__HeapObject",
		"class_SharedFunctionInfo__script__Tagged_HeapObject_") },
	{ VALUE(offsets.buffer_length, "class_JSArrayBuffer__byte_length__size_t") },
	{ VALUE(offsets.buffer_store, "class_JSArrayBuffer__backing_store__uintptr_t") },
	{ VALUE(offsets.bytecodes, "class_BytecodeArray__data__uintptr_t") },
	{ VALUE(offsets.descriptors, "class_DescriptorArray__header_size__uintptr_t") },
	{ VALUE(offsets.scope_names, "scopeinfo_idx_first_vars") },
	{ VALUE(offsets.instructions, "class_InstructionStream__instruction_start__uintptr_t",
		"class_Code__instruction_start__uintptr_t") },
	{ VALUE(offsets.baseline_kind, "CodeKindBaseline") },
};

/* What the code takes for granted. A build with compressed pointers differs in the first. */
static const struct {
	const char *symbol;
	int32_t value;
} assumptions[] = {
	{ "TaggedSize", V8_WORD },
	{ "SmiShiftSize", 31 },
	{ "FirstNonstringType", V8_SYMBOL },
	{ "type_JSObject__JS_OBJECT_TYPE", V8_PLAIN_OBJECT },
	{ "class_FixedArray__data__uintptr_t", V8_ITEMS },
	{ "class_JSObject__elements__Object", V8_ELEMENTS },
	{ "class_Map__instance_type__uint16_t", V8_MAP_TYPE },
	{ "class_Map__instance_descriptors_offset", V8_MAP_DESCRIPTORS },
	{ "class_Script__name__Object", V8_SCRIPT_NAME },
	{ "bit_field3_number_of_own_descriptors_shift", 10 },
	{ "prop_index_shift", 19 },
	{ "prop_location_shift", 5 },
	{ "off_fp_function", -16 },
	{ "off_fp_bytecode_offset", -40 },
};

static int read_integer(struct module *module, const char *prefix, const char *name, int32_t *value)
{
	struct module_symbol symbol;
	char full[128];

	snprintf(full, sizeof(full), "%s%s", prefix, name);
	if (module_find_symbol(module, full, &symbol) < 0)
		return -ENOENT;
	/* A zero is in .bss, which has no bytes in the file. */
	if (module_copy(module, symbol.address, value, sizeof(*value)) < 0)
		*value = 0;
	return 0;
}

static int read_constant(struct module *module, const struct constant *constant,
			 struct v8_layout *layout)
{
	int32_t value = NO_TYPE;
	int result = -ENOENT;

	for (size_t i = 0; i < COUNT(constant->symbols) && constant->symbols[i] && result < 0; i++)
		result = read_integer(module, "v8dbg_", constant->symbols[i], &value);
	if ((result < 0 && !constant->optional) || value < 0 || value > NO_TYPE)
		return -ENOENT;
	*(uint16_t *)((char *)layout + constant->offset) = value;
	return 0;
}

int v8_layout_read(struct module *module, struct v8_layout *layout, struct error *error)
{
	struct v8_layout read = { 0 };
	int32_t major, minor, value;

	if (read_integer(module, "_ZN2v88internal7Version", "6major_E", &major) < 0 ||
	    read_integer(module, "_ZN2v88internal7Version", "6minor_E", &minor) < 0)
		return error_set(error, -ENOTSUP, "this build of V8 does not export its version");
	for (size_t i = 0; i < COUNT(versions); i++)
		if (versions[i].major == major && versions[i].minor == minor)
			read.version = &versions[i];
	if (!read.version)
		return error_set(
			error, -ENOTSUP,
			"the layout of V8 %d.%d is not known; those of Node 18, 20, 22, 24, "
			"25 and 26 are",
			major, minor);
	for (size_t i = 0; i < COUNT(assumptions); i++)
		if (read_integer(module, "v8dbg_", assumptions[i].symbol, &value) < 0 ||
		    value != assumptions[i].value)
			return error_set(error, -ENOTSUP,
					 "this build of V8 %d.%d is not laid out as Node's usually "
					 "are: v8dbg_%s is not %d",
					 major, minor, assumptions[i].symbol, assumptions[i].value);
	for (size_t i = 0; i < COUNT(constants); i++)
		if (read_constant(module, &constants[i], &read) < 0)
			return error_set(error, -ENOTSUP, "this build of V8 %d.%d lacks v8dbg_%s",
					 major, minor, constants[i].symbols[0]);
	/* From 13 it has no symbol. It still follows the filler. */
	if (read.types.free_space == NO_TYPE)
		read.types.free_space = read.types.feedback + 2;
	*layout = read;
	return 0;
}
