/* The variables of frames, generators and closures. Up to 3.10 a frame is an object. Since then it
 * lies in a thread's stack, or at the end of a generator or of a frame object. */
#pragma once

#include "lang/cpython/heap/links.h"

uint64_t frame_read_code(struct classes *classes, uint64_t frame); /* 0 if it is no frame */
/* The frame of a frame object or a generator, if that has one to itself; or 0. */
uint64_t frame_within(struct classes *classes, uint64_t object, const struct python_class *class);
/* Passes on its locals, and if it is suspended, what it is waiting on. Returns their bytes. */
uint64_t frame_variables(struct lister *lister, uint64_t frame, bool is_suspended);
void closure_variables(struct lister *lister, uint64_t function);
