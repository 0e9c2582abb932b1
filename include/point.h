/* What a probed instruction means. Shared with BPF, which looks it up by address on each hit. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

/* At every entry point the arguments named here are intact. At those that allocate, so are the
 * stack pointer, the frame pointer and the return address.
 *
 * At a POINT_RETURN the stack pointer is as it was at the entry. The result is in the usual
 * register, unless `block` names an argument: the function then ends by jumping to memset or its
 * like. */
enum point_action {
	POINT_ALLOCATE,	     /* returns a block of size bytes, times count if there is one */
	POINT_ALLOCATE_INTO, /* stores it through `block`, and returns 0: posix_memalign */
	POINT_RESIZE,	     /* the same as POINT_ALLOCATE, in exchange for `block` */
	POINT_FREE,	     /* releases `block` */
	POINT_RETURN,	     /* a return instruction of an allocating function */
	POINT_LOADER,	     /* the dynamic loader is changing the list of libraries */
	POINT_EXIT,	     /* the process is about to end, and has run its exit handlers */
};

#define POINT_NO_ARGUMENT 0xff
#define POINT_RESULT_REGISTER 6 /* x86-64's rax, where a function may have moved an argument */

struct point {
	__u8 action;
	__u8 size, count, block; /* argument registers from 0 to 5, or one of the above */
};
