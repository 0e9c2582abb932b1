/* Any graph, with any traits, roots and sizes, through the walker, a comparison and each format. */
#include "model/holders.h"
#include "output/report.h"
#include "toy_heap.h"

#include <assert.h>

#define TYPES 32

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void apply(struct toy *toy, const uint8_t *order)
{
	static const char *const names[] = { NULL, "", "a", "b", "[…].c", "\xff<" };
	const char *name = names[order[3] % COUNT(names)];
	uint32_t count = (uint32_t)toy->object_count;
	uint32_t from = order[1] % count + 1, to = order[2] % count + 1;

	if (order[0] % 8 < 2)
		toy_edge(toy, count, name,
			 toy_object(toy, order[1] % (TYPES + 1),
				    (uint64_t)order[2] << order[0] / 8));
	else if (order[0] % 8 == 2)
		toy_root(toy, order[2] % 4, name, from);
	else if (order[0] % 8 == 3)
		toy_link(toy, from, (struct toy_edge){ to, order[3], order[0] / 8 % 6 });
	else
		toy_edge(toy, from, name, to);
}

static void check(struct report *report, enum ranking ranking)
{
	struct finding *finding = report->findings;
	AUTO(fclose) FILE *nowhere = fopen("/dev/null", "w");
	double bytes = 0, rate = 0;

	assert(census_is_sound(&finding->heap) && finding_add_holders(finding, ranking) == 0);
	for (size_t i = 0; i < finding->holder_count; i++) {
		bytes += (double)finding->holders[i].bytes;
		rate += finding->holders[i].bytes_per_second;
	}
	assert(bytes <= (double)finding->heap.live_bytes);
	assert(rate == 0 || rate <= 1.000001 * finding->heap.live_bytes_per_second);
	assert(census_trim(&finding->heap, 4, 0.01) == 0 && census_is_sound(&finding->heap));
	for (int format = FORMAT_TEXT; format <= FORMAT_FOLDED; format++)
		assert(report_print(report, format, nowhere) == 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const names[] = { "A", "B", "" };
	CLEARED(toy) struct toy toy = toy_new();
	CLEARED(report) struct report report = { 0 };
	struct census censuses[2];
	size_t taken = 0, next = 0;

	for (unsigned type = 0; type < TYPES; type++)
		toy_type(&toy, names[type % COUNT(names)], type < 16 ? type : type % 8 == 0);
	toy_root(&toy, HEAP_ROOT_GLOBAL, "root", toy_object(&toy, 1, 8));
	toy.spacing = size % 2 ? 8 : 40000;
	for (size_t half = 1; half <= 2; half++) {
		struct census_options options = { .most_objects = size % 7 ? 0 : 20,
						  .attempts = 1 };

		for (; next + 4 <= size * half / 2; next += 4)
			apply(&toy, data + next);
		if (census_take(&toy.reader, &options, &censuses[taken], NULL) == 0)
			censuses[taken++].time = (double)half;
	}
	assert(report_add_finding(&report));
	assert(census_compare(censuses, taken, &report.findings->heap) == 0);
	report.findings->verdict = VERDICT_LEAK;
	report.findings->heap.leads = true;
	check(&report, size % 3 ? BY_GROWTH : BY_SIZE);
	while (taken > 0)
		census_clear(&censuses[--taken]);
	return 0;
}
