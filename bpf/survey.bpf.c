/* Reads every task's memory counters in one pass, without taking any lock of theirs. Tracepoints
 * remember what a pass would miss: who was forked in a tree, and who was killed. */
#include "survey_types.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

#include "survey_record.h"

char LICENSE[] SEC("license") = "Dual BSD/GPL";

const volatile bool follows_tree = false;
const volatile __u32 summed_cpus = 0;

/* Holds nothing. Where each CPU's copy of it lies tells where that CPU's data is. */
struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, __u64);
} landmark SEC(".maps");

/* From a process's host PID to its start time. The survey adds a tree's present members. */
struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, 16384);
	__type(key, __s32);
	__type(value, __u64);
} descendants SEC(".maps");

/* From a thread's host id to the time since boot at which the OOM killer chose it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 4096);
	__type(key, __s32);
	__type(value, __u64);
} victims SEC(".maps");

/* From a process's host PID to the time since boot at which SIGKILL or a crash ended it. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, 1024);
	__type(key, __s32);
	__type(value, __u64);
} killed SEC(".maps");

/* SIGILL, SIGTRAP, SIGABRT, SIGBUS, SIGKILL and SIGSEGV: how runtimes and watchdogs end a process
 * that is out of memory. */
#define VIOLENT_SIGNALS (1 << 4 | 1 << 5 | 1 << 6 | 1 << 7 | 1 << 9 | 1 << 11)

static __always_inline __s32 number_at(struct pid *pid, __u32 level)
{
	const char *numbers = (const char *)pid + bpf_core_field_offset(struct pid, numbers);
	__s32 number = 0;

	if (level <= BPF_CORE_READ(pid, level))
		bpf_probe_read_kernel(&number, sizeof(number),
				      numbers + level * bpf_core_type_size(struct upid));
	return number;
}

static __always_inline bool is_descendant(__s32 host_pid, __u64 started)
{
	const __u64 *known = bpf_map_lookup_elem(&descendants, &host_pid);

	return known && *known == started;
}

/* The verifier allows no arithmetic on these pointers themselves. */
static __always_inline __u64 address_of(const void *pointer)
{
	__u64 address = 0;

	bpf_probe_read_kernel(&address, sizeof(address), &pointer);
	return address;
}

static __always_inline __s32 held_at(__u64 address)
{
	__s32 pages = 0;

	bpf_probe_read_kernel(&pages, sizeof(pages), (void *)address);
	return pages;
}

/* Each CPU keeps up to a batch of pages out of the total: all there is of a small process. */
static __always_inline void add_held_back(struct mm_struct *mm, struct task_record *record)
{
	__u64 anonymous = (__u64)BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].counters), base = 0;
	__u32 key = 0;

	if (!anonymous)
		return;
	bpf_probe_read_kernel(&base, sizeof(base),
			      (void *)address_of(&landmark) +
				      bpf_core_field_offset(struct bpf_array, pptrs));
	for (__u32 cpu = 0; base && cpu < MOST_SUMMED_CPUS && cpu < summed_cpus; cpu++) {
		const void *copy = bpf_map_lookup_percpu_elem(&landmark, &key, cpu);

		if (copy)
			record->pages.anonymous += held_at(anonymous + address_of(copy) - base);
	}
}

static __always_inline void read_pages(struct mm_struct *mm, struct task_record *record)
{
	struct mm_struct___old *old = (void *)mm;

	if (bpf_core_field_exists(old->rss_stat.count)) {
		bpf_core_read(&record->pages, sizeof(record->pages), &old->rss_stat.count);
		return;
	}
	record->pages.file = BPF_CORE_READ(mm, rss_stat[MM_FILEPAGES].count);
	record->pages.anonymous = BPF_CORE_READ(mm, rss_stat[MM_ANONPAGES].count);
	record->pages.swap = BPF_CORE_READ(mm, rss_stat[MM_SWAPENTS].count);
	record->pages.shared = BPF_CORE_READ(mm, rss_stat[MM_SHMEMPAGES].count);
	if (summed_cpus > 0)
		add_held_back(mm, record);
}

