/* Stops a command that leakd launched, or a descendant of it, until leakd has looked at it: before
 * its own code runs, and as it exits. Nothing else is ever held, and nothing is held unless leakd's
 * death would continue it. The kernel sees to that for leakd's own child, and for the process
 * groups on a leash: see tracer/holds.h. */
#pragma once

#include "leashes.h"
#include "state.h"

#define SIGCHLD 17
#define SIGCONT 18
#define SIGSTOP 19
#define SIG_IGN 1
#define SA_NOCLDSTOP 1
#define MOST_GENERATIONS 24

bool holding;
__u64 launcher; /* leakd's task, from its command's first exec */
__u32 escaped;	/* a descendant ran a program, and could not be held */
__u32 leashed[LEASHES];
bool follows_forks[PROCESS_SLOTS];
__u64 exiting_threads[PROCESS_SLOTS]; /* the head of the kernel's list of them */
__u64 thread_cursor, thread_registers[SAVED_REGISTERS];

/* The command's descendants, orphans too, by what their threads share; and whether each is to be
 * held as it first runs. Every fork on the host renews or removes its key, so none is stale. */
struct {
	MAP(LRU_HASH, __u64, bool, 4096);
} descendants SEC(".maps");

static __always_inline bool *find_descendant(struct task_struct *task)
{
	__u64 key = (__u64)BPF_CORE_READ(task, signal);

	return bpf_map_lookup_elem(&descendants, &key);
}

static __always_inline bool descends_from_launcher(struct task_struct *task)
{
	for (int i = 0; holding && launcher && i < MOST_GENERATIONS; i++) {
		task = BPF_CORE_READ(task, real_parent, group_leader);
		if (task == (void *)launcher)
			return true;
	}
	return false;
}

/* Global, so that the verifier follows its loop once. */
__noinline int hold(void)
{
	struct task_struct *task = (void *)bpf_get_current_task(), *leakd = (void *)launcher;
	struct pid *group = BPF_CORE_READ(task, signal, pids[PIDTYPE_PGID]);
	struct pid *session = BPF_CORE_READ(task, signal, pids[PIDTYPE_SID]);
	__u32 level = BPF_CORE_READ(leakd, thread_pid, level), number;
	struct upid *seen = (void *)group + bpf_core_field_offset(group->numbers) +
			    level * bpf_core_type_size(struct upid);
	bool on_leash = BPF_CORE_READ(task, real_parent) == leakd &&
			BPF_CORE_READ(task, pdeath_signal) == SIGCONT;

	if (!holding || !leakd)
		return false;
	/* In another session leakd is no tie for a group, so a stop there could bring it SIGHUP.
	 * The session leader's own group has no tie to lose. */
	if (session != group && session != BPF_CORE_READ(leakd, signal, pids[PIDTYPE_SID]))
		return false;
	number = BPF_CORE_READ(group, level) >= level ? BPF_CORE_READ(seen, nr) : 0;
	for (int i = 0; !on_leash && number != 0 && i < LEASHES; i++)
		on_leash = leashed[i] == number;
	return on_leash && bpf_send_signal(SIGSTOP) == 0;
}

static __always_inline void announce(const struct process *process, __u8 type)
{
	struct free_event event = { head_of(process, type, 0) };
	bool held = false;

	if (process->slot->holds > 0) {
		process->slot->holds--;
		held = process->slot->launched && hold();
	}
	/* Together, since leakd may be looking, and takes an exec without a stop as not held. */
	if (type == EVENT_EXEC)
		process->slot->execs++;
	if (held)
		process->slot->stops++;
	else if (type == EVENT_EXEC && holding && process->slot->launched)
		escaped = true;
	send(process, &event, sizeof(event), BPF_RB_FORCE_WAKEUP);
}

/* A process that has no slot to count its stop in is held only if that is told. */
static __always_inline void hold_arrival(void)
{
	struct free_event *event;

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

static __always_inline void announce_arrival(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	if (holding && (find_descendant(task) || descends_from_launcher(task)))
		hold_arrival();
}

/* A child's stop raises SIGCHLD. A parent that takes that for its end may wait for it for ever. */
static __always_inline bool hears_of_stops(struct task_struct *parent)
{
	struct sighand_struct *handlers = BPF_CORE_READ(parent, sighand);
	struct k_sigaction *action = (void *)handlers + bpf_core_field_offset(handlers->action) +
				     (SIGCHLD - 1) * bpf_core_type_size(struct k_sigaction);

	return !(BPF_CORE_READ(action, sa.sa_flags) & SA_NOCLDSTOP) &&
	       ((__u64)BPF_CORE_READ(action, sa.sa_handler) > SIG_IGN ||
		BPF_CORE_READ(parent, blocked.sig[0]) & 1 << (SIGCHLD - 1));
}

/* `process` is the parent's, or NULL if it has none. */
static __always_inline void note_birth(const struct process *process, struct task_struct *parent,
				       struct task_struct *child)
{
	__u64 key;
	bool to_hold;

	if (!holding)
		return;
	key = (__u64)BPF_CORE_READ(child, signal);
	if (key == (__u64)BPF_CORE_READ(parent, signal)) /* a thread */
		return;
	if (!(process && process->slot->launched) && !find_descendant(parent)) {
		bpf_map_delete_elem(&descendants, &key);
		return;
	}
	to_hold = process && follows_forks[process->index % PROCESS_SLOTS] &&
		  BPF_CORE_READ(child, mm) != BPF_CORE_READ(parent, mm) && !hears_of_stops(parent);
	bpf_map_update_elem(&descendants, &key, &to_hold, BPF_ANY);
}

/* Only a task itself can be signalled from here, and a forked child's first act is to fault. */
SEC("perf_event")
int hold_newborn(struct bpf_perf_event_data *context)
{
	bool *to_hold = find_descendant((void *)bpf_get_current_task());

	if (to_hold && *to_hold) {
		*to_hold = false;
		hold_arrival();
	}
	return 0;
}

/* leakd runs this for each thread of a stopped process. They are where its own are on its stack. */
SEC("raw_tp")
int read_next_thread(struct bpf_raw_tracepoint_args *context)
{
	struct task_struct *leakd = (void *)bpf_get_current_task(), *thread;
	struct list_head *last = (void *)thread_cursor;
	volatile __u64 *place = &thread_cursor;
	__u64 offset;

	*place = (__u64)user_registers(); /* which makes a number of it, to the verifier */
	offset = *place - (__u64)BPF_CORE_READ(leakd, stack);
	thread_cursor = (__u64)BPF_CORE_READ(last, next);
	thread = (void *)thread_cursor - bpf_core_field_offset(leakd->thread_node);
	bpf_probe_read_kernel(thread_registers, sizeof(thread_registers),
			      BPF_CORE_READ(thread, stack) + offset);
	return 0;
}

static __always_inline void announce_exit(const struct process *process)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	struct signal_struct *shared = BPF_CORE_READ(task, signal);
	struct process_slot *slot = process->slot;

	if (slot->exiting)
		return;
	exiting_threads[process->index % PROCESS_SLOTS] =
		(__u64)shared + bpf_core_field_offset(shared->thread_head);
	slot->exit_burst = slot->burst;
	slot->exiting = true;
	slot->holds = 1;
	announce(process, EVENT_EXIT);
}
