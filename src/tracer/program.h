/* A process from one exec to the next: its code, the probes that are placed in it, and its ledgers.
 */
#pragma once

#include "lang/runtime.h"
#include "tracer/openings.h"

#define LAYERS (SOURCE_FAULT + 1) /* a ledger each for malloc, mmap and faults */

struct program {
	struct session *session;
	pid_t pid;
	volatile struct process_slot *slot;
	uint32_t serial; /* its image number in BPF */
	struct image *image;
	struct runtime *runtime;
	struct heap_reader *heap_reader; /* NULL until a managed heap is opened */
	struct memory *memory;
	struct plan plan;
	struct attachment *attachment;	    /* NULL if the plan is empty */
	struct attachment *exit_attachment; /* always on */
	struct table lost; /* a struct amount for each stack, once its exit is scanned */
	bool from_start;   /* it was held before its own code ran */
	unsigned holds;	   /* in the loader, so far */
	struct table stack_by_key;
	struct table heap_regions; /* for each MiB that small blocks were seen in, one's address */
	struct ledger *ledgers[LAYERS];
	struct ranges ranges;
	struct openings openings;
	uint64_t program_break;
	uint64_t snapshots;	     /* unwound by leakd, and not yet charged */
	struct trace_evidence noted; /* its sizes, and what else is noted along the way */
	double began_at, refreshed_at, census_at;
	bool code_changed; /* since the plan was made */
};

int program_new(struct session *session, pid_t pid, volatile struct process_slot *slot,
		struct program **program);
void program_free(struct program *program); /* its probes must be off */
/* Gives it its part of leakd's tables, where this many are traced. */
void program_share_tables(struct program *program, size_t among);
/* Reads its mappings again, and takes note of any change of code. */
void program_refresh(struct program *program);
/* A channel is on, and its first `length` seconds stand for the gap before them too. */
void program_open_channel(struct program *program, enum channel channel, double length);
void program_close_channel(struct program *program, enum channel channel, double time);
void program_sample_runtime(struct program *program, double now);
/* Places probes in the code that it has now. `on` says that a burst is running. */
int program_plan(struct program *program, bool on, struct error *error);
/* For an attachment that has gone blind. Its probes must be off. */
int program_reattach(struct program *program, struct error *error);
/* Notes that some of its allocator calls went unseen, unless `result` says only that it has gone.
 */
void program_note_failure(struct program *program, int result, const struct error *error);
