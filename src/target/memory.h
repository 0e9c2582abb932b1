/* Another process's memory, from outside. */
#pragma once

#include "proc/maps.h"
#include "proc/process.h"

/* Read-only access to another process's memory, which never brings a page in. */
struct memory;

int memory_open(pid_t pid, struct memory **memory);
void memory_close(struct memory *memory);
DEFINE_CLEANUP(struct memory *, memory_close)
/* Reads all of the range. -EFAULT if part is unmapped, untouched or swapped out; -ESRCH once the
 * address space is gone. */
int memory_read(struct memory *memory, uint64_t address, void *buffer, size_t size);

/* The kernel drops a file's unchanged pages from a process when memory is short, and never maps
 * those that are not used. Such pages of `mapping` then count as present, and are read from `fd`,
 * which this takes. */
void memory_add_file(struct memory *memory, const struct mapping *mapping, int fd);
void memory_drop_files(struct memory *memory);

#define PAGE_PRESENT (1ULL << 63)
#define PAGE_SWAPPED (1ULL << 62)
#define PAGE_FILE_OR_SHARED (1ULL << 61)
#define PAGE_EXCLUSIVE (1ULL << 56)
#define PAGE_FRAME_MASK ((1ULL << 55) - 1)
/* The pagemap entries of `count` pages, from the one that holds `address`. It waits up to 50 ms
 * for pages that the kernel is moving, and gives 0 for guard pages. */
int memory_read_pagemap(struct memory *memory, uint64_t address, uint64_t *entries, size_t count);
/* For pages that the pagemap has just shown to be present. Returns how many bytes it read. */
ssize_t memory_read_present(struct memory *memory, uint64_t address, void *buffer, size_t size);
