/* Names a place in Ruby's compiled code. */
#pragma once

#include "lang/chained_frames.h"
#include "target/pages.h"

/* `version` is 301 for 3.1. `place` is the address of the next instruction. */
bool ruby_name_place(struct pages *pages, unsigned version, uint64_t code, uint64_t place,
		     struct script_frame *frame);
/* The address in the interpreter's loop that runs the code's first instruction. */
uint64_t ruby_first_instruction(struct pages *pages, uint64_t code);
