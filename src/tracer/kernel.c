/* `leakd trace --kernel`: one ledger for the kernel's objects, pages and per-CPU memory. */
#include "tracer/internal.h"

#include <math.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>

#define RING_BYTES (16 * MIB)
#define MOST_BLOCKS 390000
#define MOST_KEYS 196000
#define KERNEL_BURST_SECONDS 0.1
#define SAMPLE_SECONDS 0.25
#define PATIENCE_SECONDS 30
#define TIMED_CALLS 1000

enum kernel_measure {
	KERNEL_MEASURE_COUNTED,
	KERNEL_MEASURE_RECLAIMABLE,
	KERNEL_MEASURE_REMAINDER,
	KERNEL_MEASURES
};

/* Pages that the kernel takes for itself have no counter, and show only as what is left over. That
 * is a noisy measure, since free pages also wait on per-CPU lists. */
static const struct {
	const char *added[6], *subtracted[7];
	double noise_bytes;
} measures[KERNEL_MEASURES] = {
	{ { "SUnreclaim:", "Percpu:", "VmallocUsed:", "PageTables:" }, { 0 }, 256 * KIB },
	{ { "SReclaimable:" }, { 0 }, 256 * KIB },
	{ { "MemTotal:" },
	  { "MemFree:", "Buffers:", "Cached:", "SwapCached:", "AnonPages:", "SReclaimable:" },
	  2 * MIB },
};

struct keyed_stack {
	uint32_t stack;
	bool feeds_allocator; /* its pages become objects, which are counted instead */
};

struct kernel_trace {
	const struct trace_options *options;
	struct kernel_probe *probe;
	struct kernel_symbols *symbols;
	struct modules *modules;
	struct stacks *stacks;
	struct ledger *ledger;
	struct dead_man *dead_man;
	struct table stack_by_key;
	struct series *sizes[KERNEL_MEASURES];
	double latest[KERNEL_MEASURES];
	struct pacer pacer;
	struct kernel_counts accounted;
	double hit_seconds, began_at, cpu_at_start, longest_burst;
	int signals;
	bool interrupted, suspended;
};

static void kernel_trace_clear(struct kernel_trace *trace)
{
	kernel_probe_free(trace->probe);
	dead_man_free(trace->dead_man);
	kernel_symbols_free(trace->symbols);
	modules_free(trace->modules);
	stacks_free(trace->stacks);
	ledger_free(trace->ledger);
	table_clear(&trace->stack_by_key);
	for (int measure = 0; measure < KERNEL_MEASURES; measure++)
		series_free(trace->sizes[measure]);
	close_cleanup(&trace->signals);
}

static void define_stack(struct kernel_trace *trace, const struct kernel_stack_event *event)
{
	static const char *const tracing[] = { "bpf_prog_",    "bpf_trace_run", "__bpf_trace_",
					       "__traceiter_", "bpf_get_stack", NULL };
	static const char *const feeding[] = { "allocate_slab", "new_slab",
					       "___slab_alloc", "kmalloc_large",
					       "kmalloc_order", "pcpu_populate",
					       "cache_grow",	NULL };
	static const char *const allocating[] = { "alloc", "get_free_pages", "dup", NULL };
	struct keyed_stack *keyed = table_insert(&trace->stack_by_key, event->key);
	location_t locations[KERNEL_FRAMES];
	size_t count = 0;

	for (size_t i = 0; keyed && i < KERNEL_FRAMES && event->frames[i] != 0; i++) {
		struct frame frame;
		const char *name;

		kernel_symbols_find(trace->symbols, event->frames[i] - 1, &frame);
		name = frame.function ? frame.function : "";
		if (count == 0 && trace->symbols && (!name[0] || text_contains_any(name, tracing)))
			continue;
		keyed->feeds_allocator |= text_contains_any(name, feeding);
		frame.own = !text_contains_any(name, allocating);
		frame.offset = name[0] ? 0 : event->frames[i];
		count += modules_intern_frame(trace->modules, &frame, &locations[count]) == 0;
	}
	if (keyed)
		keyed->stack = stacks_intern(trace->stacks, locations, count,
					     event->frames[KERNEL_FRAMES - 1] == 0);
}

static void record(const struct event_head *head, void *context)
{
	const struct block_event *event = (const void *)head;
	struct kernel_trace *trace = context;
	const struct keyed_stack *keyed;

	if (head->type == EVENT_STACK) {
		define_stack(trace, (const void *)head);
		return;
	}
	if (head->type == EVENT_FREE) {
		ledger_release(trace->ledger, ((const struct free_event *)head)->address, 0);
		return;
	}
	keyed = table_find(&trace->stack_by_key, event->stack_key);
	if (!(head->flags & EVENT_PAGES && keyed && keyed->feeds_allocator))
		ledger_allocate(
			trace->ledger,
			&(struct allocation){ .time = (double)event->time / SECOND,
					      .address = event->address,
					      .size = event->size,
					      .stack = keyed ? keyed->stack : STACK_UNKNOWN });
}

