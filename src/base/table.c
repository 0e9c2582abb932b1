/* Containers. The table probes linearly and removes by shifting back, so it has no tombstones. */
#include "base/base.h"

#include <string.h>

void *array_append(void *items, size_t *count, size_t size)
{
	char **array = items;

	if ((*count & (*count - 1)) == 0) {
		char *larger = reallocarray(*array, MAX(1, 2 * *count), size);

		if (!larger)
			return NULL;
		*array = larger;
	}
	return memset(*array + (*count)++ * size, 0, size);
}

int array_push(void *items, size_t *count, size_t size, const void *element)
{
	void *added = array_append(items, count, size);

	if (added)
		memcpy(added, element, size);
	return added ? 0 : -ENOMEM;
}

size_t first_above(const void *items, size_t count, size_t size, uint64_t address)
{
	size_t low = 0;

	while (low < count) {
		size_t middle = low + (count - low) / 2;

		if (*(const uint64_t *)((const char *)items + middle * size) <= address)
			low = middle + 1;
		else
			count = middle;
	}
	return low;
}

int compare_starts(const void *left, const void *right)
{
	uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;

	return (a > b) - (a < b);
}

static int compare_doubles(const void *left, const void *right)
{
	double a = *(const double *)left, b = *(const double *)right;

	return (a > b) - (a < b);
}

double median_of(double *values, size_t count)
{
	qsort(values, count, sizeof(*values), compare_doubles);
	return count > 0 ? values[count / 2] : 0;
}

uint64_t hash_word(uint64_t word)
{
	word = (word ^ word >> 30) * 0xbf58476d1ce4e5b9ULL;
	word = (word ^ word >> 27) * 0x94d049bb133111ebULL;
	return word ^ word >> 31;
}

uint64_t hash_bytes(uint64_t seed, const void *bytes, size_t size)
{
	uint64_t hash = seed ^ 0xcbf29ce484222325ULL;

	for (size_t i = 0; i < size; i++)
		hash = (hash ^ ((const unsigned char *)bytes)[i]) * 0x100000001b3ULL;
	return hash_word(hash);
}

static uint64_t *slot_at(const struct table *table, size_t index)
{
	return (uint64_t *)(table->slots + index * table->slot_size);
}

/* Salted by capacity: copying one table into a smaller one in slot order would pile keys up. */
static size_t home_of(const struct table *table, uint64_t key)
{
	return hash_word(key + table->capacity) & (table->capacity - 1);
}

/* The key's slot, or the empty one where it belongs. */
static size_t index_of(const struct table *table, uint64_t key)
{
	size_t index = home_of(table, key);

	while (*slot_at(table, index) != 0 && *slot_at(table, index) != key)
		index = (index + 1) & (table->capacity - 1);
	return index;
}

void table_init(struct table *table, size_t value_size, size_t limit)
{
	*table = (struct table){ .slot_size = 8 + (value_size + 7) / 8 * 8, .limit = limit };
}

void table_clear(struct table *table)
{
	free(TAKE(table->slots));
	table->capacity = table->count = 0;
}

void *table_find(const struct table *table, uint64_t key)
{
	uint64_t *slot = table->count > 0 ? slot_at(table, index_of(table, key)) : NULL;

	return slot && *slot != 0 ? slot + 1 : NULL;
}

static int grow(struct table *table)
{
	struct table larger = *table;

	larger.capacity = MAX(16, 2 * table->capacity);
	larger.slots = calloc(larger.capacity, larger.slot_size);
	if (!larger.slots)
		return -ENOMEM;
	for (size_t i = 0; i < table->capacity; i++) {
		const uint64_t *slot = slot_at(table, i);

		if (*slot != 0)
			memcpy(slot_at(&larger, index_of(&larger, *slot)), slot, table->slot_size);
	}
	free(table->slots);
	*table = larger;
	return 0;
}

void *table_insert(struct table *table, uint64_t key)
{
	uint64_t *slot = table_find(table, key);

	if (slot)
		return slot;
	if (key == 0 || table->count >= table->limit)
		return NULL;
	if (4 * (table->count + 1) > 3 * table->capacity && grow(table) < 0)
		return NULL;
	slot = memset(slot_at(table, index_of(table, key)), 0, table->slot_size);
	*slot = key;
	table->count++;
	return slot + 1;
}

static void remove_at(struct table *table, size_t hole)
{
	size_t mask = table->capacity - 1;

	for (size_t next = (hole + 1) & mask; *slot_at(table, next) != 0;
	     next = (next + 1) & mask) {
		size_t home = home_of(table, *slot_at(table, next));

		if (((next - home) & mask) >= ((next - hole) & mask)) {
			memcpy(slot_at(table, hole), slot_at(table, next), table->slot_size);
			hole = next;
		}
	}
	*slot_at(table, hole) = 0;
	table->count--;
}

void table_remove(struct table *table, uint64_t key)
{
	size_t index;

	if (table->count == 0)
		return;
	index = index_of(table, key);
	if (*slot_at(table, index) != 0)
		remove_at(table, index);
}

void *table_next(const struct table *table, size_t *cursor, uint64_t *key)
{
	while (*cursor < table->capacity) {
		uint64_t *slot = slot_at(table, (*cursor)++);

		if (*slot == 0)
			continue;
		if (key)
			*key = *slot;
		return slot + 1;
	}
	return NULL;
}

void table_filter(struct table *table, bool (*keep)(uint64_t key, void *value, void *context),
		  void *context)
{
	size_t start = 0;

	if (table->count == 0)
		return;
	/* From an empty slot on, no entry can be shifted from the seen part to the unseen one. */
	while (*slot_at(table, start) != 0)
		start++;
	for (size_t step = 1; step < table->capacity; step++) {
		size_t index = (start + step) & (table->capacity - 1);
		uint64_t *slot = slot_at(table, index);

		while (*slot != 0 && !keep(*slot, slot + 1, context))
			remove_at(table, index);
	}
}
