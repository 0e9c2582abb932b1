/* Takes a user stack by learned rules. At an address with no rule it sends a copy of the stack,
 * from which user space finishes this walk and learns the rules for the next.
 *
 * The steps are global functions so that the verifier checks each once. On 5.10 those take only
 * numbers, so they pass the index of a per-CPU scratch record. */
#pragma once

#include "state.h"

#include "chain.h"

#define WALKS_PER_CPU 4 /* a walk can be preempted by another */
#define STEPS_PER_CALL 4
#define PAGE_BYTES 4096
#define WINDOW_WORDS 64
#define CACHED_RULES 256
#define CACHED_KEYS 64
#define SHORT_WALK_FRAMES 12
#define SHORT_WALKS_PER_TIMING 8 /* reading the clock would add a fifth to their cost */
#define RESUME_BEYOND_BYTES 16384

enum walk_status { WALK_GOING, WALK_COMPLETE, WALK_CUT, WALK_MISSED };

struct position {
	__u64 pc, sp, fp, lr;
	__u64 fp_slot; /* where fp is stored, if it has not been read yet: most walks never need it
			*/
};

struct walk {
	__u64 users;
	struct position first, at;
	const void *registers;
	__u64 hash, generation;
	struct note_offsets notes;
	__u64 window_start, window_bytes, window[WINDOW_WORDS];
	/* In front of the hash maps, whose lookups would be half of a walk's cost. */
	struct cached_rule {
		struct address_key key;
		struct unwind_rule rule;
	} cached_rules[CACHED_RULES];
	__u64 cached_keys[CACHED_KEYS];
	struct stack_event event;
};

struct {
	MAP(PERCPU_ARRAY, __u32, struct walk, WALKS_PER_CPU);
} walks SEC(".maps");

static __always_inline __u64 frame_pointer(struct position *at)
{
	if (at->fp_slot) {
		at->fp = user_word(at->fp_slot);
		at->fp_slot = 0;
	}
	return at->fp;
}

static __always_inline int leave_signal_frame(struct position *at, const struct unwind_rule *rule)
{
	at->pc = user_word(at->sp + rule->return_offset);
	at->fp_slot = at->sp + rule->fp_offset;
#ifdef LR
	at->lr = user_word(at->fp_slot + 8);
#endif
	at->sp = user_word(at->sp + rule->cfa_offset);
	return at->pc ? WALK_GOING : WALK_CUT;
}

/* A read costs far more than its bytes, so it takes in several frames, up to the page's end. */
static __always_inline int read_stack(struct walk *walk, __u64 address, __u64 *word)
{
	if (address % 8 != 0)
		return -1;
	if (address - walk->window_start >= walk->window_bytes) {
		__u64 bytes = PAGE_BYTES - address % PAGE_BYTES;

		asm volatile("" : "+r"(bytes));
		if (bytes > sizeof(walk->window))
			bytes = sizeof(walk->window);
		walk->window_bytes = 0;
		if (bpf_probe_read_user(walk->window, bytes, (void *)address) < 0)
			return -1;
		walk->window_start = address;
		walk->window_bytes = bytes;
	}
	*word = walk->window[(address - walk->window_start) / 8 % WINDOW_WORDS];
	return 0;
}

static __always_inline const struct unwind_rule *find_rule(struct walk *walk,
							   const struct address_key *key)
{
	struct cached_rule *cached =
		&walk->cached_rules[(key->address ^ key->address >> 8) % CACHED_RULES];
	const struct unwind_rule *rule;

	if (cached->key.address == key->address && cached->key.owner == key->owner)
		return &cached->rule;
	rule = bpf_map_lookup_elem(&rules, key);
	if (!rule)
		return 0;
	*cached = (struct cached_rule){ *key, *rule };
	return &cached->rule;
}

static __always_inline int leave_frame(struct walk *walk, const struct unwind_rule *rule)
{
	struct position *at = &walk->at;
	__u64 cfa = (rule->kind == UNWIND_FROM_FP ? frame_pointer(at) : at->sp) + rule->cfa_offset;
	__u64 caller = at->lr;

	if (rule->return_offset == 0 && caller == 0)
		return WALK_CUT;
	if (rule->return_offset != 0 && read_stack(walk, cfa + rule->return_offset, &caller) < 0)
		return WALK_CUT;
	if (caller == 0)
		return WALK_COMPLETE;
	if (rule->fp_offset != 0)
		at->fp_slot = cfa + rule->fp_offset;
	at->pc = CODE_ADDRESS(caller) - 1;
	at->sp = reads_scripts && rule->sp_offset ? user_word(cfa + rule->sp_offset) : cfa;
	at->lr = 0;
	return WALK_GOING;
}

