/* The names of a process or a cgroup, with no help from any runtime or API. */
#pragma once

#include "model/observation.h"
#include "proc/hierarchy.h"

/* A pod sees the host's files where they are mounted for it, or through process 1. */
static const char *const host_roots[] = { "", "/host", "/proc/1/root" };

/* Overwrites `subject`. Its name is its comm: nothing here waits for the process. */
int name_process(const struct hierarchy *hierarchy, const struct process_counters *process,
		 struct subject *subject);
/* Waits for the process's mmap lock. */
int name_read_title(const struct process_counters *process, struct title *title);
/* Both of those. It frees what `subject` held, and keeps its ending. */
int name_fully(const struct hierarchy *hierarchy, pid_t pid, struct subject *subject);
/* Hashes words, but for numbers and hexadecimal ids, which differ from one launch to the next. */
uint64_t name_hash_launch(uint64_t seed, const char *words, size_t size);
