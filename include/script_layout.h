/* How BPF finds an interpreter's frames in one process, and what it records. Shared with user
 * space. */
#pragma once

#ifndef __bpf__
#include <linux/types.h>
#endif

#define SCRIPT_MAX_WORDS 128
/* How many are searched for the thread that allocated, newest first. */
#define SCRIPT_MAX_INTERPRETERS 8
#define SCRIPT_MAX_THREADS 512 /* in each */

/* A frame is two words. The first is its code object's address, with these bits. The second has
 * the code's fingerprint in its high half, and the frame's place in the code in its low half. */
#define SCRIPT_FRAME_WORDS 2
#define SCRIPT_ENTERED 1     /* native code called this frame */
#define SCRIPT_AFTER_ENTRY 2 /* native code called the frame before this one */
#define SCRIPT_FLAGS 7ULL

#define SCRIPT_STRING_HASH 24 /* its offset in a string, in every version */

/* Offsets in CPython's structs. */
struct script_offsets {
	__u32 runtime_interpreters;
	__u32 interpreter_next, interpreter_threads, interpreter_modules;
	__u32 thread_next, thread_id, thread_frame;
	__u32 frame_previous, frame_code, frame_instruction, frame_mark;
	__u32 code_file, code_name, code_qualified_name, code_first_line, code_lines;
	__u32 code_instructions; /* 0 where a frame has an index, and not a pointer into them */
};

/* How a version's frames are linked. */
struct script_rules {
	__u8 indirect;	      /* thread_frame leads to a struct that holds the frame... */
	__u8 indirect_offset; /* ...here */
	__u8 entry_mask;      /* a frame whose mark has one of these bits is SCRIPT_ENTERED */
	__u8 shim_mark; /* from this mark up, a frame only stands for an entry; 0 if none does */
};

/* Other runtimes keep their frames on the native stack, where unwind rules mark them. Such a frame
 * is two words too. The first is its function, below its note and its index among the native
 * frames. The second is its place, or else its lookup address. */
#define NOTED_KIND_SHIFT 48
#define NOTED_INDEX_SHIFT 56

struct note_offsets {
	__s16 function, place; /* from the frame pointer */
	__u16 follow; /* if not 0, the function is at this offset in what that word points to */
};

static inline __u64 noted_function(__u64 function, __u64 note, __u64 index)
{
	return (function & ((1ULL << NOTED_KIND_SHIFT) - 1)) | note << NOTED_KIND_SHIFT |
	       index << NOTED_INDEX_SHIFT;
}

/* Yet others need only a function and a place copied from each frame. Frames are linked, with the
 * innermost at `runtime_address`. Or else they lie in an array, and a context is there. */
#define CHAIN_ARRAY 0 /* offsets in the context */
#define CHAIN_ARRAY_WORDS 8
#define CHAIN_INNERMOST 16
#define CHAIN_STACK_SIZE 16 /* from `native_stack` */

struct chain_layout {
	__u16 function, place, previous; /* in a frame; `function` is 0 if there is no chain */
	__u16 frame_bytes;		 /* in an array */
	__u16 native_stack; /* the top of the context's, which tells whether it is this thread's */
	__u8 native_mark;   /* a function that starts with this byte has no place */
};

struct script_layout {
	__u64 runtime_address; /* 0 if the process has no interpreter with a stack of its own */
	struct script_offsets offsets;
	struct script_rules rules;
	struct chain_layout chain;
	struct note_offsets notes;
	__u8 has_notes;
};

/* Tells a code object from an earlier one at the same address. */
static inline __u32 script_fingerprint(__u64 name_hash, __u64 file_address, __u32 first_line)
{
	return ((name_hash ^ file_address ^ (__u64)first_line << 44) * 0x9e3779b97f4a7c15ULL) >> 32;
}
