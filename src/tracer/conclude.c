/* Puts together what a trace has found: sizes, sites, runtimes and owners, and what it missed. */
#include "judge/accept.h"
#include "tracer/internal.h"

#include <math.h>
#include <string.h>

#define MIN_SPAN_IF_KNOWN 3 /* where a longer history has shown that the process leaks */
#define HISTORY_SAMPLES 120
#define LOOKS_FOR_REPORT 2000
#define LOOKS_AT_END 50000
#define LEAST_SLOWING_DEMAND 0.08
#define MOST_LAG 0.5
#define MOST_OWNER_BLOCKS 400000

static const char *const channel_subjects[CHANNELS] = { "Mapping calls", "Page faults" };

uint64_t conclude_overflows(const struct target *target)
{
	uint64_t overflows = 0;

	for (int layer = 0; target->program && layer < LAYERS; layer++)
		overflows += ledger_overflows(target->program->ledgers[layer]);
	return overflows;
}

int conclude_growth(const struct series *sizes, double noise_bytes, struct circumstances *subject,
		    struct finding *finding)
{
	const struct trend_rules rules = { MIN_SPAN, noise_bytes };
	double to_wall = clock_wall_seconds() - trace_clock();
	struct trend trend;
	int result =
		series_outline(sizes, HISTORY_SAMPLES, &finding->history, &finding->history_count);

	series_judge(sizes, &rules, &trend);
	for (size_t i = 0; i < finding->history_count; i++)
		finding->history[i].time += to_wall;
	finding->verdict = trend.verdict;
	finding->growth_bytes_per_second = trend.bytes_per_second;
	finding->seconds_needed = trend.seconds_needed;
	finding->levelled_off_at = trend.levelled_off_at + to_wall;
	finding->span_seconds = series_last_time(sizes) - series_first_time(sizes);
	subject->growth = isfinite(trend.bytes_per_second) ? trend.bytes_per_second : 0;
	subject->growth_error = fmin(noise_bytes, 256 * KIB) / fmax(finding->span_seconds, 1);
	subject->leaking = trend.verdict == VERDICT_LEAK;
	return result;
}

static int measure_growth(const struct target *target, struct circumstances *process,
			  struct finding *finding)
{
	double known = target->trace->options->known_growth;
	int result = conclude_growth(target->program->sizes, survey_noise_bytes(&target->counters),
				     process, finding);

	if (known > 0 && !process->leaking) { /* too slow, or too noisy, to show in a short trace */
		process->growth = finding->growth_bytes_per_second = known;
		process->growth_error = 0.1 * known;
		process->leaking = true;
	}
	return result;
}

/* Carry runtimes' evidence into a finding, until the judge does. */
static int bridge_scan(struct target *target, const struct owner_block *blocks, size_t count,
		       struct finding *finding)
{
	CLEARED(trace_evidence)
	struct trace_evidence seen = { .sites = calloc(finding->site_count + 1,
						       sizeof(*seen.sites)) };
	int result;

	if (!seen.sites)
		return -ENOMEM;
	seen.site_count = finding->site_count;
	result = runtime_scan(target->program->runtime,
			      &(struct pacing){ trace_keep_up, target->trace }, blocks, count,
			      &seen);
	finding->holders = TAKE(seen.holders);
	finding->holder_count = TAKE_AND_SET(seen.holder_count, 0);
	for (size_t i = 0; i < seen.site_count; i++) {
		struct holding *holding = seen.sites[i].holdings;
		struct holder *holder =
			holding ? ARRAY_APPEND(finding->holders, finding->holder_count) : NULL;

		finding->sites[i].reachability = seen.sites[i].reachability;
		finding->sites[i].held_by = TAKE(seen.sites[i].held_by);
		if (holder)
			*holder = (struct holder){ TAKE(holding->path), TAKE(holding->type),
						   .bytes_per_second =
							   holding->share *
							   finding->sites[i].bytes_per_second };
	}
	return result ?: remarks_add_all(&finding->blind_spots, &seen.blind_spots);
}

