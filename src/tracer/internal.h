/* A trace runs on one thread: it drains events, paces the probes and tends its targets in turn. */
#pragma once

#include "judge/trend/trend.h"
#include "lang/runtime.h"
#include "survey/monitor/monitor.h"
#include "tracer/ledger/ledger.h"
#include "tracer/pacer/pacer.h"
#include "tracer/probe/probe.h"
#include "tracer/trace.h"

#define LAYERS (SOURCE_FAULT + 1) /* a ledger each for malloc, mmap and faults */
#define MIN_SPAN 8		  /* seconds of trace before anything is called a leak */
#define BURST_SECONDS 0.018
#define LONGEST_STACK (UNWIND_MAX_FRAMES + SCRIPT_MAX_WORDS)

/* A process's state from one exec to the next. */
struct program {
	uint32_t serial; /* its image number in BPF */
	struct image *image;
	struct runtime *runtime;
	struct memory *memory;
	struct plan plan;
	struct attachment *attachment;
	struct table stack_by_key;
	struct table heap_regions; /* for each MiB that small blocks were seen in, one's address */
	struct ledger *ledgers[LAYERS];
	struct ranges *ranges;
	uint64_t program_break;
	struct series *sizes;
	struct memory_detail first_detail;
	struct remarks blind_spots;
	double began_at, refreshed_at;
	bool code_changed; /* since the plan was made */
};

/* Compares the pace of a target inside bursts with its pace overall, by its CPU time and its
 * page faults. */
struct pace {
	struct gauge gauge;
	double cpu;	 /* the target's, when a burst last began or ended */
	double modelled; /* the cost of this burst, before the gauge corrects it */
	uint64_t faults_at_start, faults_at_stop;
	double stopped_at;
	double faults, faults_in_bursts, faults_scaled_up;
};

struct target {
	struct trace *trace;
	struct subject subject;
	struct process_counters counters; /* the latest */
	int pidfd, slot_index;
	volatile struct process_slot *slot;
	struct program *program; /* NULL until it is set up */
	struct error refusal;	 /* why it could not be */
	bool needs_setup, held, gone;
	bool founder; /* in scope from the start */
	bool tried;   /* its probes have been started, or could not be */
	uint64_t first_size;
	struct pacer pacer;
	struct pace pace;
	struct process_slot accounted; /* the slot's counters, as last charged */
	uint64_t snapshots;	       /* unwound by leakd, and not yet charged */
	double burst_began, longest_burst;
	pid_t *heirs; /* children forked since its traps were last cleared from them */
	size_t heir_count;
	double heir_seconds; /* their cost, not yet charged */
	double forked_at;    /* of a child that may still carry its traps; or NAN */
	double sample_at, tend_at, joined_at;
};

struct channel_state {
	struct pacer pacer;
	uint64_t hits, walk_time;
	int failure; /* a negative errno, once it cannot be attached */
};

struct trace {
	const struct trace_options *options;
	struct features features;
	struct modules *modules;
	struct stacks *stacks;
	struct probe *probe;
	struct survey *survey;
	struct dead_man *dead_man;
	struct retirees retirees;
	struct hit_costs costs;
	int epoll, signals;
	pid_t launched;

	struct target *targets[PROCESS_SLOTS]; /* by slot */
	size_t slots_used;		       /* no target has a slot past this many */
	size_t target_count;
	struct table refused; /* processes in scope that cannot be traced */
	struct report ended;  /* findings of targets that are gone, and the trace's counts */
	struct channel_state channels[CHANNELS];
	bool channels_wanted;
	uint64_t lifecycle_hits;
	uint64_t passers_by; /* targets that ended too soon for a finding */

	double began_at, probing_since, cpu_at_start;
	/* All that is taken from targets and from the rest of the host. Each has a pacer of its
	 * own, but a stream of newcomers could otherwise leave their debts behind. */
	struct pacer whole;
	struct upkeep own; /* leakd's own work has a budget too */
	double own_cpu;
	double paced_at, divide_at, discover_at, dies_at;
	bool bursting; /* a burst is on, which other work must not make longer */
	bool scanning; /* an owner scan is under way, so mappings must not be read again */
	bool interrupted, suspended; /* by a signal */
	bool finished;		     /* the probes are gone */
};

struct schedule {
	double end, reported_at, review, progress;
	bool predicted;
};

/* schedule.c */
struct schedule schedule_start(const struct trace_options *options);
double schedule_next_report(const struct schedule *due, const struct trace_options *options);
bool schedule_takes_report(struct schedule *due, const struct trace_options *options);
/* Hands over a report, unless `result` says that it could not be made. */
int trace_deliver(const struct trace_options *options, int result, struct report *report,
		  bool final, struct error *error);
