/* Keeps repeated reading of a target cheap. */
#pragma once

#include "target/memory.h"

/* Lets a job use a share of one core. Starts as zeros. */
struct pace {
	double debt; /* seconds of CPU time */
	double checked_at, started_cpu;
};

/* Whether the job may run now. If so, pace_end() follows it. */
bool pace_begin(struct pace *pace, double share, double seconds);
void pace_end(struct pace *pace);

/* The pages last read, for one pass over many small objects that lie side by side. */
struct pages;

struct pages *pages_new(struct memory *memory); /* NULL when out of memory; give it to free() */
int pages_read(struct pages *pages, uint64_t address, void *buffer, size_t size);
uint64_t pages_read_word(struct pages *pages, uint64_t address); /* 0 if it cannot be read */
bool pages_process_ended(const struct pages *pages);
