/* What unwinding needs to know about a processor. Both are always built, so that either can be
 * tested anywhere. */
#pragma once

#include "binary/view.h"
#include "unwind_rule.h"

/* Code that is known by its bytes, since the C libraries that have it may have no tables. */
struct landmark {
	enum unwind_kind kind;
	uint8_t before, size; /* `before` of the bytes come before the return address */
	uint8_t bytes[12];
};

struct machine {
	uint16_t elf_machine;
	uint8_t sp, fp, lr; /* DWARF numbers; without a link register, that of the return address */
	bool has_link_register;
	uint64_t address_mask;			 /* takes off pointer authentication codes */
	uint16_t signal_pc;			 /* offsets from sp at a signal's trampoline */
	uint16_t signal_slots[UNWIND_REGISTERS]; /* 0 where there is no such register */
	struct landmark landmarks[4];
};

const struct machine *machine_of(uint16_t elf_machine); /* NULL if it is not supported */
const struct machine *machine_native(void);
