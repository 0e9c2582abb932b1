#include "tracer/kernel.h"
#include "survey/origin.h"

#include "base/confine.h"
#include "tracer/pacer/pacer.h"
#include "tracer/sites.h"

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

/* Pages that the kernel takes for itself have no counter, and show only as what is left over. That
 * is a noisy measure, since free pages also wait on per-CPU lists. */
static const struct {
	const char *added[6], *subtracted[7];
	double noise_bytes;
} measures[] = {
	[MEASURE_SIZE] = { { "SUnreclaim:", "Percpu:", "VmallocUsed:", "PageTables:" },
			   { 0 },
			   256 * KIB },
	[MEASURE_RECLAIMABLE] = { { "SReclaimable:" }, { 0 }, 256 * KIB },
	[MEASURE_REMAINDER] = { { "MemTotal:" },
				{ "MemFree:", "Buffers:", "Cached:", "SwapCached:", "AnonPages:",
				  "SReclaimable:" },
				2 * MIB },
};

struct keyed_stack {
	uint32_t stack;
	bool feeds_allocator; /* its pages become objects, which are counted instead */
};

struct kernel_trace {
	struct session session;
	struct kernel_probe *probe;
	struct kernel_symbols symbols;
	struct ledger *ledger;
	struct table stack_by_key;
	struct trace_evidence noted; /* its sizes */
	struct pacer pacer;
	struct kernel_counts accounted;
	double hit_seconds, longest_burst;
};

static void kernel_trace_clear(struct kernel_trace *trace)
{
	kernel_probe_free(trace->probe);
	session_clear(&trace->session);
	kernel_symbols_clear(&trace->symbols);
	ledger_free(trace->ledger);
	table_clear(&trace->stack_by_key);
	trace_evidence_clear(&trace->noted);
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

		kernel_symbols_find(&trace->symbols, event->frames[i] - 1, &frame);
		name = frame.function ? frame.function : "";
		if (count == 0 && trace->symbols.count &&
		    (!name[0] || text_contains_any(name, tracing)))
			continue;
		keyed->feeds_allocator |= text_contains_any(name, feeding);
		frame.own = !text_contains_any(name, allocating);
		frame.offset = name[0] ? 0 : event->frames[i];
		count += modules_intern_frame(trace->session.modules, &frame, &locations[count]) ==
			 0;
	}
	if (keyed)
		keyed->stack = stacks_intern(trace->session.stacks, locations, count,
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
	for (enum measure measure = 0; measure < COUNT(measures); measure++)
		trace_evidence_sample(
			&trace->noted, measure, measures[measure].noise_bytes,
			(struct sample){ now + trace->session.to_wall,
					 sum_fields(text, measures[measure].added) -
						 sum_fields(text, measures[measure].subtracted) });
}

static void end_burst(struct kernel_trace *trace)
{
	double now = session_clock();

	if (!trace->pacer.on)
		return;
	kernel_probe_stop(trace->probe);
	while (kernel_probe_drain(trace->probe))
		;
	ledger_close(trace->ledger, now);
	if (!trace->pacer.settled)
		trace->longest_burst =
			fmax(trace->longest_burst, session_clock() - trace->pacer.since);
	pacer_stop(&trace->pacer, now);
}

static int pace(struct kernel_trace *trace, struct error *error)
{
	struct kernel_counts counts = kernel_probe_counts(trace->probe);
	double now = session_clock();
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
	now = session_clock();
	pacer_start(&trace->pacer, now);
	ledger_open(trace->ledger, now, trace->pacer.length);
	return 0;
}

static bool keep_alive(void *context)
{
	struct kernel_trace *trace = context;

	session_stay_alive(&trace->session, trace->pacer.on ? PATIENCE_SECONDS : 0);
	return true;
}

