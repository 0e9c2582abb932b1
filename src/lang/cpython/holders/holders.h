/* Finds the containers that grow in a CPython process. */
#pragma once

#include "heap/malloc/owner.h"
#include "lang/cpython/cpython.h"

/* The lengths that containers had when they were first seen. */
struct lengths {
	struct table table;
	uint64_t start; /* 0 until the first look */
};

void holders_remember(const struct cpython *python, const struct image *image,
		      struct reader *reader, struct lengths *lengths);
/* Adds holders, and puts the address of each at its index in the target's containers. */
int holders_find(const struct cpython *python, struct scan_target *target, struct lengths *lengths,
		 struct trace_evidence *evidence);
