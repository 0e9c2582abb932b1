#include "tracer/record.h"

#include <string.h>

#define REFRESH_SECONDS 0.05	/* between readings of the mappings for unknown addresses */
#define LARGE_BLOCK (128 * KIB) /* from this size a block may have a mapping to itself */
#define POOL_FRAMES 10

/* What a stack key stands for. */
struct keyed_stack {
	uint32_t stack;
	uint8_t marks;
	bool marked;
};

static void define_key(struct program *program, const struct stack_event *event,
		       const uint64_t *addresses, size_t count, bool complete)
{
	location_t native[UNWIND_MAX_FRAMES], woven[UNWIND_MAX_FRAMES + SCRIPT_MAX_WORDS];
	struct keyed_stack *keyed = table_insert(&program->stack_by_key, event->key);

	if (!keyed) { /* start again: under a new generation BPF defines every stack anew */
		table_clear(&program->stack_by_key);
		program->slot->generation = probe_next_serial(program->session->probe);
		keyed = table_insert(&program->stack_by_key, event->key);
	}
	if (!keyed)
		return;
	for (size_t i = 0; i < count; i++)
		native[i] = image_locate(program->image, addresses[i]);
	count = runtime_weave(program->runtime, native, count, (const uint64_t *)event->script,
			      MIN(event->script_count, SCRIPT_MAX_WORDS), woven, COUNT(woven));
	*keyed = (struct keyed_stack){ stacks_intern(program->session->stacks, woven, count,
						     complete) };
}

static void record_stack(struct program *program, const void *data)
{
	const struct stack_event *event = data;

	define_key(program, event, (const uint64_t *)event->native,
		   MIN(event->native_count, UNWIND_MAX_FRAMES), event->head.flags & EVENT_COMPLETE);
}

static void record_snapshot(struct program *program, const void *data)
{
	const struct snapshot_event *event = data;
	size_t known = MIN(event->stack.native_count, UNWIND_MAX_FRAMES), added;
	uint64_t addresses[UNWIND_MAX_FRAMES];
	double began = session_clock();
	struct snapshot snapshot;
	struct unwound unwound;
	struct stack_event stack = event->stack;

	probe_read_snapshot(event, &snapshot);
	snapshot.guide = runtime_unwind_guide(program->runtime);
	image_unwind(program->image, &snapshot, &unwound);
	if (unwound.unmapped && began - program->refreshed_at >= REFRESH_SECONDS) {
		program_refresh(program);
		snapshot.guide = runtime_unwind_guide(program->runtime); /* it may be a new one */
		image_unwind(program->image, &snapshot, &unwound);
	}
	if (unwound.unmapped && unwound.count > 0) /* that address is not code */
		unwound.count--;
	probe_learn(program->session->probe, program->slot->generation, unwound.addresses,
		    unwound.rules, unwound.count);
	added = MIN(unwound.count, UNWIND_MAX_FRAMES - known);
	memcpy(addresses, event->stack.native, known * sizeof(*addresses));
	memcpy(addresses + known, unwound.addresses, added * sizeof(*addresses));
	stack.script_count = runtime_note_frames(program->runtime, &snapshot, &unwound, known,
						 (uint64_t *)stack.script, stack.script_count);
	define_key(program, &stack, addresses, known + added,
		   unwound.complete && added == unwound.count);
	program->snapshots++;
}

/* By name, since between bursts no probe says that a thread is inside its allocator. */
static uint8_t marks_of_mapper(const struct program *program, uint32_t stack)
{
	static const char *const allocators[] = { "jemalloc", "tcmalloc", "mimalloc", NULL };
	static const char *const allocating[] = { "malloc",   "calloc",	  "realloc",
						  "memalign", "morecore", "aligned_alloc",
						  "_Znw",     "_Zna",	  NULL };
	static const char *const system[] = { "libc.so", "libc-2", "ld-musl", "libpthread", NULL };
	location_t frames[POOL_FRAMES];
	size_t count = stacks_frames(program->session->stacks, stack, frames, COUNT(frames));
	uint8_t marks = count == 0 ? MARK_POOL : 0;
	bool in_system = true;

	for (size_t i = 0; i < count; i++) {
		struct module_symbol symbol = { .name = "" };
		uint64_t address;
		struct module *module =
			modules_resolve(program->session->modules, frames[i], &address);
		const char *name = module ? module_name(module) : "";

		if (module && module_symbol_at(module, address, &symbol) < 0)
			symbol.name = "";
		if (text_contains_any(name, allocators) ||
		    text_contains_any(symbol.name, allocating))
			return MARK_POOL;
		if (strstr(symbol.name, "pthread_create"))
			return MARK_THREAD_STACK;
		/* Where a C library's internals have no names, a mapping for itself is its
		 * allocator's. */
		if (in_system && i > 0 && !symbol.name[0] && text_contains_any(name, system))
			marks = MARK_POOL;
		if (in_system && !text_contains_any(name, system)) {
			if (runtime_owns(program->runtime, frames[i]))
				return MARK_POOL;
			in_system = false;
		}
	}
	return marks;
}

