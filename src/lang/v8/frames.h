/* JavaScript's frames in a native stack. Each has a frame pointer, with its closure at a fixed
 * place below. V8's stubs and built-ins are hidden, so a call has the same frames in every tier. */
#pragma once

#include "lang/noted_frames.h"

struct v8_frames;

/* -ENOTSUP for a version that is not known. `presence` must outlive it. */
int v8_frames_new(struct presence *presence, struct v8_frames **frames);
void v8_frames_free(struct v8_frames *frames);

struct note_offsets v8_frames_offsets(const struct v8_frames *frames);
/* What to record of a frame; NOTE_NONE if it is not V8's. */
enum frame_note v8_frames_note(struct v8_frames *frames, const struct bare_frame *frame);
int v8_frames_name(struct v8_frames *frames, const struct noted_frame *frame,
		   location_t *locations);
