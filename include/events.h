/* What bpf/trace.bpf.c shares with user space: its events, and the state that steers it. */
#pragma once

#include "point.h"
#include "script_layout.h"
#include "unwind_rule.h"

#define PROCESS_SLOTS 1024
#define SNAPSHOT_MAX_BYTES 65536
/* The start of the kernel's pt_regs. It ends a kernel stack, so a longer read would fail whole. */
#if defined(__x86_64__) || defined(__TARGET_ARCH_x86)
#define SAVED_REGISTERS 21
#else
#define SAVED_REGISTERS 34
#endif

/* Probes in the kernel, which every process on the host passes through. */
enum channel { CHANNEL_MAPPINGS, CHANNEL_FAULTS, CHANNEL_DESCRIPTORS, CHANNELS };

/* One traced process. User space maps the array of these, and reads and writes it directly. */
struct process_slot {
	__u32 image;	  /* keys its points and events; 0 from an exec until it is set up again */
	__u32 generation; /* keys its unwind rules and stacks */
	__u32 burst;	  /* unique to each burst; 0 while allocator hits are ignored */
	__u32 launched;	  /* by leakd, or by what it launched: it is stopped at each exec */
	__u32 holds;	  /* how many more times to stop it in the loader */
	/* Counted here rather than told by events, which a full ring would lose. */
	__u32 execs, stops;
	__u32 exit_signal;
	__u32 exiting, exit_burst; /* it has reached its POINT_EXIT, and in which burst */
	__u32 reads_headers;	   /* its allocator keeps each block's size just before it */
	__u64 hits, stepped_hits;
	__u64 heap_walk_time; /* nanoseconds spent taking stacks */
	__u64 channel_walk_time[CHANNELS];
	__u64 heir_time; /* of CPU, used by forked children while they carried its traps */
	__u64 first_stray_hit, last_stray_hit; /* when hits came outside a burst */
	__u64 lost;
	__u64 missed_returns; /* of mapping calls, for which a kretprobe had no room */
	struct script_layout script;
};

struct address_key {
	__u64 address;
	__u64 owner; /* an image for a point, a generation for a rule */
};

struct placed_point {
	struct point point;
	__u8 return_probe, stepped, has_thread_cache;
};

enum event_type {
	EVENT_ALLOCATE, /* block_event; in exchange for `old_address` if that is set */
	EVENT_FREE,	/* free_event */
	EVENT_MAP,	/* block_event, and so are the next four */
	EVENT_UNMAP,
	EVENT_REMAP,
	EVENT_BREAK, /* the program break is now `address` */
	EVENT_FAULT,
	EVENT_OPEN,	/* block_event: a descriptor plus one as `address`, or two */
	EVENT_CLOSE,	/* free_event, likewise */
	EVENT_STACK,	/* stack_event: defines a key before its first use */
	EVENT_SNAPSHOT, /* snapshot_event: the same, for a stack that BPF could not finish */
	EVENT_FORK,	/* free_event, and so are the rest; `address` is the child's PID */
	EVENT_EXEC,
	EVENT_LOADER,
	EVENT_EXIT,
	EVENT_ARRIVAL, /* process `address`, which has no slot, is held at its exec */
	EVENT_TYPES,
};

#define EVENT_IN_ALLOCATOR 1 /* it has the stack of the allocator call that it happened in */
#define EVENT_THREAD_STACK 2 /* mapped with MAP_STACK */
#define EVENT_COMPLETE 4     /* the stack reaches its outermost frame */
#define EVENT_RESUMED 16     /* a snapshot that starts partway: only sp and fp are known */
#define EVENT_PAGES 32	     /* from the kernel's page allocator */

struct event_head {
	__u8 type, flags;
	__u16 slot;
	__u32 image;
};

struct free_event {
	struct event_head head;
	__u64 address;
	__u64 header; /* the word before the block, if the slot asks for it */
};

/* A snapshot's key serves one call. A walked stack's key is a hash, and serves again. */
#define STACK_KEY_ONCE 1ULL

struct block_event {
	struct event_head head;
	__u64 time; /* when the call began */
	__u64 address, size;
	__u64 old_address, old_size;
	__u64 stack_key;
};

/* Sent only as far as its last word. */
struct stack_event {
	struct event_head head;
	__u64 key;
	__u32 native_count, script_count;
	__u64 native[UNWIND_MAX_FRAMES];
	__u64 script[SCRIPT_MAX_WORDS];
};

/* `size` bytes from `start`, the page that holds sp, follow it. They continue `stack`. */
struct snapshot_event {
	struct stack_event stack;
	__u64 pc, sp, fp, start, size;
	__u64 registers[SAVED_REGISTERS];
};

/* bpf/kernel.bpf.c sends these for EVENT_STACK. Frames past the last are 0. */
#define KERNEL_FRAMES 44

struct kernel_stack_event {
	struct event_head head;
	__u64 key;
	__u64 frames[KERNEL_FRAMES];
};
