/* Feeds any bytes to the parsers of src/stack, for both fuzzers and seeded tests. Each aborts if a
 * result breaks its contract, and returns how many results there were. */
#pragma once

#include "binary/names.h"
#include "proc/maps.h"
#include "target/perf_map.h"
#include "unwind/infer.h"

#include <string.h>
#include <sys/mman.h>

static inline void require(bool condition)
{
	if (!condition)
		abort();
}

static inline size_t feed_maps(struct span input)
{
	AUTO(fclose)
	FILE *file = input.size ? fmemopen((void *)input.bytes, input.size, "r") : NULL;
	struct maps maps = { 0 };
	size_t count = file && maps_read(&(struct maps_reader){ .file = file }, &maps) == 0
			       ? maps.count
			       : 0;

	for (size_t i = 0; i < count; i++)
		require(maps_find(&maps, maps.items[i].start) == &maps.items[i] &&
			maps_find(&maps, maps.items[i].end - 1) == &maps.items[i]);
	maps_clear(&maps);
	return count;
}

static inline size_t feed_perf_map(struct span input)
{
	AUTO(perf_map_free) struct perf_map *map = NULL;
	int fd = memfd_create("perf-map", MFD_CLOEXEC);
	size_t count = 0;

	require(write(fd, input.bytes, input.size) == (ssize_t)input.size &&
		perf_map_from_file(fd, &map) == 0);
	for (uint64_t address = 0; address < 256; address += 16) {
		char name[PERF_MAP_LINE_SIZE];
		struct frame frame = { 0 };

		if (perf_map_find(map, address, name) < 0)
			continue;
		require(!strchr(name, '\n') && name_generated_frame(name, &frame) == 0);
		frame_clear(&frame);
		count++;
	}
	return count;
}

static inline size_t feed_go_table(struct span input)
{
	struct go_function function;
	struct go_table table;
	size_t count = 0;

	if (go_table_parse(&table, input, 0x401000) < 0)
		return 0;
	table.function_data = input;
	for (uint64_t offset = 0; offset < 64 * KIB; offset += 997) {
		struct places places;

		if (go_function_at(&table, table.text + offset, &function) < 0)
			continue;
		go_places(&table, &function, table.text + offset, &places);
		require(places.count > 0 && places.items[places.count - 1].function);
		count++;
	}
	return count + (go_function_named(&table, "main.main", &function) == 0);
}

static inline size_t feed_inference(struct span input)
{
	static const uint16_t machines[] = { EM_X86_64, EM_AARCH64 };
	size_t count = 0;

	for (size_t i = 0; i < 2 * COUNT(machines); i++) {
		const struct code code = { machine_of(machines[i / 2]), input, 0x1000, 0x1000,
					   i % 2 ? 0x1004 : 0 };
		struct unwind_rule rule;

		if (infer_rule(&code, 0x1000 + input.size / 2, PC_EITHER, &rule) < 0)
			continue;
		require(rule.kind == UNWIND_OUTERMOST || rule.kind <= UNWIND_FROM_FP);
		count++;
	}
	return count;
}
