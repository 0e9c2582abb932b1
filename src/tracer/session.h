/* What all parts of a trace share: its equipment, its clocks, its signals and when it reports. A
 * trace runs on one thread, which drains events, paces the probes and tends its targets in turn. */
#pragma once

#include "tracer/ledger/ledger.h"
#include "tracer/options.h"
#include "tracer/probe/probe.h"
#include "tracer/uprobe/kernel.h"

#define REPORT_PATIENCE 15 /* seconds for one long job, before the probes are killed */

struct session {
	const struct trace_options *options;
	struct features features;
	struct modules *modules;
	struct stacks *stacks;
	struct dead_man dead_man;
	/* Only where processes are traced. */
	struct probe *probe;
	struct retirees retirees;
	struct hit_costs costs;
	int cpus; /* that are online */

	int signals;		     /* a signalfd */
	bool interrupted, suspended; /* by a signal */
	bool finished;		     /* the probes are gone for good */
	double began_at, cpu_at_start, to_wall;
	double end, reported_at, dies_at;
};

double session_clock(void);
double session_cpu_seconds(void);

/* `session` starts with its options, and -1 for its signals. */
int session_open(struct session *session, struct error *error);
void session_clear(struct session *session);
void session_begin(struct session *session); /* its duration and its costs count from here */
void session_read_signals(struct session *session);

double session_slowness(const struct session *session); /* 1, or up to 10 on an emulated machine */
/* Gives the trace this long to come back, or longer on a slow machine. 0 is for ever. */
void session_stay_alive(struct session *session, double seconds);

double session_next_report(const struct session *session);
bool session_takes_report(
	struct session *session); /* whether one is due; it is then taken as made */
bool session_output_may_block(void);
/* Hands over a report, unless `result` says that it could not be made. Returns as on_report(). */
int session_deliver(const struct session *session, int result, const struct trace_report *report,
		    bool final, struct error *error);
void session_erase_progress(const struct session *session);
