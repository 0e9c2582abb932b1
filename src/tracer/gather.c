#include "tracer/gather.h"

#include "survey/survey.h"
#include "tracer/censuses.h"
#include "tracer/readback.h"
#include "tracer/sites.h"

#define LOOKS_FOR_REPORT 2000
#define LOOKS_AT_END 50000
#define MOST_OWNER_BLOCKS 400000

void gather_losses(const struct target *target, struct trace_report *report)
{
	report->lost_events += target->slot->lost + target->slot->missed_returns;
	for (int layer = 0; target->program && layer < LAYERS; layer++)
		report->table_overflows += ledger_overflows(target->program->ledgers[layer]);
}

struct owner_blocks {
	const struct trace_evidence *trace;
	struct owner_block *items;
	size_t count;
};

static int add_owner_block(const struct outstanding *block, struct site_evidence *const *sites,
			   void *context)
{
	struct owner_blocks *blocks = context;
	struct owner_block *added = ARRAY_APPEND(blocks->items, blocks->count);

	if (!added)
		return -ENOMEM;
	*added = (struct owner_block){ block->address, block->size, OWNER_NO_SITE, block->age };
	for (int i = 1; i >= 0; i--) /* its own site rather than its group */
		if (sites[i] && sites[i]->named && site_is_suspect(sites[i]))
			added->site = (size_t)(sites[i] - blocks->trace->sites);
	return blocks->count == MOST_OWNER_BLOCKS;
}

static int find_owners(const struct site_source *from, struct program *program,
		       struct trace_evidence *trace)
{
	struct owner_blocks blocks = { trace };
	int result = sites_visit_blocks(from, SOURCE_MALLOC, trace, add_owner_block, &blocks);

	if (result >= 0)
		result = runtime_scan(program->runtime,
				      &(struct pacing){ from->pause, from->context }, blocks.items,
				      blocks.count, trace);
	free(blocks.items);
	return result == -ENOMEM ? result : 0;
}

static void describe_cost(const struct bursts *bursts, const struct target *target,
			  struct cost *cost)
{
	const struct session *session = bursts->session;
	const struct attachment *attachment = target->program->attachment;
	struct coverage coverage = ledger_coverage(target->program->ledgers[SOURCE_MALLOC]);
	double seconds = fmax(bursts->paced_at - session->began_at, 0.001);
	bool mappings = bursts->channels[CHANNEL_MAPPINGS].pacer.starts > 0;

	*cost = (struct cost){
		.traced_seconds = coverage.span,
		.target_share = bursts->spent / seconds,
		.own_share = (bursts->own_cpu - session->cpu_at_start) / seconds,
		.coverage = coverage.share,
		.longest_burst_seconds = target->longest_burst,
		.bursts = target->pacer.starts,
		.hits = target->meter.hits,
		.method = text_format(
			"%s%s%s%s",
			attachment ? uprobe_method_name(attachment_method(attachment))
				   : "no uprobes",
			session->features.return_probes ? "" : " without return probes",
			mappings ? "; mappings by " : "",
			mappings ? probe_channel_method(session->probe, CHANNEL_MAPPINGS) : ""),
	};
}

static void describe_limits(const struct bursts *bursts, const struct program *program,
			    struct trace_evidence *trace)
{
	double sample_bytes = ledger_coverage(program->ledgers[SOURCE_MALLOC]).sample_bytes;

