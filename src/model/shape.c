/* Making, clearing and copying any struct that has a shape. */
#include "model/shape.h"

#include <math.h>
#include <string.h>

static bool holds_text(const struct field *field)
{
	return field->type == FIELD_TEXT || field->type == FIELD_ARGUMENT;
}

void shape_init(const struct shape *shape, void *value)
{
	memset(value, 0, shape->size);
	FOR_EACH_FIELD (field, shape) {
		if (field->type == FIELD_REAL || field->type == FIELD_TIME)
			FIELD_AT(double, value, field->offset) = NAN;
		else if (field->type == FIELD_STRUCT)
			shape_init(field->shape, (char *)value + field->offset);
	}
}

void *shape_append(const struct field *array, void *owner)
{
	void *element =
		array_append((char *)owner + array->offset,
			     &FIELD_AT(size_t, owner, array->count_offset), array->shape->size);

	if (element)
		shape_init(array->shape, element);
	return element;
}

static void release(const struct shape *shape, void *value)
{
	FOR_EACH_FIELD (field, shape) {
		char *place = (char *)value + field->offset;

		if (field->type == FIELD_STRUCT)
			release(field->shape, place);
		if (field->type == FIELD_ARRAY)
			for (size_t i = 0; i < FIELD_AT(size_t, value, field->count_offset); i++)
				release(field->shape,
					(char *)*(void **)place + i * field->shape->size);
		if (field->type == FIELD_ARRAY || holds_text(field))
			free(*(void **)place);
	}
}

void shape_clear(const struct shape *shape, void *value)
{
	release(shape, value);
	shape_init(shape, value);
}

/* Forgets the pointers of a shallow copy, so that it can be cleared at any point after. */
static void disown(const struct shape *shape, void *value)
{
	FOR_EACH_FIELD (field, shape) {
		if (field->type == FIELD_STRUCT)
			disown(field->shape, (char *)value + field->offset);
		if (field->type == FIELD_ARRAY)
			FIELD_AT(size_t, value, field->count_offset) = 0;
		if (field->type == FIELD_ARRAY || holds_text(field))
			FIELD_AT(void *, value, field->offset) = NULL;
	}
}

static int copy_array(const struct field *field, const void *from, void *to,
		      char *(*copy_text)(const char *))
{
	const char *items = FIELD_AT(void *, from, field->offset);

	for (size_t i = 0; i < FIELD_AT(size_t, from, field->count_offset); i++) {
		void *element = shape_append(field, to);

		if (!element || shape_copy(field->shape, items + i * field->shape->size, element,
					   copy_text) < 0)
			return -ENOMEM;
	}
	return 0;
}

static int copy_field(const struct field *field, const void *from, void *to,
		      char *(*copy_text)(const char *))
{
	const char *source = (const char *)from + field->offset;
	char *place = (char *)to + field->offset;

	if (field->type == FIELD_STRUCT)
		return shape_copy(field->shape, source, place, copy_text);
	if (field->type == FIELD_ARRAY)
		return copy_array(field, from, to, copy_text);
	if (!holds_text(field) || !*(char *const *)source)
		return 0;
	*(char **)place = copy_text(*(char *const *)source);
	return *(char **)place ? 0 : -ENOMEM;
}

int shape_copy(const struct shape *shape, const void *from, void *to,
	       char *(*copy_text)(const char *))
{
	memcpy(to, from, shape->size);
	disown(shape, to);
	FOR_EACH_FIELD (field, shape) {
		if (copy_field(field, from, to, copy_text) < 0) {
			shape_clear(shape, to);
			return -ENOMEM;
		}
	}
	return 0;
}
