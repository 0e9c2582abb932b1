/* Allocator calls. Allocators call each other, so only a thread's outermost call is recorded. */
#pragma once

#include "holds.h"
#include "thread_cache.h"
#include "walk.h"

#define LONGEST_CALL_TIME 1000000000ULL
#define LONGEST_UNCHECKED_CALL_TIME 20000000ULL
#define LARGEST_FRAME_WORDS 64

/* Where a call pushes nothing, the callee keeps its return address somewhere in its own frame. */
__noinline int frame_holds(__u64 top, __u64 sp, __u64 address)
{
	for (__u64 i = 1; i <= LARGEST_FRAME_WORDS && top - 8 * i >= sp; i++)
		if (CODE_ADDRESS(user_word(top - 8 * i)) == address)
			return true;
	return false;
}

static __always_inline bool returns_to(const struct call *call, __u64 sp, __u64 link, __u64 address)
{
	if (CALL_PUSHES)
		return user_word(call->sp) == address;
	return CODE_ADDRESS(link) == address || frame_holds(call->sp, sp, address);
}

/* What a return probe leaves in place of a return address, even another tracer's probe. */
static __always_inline __u64 return_trampoline(void)
{
	struct task_struct *task = (void *)bpf_get_current_task();

	return BPF_CORE_READ(task, mm, uprobes_state.xol_area, vaddr) ?: ~0ULL;
}

/* Whether code running at `sp`, with `link` in any link register, is inside `call`. A call that
 * threw never returned, and is told from a live one by its return address having left the stack, or
 * failing that by its age. */
static __always_inline bool is_inside(const struct call *call, const struct process *process,
				      __u64 sp, __u64 link, __u64 now)
{
	if (call->sp == 0 || call->burst != process->slot->burst || sp > call->sp)
		return false;
	if (call->has_return_probe) /* so it cannot throw */
		return now - call->time < LONGEST_CALL_TIME;
	return now - call->time < LONGEST_UNCHECKED_CALL_TIME &&
	       (returns_to(call, sp, link, call->return_address) ||
		returns_to(call, sp, link, return_trampoline()));
}

static __always_inline void finish(const struct process *process, struct call *call, __u64 block)
{
	struct block_event event = { head_of(process, EVENT_ALLOCATE, 0), .address = block };

	call->sp = 0;
	if (call->action == POINT_RESIZE)
		event.old_address = call->block;
	/* A failed call changes nothing, except that a resize to nothing frees. */
	if (event.address == 0 && (event.old_address == 0 || call->size != 0))
		return;
	call->result = event.address;
	event.time = call->time;
	event.size = call->size;
	event.stack_key = call->stack_key;
	send(process, &event, sizeof(event), BPF_RB_NO_WAKEUP);
}

/* Returns whether the call's return is awaited. */
static __always_inline bool enter(struct pt_regs *regs, const struct process *process,
				  struct call *call, const struct placed_point *placed,
				  const bool in_session)
{
	const struct point *point = &placed->point;
	__u64 now = bpf_ktime_get_ns(), block = 0, previous;
	struct position caller = { .sp = regs->sp + CALL_PUSHES, .fp = regs->FP };

	if (!call) {
		__u32 thread = process->thread;
		struct call empty = { 0 };

		bpf_map_update_elem(&calls, &thread, &empty, BPF_ANY);
		call = find_call(process);
		if (!call) {
			__sync_fetch_and_add(&process->slot->lost, 1);
			return false;
		}
	}
	/* At the same depth this is a tail call, or the next call after one that threw. Starting
	 * again suits both, unless a return probe has hidden the return address. */
	if (is_inside(call, process, regs->sp, CALL_PUSHES ? 0 : return_address(regs), now) &&
	    (regs->sp != call->sp || call->has_return_probe ||
	     return_address(regs) == return_trampoline()))
		return false;
	call->sp = regs->sp;
	if (!CALL_PUSHES || !placed->return_probe)
		call->return_address = return_address(regs);
	if (!CALL_PUSHES)
		caller.pc = call->return_address - 1;
	previous = call->burst == process->slot->burst ? call->result : 0;
	call->result = 0;
	call->has_return_probe = placed->return_probe;
	call->time = now;
	call->burst = process->slot->burst;
	call->action = point->action;
	call->size = argument(regs, point->size);
	if (point->count != POINT_NO_ARGUMENT) {
		__u64 count = argument(regs, point->count);
		__u64 product = call->size * count;

		/* A product that overflows must not pass for a resize to nothing. */
		call->size = product == 0 && call->size != 0 && count != 0 ? ~0ULL : product;
	}
	call->block = argument(regs, point->block);
	call->stack_key = take_stack(process, &caller, CALL_PUSHES, regs, now,
				     &process->slot->heap_walk_time);
	if (in_session && placed->has_thread_cache)
		block = cache_foretell(&call->cache, mix(regs->PC, process->slot->image),
				       call->size);
	/* While one set of probes replaces another, both see this call. */
	if (previous && previous == call->cache.foretold &&
	    call->cache.right == CACHE_RIGHT_TO_TRUST) {
		call->sp = 0;
		call->result = previous;
		return false;
	}
	if (block)
		finish(process, call, block);
	return !block;
}

