/* How to get from one stack frame to its caller: learned in user space, applied in BPF. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* A frame is named by its lookup address: the program counter for the innermost frame and for
 * one that a signal interrupted, and the return address less one for the rest. */
enum unwind_kind {
	UNWIND_FROM_SP,	   /* CFA = sp + cfa_offset */
	UNWIND_FROM_FP,	   /* CFA = fp + cfa_offset; also for code that has only frame pointers */
	UNWIND_SIGNAL,	   /* the interrupted sp, pc and fp are stored at sp + each offset below; on
			    * arm64 the link register follows fp */
	UNWIND_OUTERMOST,  /* the stack is complete */
	UNWIND_IMPOSSIBLE, /* the stack is cut short here */
	UNWIND_COMPLEX,	   /* only user space can do it: send a snapshot each time */
};

/* What is recorded of a frame of a runtime's generated code, so that its language can name it. */
enum frame_note {
	NOTE_NONE,
	NOTE_ADDRESS,  /* the address says it all */
	NOTE_FUNCTION, /* and the frame's function */
	NOTE_PLACE, /* the function, and the place in it that an interpreter keeps in the frame */
};

/* The caller's sp is usually the CFA. A return address of 0 ends a stack, which is then complete.
 */
struct unwind_rule {
	__s32 cfa_offset;
	__s32 return_offset; /* from the CFA; 0 if the address is still in the link register */
	__s32 fp_offset;     /* from the CFA; 0 if the caller's fp is still in its register */
	__u8 kind;
	__u8 note;
	__s16 sp_offset; /* from the CFA, of the caller's sp, if the frame stores it; or 0 */
};

#define UNWIND_MAX_FRAMES 192
#define UNWIND_REGISTERS 32 /* by DWARF number: x86-64 has fp 6, sp 7; arm64 29, 31 and lr 30 */
