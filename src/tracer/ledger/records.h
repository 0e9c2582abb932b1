/* A ledger's tables, which the files that fill them and those that read them share. */
#pragma once

#include "tracer/ledger/ledger.h"

/* History is kept in this many equal epochs, which double in width whenever they run out. */
#define EPOCHS 32
#define RECYCLED_ADDRESSES 1024
#define SIZE_CLASSES 256

#define BLOCK_RESIZED 1
#define BLOCK_RECYCLED 2 /* at an address that an old block had just left */
#define BLOCK_SEEN 4	 /* a look has found it present */
#define BLOCK_CHANGED 8	 /* its contents differed between two looks */
#define BLOCK_STILL 16	 /* two looks found the same contents */

struct block_record {
	uint64_t size : 48;
	uint64_t flags : 8;
	uint64_t looks : 8; /* the next is due at an age that doubles with this */
	uint32_t stack;
	uint32_t contents;
	float born;
	float weight; /* for the gap before its burst */
	float share;
	uint32_t burst;
};

struct site_record {
	uint64_t allocations, frees, smallest, largest;
	double bytes; /* outstanding, weighted for sampling only */
	uint32_t blocks;
	/* Candidates that turned out to be gone: by a later burst, of which those that looks had
	 * found unchanged; and by a look. */
	uint32_t seen_deaths, still_deaths, found_deaths;
	uint8_t marks;
	uint8_t epoch;	      /* the last that `floors` is filled for */
	float floors[EPOCHS]; /* the least outstanding during each */
	float peaks[EPOCHS];  /* the largest block that a resize gave */
};

struct ledger {
	struct table blocks; /* address to block_record */
	struct table sites;  /* stack to site_record */
	size_t most_blocks;
	bool frees_unseen;
	double sample_bytes;
	uint64_t random, overflows;
	size_t check_cursor;

	double origin; /* the times below count from here */
	double now, width;
	double first_open, open_time;
	bool is_open;
	uint32_t burst;
	double unbroken_since; /* when the present or last burst began */
	double closed_at, weighted_until, weight;
	double exposure[EPOCHS];  /* seconds open, weighted as blocks are */
	double old_frees[EPOCHS]; /* of blocks from before the record, net of those not sampled */
	double old_frees_by_size[SIZE_CLASSES];
	/* Weighted: bytes allocated less bytes freed, and the frees in that which went by a told
	 * size. */
	double net_bytes[EPOCHS], told_bytes[EPOCHS];
	double net_blocks[EPOCHS];		    /* weighted: allocated less freed */
	double done[EPOCHS], at_burst_pace[EPOCHS]; /* as ledger_note_pace() is told */
	bool sizes_are_told;
	uint64_t recycled[RECYCLED_ADDRESSES];
	uint64_t last_released;
};

/* As glibc rounds small sizes, then eight for each doubling. */
static inline int size_class(uint64_t size)
{
	uint64_t units = MAX(2, (MIN(size, 16 * GIB) + 23) / 16);
	int shift = MAX(0, 60 - __builtin_clzll(units));

	return 8 * shift + (int)(units >> shift);
}

static inline int ledger_epoch(const struct ledger *ledger, double time)
{
	return (int)MIN(EPOCHS - 1, MAX(0, time / ledger->width));
}

/* Whether the block's free could have gone unseen. */
static inline bool is_candidate(const struct ledger *ledger, const struct block_record *block)
{
	return ledger->frees_unseen || !ledger->is_open || block->burst != ledger->burst;
}

double ledger_sampling_weight(const struct ledger *ledger, uint64_t size);
/* How many times more bursts held the target back in these epochs than they did overall. */
double ledger_drag(const struct ledger *ledger, int first, int end);
float site_floor(const struct site_record *site, int epoch);

/* All that is known of one site, or of several added together. */
struct history {
	struct site_record site; /* with every floor filled in */
	/* Outstanding bytes by the epoch of their birth, weighted: all, and those not changed. */
	float born[EPOCHS], intact[EPOCHS];
	double count, oldest;
	double looked_bytes, found_bytes;
	uint32_t recycled, changed, still;
	uint32_t members;
	double displaced; /* bytes by which sites with blocks of its sizes have shrunk */
};

void history_assess(const struct ledger *ledger, const struct history *history,
		    const struct assess_rules *rules, struct site_evidence *site);
