/* The tracer's maps, and finding the current process in them. */
#pragma once

#include "architecture.h"
#include "common.h"
#include "events.h"

#define BPF_F_MMAPABLE (1U << 10)
#define MOST_NAMESPACE_LEVELS 8

const volatile __u32 pid_namespace; /* the inode of leakd's own, or 0 if that is the first */
const volatile __u32 ring_bytes;

__u32 channel_on[CHANNELS]; /* unique to each time that it is on; 0 while it is off */
__u32 points_version;	    /* raised after each change to the points */
__u64 latest_process;	    /* its PID, above its slot: most traces have one, and need no lookup */

/* What an address last meant. A thread mostly hits the same few. */
struct recent_point {
	__u64 address;
	__u64 plan; /* the image, and the version of the points */
	struct placed_point placed;
};

enum { RECENT_ENTRY, RECENT_FREE, RECENT_RETURN, RECENT_POINTS };

/* What bpf/thread_cache.h has learned of a thread. */
struct thread_cache {
	__u64 function; /* the malloc, and the image, that it holds for */
	__u64 foretold; /* the result of the call in progress, or 0 */
	__u16 word;	/* which of the thread's variables points to the cache */
	__u8 lists_at, right, unchecked;
};

/* A thread's allocator call in progress. */
struct call {
	__u64 sp; /* at its entry; 0 if there is none */
	__u64 return_address, time;
	__u64 size, block, stack_key;
	__u64 result; /* from its return until this thread frees that */
	__u32 burst;
	__u8 action, has_return_probe;
	struct thread_cache cache;
	struct recent_point recent[RECENT_POINTS];
};

struct {
	MAP(HASH, __u32, __u32, PROCESS_SLOTS);
} slot_by_pid SEC(".maps");

struct {
	MAP(ARRAY, __u32, struct process_slot, PROCESS_SLOTS);
	__uint(map_flags, BPF_F_MMAPABLE);
} slots SEC(".maps");

struct {
	MAP(HASH, struct address_key, struct placed_point, 32768);
} points SEC(".maps");

/* These two forget what is least used. A rule is then learned again. */
struct {
	MAP(LRU_HASH, struct address_key, struct unwind_rule, 65536);
} rules SEC(".maps");

struct {
	MAP(LRU_HASH, __u32, struct call, 16384);
} calls SEC(".maps");

/* Children that were forked with a target's traps in their code, and that target's slot. */
struct {
	MAP(LRU_HASH, __u32, __u32, 4096);
} heirs SEC(".maps");

/* Threads inside a mapping call, and the channel's number when they entered it. */
struct {
	MAP(LRU_HASH, __u32, __u32, 4096);
} mappers SEC(".maps");

/* By any process. The last entry counts forks, execs and exits. */
struct {
	MAP(PERCPU_ARRAY, __u32, __u64, CHANNELS + 1);
} host_hits SEC(".maps");

struct process {
	struct process_slot *slot;
	__u32 index, thread;
};

/* A task's PID as leakd sees it, or 0. */
__noinline int pid_in_namespace(__u64 task_address)
{
	struct task_struct *task = (void *)task_address;
	struct pid *pid = BPF_CORE_READ(task, group_leader, thread_pid);
	__u32 deepest = BPF_CORE_READ(pid, level);

	for (__u32 level = 1; level <= MOST_NAMESPACE_LEVELS && level <= deepest; level++) {
		struct upid *number = (void *)pid + bpf_core_field_offset(pid->numbers) +
				      level * bpf_core_type_size(struct upid);

		if (BPF_CORE_READ(number, ns, ns.inum) == pid_namespace)
			return BPF_CORE_READ(number, nr);
	}
	return 0;
}

/* As bpf_get_current_pid_tgid(). Kernels that have the typed task inline the call for it. */
static __always_inline __u64 current_ids(void)
{
	const struct task_struct *task;

	if (!bpf_core_enum_value_exists(enum bpf_func_id, BPF_FUNC_task_pt_regs))
		return bpf_get_current_pid_tgid();
	task = bpf_get_current_task_btf();
	return (__u64)task->tgid << 32 | (__u32)task->pid;
}

static __always_inline __u32 current_pid(__u64 ids)
{
	return pid_namespace ? (__u32)pid_in_namespace(bpf_get_current_task()) : ids >> 32;
}

static __always_inline bool find_process(struct process *process)
{
	__u64 ids = current_ids();
	__u32 pid = current_pid(ids);
	__u64 latest = *(volatile __u64 *)&latest_process;
	__u32 index = latest;

	if (pid == 0)
		return false;
	if (latest >> 32 != pid) {
		const __u32 *found = bpf_map_lookup_elem(&slot_by_pid, &pid);

		if (!found)
			return false;
		index = *found;
	}
	process->index = index;
	process->thread = ids;
	process->slot = bpf_map_lookup_elem(&slots, &index);
	return process->slot != 0;
}

static __always_inline struct call *find_call(const struct process *process)
{
	__u32 thread = process->thread;

	return bpf_map_lookup_elem(&calls, &thread);
}

static __always_inline void count_host_hit(__u32 channel)
{
	__u64 *hits = bpf_map_lookup_elem(&host_hits, &channel);

	if (hits)
		++*hits;
}

static __always_inline struct event_head head_of(const struct process *process, __u8 type,
						 __u8 flags)
{
	return (struct event_head){ type, flags, process->index, process->slot->image };
}

/* Waking the reader costs an interrupt, so ordinary events wait for its next round. */
static __always_inline void send(const struct process *process, void *event, __u64 size,
				 __u64 wakeup)
{
	if (bpf_ringbuf_output(&events, event, size, wakeup) < 0)
		__sync_fetch_and_add(&process->slot->lost, 1);
}
