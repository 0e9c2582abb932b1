/* What a frame holds at one place in the code: the words that the collector's stack maps call live,
 * with the names and types that DWARF gives them. */
#pragma once

#include "lang/go/program.h"

/* Offsets are from the top of the frame, which is the caller's stack pointer on x86-64. */
struct go_slot {
	int32_t offset;
	uint32_t size; /* of a variable whose address is taken: it is live if a live word points to
			  it */
	uint32_t type; /* of such a variable */
	struct go_word word; /* of any other */
	uint32_t name;	     /* 0 if it has none of its own */
};

struct go_frame {
	uint64_t size;
	uint32_t name; /* "goroutine main.serve" */
	enum { GO_OF_RUNTIME, GO_OF_LIBRARY, GO_OF_APPLICATION } origin;
	bool is_last;	     /* it is runtime.goexit */
	bool is_interrupted; /* it is runtime.asyncPreempt: no map describes its caller */
	struct go_slot *slots;
	size_t slot_count;
};

struct go_frames {
	struct go_program *program;
	struct table known;	 /* of struct go_frame *, by return address */
	struct heap_name *names; /* counted from 1 */
	size_t name_count;
	struct table numbers; /* of names */
};

void go_frames_init(struct go_frames *frames, struct go_program *program);
void go_frames_clear(struct go_frames *frames);
/* NULL if no Go function is there. With `is_interrupted`, every word of the frame is given. */
const struct go_frame *go_frame_at(struct go_frames *frames, uint64_t pc, bool is_interrupted);
