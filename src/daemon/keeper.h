/* Decides what goes into the store, and when. What grows is written at once and kept fresh; the
 * rest is written when it appears, ends or changes, a few at a time. Each survey is one
 * transaction, and a failed one is written again once the store works. It carries on from what an
 * earlier run left there. */
#pragma once

#include "daemon/records.h"
#include "store/store.h"

/* Its owner sets the first two, and zeroes the rest. */
struct keeper {
	struct records *records;
	int folder;
	struct store *store;  /* NULL while it cannot be opened */
	struct error trouble; /* why nothing is being saved; or empty */
	uint64_t batch;
	size_t cursor;
	bool pending;
	double retry_at, committed_at, pruned_at, reconciled_at;
};

int keeper_open(struct keeper *keeper, struct error *error); /* a full disk is no failure */
void keeper_after_survey(struct keeper *keeper);
/* Commits, with one subject written afresh unless `key` is 0. */
void keeper_save_now(struct keeper *keeper, uint64_t key);
void keeper_finish(struct keeper *keeper); /* saves everything, and ends the run */
