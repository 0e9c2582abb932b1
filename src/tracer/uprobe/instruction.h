/* One machine instruction, in the terms that choosing a probe needs, for either architecture. */
#pragma once

#include "base/base.h"
#include "point.h"

#include <capstone.h>

enum architecture { ARCHITECTURE_X86_64, ARCHITECTURE_ARM64 };

#ifdef __aarch64__
#define ARCHITECTURE_NATIVE ARCHITECTURE_ARM64
#else
#define ARCHITECTURE_NATIVE ARCHITECTURE_X86_64
#endif

#define ARGUMENT_COUNT 6
#define REGISTER_COUNT (POINT_RESULT_REGISTER + 1)
/* A set of registers has a bit for each that a point can name, and this one for the stack pointer,
 * the frame pointer and the return address. */
#define REGISTER_FRAME (1U << REGISTER_COUNT)
#define REGISTER_ALL (2 * REGISTER_FRAME - 1)

enum instruction_kind {
	INSTRUCTION_PLAIN,
	INSTRUCTION_PADDING, /* does nothing: a nop, or a landing pad for indirect branches */
	INSTRUCTION_CALL,
	INSTRUCTION_BRANCH,	  /* to `target`, or on to the next */
	INSTRUCTION_JUMP,	  /* to `target` */
	INSTRUCTION_JUMP_SLOT,	  /* to the address stored at `target` */
	INSTRUCTION_JUMP_UNKNOWN, /* to a computed address */
	INSTRUCTION_RETURN,
	INSTRUCTION_STOP, /* traps, or is not code */
};

struct instruction {
	uint64_t address, target;
	unsigned size;
	enum instruction_kind kind;
	unsigned writes; /* the registers that it may change */
	bool copies;	 /* it only copies one of those registers to another */
	uint8_t copy_from, copy_to;
	bool emulated; /* by every kernel from 5.10 */
	bool refused;  /* the kernel cannot probe it */
	bool signs_return_address;
};

struct decoder {
	enum architecture architecture;
	csh handle;
	cs_insn *decoded;
};

int decoder_open(struct decoder *decoder, enum architecture architecture);
void decoder_close(struct decoder *decoder);
/* False if the bytes are not a known instruction. */
bool decoder_read(struct decoder *decoder, const uint8_t *bytes, size_t size, uint64_t address,
		  struct instruction *instruction);

/* Each fills in an instruction whose address is set. */
bool instruction_read_x86(struct decoder *decoder, const uint8_t *bytes, size_t size,
			  struct instruction *instruction);
bool instruction_read_arm64(struct decoder *decoder, const uint8_t *bytes, size_t size,
			    struct instruction *instruction);
