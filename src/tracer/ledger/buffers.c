/* A vector or a string that doubles is resized too seldom to show a trend: it grows inside its
 * block. So its growth is read from the pages that are first touched there. */
#include "tracer/ledger/ledger.h"

#include <math.h>

#define LEAST_BUFFER (128 * KIB)
#define MOST_BUFFERS 256
#define COPY_SECONDS 0.25 /* in which a new block receives the old one's contents */
#define LEAST_FILL_SECONDS 2
#define LEAST_SHARE 0.25 /* of the growth */

struct buffer {
	struct outstanding block;
	struct assessment *site;
	double filled[2]; /* bytes first touched in each half of the time since the copy */
};

static size_t find_buffers(const struct ledger *heap, struct assessment *sites, size_t count,
			   struct buffer *buffers)
{
	struct outstanding block;
	struct table lone;
	size_t found = 0;

	table_init(&lone, sizeof(size_t), SIZE_MAX);
	for (size_t i = 0; i < count; i++) {
		size_t *index = sites[i].source == SOURCE_MALLOC && sites[i].blocks == 1 &&
						sites[i].shape != SHAPE_GROWING
					? table_insert(&lone, sites[i].stack)
					: NULL;

		if (index)
			*index = i;
	}
	for (size_t cursor = 0; found < MOST_BUFFERS && ledger_next(heap, &cursor, &block);) {
		const size_t *index =
			block.size >= LEAST_BUFFER ? table_find(&lone, block.stack) : NULL;

		if (index)
			buffers[found++] = (struct buffer){ block, &sites[*index] };
	}
	table_clear(&lone);
	return found;
}

static void add_page(struct buffer *buffer, const struct outstanding *page)
{
	double bytes = page->weight * (double)page->size;
	double filling = buffer->block.age - COPY_SECONDS;

	if (page->address - buffer->block.address >= buffer->block.size)
		return;
	if (page->age < filling)
		buffer->filled[page->age < filling / 2] += bytes;
}

/* A block that is too new to have been seen filling must have outgrown an earlier one from its
 * site, and hold as much as the process has gained. */
static double rate_of(const struct buffer *buffer, double growth, double span)
{
	const struct assessment *site = buffer->site;
	double filling = buffer->block.age - COPY_SECONDS;
	double early = buffer->filled[0], late = buffer->filled[1];

	if (filling >= LEAST_FILL_SECONDS)
		return early > 0 && late > 0.3 * early ? (early + late) / filling : 0;
	return site->allocations > 1 && site->allocations < 64 &&
			       buffer->block.size == site->largest &&
			       site->largest >= site->smallest / 2 * 3 &&
			       (double)buffer->block.size >= growth * span
		       ? growth
		       : 0;
}

bool buffers_assess(const struct ledger *heap, const struct ledger *pages, double growth,
		    struct assessment *sites, size_t count)
{
	struct buffer buffers[MOST_BUFFERS];
	size_t found = find_buffers(heap, sites, count, buffers);
	struct outstanding page;
	bool any = false;

	for (size_t cursor = 0; found > 0 && ledger_next(pages, &cursor, &page);)
		for (size_t i = 0; i < found; i++)
			add_page(&buffers[i], &page);
	for (const struct buffer *buffer = buffers; buffer < buffers + found; buffer++) {
		double rate = fmin(growth, rate_of(buffer, growth, ledger_coverage(heap).span));
		struct assessment *site = buffer->site;

		if (rate < LEAST_SHARE * growth)
			continue;
		site->shape = SHAPE_GROWING;
		site->rate = rate;
		site->rate_error = 2 * sqrt(rate * 4 * KIB / fmax(buffer->block.age, 1) /
					    fmax(ledger_coverage(pages).share, 0.01));
		site->bytes = (double)buffer->block.size;
		site->count = 1;
		site->count_rate = 0;
		site->resized = site->estimated = site->doubtful = any = true;
		site->replacing = site->reusing = false;
	}
	return any;
}
