/* From a subject's ledgers to the sites of its evidence. */
#pragma once

#include "tracer/session.h"

#define LONGEST_STACK (UNWIND_MAX_FRAMES + SCRIPT_MAX_WORDS)
#define SOURCES (SOURCE_KERNEL + 1)

struct site_source {
	const struct session *session;
	const struct ledger *ledgers[SOURCES]; /* NULL for a source that is not traced */
	bool (*pause)(void *context);	       /* between stacks, which are slow to name */
	void *context;
	const struct table *lost; /* as a program's; or NULL */
};

/* Adds the sites, with frames for those that could be listed. `trace->heap` has its slowdown. */
int sites_gather(const struct site_source *from, struct trace_evidence *trace);

/* `sites` has the block's own site and its group, either of which may be NULL. Not 0 ends the
 * visit. */
typedef int (*block_visitor)(const struct outstanding *block, struct site_evidence *const *sites,
			     void *context);

int sites_visit_blocks(const struct site_source *from, enum source source,
		       struct trace_evidence *trace, block_visitor visit, void *context);
