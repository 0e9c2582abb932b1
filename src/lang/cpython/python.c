/* Names the frames that bpf/script.h recorded, and puts them in place of the interpreter's loop. */
#include "binary/code.h"
#include "lang/cpython/heap/reader.h"
#include "lang/language.h"

#include <string.h>

#define MOST_PLACES 65536
#define LARGEST_LINE_TABLE MIB
#define NO_FRAME UINT64_MAX /* the location of a frame that is not shown */

struct python {
	struct presence presence;
	struct cpython interpreter;
	uint64_t code_type;
	struct module_symbol loop[2]; /* the interpreter's loop, and its cold part */
	struct table places;	      /* the location for each pair of words */
	bool missed_frames;
};

static int python_detect(struct process *process, struct presence **presence)
{
	struct cpython interpreter;
	struct python *python;
	int result = cpython_find(process->image, &interpreter);

	if (result < 0)
		return result;
	python = calloc(1, sizeof(*python));
	if (!python)
		return -ENOMEM;
	python->presence = (struct presence){ NULL, process, interpreter.module, interpreter.name };
	python->interpreter = interpreter;
	python->code_type = cpython_symbol(process->image, &interpreter, "PyCode_Type");
	table_init(&python->places, sizeof(location_t), MOST_PLACES);
	if (module_find_symbol(interpreter.module, "_PyEval_EvalFrameDefault", python->loop) == 0 ||
	    module_find_symbol(interpreter.module, "PyEval_EvalFrameEx", python->loop) == 0)
		machine_find_cold_part(interpreter.module, &python->loop[0], &python->loop[1]);
	*presence = &python->presence;
	return 0;
}

static void python_clear(struct presence *presence)
{
	table_clear(&((struct python *)presence)->places);
}

/* The mmap module is sometimes built in. */
static bool python_maps_pools(const char *function)
{
	static const char *const others[] = { "PyThread_", "new_mmap_object", "mmap_resize",
					      "mmap_mmap_", NULL };

	return !text_contains_any(function, others);
}

static void python_script_layout(const struct presence *presence, struct script_layout *layout)
{
	const struct cpython *interpreter = &((const struct python *)presence)->interpreter;

	if (interpreter->obstacle)
		return;
	layout->runtime_address = interpreter->runtime_address;
	layout->offsets = interpreter->layout.offsets;
	layout->rules = interpreter->layout.rules;
}

static unsigned read_line(struct python *python, uint64_t code, uint32_t place, unsigned first_line)
{
	const struct cpython_layout *layout = &python->interpreter.layout;
	struct memory *memory = python->presence.process->memory;
	uint64_t object = cpython_read_word(memory, code + layout->offsets.code_lines);
	size_t size = cpython_read_word(memory, object + CPYTHON_OBJECT_SIZE);
	AUTO(free) uint8_t *table = size <= LARGEST_LINE_TABLE ? malloc(size + 1) : NULL;

	if (layout->offsets.code_instructions)
		place -= (uint32_t)(code + layout->offsets.code_instructions);
	else if (layout->lines == CPYTHON_LINES_RANGES)
		place *= 2;
	if (place > INT32_MAX) /* before its first instruction */
		return first_line;
	if (!table || memory_read(memory, object + CPYTHON_BYTES_DATA(layout), table, size) < 0)
		return 0;
	return cpython_line_at(layout->lines, table, size, first_line, place);
}

static location_t intern(struct python *python, const char *function, const char *file,
			 unsigned line)
{
	const struct frame frame = { .function = (char *)function,
				     .file = (char *)file,
				     .line = line,
				     .own = file && cpython_is_own_file(file) };
	location_t location;

	return modules_intern_frame(python->presence.process->modules, &frame, &location) == 0
		       ? location
		       : NO_FRAME;
}

/* 0 if the code object is gone. Its fingerprint is checked last, so that it covers what was read.
 */
static location_t read_place(struct python *python, uint64_t code, uint64_t detail)
{
	const struct cpython_layout *layout = &python->interpreter.layout;
	struct memory *memory = python->presence.process->memory;
	uint64_t file_object = cpython_read_word(memory, code + layout->offsets.code_file);
	uint64_t name = cpython_read_word(memory, code + layout->offsets.code_qualified_name);
	uint32_t first_line = cpython_read_word(memory, code + layout->offsets.code_first_line);
	char function[256], file[1024];
	unsigned line;

	if (cpython_read_string(memory, layout, name, function, sizeof(function)) < 0 ||
	    cpython_read_string(memory, layout, file_object, file, sizeof(file)) < 0)
		return 0;
	line = read_line(python, code, (uint32_t)detail, first_line);
	name = cpython_read_word(memory, code + layout->offsets.code_name);
	if (cpython_read_word(memory, code + CPYTHON_OBJECT_TYPE) != python->code_type ||
	    script_fingerprint(cpython_read_word(memory, name + SCRIPT_STRING_HASH), file_object,
			       first_line) != detail >> 32)
		return 0;
	/* From 3.13 a hidden frame waits beneath __init__, to return the new instance. */
	return strcmp(file, "__init__") == 0 ? NO_FRAME : intern(python, function, file, line);
}

