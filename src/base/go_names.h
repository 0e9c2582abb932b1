/* Go spells a function or a type with the whole import path of its package. */
#pragma once

#include <stddef.h>

/* Copies as much as fits, with each import path cut to its package: "structs.(*Job).Copy". A major
 * version stays with the name before it: "radix/v2.Node". The compiler's shapes of type arguments
 * become
 * "[...]", as in Go's own tracebacks. */
void go_shorten(const char *name, char *shortened, size_t size);
