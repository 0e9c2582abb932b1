#include "tracer/exit_scan.h"

#include "heap/malloc/lost.h"

struct blocks {
	struct owner_block *items;
	size_t count;
};

static void blocks_clear(struct blocks *blocks)
{
	free(blocks->items);
}

/* A block from before the last gap in the record may have been freed unseen. Nothing points to it
 * then, and an allocator's cache makes it look in use. */
static int list_sure_blocks(const struct ledger *ledger, struct blocks *blocks)
{
	struct outstanding block;
	int result = 0;

	for (size_t cursor = 0; result == 0 && ledger_next(ledger, &cursor, &block);)
		if (block.latest)
			result = ARRAY_PUSH(blocks->items, blocks->count,
					    { block.address, block.size, block.stack, block.age });
	return result;
}

static int count_lost(struct program *program, const struct blocks *blocks,
		      const struct sampled *roots)
{
	for (size_t i = 0; i < blocks->count; i++) {
		struct amount *lost;

		/* Only glibc's memory is known well enough to tell its free parts from the rest. */
		program->noted.exit.unsure += roots[i].root.kind == ROOT_UNROOTED_BLOCK ||
					      (roots[i].root.kind == ROOT_UNKNOWN_MEMORY &&
					       program->plan.layout != HEAP_GLIBC);
		if (roots[i].root.kind != ROOT_NONE)
			continue;
		lost = table_insert(&program->lost, blocks->items[i].site);
		if (!lost)
			return -ENOMEM;
		lost->bytes += (double)blocks->items[i].size;
		lost->count++;
	}
	return 0;
}

int exit_scan(struct bursts *bursts, struct target *target)
{
	struct program *program = target->program;
	const struct ledger *ledger = program->ledgers[SOURCE_MALLOC];
	struct exit_sight *sight = &program->noted.exit;
	struct registers registers = { .count = SAVED_REGISTERS };
	AUTO(image_free) struct image *image = NULL;
	CLEARED(reader) struct reader reader = { 0 };
	CLEARED(blocks) struct blocks blocks = { 0 };
	AUTO(free) struct sampled *roots = NULL;
	bool on = target->slot->exit_burst != 0 && target->slot->exit_burst == target->burst;
	int result;

	bursts_keep_up(bursts);
	if (process_read(program->pid, &target->counters) == 0)
		trace_evidence_sample(&program->noted, MEASURE_SIZE,
				      survey_noise_bytes(&target->counters),
				      (struct sample){ session_clock() + program->session->to_wall,
						       (double)process_size(&target->counters) });
	for (size_t i = 0; i < registers.count; i++)
		registers.values[i] = target->slot->exit_registers[i];
	registers.others = sight->other_threads = MAX(target->counters.threads, 1) - 1;
	sight->copies = target->forks - MIN(target->forks, bursts->targets->arrived);
	sight->whole = on && ledger_coverage(ledger).unbroken &&
		       program->plan.blind_spots.count == 0 &&
		       program->noted.blind_spots.count == 0;
	result = on ? list_sure_blocks(ledger, &blocks) : 0;
	result = result ?: image_new(program->session->modules, program->pid, &image);
	result = result
			 ?: reader_init(program->pid, &(struct pacing){ bursts_keep_up, bursts },
					&reader);
	result = result
			 ?: lost_find(&(struct scan_target){ image, program->pid, &reader },
				      blocks.items, blocks.count, &registers, &roots);
	if (result < 0)
		return REMARK(&program->noted.blind_spots, "scan_failed", result);
	if (result != SCAN_COMPLETE)
		return REMARK(&program->noted.blind_spots,
			      result == SCAN_MET_SWAP ? "scan_met_swap" : "scan_cut_short");
	sight->scanned = true;
	return count_lost(program, &blocks, roots);
}
