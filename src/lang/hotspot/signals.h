/* What a JVM says of its own heap, Metaspace and direct buffers, under any collector. */
#pragma once

#include "lang/hotspot/objects.h"
#include "model/heap_signals.h"

enum vm_counter {
	COUNTER_EDEN,
	COUNTER_SURVIVORS,
	COUNTER_OTHER_SURVIVORS,
	COUNTER_OLD,
	COUNTER_METASPACE,
	COUNTER_FULL_COLLECTIONS,
	COUNTER_MARKINGS,
	COUNTER_COUNT,
};

/* Where the figures lie, once they have been found. Starts as zeros. */
struct gauges {
	uint64_t counters[COUNTER_COUNT];
	uint64_t buffers_class;
};

void gauges_read(struct gauges *gauges, const struct encoding *encoding,
		 struct heap_signals *signals);
/* How many collections have moved the whole heap, where the JVM counts them. */
uint64_t gauges_compactions(const struct gauges *gauges, const struct vm *vm);
