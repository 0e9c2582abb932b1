/* Names as people read them, and whose code they are. */
#pragma once

#include "binary/contents.h"

/* Fills the function, file, line and `own` of a frame from a perf map's name for it. */
int name_generated_frame(const char *name, struct frame *frame);
bool frame_is_own(const struct frame *frame, struct module *module);
bool go_frame_is_own(const struct frame *frame);
