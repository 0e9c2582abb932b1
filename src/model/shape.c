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

/* Replaces what a shallow copy borrows. After a failure it only forgets, so that it can be cleared.
 */
static int own(const struct shape *shape, void *value, char *(*copy_text)(const char *), int result)
{
	FOR_EACH_FIELD (field, shape) {
		void *start = (char *)value + field->offset, **place = start;

		if (field->type == FIELD_STRUCT) {
			result = own(field->shape, start, copy_text, result);
		} else if (holds_text(field) && *place) {
			*place = result == 0 ? copy_text(*place) : NULL;
			result = *place ? 0 : -ENOMEM;
		} else if (field->type == FIELD_ARRAY) {
			size_t *count = &FIELD_AT(size_t, value, field->count_offset),
			       size = field->shape->size;
			const char *items = TAKE(*place);

			for (size_t i = 0, all = TAKE_AND_SET(*count, 0); result == 0 && i < all;
			     i++) {
				void *item = array_append(place, count, size);

				result = item ? own(field->shape,
						    memcpy(item, items + i * size, size), copy_text,
						    0)
					      : -ENOMEM;
			}
		}
	}
	return result;
}

int shape_copy(const struct shape *shape, const void *from, void *to,
	       char *(*copy_text)(const char *))
{
	int result = own(shape, memcpy(to, from, shape->size), copy_text, 0);

	if (result < 0)
		shape_clear(shape, to);
	return result;
}
