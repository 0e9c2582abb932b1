/* Keeps outstanding memory by stack, and says what course each site takes. Pure: no clock and no
 * I/O. Times are seconds on one clock of the caller's.
 *
 * A ledger sees everything while it is open. What happens while it is closed is estimated: a
 * block stands for the others that the gap before its burst hid, and one that outlives its burst
 * is only a candidate until checks and later bursts have had their chance to see it go. */
#pragma once

#include "model/trace_evidence.h"

/* Distinct call paths, each with a number. A frame is a word that means nothing here. */
struct stacks;

#define STACK_UNKNOWN 1 /* has no frames */

int stacks_new(struct stacks **stacks);
void stacks_free(struct stacks *stacks);
DEFINE_CLEANUP(struct stacks *, stacks_free)
/* Never fails: when full it keeps only the innermost frames, and at last none. */
uint32_t stacks_intern(struct stacks *stacks, const uint64_t *frames, size_t count, bool complete);
/* The stack of just the innermost `count` frames of another. */
uint32_t stacks_cut(struct stacks *stacks, uint32_t stack, size_t count);
/* Copies up to `most` frames, and returns how many. */
size_t stacks_frames(const struct stacks *stacks, uint32_t stack, uint64_t *frames, size_t most);
bool stacks_is_complete(const struct stacks *stacks, uint32_t stack);
uint64_t stacks_overflows(const struct stacks *stacks);

struct ledger;

/* Past `most_blocks` it samples by bytes. With `frees_unseen`, blocks go without an event, as
 * pages do, so every one needs checking. */
int ledger_new(double time, size_t most_blocks, bool frees_unseen, struct ledger **ledger);
void ledger_free(struct ledger *ledger);
DEFINE_CLEANUP(struct ledger *, ledger_free)
void ledger_set_limit(struct ledger *ledger, size_t most_blocks);
size_t ledger_block_count(const struct ledger *ledger);
uint64_t ledger_overflows(const struct ledger *ledger);

/* The first `length` seconds stand for the gap before them too. */
void ledger_open(struct ledger *ledger, double time, double length);
void ledger_close(struct ledger *ledger, double time);
/* Events were dropped: blocks from before now become candidates. */
void ledger_note_loss(struct ledger *ledger, double time);
/* How far a burst held the target back: the work, in any unit, that it has `done` in that burst and
 * the gap before it, and what it would have done at the pace of the burst alone. */
void ledger_note_pace(struct ledger *ledger, double time, double done, double at_burst_pace);
/* Moves time on. Events do so too. */
void ledger_advance(struct ledger *ledger, double time);

struct allocation {
	double time; /* when the call began */
	uint64_t address, size;
	uint64_t old_address; /* what a resize gave up; with no `address`, that is all it did */
	uint32_t stack;
	uint8_t marks;
};

void ledger_allocate(struct ledger *ledger, const struct allocation *allocation);
/* `size` is about the block's, where the allocator tells it, and otherwise 0. */
void ledger_release(struct ledger *ledger, uint64_t address, uint64_t size);
/* Keeps of the block at `address` only what is outside [start, end): one piece, two or none. */
void ledger_trim(struct ledger *ledger, uint64_t address, uint64_t start, uint64_t end);
/* Moves the blocks of one `unit` each that lie in a range, as mremap moves pages. */
void ledger_move(struct ledger *ledger, uint64_t from, uint64_t size, uint64_t to, uint64_t unit);
bool ledger_has(const struct ledger *ledger, uint64_t address);

/* What a look at the target says of a block. */
struct look {
	enum { LOOK_UNKNOWN, LOOK_PRESENT, LOOK_GONE } result;
	uint32_t contents; /* a hash, or 0 where contents say nothing */
	double share;	   /* how much of its size counts; 1 unless changed */
	uint8_t marks;
};

/* Returns false to end the round. `seen` says that an earlier look found it present. */
typedef bool (*ledger_checker)(uint64_t address, uint64_t size, bool seen, struct look *look,
			       void *context);

/* Looks at the blocks that are due, each less often as it ages; or at all of them. A round that
 * is cut short carries on from there the next time. */
void ledger_check(struct ledger *ledger, bool all, ledger_checker checker, void *context);

struct outstanding {
	uint64_t address, size;
	uint32_t stack;
	double born,
		age;   /* its age is as of this ledger's latest time, which another's may not be */
	double weight; /* how many blocks it stands for */
	bool latest; /* there has been no gap in the record between its birth and the last event */
};

/* The next outstanding block; false at the end. `cursor` starts at 0. */
bool ledger_next(const struct ledger *ledger, size_t *cursor, struct outstanding *block);

/* Gives the stack under which a site is judged together with others, or 0 to leave it out. */
typedef uint32_t (*ledger_grouping)(uint32_t stack, void *context);

struct assess_rules {
	enum source source;
	double min_span; /* the least time watched that can show growth */
	double slowdown; /* how many times slower the target runs while the ledger is open */
	ledger_grouping grouping; /* NULL to judge each stack alone */
	void *context;
};

/* Appends the sites that hold anything, as of the ledger's latest time, by ARRAY_APPEND. */
int ledger_assess(const struct ledger *ledger, const struct assess_rules *rules,
		  struct site_evidence **sites, size_t *count);

/* After all three ledgers are assessed: these set `filling` on the heap's sites that have one large
 * block, and `inside` on the fault sites whose pages lie in the ranges of growing sites. */
void buffers_measure(const struct ledger *heap, const struct ledger *pages,
		     struct site_evidence *sites, size_t count);
int overlap_mark(const struct ledger *ranges, const struct ledger *pages,
		 struct site_evidence *sites, size_t count);

/* A heap site whose blocks keep changing may only be reusing them. If they arrive on pages that are
 * first touched just then, it is not: this makes it growing, though doubtful. */
int fresh_mark(const struct ledger *heap, const struct ledger *pages, struct site_evidence *sites,
	       size_t count);

/* Sets the sight's `exact`, and its net rate with that rate's error. */
void ledger_measure_heap(const struct ledger *ledger, struct heap_sight *sight);

struct coverage {
	double span;	     /* since the ledger was first opened */
	double share;	     /* of that, while it was open */
	bool exact;	     /* verdicts rest on an unbroken record */
	bool unbroken;	     /* it was opened once, and has every block since */
	double sample_bytes; /* the mean interval of sampling; 0 if every block is kept */
};

struct coverage ledger_coverage(const struct ledger *ledger);

/* Mapped ranges, over a ledger that it does not own: cuts them as munmap and MAP_FIXED do. */
struct ranges {
	struct ledger *ledger;
	void *tree; /* of ranges that do not overlap; it starts as NULL */
	size_t count;
};

void ranges_clear(struct ranges *ranges);
/* Sizes are whole pages. `old_size` bytes at the allocation's `old_address` go first. */
void ranges_map(struct ranges *ranges, const struct allocation *allocation, uint64_t old_size);
void ranges_unmap(struct ranges *ranges, uint64_t start, uint64_t size);
