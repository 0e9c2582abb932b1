#include "model/heap_record.h"

#include "model/shape_table.h"

#include <string.h>

void heap_record_clear(struct heap_record *record)
{
	shape_clear(&heap_record_shape, record);
}

void heap_record_note(struct heap_record *record, const struct heap_signals *signals)
{
	if (record->most_used_bytes && signals->full_collections > record->signals.full_collections)
		record->full_collections +=
			signals->full_collections - record->signals.full_collections;
	record->signals = *signals;
	record->most_used_bytes =
		MAX(MAX(record->most_used_bytes, 1), signals->pools[HEAP_POOL_OBJECTS].used_bytes);
}

/* The gap that its loss would leave, beside its age: detail fades as time passes. */
static double gap_without(const struct heap_record *record, size_t index)
{
	const struct census *census = &record->censuses[index];

	return (census[1].time - census[-1].time) /
	       (record->censuses[record->census_count - 1].time - census[-1].time);
}

int heap_record_add(struct heap_record *record, struct census *census)
{
	struct census *added = ARRAY_APPEND(record->censuses, record->census_count);
	size_t dropped = 1;

	if (!added)
		return -ENOMEM;
	*added = *census;
	census_init(census);
	if (record->census_count <= MOST_CENSUSES)
		return 0;
	for (size_t i = 2; i + 1 < record->census_count; i++)
		dropped = gap_without(record, i) < gap_without(record, dropped) ? i : dropped;
	census_clear(&record->censuses[dropped]);
	memmove(record->censuses + dropped, record->censuses + dropped + 1,
		(--record->census_count - dropped) * sizeof(*added));
	return 0;
}
