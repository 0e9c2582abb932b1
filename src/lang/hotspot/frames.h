/* Java frames in a probe's stack, with no perf map and no frame pointers. */
#pragma once

#include "lang/hotspot/vm.h"
#include "lang/noted_frames.h"

struct note_offsets frames_offsets(const struct vm *vm);
/* As a language's frame_rule(), and as a frame_namer. */
bool frames_rule(const struct vm *vm, uint64_t address, struct unwind_rule *rule);
int frames_locate(const struct vm *vm, struct modules *modules, const struct noted_frame *frame,
		  location_t *locations);
