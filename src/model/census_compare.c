/* Rates are lines of least squares. Those add up: a branch's is the sum of its parts'. A branch or
 * type that a census lacks had next to nothing in it. */
#include "model/holders.h"
#include "model/rate.h"

#include <math.h>
#include <string.h>

enum measure { MEASURE_BYTES, MEASURE_COUNT, MEASURE_SHARED, MEASURES };

struct comparison {
	struct table rows; /* by key: for each measure, a sample from each whole census */
	struct sample *totals;
	size_t count; /* of whole censuses */
};

static void comparison_clear(struct comparison *comparison)
{
	table_clear(&comparison->rows);
	free(comparison->totals);
}

static uint64_t type_key(const struct census_type *type)
{
	return hash_bytes(0, type->name, type->name ? strlen(type->name) : 0) | 1;
}

/* Indexed as `parent` is. */
static uint64_t *branch_keys(const struct census *census)
{
	uint64_t *keys = calloc(census->branch_count + 1, sizeof(*keys));

	for (size_t i = 0; keys && i < census->branch_count; i++)
		keys[i + 1] = branch_key(keys[census->tree[i].parent], &census->tree[i]);
	return keys;
}

double census_bytes_at(const struct census *census, uint64_t key)
{
	AUTO(free) uint64_t *keys = branch_keys(census);

	for (size_t i = 0; keys && i < census->branch_count; i++)
		if (keys[i + 1] == key)
			return (double)census->tree[i].bytes;
	return keys ? 0 : NAN;
}

static int add_rows(struct comparison *comparison, const struct census *latest,
		    const uint64_t *keys)
{
	for (size_t i = 0; i < latest->type_count + latest->branch_count; i++) {
		struct sample *row =
			table_insert(&comparison->rows, i < latest->type_count
								? type_key(&latest->types[i])
								: keys[i - latest->type_count + 1]);

		if (!row)
			return -ENOMEM;
		for (size_t j = 0; j < MEASURES * comparison->count; j++)
			row[j].time = comparison->totals[j % comparison->count].time;
	}
	return 0;
}

static void record(struct comparison *comparison, uint64_t key, size_t column,
		   const uint64_t values[MEASURES])
{
	struct sample *row = table_find(&comparison->rows, key);

	for (size_t measure = 0; row && measure < MEASURES; measure++)
		row[measure * comparison->count + column].bytes += (double)values[measure];
}

static int record_census(struct comparison *comparison, const struct census *census, size_t column)
{
	AUTO(free) uint64_t *keys = branch_keys(census);

	if (!keys)
		return -ENOMEM;
	for (size_t i = 0; i < census->type_count; i++)
		record(comparison, type_key(&census->types[i]), column,
		       (uint64_t[MEASURES]){ census->types[i].bytes, census->types[i].count });
	for (size_t i = 0; i < census->branch_count; i++)
		record(comparison, keys[i + 1], column,
		       (uint64_t[MEASURES]){ census->tree[i].bytes, census->tree[i].count,
					     census->tree[i].shared_bytes });
	return 0;
}

static double rate_of(const struct comparison *comparison, uint64_t key, enum measure measure)
{
	const struct sample *row = table_find(&comparison->rows, key);
	double slope = line_fit(row + measure * comparison->count, comparison->count).slope;

	return fabs(slope) < 1e-9 ? 0 : slope;
}

static bool is_unsteady(const struct comparison *comparison, uint64_t key)
{
	const struct sample *row = table_find(&comparison->rows, key);
	size_t rises = 0;

	for (size_t i = 1; i < comparison->count; i++)
		rises += row[i].bytes > row[i - 1].bytes;
	return 2 * rises <= comparison->count - 1;
}

static void set_rates(const struct comparison *comparison, const uint64_t *keys,
		      struct census *latest)
{
	latest->live_bytes_per_second = line_fit(comparison->totals, comparison->count).slope;
	for (size_t i = 0; i < latest->type_count; i++) {
		struct census_type *type = &latest->types[i];

		type->bytes_per_second = rate_of(comparison, type_key(type), MEASURE_BYTES);
		type->items_per_second = rate_of(comparison, type_key(type), MEASURE_COUNT);
	}
	for (size_t i = 0; i < latest->branch_count; i++) {
		struct branch *branch = &latest->tree[i];

		branch->bytes_per_second = rate_of(comparison, keys[i + 1], MEASURE_BYTES);
		branch->items_per_second = rate_of(comparison, keys[i + 1], MEASURE_COUNT);
		branch->shared_bytes_per_second = rate_of(comparison, keys[i + 1], MEASURE_SHARED);
		branch->unsteady =
			branch->bytes_per_second > 0 && is_unsteady(comparison, keys[i + 1]);
	}
	census_sort_types(latest);
}

static int add_rates(const struct census *censuses, size_t count, struct census *latest)
{
	CLEARED(comparison) struct comparison comparison = { 0 };
	AUTO(free) uint64_t *keys = branch_keys(latest);
	size_t column = 0;

	comparison.totals = calloc(count, sizeof(*comparison.totals));
	if (!keys || !comparison.totals)
		return -ENOMEM;
	for (const struct census *census = censuses; census < censuses + count; census++)
		if (!census->partial)
			comparison.totals[comparison.count++] =
				(struct sample){ census->time - latest->time,
						 (double)census->live_bytes };
	if (comparison.count < 2 || latest->partial || !(comparison.totals[0].time < 0))
		return 0;
	table_init(&comparison.rows, MEASURES * comparison.count * sizeof(struct sample), SIZE_MAX);
	if (add_rows(&comparison, latest, keys) < 0)
		return -ENOMEM;
	for (const struct census *census = censuses; census < censuses + count; census++)
		if (!census->partial && record_census(&comparison, census, column++) < 0)
			return -ENOMEM;
	set_rates(&comparison, keys, latest);
	return 0;
}

int census_compare(const struct census *censuses, size_t count, struct census *latest)
{
	int result;

	census_init(latest);
	if (count == 0)
		return 0;
	result = census_copy(&censuses[count - 1], latest);
	result = result ?: add_rates(censuses, count, latest);
	if (result < 0)
		census_clear(latest);
	return result;
}