static struct allocation allocation_of(struct program *program, const struct block_event *event)
{
	struct table *keys = &program->stack_by_key;
	struct keyed_stack *keyed = table_find(keys, event->stack_key);
	bool in_allocator = event->head.flags & EVENT_IN_ALLOCATOR;
	struct allocation allocation = { .time = (double)event->time / SECOND,
					 .address = event->address,
					 .size = event->size,
					 .old_address = event->old_address,
					 .stack = keyed ? keyed->stack : STACK_UNKNOWN };

	if (in_allocator) {
		allocation.marks = MARK_POOL | MARK_IN_ALLOCATOR;
	} else if (event->head.type >= EVENT_MAP && event->head.type <= EVENT_BREAK) {
		if (keyed && !keyed->marked)
			*keyed = (struct keyed_stack){ keyed->stack,
						       marks_of_mapper(program, keyed->stack),
						       true };
		allocation.marks = keyed ? keyed->marks : MARK_POOL;
	}
	if (event->stack_key & STACK_KEY_ONCE && !in_allocator)
		table_remove(keys, event->stack_key);
	return allocation;
}

static void record_allocation(struct program *program, const void *data)
{
	struct allocation allocation = allocation_of(program, data);
	struct table *regions = &program->heap_regions;

	ledger_allocate(program->ledgers[SOURCE_MALLOC], &allocation);
	if (allocation.address != 0 && allocation.size < LARGE_BLOCK) {
		uint64_t *example = table_insert(regions, allocation.address / MIB + 1);

		if (example)
			*example = allocation.address;
		else
			table_clear(regions);
	}
}

static void record_free(struct program *program, const void *data)
{
	const struct free_event *event = data;
	/* glibc's header gives the size with its own 8 bytes, and flags in the low bits. */
	uint64_t size = event->header >= 32 ? (event->header & ~15ULL) - 8 : 0;

	ledger_release(program->ledgers[SOURCE_MALLOC], event->address, size);
}

static uint64_t whole_pages(uint64_t size)
{
	return (size + getpagesize() - 1) & -(uint64_t)getpagesize();
}

static void record_map(struct program *program, const void *data)
{
	const struct block_event *event = data;
	struct allocation allocation = allocation_of(program, event);

	allocation.size = whole_pages(event->size);
	if (event->head.flags & EVENT_THREAD_STACK)
		allocation.marks = MARK_THREAD_STACK;
	ranges_map(&program->ranges, &allocation, whole_pages(event->old_size));
	ledger_move(program->ledgers[SOURCE_FAULT], event->old_address,
		    MIN(event->old_size, event->size), event->address, getpagesize());
}

static void record_unmap(struct program *program, const void *data)
{
	const struct block_event *event = data;

	ranges_unmap(&program->ranges, event->address, whole_pages(event->size));
}

static void record_break(struct program *program, const void *data)
{
	struct allocation allocation = allocation_of(program, data);
	uint64_t now = whole_pages(allocation.address);
	uint64_t before = TAKE_AND_SET(program->program_break, now);

	if (before > now) {
		ranges_unmap(&program->ranges, now, before - now);
	} else if (before != 0 && before < now) {
		allocation.address = before;
		allocation.size = now - before;
		if (program->plan.allocators.count == 0) /* most likely one that has no names */
			allocation.marks |= MARK_POOL;
		ranges_map(&program->ranges, &allocation, 0);
	}
}

static void record_fault(struct program *program, const void *data)
{
	struct allocation allocation = allocation_of(program, data);

	allocation.size = getpagesize();
	allocation.address &= -allocation.size;
	if (allocation.address != 0)
		ledger_allocate(program->ledgers[SOURCE_FAULT], &allocation);
}

static void record_open(struct program *program, const void *data)
{
	struct allocation made = allocation_of(program, data);

	openings_add(&program->openings, (int)made.address - 1, made.stack, made.time);
	if (made.old_address != 0)
		openings_add(&program->openings, (int)made.old_address - 1, made.stack, made.time);
}

static void record_close(struct program *program, const void *data)
{
	openings_remove(&program->openings, (int)((const struct free_event *)data)->address - 1);
}

static void record_loader(struct program *program, const void *data)
{
	(void)data;
	program_refresh(program);
}

static void (*const recorders[EVENT_TYPES])(struct program *program, const void *data) = {
	[EVENT_ALLOCATE] = record_allocation,
	[EVENT_FREE] = record_free,
	[EVENT_MAP] = record_map,
	[EVENT_UNMAP] = record_unmap,
	[EVENT_REMAP] = record_map,
	[EVENT_BREAK] = record_break,
	[EVENT_FAULT] = record_fault,
	[EVENT_OPEN] = record_open,
	[EVENT_CLOSE] = record_close,
	[EVENT_STACK] = record_stack,
	[EVENT_SNAPSHOT] = record_snapshot,
	[EVENT_LOADER] = record_loader,
};

void record_event(struct program *program, const struct event_head *event)
{
	if (event->image == program->serial && event->type < EVENT_TYPES && recorders[event->type])
		recorders[event->type](program, event);
}
