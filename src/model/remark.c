#include "model/shape.h"

#include <math.h>
#include <string.h>

static bool argument_equal(const struct argument *left, const struct argument *right)
{
	if (left->text || right->text)
		return text_equal(left->text, right->text);
	return left->number == right->number || (isnan(left->number) && isnan(right->number));
}

static bool remark_equal(const struct remark *left, const struct remark *right)
{
	bool equal = strcmp(left->code, right->code) == 0 &&
		     left->argument_count == right->argument_count;

	for (size_t i = 0; equal && i < left->argument_count; i++)
		equal = argument_equal(&left->arguments[i], &right->arguments[i]);
	return equal;
}

int remarks_add(struct remarks *remarks, const char *code, const struct argument *arguments,
		size_t count)
{
	const struct remark given = { (char *)code, (struct argument *)arguments, count };
	struct remark *added;

	for (size_t i = 0; i < remarks->count; i++)
		if (remark_equal(&remarks->items[i], &given))
			return 0;
	added = ARRAY_APPEND(remarks->items, remarks->count);
	if (added && shape_copy(&remark_shape, &given, added, strdup) == 0)
		return 0;
	remarks->count -= added != NULL;
	return -ENOMEM;
}

int remarks_add_all(struct remarks *remarks, const struct remarks *more)
{
	int result = 0;

	for (size_t i = 0; result == 0 && i < more->count; i++)
		result = remarks_add(remarks, more->items[i].code, more->items[i].arguments,
				     more->items[i].argument_count);
	return result;
}

const struct remark *remarks_find(const struct remarks *remarks, const char *code)
{
	for (size_t i = 0; i < remarks->count; i++)
		if (strcmp(remarks->items[i].code, code) == 0)
			return &remarks->items[i];
	return NULL;
}

void remarks_remove(struct remarks *remarks, const char *code)
{
	size_t kept = 0;

	for (size_t i = 0; i < remarks->count; i++) {
		if (strcmp(remarks->items[i].code, code) == 0)
			shape_clear(&remark_shape, &remarks->items[i]);
		else
			remarks->items[kept++] = remarks->items[i];
	}
	remarks->count = kept;
}

bool remarks_equal(const struct remarks *left, const struct remarks *right)
{
	bool equal = left->count == right->count;

	for (size_t i = 0; equal && i < left->count; i++)
		equal = remark_equal(&left->items[i], &right->items[i]);
	return equal;
}