static double sum_fields(const char *text, const char *const *keys)
{
	double sum = 0;

	for (uint64_t kibibytes; *keys; keys++)
		if (text_field(text, *keys, &kibibytes) == 0)
			sum += (double)kibibytes * KIB;
	return sum;
}

static void sample_sizes(struct kernel_trace *trace, double now)
{
	AUTO(free) char *text = NULL;

	if (file_read(&text, MIB, "/proc/meminfo") < 0)
		return;
	for (int measure = 0; measure < KERNEL_MEASURES; measure++) {
		trace->latest[measure] = sum_fields(text, measures[measure].added) -
					 sum_fields(text, measures[measure].subtracted);
		series_add(trace->sizes[measure], now, trace->latest[measure]);
	}
}

static void end_burst(struct kernel_trace *trace)
{
	double now = trace_clock();

	if (!trace->pacer.on)
		return;
	kernel_probe_stop(trace->probe);
	while (kernel_probe_drain(trace->probe))
		;
	ledger_close(trace->ledger, now);
	if (!trace->pacer.settled)
		trace->longest_burst =
			fmax(trace->longest_burst, trace_clock() - trace->pacer.since);
	pacer_stop(&trace->pacer, now);
}

static int pace(struct kernel_trace *trace, struct error *error)
{
	struct kernel_counts counts = kernel_probe_counts(trace->probe);
	double now = trace_clock();
	int result;

	pacer_account(&trace->pacer, now,
		      (double)(counts.hits - trace->accounted.hits) * trace->hit_seconds +
			      counts.walk_seconds - trace->accounted.walk_seconds);
	if (counts.lost != trace->accounted.lost)
		ledger_note_loss(trace->ledger, now);
	trace->accounted = counts;
	if (pacer_must_stop(&trace->pacer, now))
		end_burst(trace);
	if (!pacer_may_start(&trace->pacer, now))
		return 0;
	result = kernel_probe_start(trace->probe, error);
	if (result < 0)
		return result;
	now = trace_clock();
	pacer_start(&trace->pacer, now);
	ledger_open(trace->ledger, now, trace->pacer.length);
	return 0;
}

static bool keep_alive(void *context)
{
	struct kernel_trace *trace = context;

	dead_man_push(trace->dead_man, trace->pacer.on ? PATIENCE_SECONDS : 0);
	return true;
}

static int measure_growth(const struct kernel_trace *trace, struct circumstances *kernel,
			  struct finding *finding)
{
	struct circumstances by_measure[KERNEL_MEASURES] = { 0 };
	enum kernel_measure worst = KERNEL_MEASURE_COUNTED;

	for (enum kernel_measure measure = 0; measure < KERNEL_MEASURES; measure++) {
		CLEARED(finding) struct finding trial;

		finding_init(&trial);
		conclude_growth(trace->sizes[measure], measures[measure].noise_bytes,
				&by_measure[measure], &trial);
		/* A cache that grows faster must not hide a leak. */
		if (by_measure[measure].leaking &&
		    (!by_measure[worst].leaking ||
		     (measure == KERNEL_MEASURE_REMAINDER &&
		      (worst == KERNEL_MEASURE_RECLAIMABLE ||
		       by_measure[measure].growth > 1.5 * by_measure[worst].growth))))
			worst = measure;
	}
	finding->bytes = (uint64_t)fmax(0, trace->latest[worst]);
	kernel->reclaimable = worst == KERNEL_MEASURE_RECLAIMABLE;
	return conclude_growth(trace->sizes[worst], measures[worst].noise_bytes, kernel, finding);
}

static void describe_trace(const struct kernel_trace *trace, struct finding *finding)
{
	struct coverage coverage = ledger_coverage(trace->ledger);
	double seconds = trace_clock() - trace->began_at;

	finding->subject.type = SUBJECT_HOST;
	finding->subject.name = strdup("kernel");
	finding->time = clock_wall_seconds();
	finding->cost =
		(struct cost){ .traced_seconds = coverage.span,
			       .target_share = trace->pacer.spent / seconds,
			       .own_share = (trace_cpu_seconds() - trace->cpu_at_start) / seconds,
			       .coverage = coverage.share,
			       .longest_burst_seconds = trace->longest_burst,
			       .bursts = trace->pacer.starts,
			       .hits = trace->accounted.hits,
			       .method = strdup("tracepoints") };
	texts_add(
		&finding->blind_spots,
		"The kernel has no tracepoint for objects and pages that it allocates or frees in "
		"bulk, so a site is blamed only as far as the kernel's memory grows to match.");
	if (!trace->symbols)
		texts_add(&finding->blind_spots,
			  "Kernel functions have no names: /proc/kallsyms hides "
			  "their addresses; set kernel.kptr_restrict to 1.");
}