static int gather(struct kernel_trace *trace, struct trace_evidence *seen)
{
	const struct site_source from = {
		&trace->session, { [SOURCE_KERNEL] = trace->ledger }, keep_alive, trace
	};
	struct coverage coverage = ledger_coverage(trace->ledger);
	double now = session_clock(), seconds = now - trace->session.began_at;
	int result = trace_evidence_copy(&trace->noted, seen);

	seen->subject.type = SUBJECT_HOST;
	seen->subject.host = seen->subject.host ?: origin_host();
	seen->subject.name = strdup("kernel");
	seen->time = now + trace->session.to_wall;
	seen->heap.seen = true;
	seen->cost = (struct cost){
		.traced_seconds = coverage.span,
		.target_share = trace->pacer.spent / seconds,
		.own_share = (session_cpu_seconds() - trace->session.cpu_at_start) / seconds,
		.coverage = coverage.share,
		.longest_burst_seconds = trace->longest_burst,
		.bursts = trace->pacer.starts,
		.hits = trace->accounted.hits,
		.method = strdup("tracepoints"),
	};
	REMARK(&seen->blind_spots, "kernel_bulk_unseen");
	if (!trace->symbols.count)
		REMARK(&seen->blind_spots, "kernel_names_hidden");
	return result ?: sites_gather(&from, seen);
}

static int send_report(struct kernel_trace *trace, bool final, struct error *error)
{
	CLEARED(trace_evidence) struct trace_evidence seen = { 0 };
	int result = gather(trace, &seen);
	const struct trace_report report = {
		.time = seen.time,
		.lost_events = trace->accounted.lost,
		.table_overflows =
			ledger_overflows(trace->ledger) + stacks_overflows(trace->session.stacks),
		.subjects = 1,
		.traces = &seen,
		.trace_count = 1,
	};

	return session_deliver(&trace->session, result, &report, final, error);
}

/* A tracepoint with a short program costs about as much as the shortest system call. */
static double time_hit(void)
{
	double began = session_cpu_seconds();

	for (int call = 0; call < TIMED_CALLS; call++)
		syscall(SYS_getppid);
	return (session_cpu_seconds() - began) / TIMED_CALLS;
}

static int prepare(struct kernel_trace *trace, struct error *error)
{
	struct session *session = &trace->session;
	int result = session_open(session, error);

	result = result ?: kernel_probe_new(RING_BYTES, record, trace, &trace->probe, error);
	if (result < 0)
		return result;
	trace_evidence_init(&trace->noted);
	table_init(&trace->stack_by_key, sizeof(struct keyed_stack), MOST_KEYS);
	kernel_symbols_read(&trace->symbols); /* without them, stacks are addresses */
	trace->hit_seconds = time_hit();
	session_begin(session);
	pacer_init(&trace->pacer, session->began_at, session->options->budget, KERNEL_BURST_SECONDS,
		   clock_now());
	if (ledger_new(session->began_at, MOST_BLOCKS, false, &trace->ledger) < 0)
		return error_set(error, -ENOMEM, "cannot start a trace: out of memory");
	return confine(CONFINE_TRACER, error);
}

int kernel_trace_run(const struct trace_options *options, struct error *error)
{
	CLEARED(kernel_trace) struct kernel_trace trace = { { options, .signals = -1 } };
	struct session *session = &trace.session;
	int result = prepare(&trace, error);
	struct pollfd signals = { session->signals, POLLIN };
	double now, sample_at = 0;

	if (result < 0)
		return result;
	log_line("attached to the kernel's allocators");
	while (result == 0 && !session->interrupted && (now = session_clock()) < session->end) {
		bool more = kernel_probe_drain(trace.probe);

		if (!more)
			ledger_advance(trace.ledger, now);
		result = pace(&trace, error);
		if (now >= sample_at) {
			sample_sizes(&trace, now);
			sample_at = now + SAMPLE_SECONDS;
		}
		if (session->suspended || (options->report_every > 0 && session_output_may_block()))
			end_burst(&trace);
		keep_alive(&trace);
		if (TAKE_AND_SET(session->suspended, false))
			raise(SIGSTOP);
		/* A report would make a burst longer. */
		if (result == 0 && (!trace.pacer.on || trace.pacer.settled) &&
		    session_takes_report(session))
			result = send_report(&trace, false, error);
		now = fmin(pacer_next_time(&trace.pacer), fmin(sample_at, session->end)) -
		      session_clock();
		if (poll(&signals, 1, more ? 0 : (int)ceil(1000 * fmax(0, now))) > 0)
			session_read_signals(session);
	}
	end_burst(&trace);
	keep_alive(&trace);
	log_line("detached after %s", format_duration(session_clock() - session->began_at).text);
	return result < 0 ? result : send_report(&trace, true, error);
}
