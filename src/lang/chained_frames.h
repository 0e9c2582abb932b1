/* The frames of an interpreter that BPF follows by a struct chain_layout. */
#pragma once

#include "lang/language.h"

/* Fills a zeroed frame's strings, which have this room. False if it is not one to show. */
struct script_frame {
	char function[256], file[512];
	unsigned line;
	bool own;
};

typedef bool chained_namer(struct presence *presence, uint64_t function, uint64_t place,
			   struct script_frame *frame);

/* A language's `weave`. The script's frames take the place of the innermost frame in `loop`, the
 * interpreter's, and of all its callers, which only say how one script function called another. */
size_t chained_frames_weave(struct presence *presence, chained_namer *name,
			    const struct module_symbol *loop, const location_t *native,
			    size_t native_count, const uint64_t *words, size_t word_count,
			    location_t *woven, size_t most);