static int conclude(struct kernel_trace *trace, struct finding *finding)
{
	struct ledger *const ledgers[SOURCE_KERNEL + 1] = { [SOURCE_KERNEL] = trace->ledger };
	const struct site_source from = { trace->modules, trace->stacks, ledgers,
					  trace->options, keep_alive,	 trace };
	CLEARED(assessments) struct assessments all = { 0 };
	CLEARED(assessments) struct assessments listed = { 0 };
	struct circumstances kernel = { .allocator_seen = true };
	struct blame blame;
	int result = measure_growth(trace, &kernel, finding);

	if (result == 0)
		result = sites_assess(&from, &kernel, MIN_SPAN, 1, &all, &blame);
	if (result == 0)
		result = sites_list(&from, &all, 0, finding, &listed);
	if (result < 0)
		return result;
	conclude_verdict(&kernel, blame, finding);
	if (kernel.leaking)
		finding->kind = KIND_KERNEL_SLAB;
	if (kernel.reclaimable)
		finding->verdict = VERDICT_RECLAIMABLE;
	describe_trace(trace, finding);
	conclude_listing(trace->options, finding);
	return 0;
}

static int send_report(struct kernel_trace *trace, bool final, struct error *error)
{
	CLEARED(report) struct report report = { .time = clock_wall_seconds(), .subjects = 1 };
	struct finding *finding = report_add_finding(&report);
	int result = finding ? conclude(trace, finding) : -ENOMEM;

	report.lost_events = trace->accounted.lost;
	report.table_overflows = ledger_overflows(trace->ledger) + stacks_overflows(trace->stacks);
	return trace_deliver(trace->options, result, &report, final, error);
}

/* A tracepoint with a short program costs about as much as the shortest system call. */
static double time_hit(void)
{
	double began = trace_cpu_seconds();

	for (int call = 0; call < TIMED_CALLS; call++)
		syscall(SYS_getppid);
	return (trace_cpu_seconds() - began) / TIMED_CALLS;
}

static int prepare(struct kernel_trace *trace, struct error *error)
{
	struct features features;
	int result = features_find(&features, error);

	if (result == 0)
		result = kernel_probe_new(RING_BYTES, record, trace, &trace->probe, error);
	if (result < 0)
		return result;
	table_init(&trace->stack_by_key, sizeof(struct keyed_stack), MOST_KEYS);
	kernel_symbols_new(&trace->symbols); /* without them, stacks are addresses */
	trace->signals = trace_catch_signals();
	trace->hit_seconds = time_hit();
	trace->began_at = trace_clock();
	trace->cpu_at_start = trace_cpu_seconds();
	pacer_init(&trace->pacer, trace->began_at, trace->options->budget, KERNEL_BURST_SECONDS,
		   clock_now());
	result = trace->signals < 0 ? -EMFILE : modules_new(&trace->modules);
	for (int measure = 0; result == 0 && measure < KERNEL_MEASURES; measure++)
		result = series_new(&trace->sizes[measure]);
	if (result < 0 || (result = stacks_new(&trace->stacks)) < 0 ||
	    (result = ledger_new(trace->began_at, MOST_BLOCKS, false, &trace->ledger)) < 0 ||
	    (result = dead_man_new(&trace->dead_man)) < 0)
		return error_set(error, result, "cannot start a trace: %s", strerror(-result));
	return 0;
}

int kernel_trace_run(const struct trace_options *options, struct error *error)
{
	CLEARED(kernel_trace) struct kernel_trace trace = { .options = options, .signals = -1 };
	int result = prepare(&trace, error);
	struct pollfd signals = { trace.signals, POLLIN };
	struct schedule due = schedule_start(options);
	double now, sample_at = 0;

	if (result < 0)
		return result;
	log_line("attached to the kernel's allocators");
	while (result == 0 && !trace.interrupted && (now = trace_clock()) < due.end) {
		bool more = kernel_probe_drain(trace.probe);

		if (!more)
			ledger_advance(trace.ledger, now);
		result = pace(&trace, error);
		keep_alive(&trace);
		if (now >= sample_at) {
			sample_sizes(&trace, now);
			sample_at = now + SAMPLE_SECONDS;
		}
		if (trace.suspended || (options->report_every > 0 && trace_output_may_block())) {
			end_burst(&trace);
			keep_alive(&trace);
		}
		if (TAKE_AND_SET(trace.suspended, false))
			raise(SIGSTOP);
		/* A report would make a burst longer. */
		if (result == 0 && (!trace.pacer.on || trace.pacer.settled) &&
		    schedule_takes_report(&due, options))
			result = send_report(&trace, false, error);
		now = fmin(pacer_next_time(&trace.pacer), fmin(sample_at, due.end)) - trace_clock();
		if (poll(&signals, 1, more ? 0 : (int)ceil(1000 * fmax(0, now))) > 0)
			trace_read_signals(trace.signals, &trace.interrupted, &trace.suspended);
	}
	end_burst(&trace);
	keep_alive(&trace);
	log_line("detached after %s", format_duration(trace_clock() - trace.began_at).text);
	return result < 0 ? result : send_report(&trace, true, error);
}
