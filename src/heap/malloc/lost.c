#include "heap/malloc/lost.h"

static int compare_site_and_youth(const void *left, const void *right)
{
	const struct owner_block *a = left, *b = right;

	if (a->site != b->site)
		return a->site < b->site ? -1 : 1;
	return (a->age_seconds > b->age_seconds) - (a->age_seconds < b->age_seconds);
}

int lost_find(const struct scan_target *target, struct owner_block *blocks, size_t count,
	      const struct registers *registers, struct sampled **roots)
{
	struct scan scan = { target, blocks, count, .registers = *registers };
	struct sampled *samples = *roots = calloc(count + 1, sizeof(*samples));

	if (!samples || count == 0)
		return samples ? SCAN_COMPLETE : -ENOMEM;
	qsort(blocks, count, sizeof(*blocks), compare_site_and_youth);
	for (size_t i = 0; registers->others > 0 && i < count; i++)
		if ((i == 0 || blocks[i].site != blocks[i - 1].site) &&
		    scan.unrooted_count < COUNT(scan.unrooted))
			scan.unrooted[scan.unrooted_count++] = blocks[i].address;
	qsort(blocks, count, sizeof(*blocks), compare_starts);
	for (size_t i = 0; i < count; i++)
		samples[i] = (struct sampled){ blocks[i].address, blocks[i].site };
	return scan_run(&scan, samples, count);
}