double trace_clock(void);
double trace_cpu_seconds(void);
int trace_catch_signals(void); /* returns a signalfd for those that end or suspend a trace */
void trace_read_signals(int signals, bool *interrupted, bool *suspended);
bool trace_output_may_block(void);

/* kernel.c */
int kernel_trace_run(const struct trace_options *options, struct error *error);

/* trace.c */
double trace_slowness(const struct trace *trace); /* 1, or up to 10 on an emulated machine */
/* Gives the trace this long to come back, or longer on a slow machine. */
void trace_stay_alive(struct trace *trace, double seconds);
/* Between slices of a long job: keeps up with events and the budget. An owner_pause. */
bool trace_keep_up(void *trace);

/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_TARGET(name, trace)                                                               \
	for (struct target *const *at = (trace)->targets, *name;                                   \
	     at < (trace)->targets + (trace)->slots_used; at++)                                    \
		if ((name = *at))
/* NOLINTEND(bugprone-macro-parentheses) */

/* check.c: refuses what cannot be traced. */
int check_process(pid_t pid, uint64_t start_ticks, struct error *error);

/* launch.c */
int launch_command(struct trace *trace, struct error *error);
void launch_await_stop(const struct target *target);
void launch_end(struct trace *trace);

/* scope.c: which processes are targets. */
int scope_open(struct trace *trace, struct error *error);
int scope_discover(struct trace *trace);
void scope_keep_replaced(struct trace *trace, struct target *target); /* at an exec */
void scope_retire(struct trace *trace, struct target *target);

/* target.c */
int target_new(struct trace *trace, pid_t pid, struct target **target, struct error *error);
void target_free(struct target *target);
int target_set_up(struct target *target, struct error *error);
void target_notice_changes(struct target *target); /* execs and stops */
void target_refresh(struct target *target);
void target_tend(struct target *target, double now);

/* record.c: a probe_handler. */
void record_event(const struct event_head *event, void *trace);

/* bursts.c */
void bursts_init(struct trace *trace);
/* Accounts for costs, and switches probes on and off. Returns when it next needs calling. */
double bursts_pace(struct trace *trace, bool may_start);
int bursts_start(struct target *target, struct error *error);
void bursts_stop(struct target *target);
void bursts_note_fork(struct target *target, pid_t child);
void bursts_shed_children(struct target *target);
void bursts_stop_all(struct trace *trace); /* returns once no probe is left */
/* How many times faster the target runs outside bursts than in them: 1 if they do not hold it
 * back, and NAN if they may but it cannot be measured. */
double bursts_slowdown(const struct target *target);

/* readback.c: looks at outstanding blocks, within `most` reads of the target. */
void readback_check(struct target *target, bool all, size_t most);

/* sites.c: from assessments to a finding's sites. */
struct site_source {
	struct modules *modules;
	struct stacks *stacks;
	struct ledger *const *ledgers; /* by enum source */
	const struct trace_options *options;
	bool (*pause)(void *context);
	void *context;
};

struct assessments {
	struct assessment *sites;
	size_t count;
};

void assessments_clear(struct assessments *assessments);
/* Assesses and blames. Where that leaves the growth unexplained, stacks that begin alike are
 * tried together. */
int sites_assess(const struct site_source *from, const struct circumstances *process,
		 double min_span, double slowdown, struct assessments *all, struct blame *blame);
/* Appends the worst of them to the finding. `listed` gets each one's assessment, in step. Pages
 * and pools are listed only as hints, and only if they grow by `least_page_rate`. */
int sites_list(const struct site_source *from, struct assessments *all, double least_page_rate,
	       struct finding *finding, struct assessments *listed);
/* The index in `listed` of the site that holds a block with this stack, or SIZE_MAX. */
size_t sites_find(const struct site_source *from, const struct assessments *listed,
		  enum source source, uint32_t stack);
void sites_keep_top(struct finding *finding, size_t top);

/* conclude.c */
/* Judges a subject by its sizes alone. */
int conclude_growth(const struct series *sizes, double noise_bytes, struct circumstances *subject,
		    struct finding *finding);
void conclude_verdict(const struct circumstances *subject, struct blame blame,
		      struct finding *finding);
void conclude_listing(const struct trace_options *options, struct finding *finding);
int conclude_target(struct target *target, bool with_owners, struct finding *finding);
int conclude_trace(struct trace *trace, bool with_owners, struct report *report);
uint64_t conclude_overflows(const struct target *target);

/* progress.c */
void progress_draw(const struct trace *trace);
void progress_erase(const struct trace_options *options);
void progress_predict_slowdown(const struct trace *trace);
