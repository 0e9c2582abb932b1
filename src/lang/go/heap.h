/* A Go heap, for the walker. */
#pragma once

#include "lang/language.h"

int go_heap_open(struct presence *presence, struct heap_reader **reader, struct error *error);
