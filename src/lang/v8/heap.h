/* V8's heaps, for the walker. */
#pragma once

#include "lang/language.h"

int v8_heap_open(struct presence *presence, struct heap_reader **reader, struct error *error);