static __always_inline void leave(const struct pt_regs *regs, const struct process *process,
				  struct call *call, __u64 entry_sp, __u8 result_in)
{
	__u64 block, wrong;

	if (!call || call->sp != entry_sp || call->burst != process->slot->burst)
		return;
	block = argument(regs, result_in == POINT_NO_ARGUMENT ? POINT_RESULT_REGISTER : result_in);
	if (call->action == POINT_ALLOCATE_INTO)
		block = (__u32)block == 0 ? user_word(call->block) : 0;
	wrong = cache_check(&call->cache, block);
	if (wrong)
		__sync_fetch_and_add(&process->slot->lost, wrong);
	finish(process, call, block);
}

static __always_inline void release(const struct pt_regs *regs, const struct process *process,
				    struct call *call, const struct point *point)
{
	struct free_event event = { head_of(process, EVENT_FREE, 0), argument(regs, point->block) };

	if (event.address == 0)
		return;
	/* A resize that frees its old block reports both blocks when it returns. */
	if (call && call->sp != 0 && call->block == event.address && call->action == POINT_RESIZE &&
	    call->burst == process->slot->burst)
		return;
	if (process->slot->reads_headers && call && call->result == event.address &&
	    call->burst == process->slot->burst)
		event.header =
			call->size < 24 ? 32 : call->size + 23; /* near enough, and no read */
	else if (process->slot->reads_headers)
		event.header = user_word(event.address - 8);
	if (call && call->result == event.address)
		call->result = 0;
	send(process, &event, sizeof(event), BPF_RB_NO_WAKEUP);
}

/* NULL where a return probe fires: that is at the caller's address. */
static __always_inline const struct placed_point *find_point(const struct process *process,
							     struct call *call, __u64 address)
{
	struct address_key key = { address, process->slot->image };
	__u64 plan = key.owner << 32 | *(volatile __u32 *)&points_version;
	const struct placed_point *placed;

#pragma unroll
	for (int i = 0; i < RECENT_POINTS; i++)
		if (call && call->recent[i].address == address && call->recent[i].plan == plan)
			return i == RECENT_RETURN ? 0 : &call->recent[i].placed;
	placed = bpf_map_lookup_elem(&points, &key);
	if (!call)
		return placed;
	if (!placed)
		call->recent[RECENT_RETURN] = (struct recent_point){ address, plan };
	else if (placed->point.action == POINT_FREE)
		call->recent[RECENT_FREE] = (struct recent_point){ address, plan, *placed };
	else
		call->recent[RECENT_ENTRY] = (struct recent_point){ address, plan, *placed };
	return placed;
}

/* Returns whether this hit needs its return probe, which only a session can do without. */
static __always_inline bool handle_uprobe(struct pt_regs *regs, const bool in_session)
{
	const struct placed_point *placed;
	struct process process;
	struct call *call;

	if (!find_process(&process))
		return false;
	__sync_fetch_and_add(&process.slot->hits, 1);
	call = find_call(&process);
	placed = find_point(&process, call, regs->PC);
	if (placed && placed->stepped)
		__sync_fetch_and_add(&process.slot->stepped_hits, 1);
	if (placed && placed->point.action == POINT_EXIT) { /* in or out of a burst */
		announce_exit(&process);
		return false;
	}
	if (process.slot->burst == 0) {
		process.slot->last_stray_hit = bpf_ktime_get_ns();
		if (process.slot->first_stray_hit == 0)
			process.slot->first_stray_hit = process.slot->last_stray_hit;
		return false;
	}
	if (placed && call) /* a signal handler's call may change the cache under one in progress */
		call->cache.foretold = 0;
	if (!placed)
		leave(regs, &process, call, regs->sp - CALL_PUSHES, POINT_NO_ARGUMENT);
	else if (placed->point.action == POINT_FREE)
		release(regs, &process, call, &placed->point);
	else if (placed->point.action == POINT_RETURN)
		leave(regs, &process, call, regs->sp, placed->point.block);
	else if (placed->point.action == POINT_LOADER)
		announce(&process, EVENT_LOADER);
	else
		return enter(regs, &process, call, placed, in_session) && placed->return_probe;
	return false;
}
