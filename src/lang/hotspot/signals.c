#include "lang/hotspot/signals.h"
#include "lang/hotspot/fields.h"

#define MOST_COUNTERS 4096
#define MOST_LOADERS 1000000
#define MOST_CLASSES 100000
#define UNLIMITED (1ULL << 62) /* an unset limit is the largest number, rounded down */

static const char *const counter_names[COUNTER_COUNT] = {
	[COUNTER_EDEN] = "sun.gc.generation.0.space.0.used",
	[COUNTER_SURVIVORS] = "sun.gc.generation.0.space.1.used",
	[COUNTER_OTHER_SURVIVORS] = "sun.gc.generation.0.space.2.used",
	[COUNTER_OLD] = "sun.gc.generation.1.space.0.used",
	[COUNTER_METASPACE] = "sun.gc.metaspace.used",
	[COUNTER_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
	[COUNTER_MARKINGS] = "sun.gc.collector.2.invocations",
};

/* The performance counters that jstat shows. They are in memory even when they have no file. */
struct counters_header {
	uint32_t magic, version, used, overflow;
	uint64_t changed_at;
	uint32_t first_offset, count;
};

struct counter_header {
	uint32_t size, name_offset, length, traits, value_offset;
};

static void find_counters(struct gauges *gauges, const struct vm *vm)
{
	uint64_t address = vm_variable(vm, VM_COUNTERS);
	struct counters_header all;
	struct counter_header counter;
	char name[40] = "";

	if (pages_read(vm->pages, address, &all, sizeof(all)) < 0)
		return;
	address += all.first_offset;
	for (size_t left = MIN(all.count, MOST_COUNTERS); left > 0;
	     left--, address += counter.size) {
		if (pages_read(vm->pages, address, &counter, sizeof(counter)) < 0 ||
		    pages_read(vm->pages, address + counter.name_offset, name, sizeof(name) - 1) <
			    0)
			return;
		for (size_t i = 0; i < COUNTER_COUNT; i++)
			if (strcmp(name, counter_names[i]) == 0)
				gauges->counters[i] = address + counter.value_offset;
	}
}

static uint64_t counter(const struct gauges *gauges, const struct vm *vm, enum vm_counter which)
{
	return pages_read_word(vm->pages, gauges->counters[which]);
}

/* The tables leave out the heap's record of its capacity and use after the last collection. They
 * lie side by side before its range, among pointers. Java 11 has a variable instead. */
static uint64_t used_after_collection(const struct vm *vm)
{
	uint64_t heap = vm_variable(vm, VM_HEAP), limit = vm_variable(vm, VM_HEAP_LIMIT);
	struct module_symbol symbol;

	for (uint64_t offset = 8; offset + 16 <= MIN(vm_fact(vm, VM_HEAP_RANGE), 256);
	     offset += 8) {
		uint64_t capacity = pages_read_word(vm->pages, heap + offset);
		uint64_t used = pages_read_word(vm->pages, heap + offset + 8);

		if (capacity >= MIB && capacity <= limit && capacity % PAGE_BYTES == 0 &&
		    used <= capacity)
			return used;
	}
	if (module_find_symbol(vm->module, "_ZN8Universe21_heap_used_at_last_gcE", &symbol) == 0)
		return pages_read_word(vm->pages, vm->bias + symbol.address);
	return 0;
}

/* The boot loader was the first, so it ends the list. */
static uint64_t find_boot_class(const struct vm *vm, const char *name)
{
	uint64_t loader = vm_variable(vm, VM_LOADERS), class;

	for (size_t i = 0; i < MOST_LOADERS && vm_field(vm, loader, VM_LOADER_NEXT); i++)
		loader = vm_field(vm, loader, VM_LOADER_NEXT);
	class = vm_field(vm, loader, VM_LOADER_CLASSES);
	for (size_t i = 0; class && i < MOST_CLASSES; i++) {
		if (strcmp(class_name(vm, class).text, name) == 0)
			return class;
		class = vm_field(vm, class, VM_CLASS_NEXT);
	}
	return 0;
}

/* A concurrent collector may have moved either object, so each is checked. */
static void read_buffers(struct gauges *gauges, const struct encoding *encoding,
			 struct heap_level *level)
{
	const struct vm *vm = encoding->vm;
	uint64_t bits, mirror, total, atomic;

	if (!gauges->buffers_class)
		gauges->buffers_class = find_boot_class(vm, "java.nio.Bits");
	bits = gauges->buffers_class;
	mirror = class_mirror(encoding, bits);
	if (!bits || pages_read_word(vm->pages, mirror + vm_variable(vm, VM_MIRROR_CLASS)) != bits)
		return;
	total = object_field(encoding, mirror, class_find_field(vm, bits, true, "TOTAL_CAPACITY"));
	atomic = object_class(encoding, total);
	if (strcmp(class_name(vm, atomic).text, "java.util.concurrent.atomic.AtomicLong") != 0)
		return;
	level->live_bytes = level->used_bytes =
		pages_read_word(vm->pages, total + class_find_field(vm, atomic, false, "value"));
	level->limit_bytes =
		pages_read_word(vm->pages, mirror + class_find_field(vm, bits, true, "MAX_MEMORY"));
}

static bool is_concurrent(const struct vm *vm)
{
	return vm_variable(vm, VM_USES_Z) || vm_variable(vm, VM_USES_SHENANDOAH);
}

uint64_t gauges_compactions(const struct gauges *gauges, const struct vm *vm)
{
	return is_concurrent(vm) ? 0 : counter(gauges, vm, COUNTER_FULL_COLLECTIONS);
}

/* Parallel and Serial keep the record only for full collections, which leave live objects in eden
 * once the old generation is full. The concurrent collectors' counters include garbage. */
static uint64_t live_bytes(const struct vm *vm, uint64_t outside_eden)
{
	uint64_t recorded = used_after_collection(vm);

	if (is_concurrent(vm))
		return recorded;
	return vm_variable(vm, VM_USES_G1) && recorded ? recorded : MAX(recorded, outside_eden);
}

void gauges_read(struct gauges *gauges, const struct encoding *encoding,
		 struct heap_signals *signals)
{
	const struct vm *vm = encoding->vm;
	struct heap_level *objects = &signals->pools[HEAP_POOL_OBJECTS];
	uint64_t metaspace_limit = vm_variable(vm, VM_METASPACE_LIMIT), metaspace, older;

	if (!gauges->counters[COUNTER_METASPACE])
		find_counters(gauges, vm);
	older = counter(gauges, vm, COUNTER_OLD) + counter(gauges, vm, COUNTER_SURVIVORS) +
		counter(gauges, vm, COUNTER_OTHER_SURVIVORS);
	signals->collections = vm_field(vm, vm_variable(vm, VM_HEAP), VM_COLLECTIONS);
	if (vm_variable(vm, VM_USES_SHENANDOAH)) /* older ones count only their pauses */
		signals->collections += counter(gauges, vm, COUNTER_FULL_COLLECTIONS);
	signals->full_collections = is_concurrent(vm)
					    ? signals->collections
					    : counter(gauges, vm, COUNTER_FULL_COLLECTIONS) +
						      counter(gauges, vm, COUNTER_MARKINGS);
	objects->limit_bytes = vm_variable(vm, VM_HEAP_LIMIT);
	objects->used_bytes = older + counter(gauges, vm, COUNTER_EDEN);
	objects->live_bytes = signals->collections > 0 ? live_bytes(vm, older) : 0;
	metaspace = counter(gauges, vm, COUNTER_METASPACE);
	signals->pools[HEAP_POOL_CLASSES] =
		(struct heap_level){ metaspace, metaspace,
				     metaspace_limit < UNLIMITED ? metaspace_limit : 0 };
	read_buffers(gauges, encoding, &signals->pools[HEAP_POOL_BUFFERS]);
}
