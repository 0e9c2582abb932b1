/* Stops a command that leakd launched, or a descendant of it, until leakd has looked at it: before
 * its own code runs, and as it exits. Nothing else is ever held, and nothing is held unless leakd's
 * death would continue it. The kernel sees to that for leakd's own child, and for its process
 * group: see tracer/holds.h. */
#pragma once

#include "state.h"

#define SIGCONT 18
#define SIGSTOP 19
#define MOST_GENERATIONS 24

__u32 holding;	/* an enum hold */
__u64 launcher; /* leakd's task, from its command's first exec */
__u32 escaped;	/* a descendant ran a program, and could not be held */

static __always_inline bool descends_from_launcher(struct task_struct *task)
{
	for (int i = 0; holding != HOLD_NONE && launcher && i < MOST_GENERATIONS; i++) {
		task = BPF_CORE_READ(task, real_parent, group_leader);
		if (task == (void *)launcher)
			return true;
	}
	return false;
}

static __always_inline bool is_on_leash(struct task_struct *task)
{
	struct task_struct *leakd = (void *)launcher;

	if (BPF_CORE_READ(task, real_parent) == leakd &&
	    BPF_CORE_READ(task, pdeath_signal) == SIGCONT)
		return true;
	return holding == HOLD_GROUP && BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]) ==
						BPF_CORE_READ(leakd, signal, pids[PIDTYPE_PGID]);
}

/* Global, so that the verifier follows its loop once. */
__noinline int hold(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return descends_from_launcher(task) && is_on_leash(task) && bpf_send_signal(SIGSTOP) == 0;
}

static __always_inline void announce(const struct process *process, __u8 type)
{
	struct free_event event = { head_of(process, type, 0) };

	if (process->slot->holds > 0) {
		process->slot->holds--;
		if (hold())
			process->slot->stops++;
	}
	send(process, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

/* At the exec of a process that has no slot to count its stop in: it is held only if that is told.
 */
static __always_inline void announce_arrival(void)
{
	struct free_event *event;

	if (!descends_from_launcher((void *)bpf_get_current_task()))
		return;
	event = bpf_ringbuf_reserve(&events, sizeof(*event), 0);
	if (!event) {
		escaped = true;
		return;
	}
	*event = (struct free_event){ { EVENT_ARRIVAL }, current_pid(bpf_get_current_pid_tgid()) };
	if (hold()) {
		bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
	} else {
		escaped = true;
		bpf_ringbuf_discard(event, BPF_RB_NO_WAKEUP);
	}
}

/* A register may have the only pointer to a block. */
static __always_inline void announce_exit(const struct process *process, struct pt_regs *regs)
{
	struct process_slot *slot = process->slot;

	if (slot->exiting)
		return;
	bpf_probe_read_kernel(slot->exit_registers, sizeof(slot->exit_registers), regs);
	slot->exit_burst = slot->burst;
	slot->exiting = true;
	slot->holds = 1;
	announce(process, EVENT_EXIT);
}
