/* Descriptors being opened, seen in the kernel. Events give a descriptor's number plus one. */
#pragma once

#include "pages.h"

#define F_DUPFD 0
#define F_DUPFD_CLOEXEC 1030

enum effect { EFFECT_NONE, EFFECT_RESULT, EFFECT_PIPE, EFFECT_PAIR, EFFECT_CONTROL, EFFECT_CLOSE };

/* clang-format off */
static const __u8 effects[440] = {
#if defined(__TARGET_ARCH_x86)
	[3] = EFFECT_CLOSE, [22] = EFFECT_PIPE, [293] = EFFECT_PIPE, [53] = EFFECT_PAIR,
	[72] = EFFECT_CONTROL,
	[2] = EFFECT_RESULT, [85] = EFFECT_RESULT, [257] = EFFECT_RESULT, /* open, creat, openat */
	[41] = EFFECT_RESULT, [43] = EFFECT_RESULT, [288] = EFFECT_RESULT, /* socket, accept */
	[32 ... 33] = EFFECT_RESULT, [292] = EFFECT_RESULT, /* dup */
	[213] = EFFECT_RESULT, [291] = EFFECT_RESULT, /* epoll_create */
	[253] = EFFECT_RESULT, [294] = EFFECT_RESULT, /* inotify_init */
	[282 ... 284] = EFFECT_RESULT, [289 ... 290] = EFFECT_RESULT, /* signalfd, timerfd, eventfd */
	[298] = EFFECT_RESULT, [319] = EFFECT_RESULT, /* perf_event_open, memfd_create */
#else
	[57] = EFFECT_CLOSE, [59] = EFFECT_PIPE, [199] = EFFECT_PAIR, [25] = EFFECT_CONTROL,
	[56] = EFFECT_RESULT, /* openat */
	[198] = EFFECT_RESULT, [202] = EFFECT_RESULT, [242] = EFFECT_RESULT, /* socket, accept */
	[23 ... 24] = EFFECT_RESULT, /* dup */
	[19 ... 20] = EFFECT_RESULT, [26] = EFFECT_RESULT, /* eventfd, epoll_create, inotify_init */
	[74] = EFFECT_RESULT, [85] = EFFECT_RESULT, /* signalfd, timerfd_create */
	[241] = EFFECT_RESULT, [279] = EFFECT_RESULT, /* perf_event_open, memfd_create */
#endif
	[425] = EFFECT_RESULT, [434] = EFFECT_RESULT, /* io_uring_setup, pidfd_open */
	[437 ... 438] = EFFECT_RESULT, /* openat2, pidfd_getfd */
};
/* clang-format on */

static __always_inline void send_opened(const struct process *process, const struct pt_regs *regs,
					__u64 first, __u64 second)
{
	struct block_event event = { head_of(process, EVENT_OPEN, 0), .address = first,
				     .old_address = second };

	send_with_stack(process, &event, regs, CHANNEL_DESCRIPTORS);
}

/* Some ways to get a descriptor are not in the table, as from a socket's message. Without the
 * closes, one of those would be put down to whoever had its number before. */
static __always_inline void handle_effect(const struct process *process, enum effect effect,
					  const struct pt_regs *regs, __u64 result)
{
	__u64 first = result + 1, second = 0;

	if (effect == EFFECT_CLOSE) {
		struct free_event event = { head_of(process, EVENT_CLOSE, 0),
					    (__u32)SAVED(regs, SYSCALL_ARGUMENT_0) + 1ULL };

		send(process, &event, sizeof(event), BPF_RB_NO_WAKEUP);
		return;
	}
	if (effect == EFFECT_CONTROL) {
		__u32 command = SAVED(regs, ARGUMENT_1);

		if (command != F_DUPFD && command != F_DUPFD_CLOEXEC)
			return;
	} else if (effect != EFFECT_RESULT) {
		__u64 both = user_word(effect == EFFECT_PIPE ? SAVED(regs, SYSCALL_ARGUMENT_0)
							     : SAVED(regs, SYSCALL_ARGUMENT_3));

		if (both == 0)
			return;
		first = (__u32)both + 1ULL;
		second = (both >> 32) + 1;
	}
	send_opened(process, regs, first, second);
}
