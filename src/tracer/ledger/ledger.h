/* Keeps outstanding memory by stack, and judges it. Pure: no clock and no I/O. Times are seconds
 * on one clock of the caller's.
 *
 * A ledger sees everything while it is open. What happens while it is closed is estimated: a
 * block stands for the others that the gap before its burst hid, and one that outlives its burst
 * is only a candidate until checks and later bursts have had their chance to see it go. */
#pragma once

#include "model/finding.h"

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
/* Moves time on. Events do so too. */
void ledger_advance(struct ledger *ledger, double time);

/* Why a site's memory is not simply that code's own. They add up over its blocks. */
#define MARK_POOL 1 /* an allocator or a runtime took it, to hand out to others */
#define MARK_THREAD_STACK 2
#define MARK_IN_ALLOCATOR 4 /* during an allocator's call, as when it extends its heap */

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
	double age;
	double weight; /* how many blocks it stands for */
};

/* The next outstanding block; false at the end. `cursor` starts at 0. */
bool ledger_next(const struct ledger *ledger, size_t *cursor, struct outstanding *block);

enum shape {
	SHAPE_BOUNDED,
	SHAPE_UNCLEAR, /* it has risen, but too briefly, rarely or unevenly to tell */
	SHAPE_GROWING,
};

/* One site, judged by its own evidence. */
struct assessment {
	uint32_t stack;
	enum source source;
	enum shape shape;
	enum role role; /* set by blame_assign() */
	uint8_t marks;
	bool estimated;
	bool resized;	/* the growth is one block's */
	bool doubtful;	/* it may only be replacing older memory, or be freed unseen */
	bool replacing; /* and there are signs that it is */
	bool reusing;	/* the surest sign: it gets the addresses that older blocks give up */
	bool keeps;	/* its blocks stay, though there may be too few to tell a trend */
	bool merged;	/* many stacks that begin alike */
	bool inside;	/* its faults are in the mappings of a blamed site */
	uint64_t allocations, frees, smallest, largest;
	uint32_t moments; /* a bit for each epoch, neither early nor recent, that it has blocks from
			   */
	uint32_t blocks;  /* on record, unweighted */
	double bytes, count, oldest;
	double rate, rate_error, count_rate; /* a second */
	const char *reason;		     /* a sentence, or NULL */
	uint32_t example; /* for whoever lists a merged site: a stack to show for it, or 0 */
};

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
		  struct assessment **sites, size_t *count);

/* Finds the heap's sites whose one large block is being filled at a pace that accounts for much of
 * `growth`, by the faults in `pages`, and makes them growing. Returns whether there was any. */
bool buffers_assess(const struct ledger *heap, const struct ledger *pages, double growth,
		    struct assessment *sites, size_t count);

struct coverage {
	double span;	     /* since the ledger was first opened */
	double share;	     /* of that, while it was open */
	bool exact;	     /* verdicts rest on an unbroken record */
	double sample_bytes; /* the mean interval of sampling; 0 if every block is kept */
};

struct coverage ledger_coverage(const struct ledger *ledger);

/* What is known of the process apart from its sites. */
struct circumstances {
	double growth;	     /* measured, in bytes a second */
	double growth_error; /* how far the counters may have it wrong */
	bool leaking;	     /* by its size alone */
	bool reclaimable;    /* the growth is a cache of the kernel's */
	bool managed;	     /* it has a garbage collector, or pools of its own */
	bool allocator_seen;
	bool heap_exact;
	bool slowed; /* bursts held it back, so that estimates from them are low */
	double lag;  /* the share by which they may be low, for work that probes put off */
};

struct blame {
	double rate; /* of the blamed sites, with the allocator's overhead */
	enum kind kind;
};

/* The site's rate with the allocator's overhead, which is how the counters see it. */
double blame_footprint_rate(const struct assessment *site);
/* The part of the growth that is likely to be this site's, whether or not it is blamed. */
double blame_likely_rate(const struct assessment *site);
/* Gives each site its role. Each byte is blamed once: on the heap before the mapping beneath it,
 * and on a mapping before its faults. */
struct blame blame_assign(struct assessment *sites, size_t count,
			  const struct circumstances *process);

/* After blame_assign(): sets `inside` on the fault sites whose pages lie in blamed ranges. Returns
 * whether there is any, so that blame must be assigned again; or a negative errno. */
int overlap_mark(const struct ledger *ranges, const struct ledger *pages, struct assessment *sites,
		 size_t count);

/* The counters are more precise than a few bursts. Where the blamed estimates' own leeway can
 * account for all that they differ from the growth, each takes its part; otherwise the difference
 * is real. */
void blame_reconcile(struct assessment *sites, size_t count, const struct circumstances *process,
		     struct blame *blame);

/* Mapped ranges, over a ledger that it does not own: cuts them as munmap and MAP_FIXED do. */
struct ranges;

int ranges_new(struct ledger *ledger, struct ranges **ranges);
void ranges_free(struct ranges *ranges);
DEFINE_CLEANUP(struct ranges *, ranges_free)
/* Sizes are whole pages. `old_size` bytes at the allocation's `old_address` go first. */
void ranges_map(struct ranges *ranges, const struct allocation *allocation, uint64_t old_size);
void ranges_unmap(struct ranges *ranges, uint64_t start, uint64_t size);