/* As noted_frames_add() does for a snapshot. */
__noinline int note_frame(__u32 index, __u32 note)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	__u64 count, function = 0, place;

	if (!reads_scripts || !walk)
		return 0;
	count = walk->event.script_count;
	asm volatile("" : "+r"(count));
	if (count > SCRIPT_MAX_WORDS - SCRIPT_FRAME_WORDS)
		return 0;
	place = walk->at.pc;
	if (note >= NOTE_FUNCTION)
		read_stack(walk, frame_pointer(&walk->at) + walk->notes.function, &function);
	if (note == NOTE_PLACE)
		read_stack(walk, walk->at.fp + walk->notes.place, &place);
	if (function && walk->notes.follow)
		function = user_word(function + walk->notes.follow);
	function = noted_function(function, note, walk->event.native_count - 1);
	walk->event.script[count] = function;
	walk->event.script[count + 1] = place;
	walk->event.script_count = count + SCRIPT_FRAME_WORDS;
	walk->hash = mix(mix(walk->hash, function), place);
	return 0;
}

static __always_inline int step(struct walk *walk, __u32 index)
{
	struct address_key key = { walk->at.pc, walk->generation };
	const struct unwind_rule *rule = find_rule(walk, &key);
	__u64 count = walk->event.native_count;

	asm volatile("" : "+r"(count));
	if (count >= UNWIND_MAX_FRAMES)
		return WALK_CUT;
	walk->event.native[count] = key.address;
	walk->event.native_count = count + 1;
	walk->hash = mix(walk->hash, key.address);
	if (!rule || rule->kind == UNWIND_COMPLEX)
		return WALK_MISSED;
	if (reads_scripts && rule->note)
		note_frame(index, rule->note);
	if (rule->kind <= UNWIND_FROM_FP)
		return leave_frame(walk, rule);
	if (rule->kind == UNWIND_SIGNAL)
		return leave_signal_frame(&walk->at, rule);
	return rule->kind == UNWIND_OUTERMOST ? WALK_COMPLETE : WALK_CUT;
}

__noinline int walk_steps(__u32 index)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	int status = walk ? WALK_GOING : WALK_CUT;

	for (int i = 0; i < STEPS_PER_CALL && status == WALK_GOING; i++)
		status = step(walk, index);
	return status;
}

__noinline int walk_script(__u32 index, __u32 slot_index)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	struct process_slot *slot = bpf_map_lookup_elem(&slots, &slot_index);

	if (!reads_scripts || !walk || !slot)
		return 0;
	if (slot->script.chain.function)
		walk->event.script_count =
			chain_walk(&slot->script, walk->first.sp, walk->event.script);
	else
		walk->event.script_count = script_walk(&slot->script, walk->event.script);
	return 0;
}

__noinline int hash_script(__u32 index)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);

	for (__u32 i = 0;
	     reads_scripts && walk && i < SCRIPT_MAX_WORDS && i < walk->event.script_count; i++)
		walk->hash = mix(walk->hash, walk->event.script[i]);
	return 0;
}

/* How many pages, from the one that holds sp, reach the last readable one. A stack may have pages
 * in it that were never touched, so the first failure is not its end. */
__noinline int stack_pages(__u64 sp)
{
	__u8 byte;

	for (int pages = SNAPSHOT_MAX_BYTES / PAGE_BYTES; pages > 1; pages--)
		if (bpf_probe_read_user(&byte, 1, (void *)(sp + (pages - 1) * PAGE_BYTES)) == 0)
			return pages;
	return 1;
}

static __always_inline int send_pages(struct walk *walk, const struct position *from,
				      const int pages)
{
	struct snapshot_event *event =
		bpf_ringbuf_reserve(&events, sizeof(*event) + pages * PAGE_BYTES, 0);
	__u64 start = from->sp & ~(PAGE_BYTES - 1ULL);

	if (!event)
		return -1;
	bpf_probe_read_kernel(&event->stack, sizeof(event->stack), &walk->event);
	bpf_probe_read_kernel(event->registers, sizeof(event->registers), walk->registers);
	event->pc = from->pc;
	event->sp = from->sp;
	event->fp = from->fp;
	event->start = start;
	event->size = pages * PAGE_BYTES;
	/* Page by page: one read that runs into a missing page fails whole. */
	for (int i = 0; i < pages; i++)
		bpf_probe_read_user((__u8 *)(event + 1) + i * PAGE_BYTES, PAGE_BYTES,
				    (void *)(start + i * PAGE_BYTES));
	bpf_ringbuf_submit(event, BPF_RB_FORCE_WAKEUP);
	return 0;
}

/* Snapshots get an eighth of the ring. Those unlike any sent before get half of it, so that a
 * flood from one hot path does not crowd out a rare one. */
static __always_inline bool may_send_snapshot(const struct walk *walk)
{
	__u64 waiting = bpf_ringbuf_query(&events, BPF_RB_AVAIL_DATA);
	__u64 likeness = mix(walk->hash, walk->at.sp) | STACK_KEY_ONCE;
	__u8 seen = 1;
	bool novel = bpf_map_update_elem(&known_stacks, &likeness, &seen, BPF_NOEXIST) == 0;

	return waiting < (novel ? ring_bytes / 2 : ring_bytes / 8);
}

