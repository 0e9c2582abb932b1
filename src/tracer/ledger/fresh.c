/* Bursts can see so few of a busy process's calls that no free of a site is due to be seen. Where
 * its blocks lie then tells a leak from a queue: the one keeps taking new memory, and the other
 * goes round in what it has.
 *
 * Faults are sampled too, so a block's own is seldom seen. But where memory is taken in order, the
 * block lies between two that were, both in place and in time. */
#include "tracer/ledger/ledger.h"

#define SAME_MOMENT 1.0 /* seconds */
#define LEAST_FRESH 4
#define LEAST_SHARE 0.3	   /* of the faults that would be seen if all were fresh */
#define LEAST_BETWEEN 0.5  /* of its blocks */
#define FILLING_SHARE 0.25 /* of the time: a queue fills in that */
#define LONGEST_PAUSE 0.25 /* of the time, between two faults of one advance */

struct suspect {
	struct site_evidence *site;
	unsigned late;		   /* its blocks from after the filling */
	unsigned faulted, between; /* of those */
};

struct fault {
	uint64_t address;
	double time;
};

struct faults {
	struct fault *items; /* by address */
	size_t count;
};

static void faults_clear(struct faults *faults)
{
	free(faults->items);
}

static int list_faults(const struct ledger *pages, struct faults *faults)
{
	struct outstanding page;

	for (size_t cursor = 0; ledger_next(pages, &cursor, &page);)
		if (ARRAY_PUSH(faults->items, faults->count,
			       ((struct fault){ page.address, page.born })) < 0)
			return -ENOMEM;
	if (faults->count > 0)
		qsort(faults->items, faults->count, sizeof(struct fault), compare_starts);
	return 0;
}

static void place_block(const struct faults *faults, const struct outstanding *block, double span,
			struct suspect *suspect)
{
	uint64_t end = block->address + block->size; /* its newest part */
	size_t next = first_above(faults->items, faults->count, sizeof(struct fault), end);
	const struct fault *below, *above;

	suspect->late++;
	if (!faults->items || next == 0)
		return;
	below = &faults->items[next - 1];
	above = next < faults->count ? below + 1 : below;
	if (end - below->address < (uint64_t)getpagesize()) {
		bool is_own = fabs(below->time - block->born) < SAME_MOMENT;

		suspect->faulted += is_own;
		suspect->between += is_own;
	} else if (fabs(above->time - below->time) < LONGEST_PAUSE * span) {
		suspect->between += (below->time < block->born) != (above->time < block->born);
	}
}

static bool is_fresh(const struct suspect *suspect, const struct ledger *pages)
{
	return suspect->between >= fmax(LEAST_FRESH, LEAST_BETWEEN * suspect->late) ||
	       suspect->faulted >= fmax(LEAST_FRESH,
					LEAST_SHARE * ledger_coverage(pages).share * suspect->late);
}

int fresh_mark(const struct ledger *heap, const struct ledger *pages, struct site_evidence *sites,
	       size_t count)
{
	CLEARED(table) struct table suspects;
	CLEARED(faults) struct faults faults = { 0 };
	double span = ledger_coverage(heap).span;
	struct outstanding block;
	struct suspect *suspect;

	table_init(&suspects, sizeof(*suspect), SIZE_MAX);
	for (struct site_evidence *site = sites; site < sites + count; site++) {
		if (site->doubt != DOUBT_REWRITTEN || site->frees > 0 || site->replacing)
			continue;
		if (!(suspect = table_insert(&suspects, site->stack)))
			return -ENOMEM;
		suspect->site = site;
	}
	if (suspects.count == 0)
		return 0;
	if (list_faults(pages, &faults) < 0)
		return -ENOMEM;
	for (size_t cursor = 0; ledger_next(heap, &cursor, &block);)
		if (block.age <= (1 - FILLING_SHARE) * span &&
		    (suspect = table_find(&suspects, block.stack)))
			place_block(&faults, &block, span, suspect);
	for (size_t cursor = 0; (suspect = table_next(&suspects, &cursor, NULL));) {
		if (!is_fresh(suspect, pages))
			continue;
		suspect->site->course = COURSE_GROWING;
		suspect->site->doubt = DOUBT_NONE;
		suspect->site->doubtful = true;
	}
	return 0;
}
