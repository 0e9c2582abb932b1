/* Finds CPython in a process, and reads its objects from outside. What is read may be changing, or
 * garbage: a reader then fails, or gives a bounded wrong answer. */
#pragma once

#include "script_layout.h"
#include "target/image.h"

/* Offsets that are the same in every version that has a layout. */
#define CPYTHON_OBJECT_TYPE 8
#define CPYTHON_OBJECT_SIZE 16 /* of a tuple, list, bytes or string: its length */
#define CPYTHON_TYPE_NAME 24
#define CPYTHON_BYTES_DATA(layout) ((layout)->byte_strings ? 36 : 32)
#define CPYTHON_STRING_STATE 32

enum cpython_lines {
	CPYTHON_LINES_FORWARD,	 /* co_lnotab of 2.7 */
	CPYTHON_LINES_STEPS,	 /* co_lnotab */
	CPYTHON_LINES_RANGES,	 /* co_linetable of 3.10 */
	CPYTHON_LINES_LOCATIONS, /* co_linetable since */
};

/* One minor version, on any 64-bit little-endian machine. */
struct cpython_layout {
	unsigned minor;		/* 7 stands for 2.7 */
	bool byte_strings;	/* a str is bytes */
	const char *new_symbol; /* one that this version was the first to export */
	struct script_offsets offsets;
	/* Where _Py_DebugOffsets gives each offset, which then counts instead; 0 if it does not. */
	struct script_offsets published;
	struct script_rules rules;
	enum cpython_lines lines;
	unsigned ascii_data, compact_data; /* where the two kinds of string keep their text */
};

const struct cpython_layout *cpython_layout_for(unsigned minor); /* NULL if there is none */

/* Why an interpreter's memory cannot be read. */
enum cpython_obstacle {
	CPYTHON_READABLE,
	CPYTHON_UNKNOWN_VERSION,
	CPYTHON_FREE_THREADED,
	CPYTHON_TRACES_REFERENCES,
	CPYTHON_STATE_HIDDEN,
};

struct cpython {
	struct module *module;		/* the executable, or libpython */
	struct label name;		/* "Python 3.11" */
	enum cpython_obstacle obstacle; /* if there is one, what follows is not set */
	struct cpython_layout layout;
	uint64_t runtime_address; /* of _PyRuntime, or of 2.7's list of interpreters */
};

/* -ENOENT if the process has no interpreter. It need not have started yet. */
int cpython_find(const struct image *image, struct cpython *python);
/* The address in the process of an exported variable, such as "PyDict_Type"; 0 if there is none. */
uint64_t cpython_symbol(const struct image *image, const struct cpython *python, const char *name);

bool cpython_is_own_file(const char *file); /* the application's, not a library's */

uint64_t cpython_read_word(struct memory *memory, uint64_t address); /* 0 if it cannot be read */
/* A str object as terminated UTF-8, cut to fit. -EINVAL unless it is compact, as all are but
 * instances of subclasses. The caller checks the type. */
int cpython_read_string(struct memory *memory, const struct cpython_layout *layout, uint64_t object,
			char *text, size_t size);

/* The line of the instruction `offset` bytes into the code; 0 if it has none. */
unsigned cpython_line_at(enum cpython_lines format, const uint8_t *table, size_t size,
			 unsigned first_line, uint32_t offset);
