/* The program runs during a walk. Node takes a timer off its list while the callback runs, and that
 * closure may be the only way to a script's variables: a walk that reads the list then, and the
 * stack later, misses all of them. So what lies near the roots is read once more. */
#pragma once

#include "heap/reader.h"
#include "lang/v8/pointers.h"

/* Gives as roots the contexts and suspended functions there that the walk has not reached. */
int v8_look_again(struct v8_pointers *pointers, size_t isolate, struct heap_walk *walk);
