/* The objects that Java frames refer to. Frames are not read by the compilers' maps, so any word
 * that leads to an object counts, in either width of reference. */
#pragma once

#include "lang/hotspot/classes.h"

/* `method` is that of the frame, or 0 if it is not known. */
typedef void (*stack_visitor)(uint64_t object, uint64_t method, void *context);

void stack_scan_thread(const struct classes *classes, uint64_t thread, stack_visitor visit,
		       void *context);
void stack_scan_range(const struct classes *classes, uint64_t start, uint64_t end, uint64_t method,
		      stack_visitor visit, void *context);
