/* The names that a JIT compiler gives its code, in /tmp/perf-PID.map as the process sees it. */
#pragma once

#include "base/base.h"

#define PERF_MAP_LINE_SIZE 1024 /* longer names are cut */

struct perf_map;

/* The file need not exist yet. */
int perf_map_new(pid_t pid, struct perf_map **map);
int perf_map_from_file(int fd, struct perf_map **map); /* takes `fd` if it succeeds */
void perf_map_free(struct perf_map *map);
DEFINE_CLEANUP(struct perf_map *, perf_map_free)

/* Opens the file if it has appeared or been replaced, so that it outlives the process. */
void perf_map_hold(struct perf_map *map);
/* The name in the latest line that covers `address`. */
int perf_map_find(struct perf_map *map, uint64_t address, char name[PERF_MAP_LINE_SIZE]);
const char *perf_map_name(const struct perf_map *map);

/* The order is that of the choices in the remark "no_perf_map". */
enum perf_map_state {
	PERF_MAP_MISSING,
	PERF_MAP_IRREGULAR,
	PERF_MAP_FOREIGN,
	PERF_MAP_STALE,
	PERF_MAP_UNREADABLE,
	PERF_MAP_CUT,
	PERF_MAP_READ,
};

enum perf_map_state perf_map_state(struct perf_map *map);
