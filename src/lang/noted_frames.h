/* The frames that a runtime keeps on the native stack, and that unwind rules have marked. */
#pragma once

#include "lang/language.h"

#define MOST_INLINED 16

struct noted_frame {
	enum frame_note note;
	uint64_t function; /* 0 with NOTE_ADDRESS */
	uint64_t place;	   /* the lookup address, but with NOTE_PLACE */
};

/* Writes up to MOST_INLINED locations that stand for the frame, innermost first, and returns how
 * many: 0 hides it. A negative result leaves it as it is. */
typedef int frame_namer(struct presence *presence, const struct noted_frame *frame,
			location_t *locations);

/* A language's `weave`, given its way to name one frame. */
size_t noted_frames_weave(struct presence *presence, frame_namer *name, const location_t *native,
			  size_t native_count, const uint64_t *words, size_t word_count,
			  location_t *woven, size_t most);
/* As runtime_note_frames(). */
size_t noted_frames_add(struct memory *memory, const struct note_offsets *offsets,
			const struct snapshot *snapshot, const struct unwound *unwound,
			size_t known, uint64_t *words, size_t word_count);
