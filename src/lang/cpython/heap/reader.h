/* CPython's heap, for the walker. */
#pragma once

#include "heap/reader.h"
#include "lang/cpython/cpython.h"

/* Its arguments must outlive it. */
int cpython_heap_open(const struct cpython *python, const struct image *image,
		      struct memory *memory, struct heap_reader **reader, struct error *error);
