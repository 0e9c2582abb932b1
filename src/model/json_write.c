/* Findings as the JSON of docs/json.md. */
#include "model/shape.h"

#include <inttypes.h>
#include <math.h>

json_t *text_to_json(const char *text)
{
	AUTO(free) char *clean = text_clean(text ? text : "");

	return clean ? json_string(clean) : NULL;
}

static json_t *write_exact(double number)
{
	if (!isfinite(number))
		return json_integer(0);
	if (number == rint(number) && fabs(number) < 0x1p62)
		return json_integer((json_int_t)number);
	return json_real(number);
}

json_t *number_to_json(double number)
{

	if (fabs(number) >= 1000)
		return write_exact(rint(number));
	return write_exact(strtod(format_label("%.4g", number).text, NULL));
}

static json_t *write_argument(const struct argument *argument)
{
	if (argument->text)
		return text_to_json(argument->text);
	return isfinite(argument->number) ? write_exact(argument->number) : json_null();
}

static json_t *write_array(const struct field *field, const void *owner,
			   const struct json_style *style)
{
	const char *items = FIELD_AT(void *, owner, field->offset);
	AUTO(json_decref) json_t *array = json_array();

	for (size_t i = 0; array && i < FIELD_AT(size_t, owner, field->count_offset); i++)
		if (json_array_append_new(
			    array,
			    shape_to_json(field->shape, items + i * field->shape->size, style)) < 0)
			return NULL;
	return TAKE(array);
}

static json_t *write_field(const struct field *field, const void *owner,
			   const struct json_style *style)
{
	const void *place = (const char *)owner + field->offset;

	switch (field->type) {
	case FIELD_TEXT:
		return text_to_json(*(char *const *)place);
	case FIELD_BOOL:
		return json_boolean(*(const bool *)place);
	case FIELD_U32:
		return json_integer(*(const uint32_t *)place);
	case FIELD_U64:
		return json_integer((json_int_t)MIN(*(const uint64_t *)place, (uint64_t)INT64_MAX));
	case FIELD_ADDRESS:
		return json_sprintf("0x%" PRIx64, *(const uint64_t *)place);
	case FIELD_REAL:
	case FIELD_MEASURE:
		return number_to_json(*(const double *)place);
	case FIELD_TIME:
		return write_exact(rint(*(const double *)place * 1000) / 1000);
	case FIELD_ARGUMENT:
		return write_argument(place);
	case FIELD_ENUM:
		return *(const unsigned *)place < field->names->count
			       ? json_string(field->names->items[*(const unsigned *)place])
			       : NULL;
	case FIELD_STRUCT:
		return shape_to_json(field->shape, place, style);
	case FIELD_ARRAY:
		return write_array(field, owner, style);
	}
	return NULL;
}

static bool is_known(const struct field *field, const void *owner)
{
	const void *place = (const char *)owner + field->offset;

	switch (field->type) {
	case FIELD_TEXT:
		return *(char *const *)place != NULL;
	case FIELD_BOOL:
		return *(const bool *)place;
	case FIELD_U32:
	case FIELD_ENUM:
		return *(const uint32_t *)place != 0;
	case FIELD_U64:
	case FIELD_ADDRESS:
		return *(const uint64_t *)place != 0;
	case FIELD_REAL:
		return isfinite(*(const double *)place);
	case FIELD_MEASURE:
	case FIELD_TIME:
		return isfinite(*(const double *)place) && *(const double *)place != 0;
	case FIELD_ARGUMENT:
		return true;
	case FIELD_STRUCT:
		FOR_EACH_FIELD (inner, field->shape)
			if (is_known(inner, place))
				return true;
		return false;
	case FIELD_ARRAY:
		return FIELD_AT(size_t, owner, field->count_offset) > 0;
	}
	return false;
}

/* What JSON has beyond the struct's own fields; it comes first. */
static json_t *write_opening(const struct shape *shape, const void *value)
{
	if (shape == &report_shape)
		return json_pack("{si}", "schema", REPORT_SCHEMA);
	if (shape == &site_shape)
		return json_pack("{ss}", "fingerprint", site_fingerprint_label(value).text);
	return json_object();
}

static json_t *write_words(const struct remark *remarks, size_t count,
			   const struct json_style *style)
{
	AUTO(free) char *words = style->words(remarks, count);

	return words ? text_to_json(words) : NULL;
}

static int add_wording(json_t *object, const struct field *field, const void *owner,
		       const struct json_style *style)
{
	const struct remarks *remarks = &FIELD_AT(struct remarks, owner, field->offset);
	json_t *list;

	if (field->paragraph)
		return json_object_set_new(object, field->paragraph,
					   write_words(remarks->items, remarks->count, style));
	list = json_array();
	if (json_object_set_new(object, field->sentences, list) < 0)
		return -1;
	for (size_t i = 0; i < remarks->count; i++)
		if (json_array_append_new(list, write_words(&remarks->items[i], 1, style)) < 0)
			return -1;
	return 0;
}

json_t *shape_to_json(const struct shape *shape, const void *value, const struct json_style *style)
{
	AUTO(json_decref) json_t *object = NULL;

	if (!shape->fields[0].name)
		return write_field(shape->fields, value, style);
	object = write_opening(shape, value);
	FOR_EACH_FIELD (field, shape) {
		if (!field->always && !is_known(field, value))
			continue;
		if (style->words && (field->sentences || field->paragraph) &&
		    add_wording(object, field, value, style) < 0)
			return NULL;
		if (json_object_set_new_nocheck(object, field->name,
						write_field(field, value, style)) < 0)
			return NULL;
	}
	return TAKE(object);
}

json_t *subject_to_json(const struct subject *subject)
{
	return shape_to_json(&subject_shape, subject, &(struct json_style){ 0 });
}

json_t *finding_to_json(const struct finding *finding)
{
	return shape_to_json(&finding_shape, finding, &(struct json_style){ 0 });
}

json_t *report_to_json(const struct report *report)
{
	return shape_to_json(&report_shape, report, &(struct json_style){ 0 });
}
