#include "output/heap/print.h"

#include <math.h>

#define MOST_IN_FULL 3
#define LEAST_IN_FULL 0.1 /* of the first holder */
#define MOST_ROWS 8
#define LEAST_GROWING_TYPE 0.02 /* of the heap's growth */

static void print_line(const struct page *page, struct phrase phrase)
{
	if (phrase.text[0])
		fprintf(page->out, "      %s\n", phrase.text);
}

static void print_in_full(const struct page *page, const struct finding *finding,
			  const struct holder *holder)
{
	fprintf(page->out, "\n  %s %s%s%s, %s\n", phrase_holder_share(finding, holder).text,
		page->strong, holder->name ?: holder->path ?: "?", page->plain, phrase_holder_kind(holder).text);
	print_line(page, phrase_holder_contents(holder));
	print_line(page, phrase_holder_trail(holder));
	print_line(page, phrase_holder_origin(holder));
	print_line(page, phrase_holder_sharing(holder));
}

static void print_holders(const struct page *page, const struct finding *finding)
{
	bool grows = heap_is_ranked_by_growth(finding);
	size_t in_full = 0, rows = 0;
	double most = 0;

	for (size_t i = 0; i < finding->holder_count && rows < MOST_ROWS; i++) {
		const struct holder *holder = &finding->holders[i];
		double worth = grows ? holder->bytes_per_second : (double)holder->bytes;

		if (!holder_is_of_census(holder))
			continue;
		most = fmax(most, worth);
		if (rows == 0 && in_full < MOST_IN_FULL && worth >= LEAST_IN_FULL * most) {
			print_in_full(page, finding, holder);
			in_full++;
			continue;
		}
		fprintf(page->out, "%s    %11s  %s, %s\n", rows++ ? "" : "\n  Smaller holders\n",
			grows ? phrase_growth(worth).text : format_bytes(worth).text,
			holder->name ?: holder->path ?: "?", phrase_holder_kind(holder).text);
	}
}

/* Beside a verdict, only what grows is worth its line. */
static void print_types(const struct page *page, const struct finding *finding)
{
	const struct census *heap = &finding->heap;
	size_t rows = 0;

	for (size_t i = 0; i < heap->type_count && rows < MOST_ROWS; i++) {
		const struct census_type *type = &heap->types[i];

		if (!heap->unjudged &&
		    !(type->bytes_per_second >= LEAST_GROWING_TYPE * heap->live_bytes_per_second))
			continue;
		if (rows++ == 0)
			fprintf(page->out, "\n  %s, by their own bytes\n",
				heap->unjudged ? "Largest types" : "Types that grow");
		fprintf(page->out, "    %11s %12s  %s\n",
			heap->unjudged ? format_bytes((double)type->bytes).text
				       : phrase_growth(type->bytes_per_second).text,
			format_count(type->count).text, type->name ?: "?");
	}
}

void text_heap(const struct page *page, const struct finding *finding)
{
	if (!finding->heap.runtime)
		return;
	if (!finding_is_of_heap(finding))
		print_line(page, phrase_heap_size(&finding->heap));
	print_holders(page, finding);
	if (finding_is_of_heap(finding) && finding->heap.pool == HEAP_POOL_OBJECTS)
		print_types(page, finding);
}
