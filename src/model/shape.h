/* Describes each struct of finding.h as a table of fields, from which it is cleared, copied,
 * written as JSON and read back. A new field needs one line in shapes.c. */
#pragma once

#include "model/finding.h"

enum field_type {
	FIELD_TEXT,
	FIELD_BOOL,
	FIELD_U32,
	FIELD_U64,
	FIELD_ADDRESS,	/* a hexadecimal string in JSON, whose numbers are not exact past 2^53 */
	FIELD_REAL,	/* NAN when unknown */
	FIELD_MEASURE,	/* a double that is 0 when unknown */
	FIELD_TIME,	/* a double in seconds since the epoch; NAN or 0 when unknown */
	FIELD_ARGUMENT, /* a struct argument: a string or a number in JSON */
	FIELD_ENUM,
	FIELD_STRUCT,
	FIELD_ARRAY,
};

struct names {
	const char *const *items; /* by value; NULL for one that JSON leaves out */
	size_t count;
};

struct field {
	const char *name; /* NULL for the only field of an element that is a bare value in JSON */
	enum field_type type;
	size_t offset;
	bool always; /* written to JSON even when empty or unknown */
	const struct names *names;
	const struct shape *shape; /* of the struct, or of the array's elements */
	size_t count_offset;
	/* For remarks: the name under which JSON has their wording, as a list or as one string. */
	const char *sentences, *paragraph;
};

struct shape {
	size_t size;
	const struct field *fields;
	size_t field_count;
};

#define FIELD_AT(type, base, offset) (*(type *)((const char *)(base) + (offset)))
#define FOR_EACH_FIELD(each, of)                                                                   \
	for (const struct field *(each) = (of)->fields; (each) < (of)->fields + (of)->field_count; \
	     (each)++)

extern const struct shape subject_shape, frame_shape, site_shape, texts_shape, remark_shape,
	remarks_shape, finding_shape, report_shape;

void shape_init(const struct shape *shape, void *value);
/* Appends an initialised element to an array field. NULL when out of memory. */
void *shape_append(const struct field *array, void *owner);
void shape_clear(const struct shape *shape, void *value);
/* Overwrites `to`, and leaves it empty on failure. */
int shape_copy(const struct shape *shape, const void *from, void *to,
	       char *(*copy_text)(const char *));

struct json_style {
	char *(*words)(const struct remark *remarks, size_t count); /* NULL for codes alone */
};

json_t *shape_to_json(const struct shape *shape, const void *value, const struct json_style *style);
/* Overwrites `value`, and leaves it empty on failure. */
int shape_from_json(const struct shape *shape, const json_t *json, void *value,
		    struct error *error);