/* The counters of a process that is being torn down would read as a sudden recovery. */
static __always_inline bool has_memory(struct task_struct *task)
{
	return task->mm && !(task->flags & PF_EXITING) && !task->signal->oom_mm;
}

static __always_inline void describe_leader(struct task_struct *task, __u32 level,
					    struct task_record *record)
{
	struct pid *pid = task->thread_pid;

	record->flags |= TASK_IS_LEADER;
	if (task->flags & PF_FORKNOEXEC)
		record->flags |= TASK_IS_FORKED;
	record->host_pid = task->tgid;
	record->inner_pid = number_at(pid, pid->level);
	record->parent = number_at(task->real_parent->group_leader->thread_pid, level);
	record->threads = task->signal->live.counter;
	record->faults += task->signal->min_flt;
	record->started = task->start_boottime;
	bpf_core_read(record->comm, sizeof(record->comm), &task->comm);
	if (follows_tree && is_descendant(record->host_pid, record->started))
		record->flags |= TASK_IS_DESCENDANT;
}

SEC("iter/task")
int read_task(struct bpf_iter__task *context)
{
	struct task_struct *reader = (void *)bpf_get_current_task();
	struct task_struct *task = context->task;
	struct task_record record = {};
	bool is_leader;
	__u32 level;

	if (!task || task->flags & PF_KTHREAD)
		return 0;
	level = BPF_CORE_READ(reader, thread_pid, level);
	is_leader = task->pid == task->tgid;
	record.pid = number_at(task->group_leader->thread_pid, level);
	record.faults = task->min_flt;
	if (is_leader)
		describe_leader(task, level, &record);
	if (has_memory(task) && (is_leader || !has_memory(task->group_leader))) {
		struct css_set *cgroups = task->cgroups;

		record.flags |= TASK_HAS_MEMORY;
		read_pages(task->mm, &record);
		bpf_core_read(&record.cgroup_token, sizeof(record.cgroup_token), &task->cgroups);
		record.cgroup_token += cgroups->dfl_cgrp->self.serial_nr << 40;
		/* The next number stays low for good where a low one is closed and used again. The
		 * table doubles as it fills, whatever the order. */
		record.next_descriptor = task->files->fdt->max_fds / 2;
		if (record.next_descriptor < task->files->next_fd)
			record.next_descriptor = task->files->next_fd;
		record.host_thread = task->pid;
	}
	bpf_seq_write(context->meta->seq, &record, sizeof(record));
	return 0;
}

SEC("raw_tp/sched_process_fork")
int note_fork(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *parent = (void *)context->args[0], *child = (void *)context->args[1];
	__s32 parent_pid = BPF_CORE_READ(parent, tgid), child_pid = BPF_CORE_READ(child, tgid);
	__u64 started = BPF_CORE_READ(child, start_boottime);

	if (child_pid != parent_pid &&
	    is_descendant(parent_pid, BPF_CORE_READ(parent, group_leader, start_boottime)))
		bpf_map_update_elem(&descendants, &child_pid, &started, BPF_ANY);
	return 0;
}

SEC("raw_tp/sched_process_exit")
int note_exit(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	__s32 host_pid = BPF_CORE_READ(task, tgid);
	__u32 signal = BPF_CORE_READ(task, exit_code) & 0x7f;
	__u64 now;

	if (BPF_CORE_READ(task, signal, live.counter) != 0)
		return 0;
	if (follows_tree)
		bpf_map_delete_elem(&descendants, &host_pid);
	if (signal < 32 && VIOLENT_SIGNALS >> signal & 1) {
		now = bpf_ktime_get_boot_ns();
		bpf_map_update_elem(&killed, &host_pid, &now, BPF_ANY);
	}
	return 0;
}

/* The first argument is a thread's id on older kernels, and its task on newer ones. */
SEC("raw_tp/mark_victim")
int note_victim(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *task = (void *)context->args[0];
	__u64 now = bpf_ktime_get_boot_ns();
	__s32 id = (__s32)context->args[0];

	if (context->args[0] > PID_MAX_LIMIT)
		id = BPF_CORE_READ(task, tgid);
	bpf_map_update_elem(&victims, &id, &now, BPF_ANY);
	return 0;
}
