/* A heap's evidence as bytes: each pool's series after its length, and then the rest as JSON. */
#include "judge/monitor/managed.h"
#include "model/shape_table.h"

#include <string.h>

static int put_series(FILE *out, const struct series *series)
{
	AUTO(free) void *bytes = NULL;
	size_t size = 0;

	if (series && series_save(series, &bytes, &size) < 0)
		return -ENOMEM;
	fwrite(&(uint32_t){ (uint32_t)size }, sizeof(uint32_t), 1, out);
	if (size > 0)
		fwrite(bytes, size, 1, out);
	return 0;
}

int managed_save(const struct managed *managed, void **bytes, size_t *size)
{
	AUTO(json_decref)
	json_t *json = json_pack(
		"{ss? so}", "name", managed->name, "record",
		shape_to_json(&heap_record_shape, &managed->record, &(struct json_style){ 0 }));
	AUTO(free) char *buffer = NULL;
	FILE *out = json ? open_memstream(&buffer, size) : NULL;
	int result = 0;

	if (!out)
		return -ENOMEM;
	for (size_t pool = 0; result == 0 && pool < HEAP_POOL_COUNT; pool++)
		result = put_series(out, managed->pools[pool]);
	result = result ?: json_dumpf(json, out, JSON_FLAGS);
	if (fclose(out) != 0 || result < 0)
		return -ENOMEM;
	*bytes = TAKE(buffer);
	return 0;
}

static bool is_sound(const struct heap_record *record)
{
	for (size_t i = 0; i < record->census_count; i++)
		if (!census_is_sound(&record->censuses[i]))
			return false;
	return record->census_count <= MOST_CENSUSES;
}

int managed_load(const void *bytes, size_t size, struct managed **managed)
{
	AUTO(managed_free) struct managed *made = calloc(1, sizeof(*made));
	const char *next = bytes, *end = next + size, *name;
	AUTO(json_decref) json_t *json = NULL;

	if (!made)
		return -ENOMEM;
	for (size_t pool = 0; pool < HEAP_POOL_COUNT; pool++) {
		uint32_t length;

		if ((size_t)(end - next) < sizeof(length))
			return -EINVAL;
		memcpy(&length, next, sizeof(length));
		next += sizeof(length);
		if ((size_t)(end - next) < length ||
		    (length > 0 && series_load(next, length, &made->pools[pool]) < 0))
			return -EINVAL;
		next += length;
	}
	json = json_loadb(next, (size_t)(end - next), 0, NULL);
	if (!json ||
	    shape_from_json(&heap_record_shape, json_object_get(json, "record"), &made->record,
			    NULL) < 0 ||
	    !is_sound(&made->record))
		return -EINVAL;
	name = json_string_value(json_object_get(json, "name"));
	made->name = name ? strdup(name) : NULL;
	*managed = TAKE(made);
	return 0;
}
