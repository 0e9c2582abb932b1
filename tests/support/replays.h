/* Takes made-up ledgers and evidence along the road that a live trace's take. */
#pragma once

#include "tracer/sites.h"

/* Stands for a traced process. Its stacks 2 to 5 have one function each: "site2" and so on. */
struct stage {
	struct trace_options options;
	struct session session;
	struct ledger *ledgers[SOURCE_FAULT + 1];
	struct trace_evidence trace;
};

/* Its ledgers begin at time 0, and are closed. */
void stage_init(struct stage *stage);
void stage_clear(struct stage *stage);
void stage_sample(struct stage *stage, double time, double bytes);
/* A size that rises evenly, four samples a second. */
void stage_ramp(struct stage *stage, double seconds, double bytes, double rate);
/* Gathers the ledgers' sites, and judges the evidence. */
struct finding stage_judge(struct stage *stage);
/* As the daemon gets it: through JSON. */
struct finding replay_evidence(struct trace_evidence *trace);
/* The sum for the sites that have this role, and this function unless it is NULL. */
double rate_of(const struct finding *finding, enum role role, const char *function);