	for (size_t i = 0; i < program->plan.allocators.count; i++)
		texts_add(&trace->allocators, "%s", program->plan.allocators.items[i]);
	remarks_add_all(&trace->blind_spots, &program->plan.blind_spots);
	image_add_blind_spots(program->image, &trace->blind_spots);
	for (int channel = 0; channel < CHANNELS; channel++)
		if (bursts->channels[channel].failure < 0)
			REMARK(&trace->blind_spots,
			       channel == CHANNEL_DESCRIPTORS ? "openers_not_traced"
							      : "channel_not_traced",
			       channel, bursts->channels[channel].failure);
	if (program->slot->lost > 0)
		REMARK(&trace->blind_spots, "events_dropped", program->slot->lost);
	if (program->slot->missed_returns > 0)
		REMARK(&trace->blind_spots, "mapping_calls_missed", program->slot->missed_returns);
	if (sample_bytes > 0)
		REMARK(&trace->notes, "blocks_sampled", sample_bytes);
	if (trace->heap.slowed && !trace->heap.exact)
		REMARK(&trace->notes, "bursts_may_slow");
	if (trace->heap.slowdown > 1 && !trace->heap.exact)
		REMARK(&trace->notes, "bursts_slowed", round(10 * trace->heap.slowdown) / 10);
}

static int gather_program(struct bursts *bursts, struct target *target, bool with_owners,
			  struct trace_evidence *trace)
{
	struct program *program = target->program;
	const struct site_source from = {
		bursts->session,
		{ program->ledgers[SOURCE_MALLOC], program->ledgers[SOURCE_MMAP],
		  program->ledgers[SOURCE_FAULT] },
		bursts_keep_up,
		bursts,
		&program->lost,
	};
	int result;

	if (!target->gone) {
		program_refresh(program);
		readback_check(program,
			       (bursts->session->finished ? LOOKS_AT_END : LOOKS_FOR_REPORT) /
				       bursts->targets->count);
	}
	trace->heap.seen = program->plan.allocators.count > 0;
	meter_describe(&target->meter, &target->pacer, &trace->heap);
	result = sites_gather(&from, trace);
	result = result ?: openings_gather(&program->openings, &from, !target->gone, trace);
	if (result == 0 && with_owners)
		result = find_owners(&from, program, trace);
	result = result ?: runtime_add_evidence(program->runtime, trace);
	describe_cost(bursts, target, &trace->cost);
	describe_limits(bursts, program, trace);
	return result;
}

/* Reading page tables holds the target's mmap lock, so it is done only where they could matter: not
 * for a heap whose blocks are all on record and surely grow as the process does. */
static bool heap_accounts_for_growth(const struct trace_evidence *trace)
{
	const struct size_record *sizes = trace->sizes;
	double rate = 0;

	for (size_t i = 0; i < trace->site_count; i++)
		if (trace->sites[i].source == SOURCE_MALLOC && !trace->sites[i].merged &&
		    trace->sites[i].course == COURSE_GROWING && !trace->sites[i].doubtful)
			rate += trace->sites[i].rate;
	return rate > 0 && rate >= 0.9 * line_fit(sizes->samples, sizes->count).slope;
}

int gather_target(struct bursts *bursts, struct target *target, bool with_owners,
		  struct trace_evidence *trace)
{
	double time = session_clock() + bursts->session->to_wall;
	int result;

	if (target->program && !target->gone && bursts->session->finished)
		censuses_finish(bursts, target);
	trace_evidence_init(trace);
	result = target->program ? trace_evidence_copy(&target->program->noted, trace) : 0;
	result = result ?: subject_copy(&target->subject, &trace->subject);
	trace->time = time;
	if (result == 0 && trace->size_count == 0)
		result = trace_evidence_sample(
			trace, MEASURE_SIZE, 0,
			(struct sample){ time, (double)process_size(&target->counters) });
	if (result == 0 && !target->program)
		return REMARK(&trace->blind_spots,
			      target->refusal.text[0] ? "not_probed" : "not_probed_yet",
			      target->refusal.text);
	result = result ?: gather_program(bursts, target, with_owners, trace);
	if (result < 0 || target->gone)
		return result;
	if (trace->cost.traced_seconds >= TRACE_MIN_SPAN && !heap_accounts_for_growth(trace))
		survey_read_memory_detail(target->subject.pid, &trace->last_detail);
	survey_read_limit(target->subject.pid, target->subject.cgroup, &trace->limit);
	return 0;
}
