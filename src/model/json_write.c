/* Findings as the JSON of docs/json.md. */
#include "model/shape.h"

#include <inttypes.h>
#include <math.h>

static json_t *write_shape(const struct shape *shape, const void *value);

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
	char digits[32];

	if (fabs(number) >= 1000)
		return write_exact(rint(number));
	snprintf(digits, sizeof(digits), "%.4g", number);
	return write_exact(strtod(digits, NULL));
}

static json_t *write_array(const struct field *field, const void *owner)
{
	const char *items = FIELD_AT(void *, owner, field->offset);
	AUTO(json_decref) json_t *array = json_array();

	for (size_t i = 0; array && i < FIELD_AT(size_t, owner, field->count_offset); i++)
		if (json_array_append_new(
			    array, write_shape(field->shape, items + i * field->shape->size)) < 0)
			return NULL;
	return TAKE(array);
}

static json_t *write_field(const struct field *field, const void *owner)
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
	case FIELD_ENUM:
		return *(const unsigned *)place < field->names->count
			       ? json_string(field->names->items[*(const unsigned *)place])
			       : NULL;
	case FIELD_STRUCT:
		return write_shape(field->shape, place);
	case FIELD_ARRAY:
		return write_array(field, owner);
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

static json_t *write_shape(const struct shape *shape, const void *value)
{
	AUTO(json_decref) json_t *object = NULL;

	if (!shape->fields[0].name)
		return write_field(shape->fields, value);
	object = write_opening(shape, value);
	FOR_EACH_FIELD (field, shape)
		if ((field->always || is_known(field, value)) &&
		    json_object_set_new_nocheck(object, field->name, write_field(field, value)) < 0)
			return NULL;
	return TAKE(object);
}

json_t *subject_to_json(const struct subject *subject)
{
	return write_shape(&subject_shape, subject);
}

json_t *site_to_json(const struct site *site)
{
	return write_shape(&site_shape, site);
}

json_t *finding_to_json(const struct finding *finding)
{
	return write_shape(&finding_shape, finding);
}

json_t *report_to_json(const struct report *report)
{
	return write_shape(&report_shape, report);
}
