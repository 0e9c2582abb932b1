/* One machine instruction of either architecture: where it leads, what it does to the stack, and
 * what a probe on it must know. Both are always built, so that either can be tested anywhere. */
#pragma once

#include "binary/view.h"
#include "point.h"

#include <capstone.h>
#include <elf.h>

#ifdef __aarch64__
#define NATIVE_MACHINE EM_AARCH64
#else
#define NATIVE_MACHINE EM_X86_64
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
	INSTRUCTION_STOP,   /* traps, or is not code */
	INSTRUCTION_FILLER, /* decodes, but no compiler means it to run */
};

/* The registers that unwinding needs. */
enum tracked { TRACKED_SP, TRACKED_FP, TRACKED_LR, TRACKED_COUNT, UNTRACKED = TRACKED_COUNT };

struct effect {
	enum { EFFECT_SET, EFFECT_LOAD, EFFECT_STORE } kind;
	enum tracked subject, base; /* subject = base + offset, or to or from that address */
	int64_t offset;
};

struct instruction {
	uint64_t address, target;
	uint64_t variable; /* an address that it names relative to itself, or 0 */
	unsigned size;
	enum instruction_kind kind;
	struct effect effects[4]; /* in order */
	size_t effect_count;
	unsigned writes; /* the registers that it may change */
	bool copies;	 /* it only copies one of those registers to another */
	uint8_t copy_from, copy_to;
	bool emulated; /* by every kernel from 5.10 */
	bool refused;  /* the kernel cannot probe it */
	bool signs_return_address;
};

static inline void effect_add(struct instruction *instruction, struct effect effect)
{
	if (effect.subject != UNTRACKED && instruction->effect_count < COUNT(instruction->effects))
		instruction->effects[instruction->effect_count++] = effect;
}

struct decoder {
	const struct instruction_set *set;
	csh handle;
	cs_insn *decoded;
};

struct instruction_set {
	cs_arch architecture;
	cs_mode mode;
	/* Fills in an instruction whose address is set. */
	bool (*read)(struct decoder *decoder, struct span code, uint64_t offset,
		     struct instruction *instruction);
	/* Whether what comes before `offset` could be a call; or the end of a function. */
	bool (*follows_call)(struct span code, uint64_t offset);
	bool (*follows_end)(struct span code, uint64_t offset);
};

extern const struct instruction_set x86_64_instructions, arm64_instructions;

const struct instruction_set *instruction_set_of(unsigned elf_machine); /* or NULL */
int decoder_open(struct decoder *decoder, unsigned elf_machine);
void decoder_close(struct decoder *decoder);
/* `code` begins at the address `start`. False if no known instruction is at `address`. */
bool decoder_read(struct decoder *decoder, struct span code, uint64_t start, uint64_t address,
		  struct instruction *instruction);
