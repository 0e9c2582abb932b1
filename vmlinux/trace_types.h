/* The kernel types that bpf/trace.bpf.c reads. */
#pragma once

#include "vmlinux.h"

/* The leading registers are part of the ABI, so they need no relocation. */
#if defined(__TARGET_ARCH_x86)
struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period, addr;
};
#else
struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

struct pt_regs {
	__u64 regs[31], sp, pc, pstate, orig_x0;
	__s32 syscallno;
};

struct bpf_perf_event_data {
	struct user_pt_regs regs;
	__u64 sample_period, addr;
};
#endif

enum bpf_func_id { BPF_FUNC_task_pt_regs = 175 };

struct ns_common {
	unsigned int inum;
} RELOCATED;

struct pid_namespace {
	struct ns_common ns;
} RELOCATED;

struct upid {
	int nr;
	struct pid_namespace *ns;
} RELOCATED;

struct pid {
	unsigned int level;
	struct upid numbers[1];
} RELOCATED;

struct sched_entity {
	__u64 sum_exec_runtime;
} RELOCATED;

#define PIDTYPE_PGID 2
#define PIDTYPE_SID 3

struct list_head {
	struct list_head *next;
} RELOCATED;

struct signal_struct {
	struct list_head thread_head;
	struct pid *pids[4];
} RELOCATED;

typedef struct {
	unsigned long sig[1];
} RELOCATED sigset_t;

struct sigaction {
	void (*sa_handler)(int);
	unsigned long sa_flags;
} RELOCATED;

struct k_sigaction {
	struct sigaction sa;
} RELOCATED;

struct sighand_struct {
	struct k_sigaction action[64];
} RELOCATED;

struct xol_area {
	unsigned long vaddr;
} RELOCATED;

struct uprobes_state {
	struct xol_area *xol_area;
} RELOCATED;

struct mm_struct {
	struct uprobes_state uprobes_state;
} RELOCATED;

struct task_struct {
	void *stack;
	struct sched_entity se;
	int pid, tgid, exit_code, pdeath_signal;
	struct mm_struct *mm;
	struct task_struct *group_leader, *real_parent;
	struct signal_struct *signal;
	struct sighand_struct *sighand;
	sigset_t blocked;
	struct pid *thread_pid;
	struct list_head thread_node;
} RELOCATED;
