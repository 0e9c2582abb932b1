/* Finds the containers that grow in a CPython process. */
#pragma once

#include "heap/malloc/reader.h"

#define MOST_CONTAINERS 10

/* The lengths that containers had when they were first seen. */
struct lengths {
	struct table table;
	uint64_t start; /* 0 until the first look */
};

/* Both do nothing to a process that has no interpreter. */
void python_remember(struct image *image, struct reader *reader, struct lengths *lengths);
/* Adds holders, and puts the address of each at its index in `containers`. */
int python_find(struct image *image, struct reader *reader, struct lengths *lengths,
		struct finding *finding, uint64_t containers[MOST_CONTAINERS]);