static int bridge_conclude(struct runtime *runtime, struct finding *finding)
{
	CLEARED(trace_evidence) struct trace_evidence seen = { 0 };
	int result = runtime_add_evidence(runtime, &seen);

	finding->runtime = TAKE(seen.runtime);
	finding->counters = TAKE(seen.counters);
	finding->counter_count = TAKE_AND_SET(seen.counter_count, 0);
	for (struct site_evidence *from = seen.sites; from < seen.sites + seen.site_count; from++) {
		struct site *site = ARRAY_APPEND(finding->sites, finding->site_count);

		if (!site)
			return -ENOMEM;
		*site = (struct site){ from->source,
				       (enum role)from->course,
				       .estimated = from->estimated,
				       .bytes = (uint64_t)from->bytes,
				       .count = (uint64_t)from->count,
				       .bytes_per_second = from->rate,
				       .bytes_per_second_error = from->rate_error,
				       .oldest_seconds = NAN,
				       .note = TAKE_AND_SET(from->note, (struct remarks){ 0 }),
				       .frames = TAKE(from->frames),
				       .frame_count = TAKE_AND_SET(from->frame_count, 0) };
	}
	return result ?: remarks_add_all(&finding->notes, &seen.notes) ?: remarks_add_all(&finding->blind_spots, &seen.blind_spots);
}

static int find_owners(struct target *target, const struct site_source *from,
		       const struct assessments *listed, struct finding *finding)
{
	const struct ledger *heap = target->program->ledgers[SOURCE_MALLOC];
	AUTO(free) struct owner_block *blocks = NULL;
	struct outstanding block;
	size_t count = 0;
	int result;

	for (size_t cursor = 0; count < MOST_OWNER_BLOCKS && ledger_next(heap, &cursor, &block);) {
		size_t site = sites_find(from, listed, SOURCE_MALLOC, block.stack);
		struct owner_block *added = ARRAY_APPEND(blocks, count);

		if (!added)
			return -ENOMEM;
		if (site == SIZE_MAX || listed->sites[site].role != ROLE_LEAK)
			site = OWNER_NO_SITE;
		*added = (struct owner_block){ block.address, block.size, site, block.age };
	}
	target->trace->scanning = true;
	result = bridge_scan(target, blocks, count, finding);
	target->trace->scanning = false;
	return result == -ENOMEM ? result : 0;
}

static void describe_cost(const struct target *target, struct cost *cost)
{
	const struct trace *trace = target->trace;
	const struct attachment *attachment = target->program->attachment;
	struct coverage coverage = ledger_coverage(target->program->ledgers[SOURCE_MALLOC]);
	double seconds = fmax(trace->paced_at - trace->began_at, 0.001);
	bool mappings = trace->channels[CHANNEL_MAPPINGS].pacer.starts > 0;

	*cost = (struct cost){
		.traced_seconds = coverage.span,
		.target_share = trace->whole.spent / seconds,
		.own_share = (trace->own_cpu - trace->cpu_at_start) / seconds,
		.coverage = coverage.share,
		.longest_burst_seconds = target->longest_burst,
		.bursts = target->pacer.starts,
		.hits = target->accounted.hits,
		.method = text_format(
			"%s%s%s%s",
			attachment ? uprobe_method_name(attachment_method(attachment))
				   : "no uprobes",
			trace->features.return_probes ? "" : " without return probes",
			mappings ? "; mappings by " : "",
			mappings ? probe_channel_method(trace->probe, CHANNEL_MAPPINGS) : ""),
	};
}

static void copy_texts(const struct texts *from, struct texts *to)
{
	for (size_t i = 0; i < from->count; i++)
		texts_add(to, "%s", from->items[i]);
}