static location_t locate_frame(struct python *python, const uint64_t *words)
{
	uint64_t code = words[0] & ~SCRIPT_FLAGS;
	uint64_t key = hash_word(hash_word(code) + words[1]) | 1;
	location_t *known = table_find(&python->places, key);
	location_t location = known ? *known : read_place(python, code, words[1]);

	if (location == 0) {
		python->missed_frames = true;
		return intern(python, "(Python code that is gone)", NULL, 0);
	}
	if (!known && python->places.count == MOST_PLACES)
		table_clear(&python->places);
	known = table_insert(&python->places, key);
	if (known)
		*known = location;
	return location;
}

static bool is_loop(const struct python *python, location_t location)
{
	uint64_t address;

	if (modules_resolve(python->presence.process->modules, location, &address) !=
	    python->presence.module)
		return false;
	return address - python->loop[0].address < python->loop[0].size ||
	       address - python->loop[1].address < python->loop[1].size;
}

struct weaving {
	const uint64_t *words;
	size_t next, word_count;
	bool entry_passed; /* the SCRIPT_AFTER_ENTRY of the next frame has ended a call already */
	location_t *woven;
	size_t count, most;
};

static void emit(struct weaving *weaving, location_t location)
{
	if (location != NO_FRAME && weaving->count < weaving->most)
		weaving->woven[weaving->count++] = location;
}

static bool has_frames(const struct weaving *weaving)
{
	return weaving->next + SCRIPT_FRAME_WORDS <= weaving->word_count;
}

/* Emits the frames that one call of the interpreter's loop runs: one before 3.11, and since then
 * all that Python code called directly. */
static void emit_call(struct python *python, struct weaving *weaving)
{
	bool one_each = python->interpreter.layout.offsets.code_instructions == 0;

	while (has_frames(weaving)) {
		const uint64_t *words = weaving->words + weaving->next;

		weaving->entry_passed = words[0] & SCRIPT_AFTER_ENTRY && !weaving->entry_passed;
		if (weaving->entry_passed)
			return;
		weaving->next += SCRIPT_FRAME_WORDS;
		emit(weaving, weaving->next == SCRIPT_MAX_WORDS
				      ? intern(python, "(more Python frames)", NULL, 0)
				      : locate_frame(python, words));
		if (one_each || words[0] & SCRIPT_ENTERED)
			return;
	}
}

static size_t python_weave(struct presence *presence, const location_t *native, size_t native_count,
			   const uint64_t *words, size_t word_count, location_t *woven, size_t most)
{
	struct python *python = (struct python *)presence;
	struct weaving weaving = { .words = words,
				   .word_count = python->interpreter.obstacle ? 0 : word_count,
				   .woven = woven,
				   .most = most };

	for (size_t i = 0; i < native_count; i++) {
		size_t before = weaving.count;

		if (is_loop(python, native[i]))
			emit_call(python, &weaving);
		if (weaving.count == before)
			emit(&weaving, native[i]);
	}
	/* Where the native stack was cut short, Python's still goes on. */
	while (has_frames(&weaving))
		emit_call(python, &weaving);
	return weaving.count;
}

static int python_add_evidence(struct presence *presence, struct trace_evidence *evidence)
{
	const struct python *python = (const struct python *)presence;

	if (python->interpreter.obstacle)
		return REMARK(&evidence->notes, "python_unreadable", presence->name.text,
			      python->interpreter.obstacle);
	return python->missed_frames ? REMARK(&evidence->blind_spots, "python_code_gone") : 0;
}

static int python_open_heap(struct presence *presence, struct heap_reader **reader,
			    struct error *error)
{
	return cpython_heap_open(&((struct python *)presence)->interpreter,
				 presence->process->image, presence->process->memory, reader,
				 error);
}

const struct language python_language = {
	.detect = python_detect,
	.clear = python_clear,
	.maps_pools = python_maps_pools,
	.script_layout = python_script_layout,
	.weave = python_weave,
	.open_heap = python_open_heap,
	.add_evidence = python_add_evidence,
	.frees_at_once = true,
};
