/* Gathers each site's evidence from the tables. */
#include "tracer/ledger/records.h"

#include <math.h>

struct gathering {
	struct table by_group; /* to history */
	struct table group_by_stack;
	double shrunk[SIZE_CLASSES]; /* bytes, since the first quarter of an unbroken record */
};

static void gathering_clear(struct gathering *gathering)
{
	table_clear(&gathering->by_group);
	table_clear(&gathering->group_by_stack);
}

static void add_site(struct history *history, const struct site_record *site)
{
	struct site_record *sum = &history->site;

	sum->smallest =
		history->members++ > 0 ? MIN(sum->smallest, site->smallest) : site->smallest;
	sum->largest = MAX(sum->largest, site->largest);
	sum->allocations += site->allocations;
	sum->frees += site->frees;
	sum->bytes += site->bytes;
	sum->blocks += site->blocks;
	sum->seen_deaths += site->seen_deaths;
	sum->still_deaths += site->still_deaths;
	sum->found_deaths += site->found_deaths;
	sum->marks |= site->marks;
	for (int epoch = 0; epoch < EPOCHS; epoch++) {
		sum->floors[epoch] += site_floor(site, epoch);
		sum->peaks[epoch] = fmaxf(sum->peaks[epoch], site->peaks[epoch]);
	}
}

static void add_block(const struct ledger *ledger, bool exact, struct history *history,
		      const struct block_record *block)
{
	double weight = (exact ? 1 : block->weight) * ledger_sampling_weight(ledger, block->size);
	/* Reserved is not resident: until it is looked at, a range is taken to be like its site's
	 * others. */
	double share = !ledger->frees_unseen || block->flags & BLOCK_SEEN
			       ? block->share
			       : history->found_bytes / fmax(history->looked_bytes, 1);
	double bytes = weight * (double)block->size * share;
	int epoch = ledger_epoch(ledger, block->born);

	history->born[epoch] += (float)bytes;
	if (!(block->flags & BLOCK_CHANGED))
		history->intact[epoch] += (float)bytes;
	history->count += weight;
	history->oldest = fmax(history->oldest, ledger->now - block->born);
	history->recycled += !!(block->flags & BLOCK_RECYCLED);
	history->changed += !!(block->flags & BLOCK_CHANGED);
	history->still += (block->flags & (BLOCK_STILL | BLOCK_CHANGED)) == BLOCK_STILL;
}

static struct history *history_of(const struct gathering *gathering,
				  const struct block_record *block)
{
	const uint32_t *group = table_find(&gathering->group_by_stack, block->stack);

	return group ? table_find(&gathering->by_group, *group) : NULL;
}

static void note_shrinking(const struct ledger *ledger, const struct site_record *site,
			   struct gathering *gathering)
{
	double since = ledger->now - 0.75 * (ledger->now - ledger->unbroken_since);

	gathering->shrunk[size_class((site->smallest + site->largest) / 2)] +=
		fmax(0, site_floor(site, ledger_epoch(ledger, since)) - site->bytes);
}

static int gather(const struct ledger *ledger, const struct assess_rules *rules,
		  struct gathering *gathering)
{
	bool exact = ledger_coverage(ledger).exact && !ledger->frees_unseen;
	const struct block_record *block;
	const struct site_record *site;
	uint64_t stack;

	for (size_t cursor = 0; (site = table_next(&ledger->sites, &cursor, &stack));) {
		uint32_t group = site->blocks > 0 ? stack : 0;
		struct history *history;
		uint32_t *noted;

		if (exact)
			note_shrinking(ledger, site, gathering);
		if (group != 0 && rules->grouping)
			group = rules->grouping(stack, rules->context);
		if (group == 0)
			continue;
		history = table_insert(&gathering->by_group, group);
		noted = table_insert(&gathering->group_by_stack, stack);
		if (!history || !noted)
			return -ENOMEM;
		*noted = group;
		add_site(history, site);
	}
	for (size_t cursor = 0;
	     ledger->frees_unseen && (block = table_next(&ledger->blocks, &cursor, NULL));) {
		struct history *history = history_of(gathering, block);

		if (history && block->flags & BLOCK_SEEN) {
			history->looked_bytes += (double)block->size;
			history->found_bytes += (double)block->size * block->share;
		}
	}
	for (size_t cursor = 0; (block = table_next(&ledger->blocks, &cursor, NULL));)
		if (history_of(gathering, block))
			add_block(ledger, exact, history_of(gathering, block), block);
	return 0;
}

int ledger_assess(const struct ledger *ledger, const struct assess_rules *rules,
		  struct site_evidence **sites, size_t *count)
{
	CLEARED(gathering) struct gathering gathering = { 0 };
	struct history *history;
	uint64_t group;
	int result;

	table_init(&gathering.by_group, sizeof(struct history), SIZE_MAX);
	table_init(&gathering.group_by_stack, sizeof(uint32_t), SIZE_MAX);
	result = gather(ledger, rules, &gathering);
	if (result < 0)
		return result;
	for (size_t cursor = 0; (history = table_next(&gathering.by_group, &cursor, &group));) {
		struct site_evidence *site = ARRAY_APPEND(*sites, *count);

		if (!site)
			return -ENOMEM;
		site->stack = group;
		site->source = rules->source;
		for (int size = size_class(history->site.smallest);
		     size <= size_class(history->site.largest); size++)
			history->displaced += gathering.shrunk[size];
		history_assess(ledger, history, rules, site);
	}
	return 0;
}
