/* Bursts can see so few of a busy process's calls that no free of a site is due to be seen. Where
 * its blocks lie then tells a leak from a queue: the one keeps taking new memory, and the other
 * goes round in what it has. */
#include "tracer/ledger/ledger.h"

#define SAME_MOMENT 1.0 /* seconds */
#define LEAST_FRESH 4
#define LEAST_SHARE 0.3 /* of those that would be seen if all were fresh */

struct suspect {
	struct site_evidence *site;
	unsigned fresh;
};

struct arrival {
	uint32_t stack;
	float age;
};

int fresh_mark(const struct ledger *heap, const struct ledger *pages, struct site_evidence *sites,
	       size_t count)
{
	CLEARED(table) struct table suspects, by_page;
	uint64_t page_size = (uint64_t)getpagesize();
	struct outstanding block;
	struct suspect *suspect;
	struct arrival *arrival;

	table_init(&suspects, sizeof(*suspect), SIZE_MAX);
	table_init(&by_page, sizeof(*arrival), SIZE_MAX);
	for (struct site_evidence *site = sites; site < sites + count; site++) {
		if (site->doubt != DOUBT_REWRITTEN || site->frees > 0 || site->replacing)
			continue;
		if (!(suspect = table_insert(&suspects, site->stack)))
			return -ENOMEM;
		suspect->site = site;
	}
	for (size_t cursor = 0; suspects.count > 0 && ledger_next(heap, &cursor, &block);) {
		/* The newest part of a block is its end. A queue fills in the first quarter of the
		 * time. */
		if (!table_find(&suspects, block.stack) ||
		    block.age > 0.75 * ledger_coverage(heap).span)
			continue;
		if (!(arrival =
			      table_insert(&by_page, (block.address + block.size) / page_size + 1)))
			return -ENOMEM;
		*arrival = (struct arrival){ block.stack, (float)block.age };
	}
	for (size_t cursor = 0; by_page.count > 0 && ledger_next(pages, &cursor, &block);) {
		arrival = table_find(&by_page, block.address / page_size + 1);
		if (arrival && fabs(arrival->age - block.age) < SAME_MOMENT)
			((struct suspect *)table_find(&suspects, arrival->stack))->fresh++;
	}
	for (size_t cursor = 0; (suspect = table_next(&suspects, &cursor, NULL));) {
		if (suspect->fresh < fmax(LEAST_FRESH, LEAST_SHARE * ledger_coverage(pages).share *
							       suspect->site->kept))
			continue;
		suspect->site->course = COURSE_GROWING;
		suspect->site->doubt = DOUBT_NONE;
		suspect->site->doubtful = true;
	}
	return 0;
}
