/* The programs behind `leakd trace`. They come in pairs, for kernels that allow different things.
 */
#include "descriptors.h"

#define STARTUP_HOLDS 3 /* at the exec, then before and after the loader maps the libraries */

char LICENSE[] SEC("license") = "Dual BSD/GPL";

/* 1 skips the return trap. Outside a session it would remove the probe. */
SEC("uprobe")
int uprobe_by_session(struct pt_regs *regs)
{
	return !handle_uprobe(regs, true);
}

SEC("uprobe")
int uprobe_by_multi(struct pt_regs *regs)
{
	handle_uprobe(regs, false);
	return 0;
}

SEC("uprobe")
int uprobe_by_perf(struct pt_regs *regs)
{
	handle_uprobe(regs, false);
	return 0;
}

/* A kretprobe follows only so many calls at once, and skips the rest without a word. A thread that
 * enters a call while its last is still open shows that one was skipped. */
SEC("kprobe")
int mapping_entry_by_kprobe(struct pt_regs *regs)
{
	__u32 now = channel_on[CHANNEL_MAPPINGS], *open, thread;
	struct process process;

	if (!find_watched_process(&process, CHANNEL_MAPPINGS))
		return 0;
	thread = process.thread;
	open = bpf_map_lookup_elem(&mappers, &thread);
	if (open && *open == now)
		__sync_fetch_and_add(&process.slot->missed_returns, 1);
	if (open)
		*open = now;
	else
		bpf_map_update_elem(&mappers, &thread, &now, BPF_ANY);
	return 0;
}

SEC("kretprobe")
int mapping_by_kprobe(struct pt_regs *regs)
{
	struct process process;
	__u32 *open, thread;

	if (!find_watched_process(&process, CHANNEL_MAPPINGS))
		return 0;
	thread = process.thread;
	open = bpf_map_lookup_elem(&mappers, &thread);
	if (open)
		*open = 0;
	handle_syscall_exit(&process, user_registers(), regs->RESULT);
	return 0;
}

/* Every system call on the host comes through here, and so does each return probe. The typed form
 * of the tracepoint can read the call's number without a helper. */
SEC("tp_btf/sys_exit")
int mapping_by_tracepoint(struct bpf_raw_tracepoint_args *context)
{
	const struct pt_regs *regs = (void *)context->args[0];
	__u64 number = regs->SYSCALL_NUMBER;
	struct process process;

	if (number != SYSCALL_MMAP && number != SYSCALL_MUNMAP && number != SYSCALL_MREMAP &&
	    number != SYSCALL_BRK)
		count_host_hit(CHANNEL_MAPPINGS);
	else if (find_watched_process(&process, CHANNEL_MAPPINGS))
		handle_syscall_exit(&process, regs, context->args[1]);
	return 0;
}

/* fd_install(number, file) */
SEC("kprobe")
int descriptor_by_kprobe(struct pt_regs *regs)
{
	struct process process;

	if (find_watched_process(&process, CHANNEL_DESCRIPTORS))
		send_opened(&process, user_registers(), (__u32)regs->ARGUMENT_0 + 1ULL, 0);
	return 0;
}

SEC("tp_btf/sys_exit")
int descriptor_by_tracepoint(struct bpf_raw_tracepoint_args *context)
{
	const struct pt_regs *regs = (void *)context->args[0];
	__u64 number = regs->SYSCALL_NUMBER;
	enum effect effect = EFFECT_NONE;
	struct process process;

	asm volatile("" : "+r"(number)); /* the verifier must see the bound on the index itself */
	if (number < sizeof(effects))
		effect = effects[number];
	if (effect == EFFECT_NONE || (__s64)context->args[1] < 0)
		count_host_hit(CHANNEL_DESCRIPTORS);
	else if (find_watched_process(&process, CHANNEL_DESCRIPTORS))
		handle_effect(&process, effect, regs, context->args[1]);
	return 0;
}

/* handle_mm_fault(vma, address, flags, regs). With no registers, the kernel is paging in memory
 * on its own account, which may be another process's. */
SEC("kprobe")
int fault_by_kprobe(struct pt_regs *regs)
{
	if (regs->ARGUMENT_3 != 0)
		handle_fault(regs->ARGUMENT_1);
	return 0;
}

SEC("perf_event")
int fault_by_perf(struct bpf_perf_event_data *context)
{
	handle_fault(context->addr);
	return 0;
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	struct free_event event = { 0 };
	struct process process;
	__u32 pid;

	count_host_hit(CHANNELS);
	if (!find_process(&process)) {
		note_birth(NULL, parent, child);
		return 0;
	}
	note_birth(&process, parent, child);
	if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm))
		return 0;
	if (process.slot->burst == 0)
		return 0;
	pid = pid_namespace ? pid_in_namespace((__u64)child) : BPF_CORE_READ(child, tgid);
	bpf_map_update_elem(&heirs, &pid, &process.index, BPF_ANY);
	event.head = head_of(&process, EVENT_FORK, 0);
	event.address = pid;
	send(&process, &event, sizeof(event), BPF_RB_NO_WAKEUP);
	return 0;
}

/* The kernel hides a child's hits from the probes, so all that it ran for counts as their cost. */
static __always_inline void charge_heir(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u32 pid = current_pid(bpf_get_current_pid_tgid()), index;
	const __u32 *found = bpf_map_lookup_elem(&heirs, &pid);
	struct process_slot *slot;

	count_host_hit(CHANNELS);
	if (!found)
		return;
	index = *found;
	slot = bpf_map_lookup_elem(&slots, &index);
	if (slot && bpf_map_delete_elem(&heirs, &pid) == 0)
		__sync_fetch_and_add(&slot->heir_time, BPF_CORE_READ(task, se.sum_exec_runtime));
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args *context)
{
	struct process process;

	charge_heir();
	if (!find_process(&process)) {
		announce_arrival();
		return 0;
	}
	if (process.slot->launched && !launcher)
		launcher =
			(__u64)BPF_CORE_READ((struct task_struct *)context->args[0], real_parent);
	process.slot->holds = process.slot->launched ? STARTUP_HOLDS : 0;
	process.slot->burst = 0;
	process.slot->image = 0;
	announce(&process, EVENT_EXEC);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int on_thread_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	struct process process;

	if ((__u64)task == launcher) /* this comes before its pipes close */
		holding = false;
	charge_heir();
	if (find_process(&process) && BPF_CORE_READ(task, exit_code) & 0x7f)
		process.slot->exit_signal = BPF_CORE_READ(task, exit_code) & 0x7f;
	return 0;
}