static void describe_limits(const struct target *target, double slowdown, struct finding *finding)
{
	const struct program *program = target->program;
	struct coverage heap = ledger_coverage(program->ledgers[SOURCE_MALLOC]);

	copy_texts(&program->plan.allocators, &finding->allocators);
	remarks_add_all(&finding->blind_spots, &program->plan.blind_spots);
	remarks_add_all(&finding->blind_spots, &program->blind_spots);
	image_add_blind_spots(program->image, &finding->blind_spots);
	for (int channel = 0; channel < CHANNELS; channel++)
		if (target->trace->channels[channel].failure < 0)
			texts_add(&finding->blind_spots,
				  "%s were not traced (%s); 'leakd doctor' says what that needs.",
				  channel_subjects[channel],
				  strerror(-target->trace->channels[channel].failure));
	if (target->slot->lost > 0)
		texts_add(
			&finding->blind_spots,
			"%s events were dropped, so blocks from before the last loss were checked "
			"in memory instead; a lower --budget avoids that.",
			format_count(target->slot->lost).text);
	if (heap.sample_bytes > 0)
		texts_add(&finding->notes,
			  "The table of blocks filled, so it now samples one for about every %s "
			  "allocated.",
			  format_bytes(heap.sample_bytes).text);
	if (isnan(slowdown) && !heap.exact)
		texts_add(&finding->notes, "The process may run slower during bursts than between "
					   "them, so estimated rates may be too low.");
	else if (slowdown > 1 && !heap.exact)
		texts_add(&finding->notes,
			  "By its page faults the process ran %.1f times slower during bursts than "
			  "between them; estimates allow for that.",
			  slowdown);
}

static double blamed_rate(const struct finding *finding)
{
	double rate = 0;

	for (size_t i = 0; i < finding->site_count; i++)
		if (finding->sites[i].role == ROLE_LEAK)
			rate += finding->sites[i].bytes_per_second;
	return rate;
}

/* A runtime may add sites of its own heap, and join others. */
static int ask_runtime(struct runtime *runtime, struct blame *blame, struct finding *finding)
{
	double before = blamed_rate(finding);
	int result = bridge_conclude(runtime, finding);
	double added = blamed_rate(finding) - before;

	blame->rate += added;
	if (added > 0 && blame->kind == KIND_UNKNOWN)
		blame->kind = KIND_HEAP;
	return result;
}

/* The sites can make a leak of growth that is too small for the counters, but not the reverse. */
void conclude_verdict(const struct circumstances *subject, struct blame blame,
		      struct finding *finding)
{
	if (blame.rate > 0) {
		finding->verdict = VERDICT_LEAK;
		finding->seconds_needed = finding->levelled_off_at = NAN;
	}
	if (blame.rate == 0 && !subject->leaking)
		return;
	finding->kind = blame.kind;
	if (subject->growth > subject->growth_error)
		finding->explained = fmin(1, blame.rate / subject->growth);
	else
		texts_add(&finding->notes, "Its resident size has not followed yet: the leak is "
					   "small, is filling free "
					   "space in the heap, or is never written to.");
}

/* Lazy freeing, copy-on-write and shared memory look like other things to the probes. */
static void refine(const struct target *target, struct finding *finding)
{
	struct memory_detail detail;

	if (finding->explained >= 0.8 && finding->kind == KIND_HEAP)
		return;
	if (isnan(target->program->first_detail.time) || !(finding->span_seconds >= MIN_SPAN) ||
	    monitor_read_detail(target->subject.pid, &detail) < 0 ||
	    !monitor_refine(&target->program->first_detail, &detail, finding))
		return;
	for (size_t i = 0; finding->verdict != VERDICT_LEAK && i < finding->site_count; i++)
		if (finding->sites[i].role == ROLE_LEAK)
			finding->sites[i].role = ROLE_HINT;
}

/* Pages and pools are worth listing only beside growth that the blamed sites leave unexplained. */
static double least_page_rate(const struct circumstances *process, struct blame blame,
			      const struct finding *finding)
{
	bool unexplained = process->growth > process->growth_error &&
			   finding->verdict != VERDICT_PLATEAU &&
			   blame.rate < 0.7 * process->growth;

	return unexplained ? 0.03 * process->growth : INFINITY;
}

/* Probes that take so little cannot hold a target back: its faults just come unevenly. */
static double slowdown_of(const struct target *target)
{
	return target->pacer.demand < LEAST_SLOWING_DEMAND ? 1 : bursts_slowdown(target);
}

