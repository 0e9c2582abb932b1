/* The costly reads: page tables, mappings, open files and slab caches. Each is bounded. */
#pragma once

#include "model/counters.h"

/* Waits for the process's mmap lock, and holds it. */
int detail_read(pid_t pid, struct process_detail *detail);
int detail_read_holdings(pid_t pid, struct holdings *holdings);
/* The tmpfs with the most in it, among the mounts that a process sees. -ENOENT if all are empty. */
int detail_fullest_tmpfs(pid_t pid, struct held_file *mount);
/* The host's slab caches, in a new array. It needs root, and walks the kernel's lists. */
int detail_read_slabs(struct slab_cache **caches, size_t *count);
