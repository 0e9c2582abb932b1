/* Reads findings back from JSON, which may come from any file that a user names. */
#include "model/shape_table.h"

#include <math.h>
#include <string.h>

static int read_shape(const struct shape *shape, const json_t *json, void *value,
		      struct error *error);

static int read_text(const json_t *json, char **text)
{
	if (!json_is_string(json))
		return -EINVAL;
	*text = strdup(json_string_value(json));
	return *text ? 0 : -ENOMEM;
}

/* Tools such as jq write large whole numbers with an exponent, so reals are taken too. */
static int read_whole(const json_t *json, double most, uint64_t *whole)
{
	double number = json_number_value(json);

	if (!json_is_number(json) || number < 0 || number > most || number != rint(number))
		return -EINVAL;
	*whole = json_is_integer(json) ? (uint64_t)json_integer_value(json) : (uint64_t)number;
	return 0;
}

static int read_address(const json_t *json, uint64_t *address)
{
	const char *text = json_string_value(json);

	if (!text || !text_starts_with(text, "0x") || strlen(text) < 3 || strlen(text) > 18 ||
	    text[2 + strspn(text + 2, "0123456789abcdefABCDEF")])
		return -EINVAL;
	*address = strtoull(text, NULL, 16);
	return 0;
}

static int read_enum(const struct names *names, const json_t *json, unsigned *value)
{
	for (*value = 0; json_is_string(json) && *value < names->count; ++*value)
		if (text_equal(names->items[*value], json_string_value(json)))
			return 0;
	return -EINVAL;
}

static int read_array(const struct field *field, const json_t *json, void *owner,
		      struct error *error)
{
	int result = json_is_array(json) ? 0 : -EINVAL;

	for (size_t i = 0; result == 0 && i < json_array_size(json); i++) {
		void *element = shape_append(field, owner);

		result = element ? read_shape(field->shape, json_array_get(json, i), element, error)
				 : -ENOMEM;
	}
	return result;
}

static int read_field(const struct field *field, const json_t *json, void *owner,
		      struct error *error)
{
	void *place = (char *)owner + field->offset;
	uint64_t whole = 0;
	int result;

	switch (field->type) {
	case FIELD_TEXT:
		return read_text(json, place);
	case FIELD_BOOL:
		*(bool *)place = json_is_true(json);
		return json_is_boolean(json) ? 0 : -EINVAL;
	case FIELD_U32:
		result = read_whole(json, UINT32_MAX, &whole);
		*(uint32_t *)place = (uint32_t)whole;
		return result;
	case FIELD_U64:
		return read_whole(json, 0x1p63, place);
	case FIELD_ADDRESS:
		return read_address(json, place);
	case FIELD_REAL:
	case FIELD_MEASURE:
	case FIELD_TIME:
		*(double *)place = json_number_value(json);
		return json_is_number(json) ? 0 : -EINVAL;
	case FIELD_ARGUMENT:
		if (json_is_string(json))
			return read_text(json, place);
		((struct argument *)place)->number =
			json_is_null(json) ? NAN : json_number_value(json);
		return json_is_number(json) || json_is_null(json) ? 0 : -EINVAL;
	case FIELD_ENUM:
		return read_enum(field->names, json, place);
	case FIELD_STRUCT:
		return read_shape(field->shape, json, place, error);
	case FIELD_ARRAY:
		return read_array(field, json, owner, error);
	}
	return -EINVAL;
}

/* Remarks that were written without their codes. */
static int read_sentences(const struct field *field, const json_t *json, void *owner)
{
	struct remarks *remarks = &FIELD_AT(struct remarks, owner, field->offset);
	int result = field->paragraph || json_is_array(json) ? 0 : -EINVAL;

	for (size_t i = 0; result == 0 && i < (field->paragraph ? 1 : json_array_size(json)); i++) {
		const char *text =
			json_string_value(field->paragraph ? json : json_array_get(json, i));

		result = text ? REMARK(remarks, BARE_SENTENCE, text) : -EINVAL;
	}
	return result;
}

/* The innermost field that fails is the one named in `error`. */
static int read_shape(const struct shape *shape, const json_t *json, void *value,
		      struct error *error)
{
	if (!shape->fields[0].name)
		return read_field(shape->fields, json, value, error);
	if (!json_is_object(json))
		return -EINVAL;
	FOR_EACH_FIELD (field, shape) {
		const char *worded = field->sentences ? field->sentences : field->paragraph;
		bool bare = worded && !json_object_get(json, field->name);
		const char *name = bare ? worded : field->name;
		const json_t *member = json_object_get(json, name);
		int result;

		if (!member || json_is_null(member))
			continue;
		result = bare ? read_sentences(field, member, value)
			      : read_field(field, member, value, error);
		if (result == -EINVAL && !error->text[0])
			error_set(error, result, "\"%s\" has a value that leakd does not write",
				  name);
		if (result < 0)
			return result;
	}
	if (shape == &census_shape && !census_is_sound(value))
		return -EINVAL;
	return shape == &remark_shape && !((struct remark *)value)->code ? -EINVAL : 0;
}

int shape_from_json(const struct shape *shape, const json_t *json, void *value, struct error *error)
{
	struct error cause = { "" };
	int result;

	shape_init(shape, value);
	result = read_shape(shape, json, value, &cause);
	if (result == 0)
		return 0;
	shape_clear(shape, value);
	if (result == -ENOMEM)
		return error_set(error, result, "out of memory");
	return error_set(error, result, "%s", cause.text[0] ? cause.text : "not a JSON object");
}

int finding_from_json(const json_t *json, struct finding *finding, struct error *error)
{
	return shape_from_json(&finding_shape, json, finding, error);
}

int report_from_json(const json_t *json, struct report *report, struct error *error)
{
	const json_t *schema = json_object_get(json, "schema");

	shape_init(&report_shape, report);
	if (!json_is_integer(schema) || !json_object_get(json, "findings"))
		return error_set(error, -EINVAL,
				 "not a leakd report: it needs \"schema\" and \"findings\"");
	if (json_integer_value(schema) != REPORT_SCHEMA)
		return error_set(error, -EINVAL,
				 "the report has schema %lld and this leakd reads schema %d; use "
				 "the version that wrote it",
				 json_integer_value(schema), REPORT_SCHEMA);
	return shape_from_json(&report_shape, json, report, error);
}
