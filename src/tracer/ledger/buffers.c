/* A vector or a string that doubles is resized too seldom to show a trend: it grows inside its
 * block. So its growth is read from the pages that are first touched there. */
#include "tracer/ledger/ledger.h"

#include <math.h>

#define LEAST_BUFFER (128 * KIB)
#define MOST_BUFFERS 256
#define COPY_SECONDS 0.25 /* in which a new block receives the old one's contents */
#define LEAST_FILL_SECONDS 2

struct buffer {
	struct outstanding block;
	struct site_evidence *site;
	double filled[2]; /* bytes first touched in each half of the time since the copy */
};

static size_t find_buffers(const struct ledger *heap, struct site_evidence *sites, size_t count,
			   struct buffer *buffers)
{
	struct outstanding block;
	struct table lone;
	size_t found = 0;

	table_init(&lone, sizeof(size_t), SIZE_MAX);
	for (size_t i = 0; i < count; i++) {
		size_t *index = sites[i].source == SOURCE_MALLOC && sites[i].kept == 1 &&
						sites[i].course != COURSE_GROWING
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

static struct filling filling_of(const struct buffer *buffer, double coverage)
{
	const struct site_evidence *site = buffer->site;
	struct filling filling = {
		.bytes = (double)buffer->block.size,
		.precision = 2 * sqrt(4 * KIB / fmax(buffer->block.age, 1) / fmax(coverage, 0.01)),
	};
	double seconds = buffer->block.age - COPY_SECONDS;
	double early = buffer->filled[0], late = buffer->filled[1];

	if (seconds < LEAST_FILL_SECONDS)
		filling.outgrew = site->allocations > 1 && site->allocations < 64 &&
				  buffer->block.size == site->largest &&
				  site->largest >= site->smallest / 2 * 3;
	else if (early > 0 && late > 0.3 * early)
		filling.rate = (early + late) / seconds;
	return filling.outgrew || filling.rate > 0 ? filling : (struct filling){ 0 };
}

void buffers_measure(const struct ledger *heap, const struct ledger *pages,
		     struct site_evidence *sites, size_t count)
{
	struct buffer buffers[MOST_BUFFERS];
	size_t found = find_buffers(heap, sites, count, buffers);
	struct outstanding page;

	for (size_t cursor = 0; found > 0 && ledger_next(pages, &cursor, &page);)
		for (size_t i = 0; i < found; i++)
			add_page(&buffers[i], &page);
	for (size_t i = 0; i < found; i++)
		buffers[i].site->filling = filling_of(&buffers[i], ledger_coverage(pages).share);
}
