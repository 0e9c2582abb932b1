/* Takes a census of a running process's heap, through its language's reader. */
#pragma once

#include "heap/reader.h"
#include "model/census.h"

#define CENSUS_MOST_OBJECTS 50000000
#define CENSUS_MOST_MEMORY (2 * GIB)

/* Zero stands for the default, or for none. Past a limit the census is partial, and says so. */
struct census_options {
	uint64_t most_objects;
	uint64_t most_memory; /* of leakd's own, in bytes; about 40 go to an object */
	unsigned attempts;    /* a spoiled census is taken again: 5 times in all */
	/* Called about each millisecond of work. It may rest. False ends the walk. */
	bool (*pause)(void *context);
	void *context;
};

/* Overwrites `census`. -EAGAIN if a collection spoiled each attempt. */
int census_take(struct heap_reader *reader, const struct census_options *options,
		struct census *census, struct error *error);
