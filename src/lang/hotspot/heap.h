/* A HotSpot heap, for the walker. */
#pragma once

#include "heap/reader.h"
#include "lang/language.h"

int hotspot_heap_open(struct presence *presence, struct heap_reader **reader, struct error *error);