static int conclude_program(struct target *target, bool with_owners, struct finding *finding)
{
	struct trace *trace = target->trace;
	struct program *program = target->program;
	struct ledger *ledgers[SOURCE_KERNEL + 1] = { 0 };
	const struct site_source from = { trace->modules, trace->stacks, ledgers,
					  trace->options, trace_keep_up, trace };
	CLEARED(assessments) struct assessments all = { 0 };
	CLEARED(assessments) struct assessments listed = { 0 };
	double slowdown = slowdown_of(target);
	struct circumstances process = { .managed = runtime_is_managed(program->runtime),
					 .allocator_seen = program->plan.allocators.count > 0,
					 .slowed = isnan(slowdown) };
	struct blame blame = { 0 };
	int result = measure_growth(target, &process, finding);

	memcpy(ledgers, program->ledgers, sizeof(program->ledgers));
	if (!target->gone) {
		target_refresh(target);
		readback_check(target, trace->finished,
			       (trace->finished ? LOOKS_AT_END : LOOKS_FOR_REPORT) /
				       trace->target_count);
	}
	process.heap_exact = ledger_coverage(ledgers[SOURCE_MALLOC]).exact;
	if (!process.heap_exact) /* a burst ends with as much undone as its probes took */
		process.lag = slowdown > 1 ? MOST_LAG : fmin(target->pacer.demand, MOST_LAG);
	if (result == 0)
		result = sites_assess(&from, &process,
				      trace->options->known_growth > 0 ? MIN_SPAN_IF_KNOWN
								       : MIN_SPAN,
				      isnan(slowdown) ? 1 : slowdown, &all, &blame);
	if (result == 0)
		result = sites_list(&from, &all, least_page_rate(&process, blame, finding), finding,
				    &listed);
	if (result == 0 && with_owners)
		result = find_owners(target, &from, &listed, finding);
	if (result == 0)
		result = ask_runtime(program->runtime, &blame, finding);
	if (result == 0 && !with_owners && strstr(finding->runtime ?: "", "Python") &&
	    finding->verdict == VERDICT_LEAK && blamed_rate(finding) < 0.7 * process.growth)
		result = REMARK(&finding->blind_spots, "pooled_objects");
	if (result < 0)
		return result;
	conclude_verdict(&process, blame, finding);
	if (!target->gone)
		refine(target, finding);
	describe_cost(target, &finding->cost);
	describe_limits(target, slowdown, finding);
	return 0;
}

void conclude_listing(const struct trace_options *options, struct finding *finding)
{
	suppressions_apply(options->suppressions, finding);
	sites_keep_top(finding, options->filter.top);
}

int conclude_target(struct target *target, bool with_owners, struct finding *finding)
{
	int result = subject_copy(&target->subject, &finding->subject);

	finding->time = clock_wall_seconds();
	finding->bytes = process_size(&target->counters);
	if (result == 0 && target->program)
		result = conclude_program(target, with_owners, finding);
	else if (result == 0)
		result = texts_add(&finding->blind_spots, "It was not probed: %s.",
				   target->refusal.text[0] ? target->refusal.text
							   : "the trace ended too soon");
	if (result < 0)
		return result;
	if (finding->verdict == VERDICT_LEAK && !target->gone)
		survey_forecast(finding);
	conclude_listing(target->trace->options, finding);
	return 0;
}

int conclude_trace(struct trace *trace, bool with_owners, struct report *report)
{
	const struct report *ended = &trace->ended;

	*report = (struct report){ .time = clock_wall_seconds(),
				   .subjects = ended->subjects,
				   .lost_events = ended->lost_events,
				   .table_overflows = ended->table_overflows +
						      stacks_overflows(trace->stacks) };
	remarks_add_all(&report->notes, &ended->notes);
	for (size_t i = 0; i < ended->finding_count; i++) {
		struct finding *finding = report_add_finding(report);

		if (!finding || finding_copy(&ended->findings[i], finding) < 0)
			return -ENOMEM;
	}
	FOR_EACH_TARGET (target, trace) {
		struct finding *finding = report_add_finding(report);
		int result = finding ? conclude_target(target, with_owners, finding) : -ENOMEM;

		if (result < 0)
			return result;
		report->lost_events += target->slot->lost;
		report->table_overflows += conclude_overflows(target);
	}
	report_sort_findings(report);
	return 0;
}
