#include "tracer/exit_scan.h"

#include "heap/malloc/scan.h"
#include "tracer/holds.h"
#include "tracer/probe/holding.h"

static const char *const pooling[] = { "jemalloc", "tcmalloc", "mimalloc", NULL };

struct remains {
	struct owner_block *blocks;
	struct sampled *samples; /* one for each block */
	size_t count;
	struct standstill still;
};

static void remains_clear(struct remains *remains)
{
	free(remains->blocks);
	free(remains->samples);
	free(remains->still.registers);
	free(remains->still.pools);
}

/* Whether it is an allocator's library at work for itself, as when it is loaded. */
static bool is_allocators_own(const struct session *session, uint32_t stack)
{
	static const char *const system[] = { "libc.so", "libc-2", "ld-", NULL };
	location_t frames[LONGEST_STACK];
	size_t count = stacks_frames(session->stacks, stack, frames, COUNT(frames));
	bool met = false;

	for (size_t i = 0; i < count; i++) {
		uint64_t address;
		const struct module *module =
			modules_resolve(session->modules, frames[i], &address);
		const char *name = module ? module_name(module) : "";

		if (text_contains_any(name, pooling))
			met = true;
		else if (!text_contains_any(name, system))
			return false;
	}
	return met;
}

/* A block from before the last gap in the record may have been freed unseen. Nothing points to it
 * then, and an allocator's cache makes it look in use. */
static int list_sure_blocks(const struct ledger *ledger, struct remains *remains)
{
	struct outstanding block;
	int result = 0;

	for (size_t cursor = 0; result == 0 && ledger_next(ledger, &cursor, &block);)
		if (block.latest)
			result = ARRAY_PUSH(remains->blocks, remains->count,
					    { block.address, block.size, block.stack, block.age });
	if (result < 0 || remains->count == 0)
		return result;
	qsort(remains->blocks, remains->count, sizeof(*remains->blocks), compare_starts);
	remains->samples = calloc(remains->count, sizeof(*remains->samples));
	for (size_t i = 0; remains->samples && i < remains->count; i++)
		remains->samples[i].address = remains->blocks[i].address;
	return remains->samples ? 0 : -ENOMEM;
}

/* These allocators keep no headers to tell their free memory by, and their caches still point to
 * blocks that they have given out. */
static int list_pools(const struct program *program, struct standstill *still)
{
	const struct ledger *ledger = program->ledgers[SOURCE_MMAP];
	const struct texts *names = &program->plan.allocators;
	AUTO(free) struct site_evidence *sites = NULL;
	struct outstanding range;
	size_t count = 0;
	int result;

	if (names->count != 1 || !text_contains_any(names->items[0], pooling))
		return 0;
	result = ledger_assess(ledger, &(struct assess_rules){ SOURCE_MMAP, TRACE_MIN_SPAN, 1 },
			       &sites, &count);
	for (size_t cursor = 0; result == 0 && ledger_next(ledger, &cursor, &range);) {
		bool is_pool = is_allocators_own(program->session, range.stack);

		for (size_t i = 0; i < count; i++)
			is_pool |=
				sites[i].stack == range.stack && sites[i].marks & MARK_IN_ALLOCATOR;
		if (is_pool && range.latest)
			result = ARRAY_PUSH(still->pools, still->pool_count,
					    { range.address, range.address + range.size });
	}
	if (still->pool_count > 0)
		qsort(still->pools, still->pool_count, sizeof(*still->pools), compare_starts);
	return result;
}

static int count_lost(struct program *program, const struct remains *remains)
{
	for (size_t i = 0; i < remains->count; i++) {
		const struct owner_block *block = &remains->blocks[i];
		enum root_kind root = remains->samples[i].root.kind;
		/* Only glibc's memory is known well enough to tell its free parts from the rest. */
		bool unsure = root == ROOT_UNKNOWN_MEMORY && program->plan.layout != HEAP_GLIBC &&
			      remains->still.pool_count == 0;
		struct amount *lost;

		if ((root != ROOT_NONE && !unsure) ||
		    is_allocators_own(program->session, (uint32_t)block->site))
			continue;
		program->noted.exit.unsure += unsure;
		if (unsure)
			continue;
		lost = table_insert(&program->lost, block->site);
		if (!lost)
			return -ENOMEM;
		lost->bytes += (double)block->size;
		lost->count++;
	}
	return 0;
}

/* Returns as scan_run(). */
static int scan(struct bursts *bursts, const struct target *target, struct remains *remains)
{
	const struct program *program = target->program;
	struct standstill *still = &remains->still;
	AUTO(image_free) struct image *image = NULL;
	CLEARED(reader) struct reader reader = { 0 };
	int result = list_sure_blocks(program->ledgers[SOURCE_MALLOC], remains);

	if (result < 0 || remains->count == 0)
		return result;
	result = probe_read_registers(program->session->probe, target->slot_index,
				      &still->registers, &still->register_count);
	if (result == 0 && program->noted.exit.whole)
		result = list_pools(program, still);
	result = result ?: image_new(program->session->modules, program->pid, &image);
	result = result
			 ?: reader_init(program->pid, &(struct pacing){ bursts_keep_up, bursts },
					&reader);
	return result
		       ?: scan_run(&(struct scan){ &(struct scan_target){ image, program->pid,
									  &reader },
						   remains->blocks, remains->count,
						   .still = *still },
				   remains->samples, remains->count);
}

int exit_scan(struct bursts *bursts, struct target *target)
{
	struct program *program = target->program;
	struct exit_sight *sight = &program->noted.exit;
	CLEARED(remains) struct remains remains = { 0 };
	bool on;
	int result;

	bursts_keep_up(bursts);
	on = target->slot->exit_burst != 0 && target->slot->exit_burst == target->burst;
	if (process_read(program->pid, &target->counters) == 0)
		trace_evidence_sample(&program->noted, MEASURE_SIZE,
				      survey_noise_bytes(&target->counters),
				      (struct sample){ session_clock() + program->session->to_wall,
						       (double)process_size(&target->counters) });
	sight->copies = target->copies.count;
	sight->strays = target->founder && probe_saw_escape(program->session->probe);
	sight->whole = on && ledger_coverage(program->ledgers[SOURCE_MALLOC]).unbroken &&
		       program->plan.blind_spots.count == 0 &&
		       program->noted.blind_spots.count == 0;
	result = on ? scan(bursts, target, &remains) : SCAN_COMPLETE;
	if (result == SCAN_COMPLETE && !holds_is_stopped(program->pid)) /* another continued it */
		result = SCAN_CUT_SHORT;
	if (result < 0)
		return REMARK(&program->noted.blind_spots, "scan_failed", result);
	if (result != SCAN_COMPLETE)
		return REMARK(&program->noted.blind_spots,
			      result == SCAN_MET_SWAP ? "scan_met_swap" : "scan_cut_short");
	sight->scanned = true;
	return count_lost(program, &remains);
}