__noinline int send_snapshot(__u32 index)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	const struct position *from;
	__u32 count;
	int result;

	if (!walk || !may_send_snapshot(walk))
		return -1;
	count = walk->event.native_count;
	walk->event.head.type = EVENT_SNAPSHOT;
	walk->event.key = mix(bpf_ktime_get_ns(), bpf_get_current_pid_tgid()) | STACK_KEY_ONCE;
	/* From the top, all registers are known. From the miss, a stack of any size can be learned.
	 */
	if (walk->at.sp - walk->first.sp > RESUME_BEYOND_BYTES) {
		frame_pointer(&walk->at);
		from = &walk->at;
		walk->event.head.flags = EVENT_RESUMED;
		walk->event.native_count = count - 1;
	} else {
		from = &walk->first;
		walk->event.native_count = 0;
	}
	result = stack_pages(from->sp) <= 5
			 ? send_pages(walk, from, 5)
			 : send_pages(walk, from, SNAPSHOT_MAX_BYTES / PAGE_BYTES);
	walk->event.native_count = count;
	return result;
}

static __always_inline void define_stack(struct walk *walk, bool complete)
{
	__u64 key = (mix(walk->hash, complete) | 2) & ~STACK_KEY_ONCE;
	__u64 size = __builtin_offsetof(struct stack_event, native) + 8 * walk->event.native_count;
	__u64 *cached = &walk->cached_keys[key / 4 % CACHED_KEYS];
	__u8 seen = 1;

	walk->event.key = key;
	if (*cached == key || bpf_map_lookup_elem(&known_stacks, &key)) {
		*cached = key;
		return;
	}
	walk->event.head.type = EVENT_STACK;
	walk->event.head.flags = complete ? EVENT_COMPLETE : 0;
	if (walk->event.script_count > 0)
		size = sizeof(walk->event);
	asm volatile("" : "+r"(size));
	if (size <= sizeof(walk->event) &&
	    bpf_ringbuf_output(&events, &walk->event, size, BPF_RB_NO_WAKEUP) == 0)
		bpf_map_update_elem(&known_stacks, &key, &seen, BPF_ANY);
}

__noinline int walk_native(__u32 index)
{
	int status = WALK_GOING;

	for (int i = 0; i <= UNWIND_MAX_FRAMES / STEPS_PER_CALL && status == WALK_GOING; i++)
		status = walk_steps(index);
	return status;
}

/* Leaves the stack's key in the walk's event. */
__noinline int walk_stack(__u32 index, __u32 slot_index, __u32 has_script)
{
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	int status = walk_native(index);

	if (has_script) {
		walk_script(index, slot_index);
		hash_script(index);
	}
	if (walk && (status != WALK_MISSED || send_snapshot(index) != 0))
		define_stack(walk, status == WALK_COMPLETE);
	return 0;
}

/* Returns the index of a scratch record that is now the caller's, or WALKS_PER_CPU. */
__noinline int claim_walk(void)
{
	for (__u32 i = 0; i < WALKS_PER_CPU; i++) {
		__u32 index = i;
		struct walk *walk = bpf_map_lookup_elem(&walks, &index);

		if (!walk)
			break;
		__sync_fetch_and_add(&walk->users, 1);
		if (*(volatile __u64 *)&walk->users == 1)
			return i;
		__sync_fetch_and_add(&walk->users, -1);
	}
	return WALKS_PER_CPU;
}

/* Returns the stack's key, or 0. Adds the time since `began` to `walk_time`, for the budget.
 * With `just_called`, the place to start from is the return address below `from->sp`. */
static __always_inline __u64 take_stack(const struct process *process, const struct position *from,
					bool just_called, const void *registers, __u64 began,
					__u64 *walk_time)
{
	__u32 index = claim_walk();
	struct walk *walk = bpf_map_lookup_elem(&walks, &index);
	__u64 key, caller;

	if (!walk)
		return 0;
	walk->first = *from;
	walk->window_bytes = 0;
	if (just_called && read_stack(walk, from->sp - 8, &caller) == 0)
		walk->first.pc = caller - 1;
	walk->at = walk->first;
	walk->registers = registers;
	walk->generation = process->slot->generation;
	walk->hash = mix(0, walk->generation);
	if (reads_scripts)
		walk->notes = process->slot->script.notes;
	walk->event.head = head_of(process, EVENT_STACK, 0);
	walk->event.native_count = walk->event.script_count = 0;
	walk_stack(index, process->index, process->slot->script.runtime_address != 0);
	key = walk->event.key;
	if (walk->event.native_count > SHORT_WALK_FRAMES || key & STACK_KEY_ONCE)
		add_time_since(began, 1, walk_time);
	else if ((mix(0, began) >> 40) % SHORT_WALKS_PER_TIMING == 0)
		add_time_since(began, SHORT_WALKS_PER_TIMING, walk_time);
	__sync_fetch_and_add(&walk->users, -1);
	return key;
}
