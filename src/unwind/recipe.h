/* How to unwind one frame: BPF's rule, and what user space knows besides. */
#pragma once

#include "binary/contents.h"
#include "target/modules.h"
#include "unwind/machine.h"

enum basis {
	BASIS_TABLES, /* CFI, Go's tables or a landmark */
	BASIS_FRAME_POINTER,
	BASIS_INFERENCE,
};

struct recipe {
	struct unwind_rule rule; /* UNWIND_COMPLEX is left to cfi_step() */
	enum basis basis;
	bool switches_stacks; /* the caller's frame need not lie above this one */
	/* Where the other registers are saved, from the CFA; 0 if they are not. */
	int16_t saved[UNWIND_REGISTERS];
};

/* Registers as they were in one frame. */
struct registers {
	uint64_t pc, values[UNWIND_REGISTERS];
	uint32_t unknown; /* a bit for each */
};

/* What is known about a lookup address. */
enum pc_kind { PC_EXACT, PC_IN_CALL, PC_EITHER };

struct recipe recipe_for(struct module *module, uint64_t address, enum pc_kind kind);
struct recipe recipe_for_frame_pointer(void);

/* -ENOENT if no table covers the address. */
int cfi_recipe(struct module *module, uint64_t address, struct recipe *recipe);
/* Replaces `registers` with the caller's. `stack` holds the memory from the address `base` up. */
int cfi_step(struct module *module, uint64_t bias, struct span stack, uint64_t base,
	     struct registers *registers);
bool stack_read(struct span stack, uint64_t base, uint64_t address, uint64_t *value);
