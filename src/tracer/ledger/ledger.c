/* Outstanding blocks, and the running totals of their sites.
 *
 * Every block's site is in the site table. When either table fills, blocks are sampled by bytes:
 * with a mean interval R, one of Z bytes is kept with chance 1 - exp(-Z/R), and weighs the inverse.
 */
#include "tracer/ledger/records.h"

#include <math.h>

#define MOST_SITES 24576
#define MOST_MOVED 65536 /* past this, a move would hold up other events */
#define FIRST_WIDTH 0.125
#define FIRST_SAMPLE_BYTES 64
#define FIRST_LOOK_AGE 0.5

int ledger_new(double time, size_t most_blocks, bool frees_unseen, struct ledger **ledger)
{
	struct ledger *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	table_init(&made->blocks, sizeof(struct block_record), SIZE_MAX);
	table_init(&made->sites, sizeof(struct site_record), MOST_SITES);
	made->frees_unseen = frees_unseen;
	made->origin = time;
	made->width = FIRST_WIDTH;
	ledger_set_limit(made, most_blocks);
	*ledger = made;
	return 0;
}

void ledger_free(struct ledger *ledger)
{
	if (!ledger)
		return;
	table_clear(&ledger->blocks);
	table_clear(&ledger->sites);
	free(ledger);
}

void ledger_set_limit(struct ledger *ledger, size_t most_blocks)
{
	ledger->most_blocks = MAX(most_blocks, 64);
	ledger->sites.limit = MIN(MOST_SITES, MAX(ledger->most_blocks / 8, 64));
}

size_t ledger_block_count(const struct ledger *ledger)
{
	return ledger->blocks.count;
}

uint64_t ledger_overflows(const struct ledger *ledger)
{
	return ledger->overflows;
}

bool ledger_has(const struct ledger *ledger, uint64_t address)
{
	return table_find(&ledger->blocks, address) != NULL;
}

static double chance_of_keeping(double sample_bytes, uint64_t size)
{
	return sample_bytes > 0 ? -expm1(-(double)MAX(size, 1) / sample_bytes) : 1;
}

double ledger_sampling_weight(const struct ledger *ledger, uint64_t size)
{
	return 1 / chance_of_keeping(ledger->sample_bytes, size);
}

static bool happens(struct ledger *ledger, double chance)
{
	return chance >= 1 || (double)hash_word(++ledger->random) * 0x1p-64 < chance;
}

static void add_to_site(const struct ledger *ledger, struct site_record *site, double bytes)
{
	int epoch = ledger_epoch(ledger, ledger->now);

	while (site->epoch < epoch)
		site->floors[++site->epoch] = (float)site->bytes;
	site->bytes = site->blocks > 0 ? site->bytes + bytes : 0;
	site->floors[epoch] = fminf(site->floors[epoch], (float)site->bytes);
}

static struct site_record *leave_site(struct ledger *ledger, const struct block_record *block)
{
	struct site_record *site = table_find(&ledger->sites, block->stack);

	site->blocks--;
	add_to_site(ledger, site,
		    -(double)block->size * ledger_sampling_weight(ledger, block->size));
	return site;
}

static void note_death(struct ledger *ledger, const struct block_record *block)
{
	struct site_record *site = leave_site(ledger, block);

	site->frees++;
	if (block->burst != ledger->burst) {
		site->seen_deaths++;
		site->still_deaths += (block->flags & (BLOCK_STILL | BLOCK_CHANGED)) == BLOCK_STILL;
	}
}

static bool keep_sampled_block(uint64_t address, void *value, void *context)
{
	struct ledger *ledger = context;
	const struct block_record *block = value;
	struct site_record *site = table_find(&ledger->sites, block->stack);
	double was = chance_of_keeping(
		ledger->sample_bytes > FIRST_SAMPLE_BYTES ? ledger->sample_bytes / 2 : 0,
		block->size);
	double is = chance_of_keeping(ledger->sample_bytes, block->size);
	bool kept = happens(ledger, is / was);

	(void)address;
	site->blocks -= !kept;
	ledger->overflows += !kept;
	/* Not through add_to_site(): the total dips and recovers here with nothing freed. */
	site->bytes += (double)block->size * ((kept ? 1 / is : 0) - 1 / was);
	return kept;
}

static bool keep_occupied_site(uint64_t stack, void *value, void *context)
{
	(void)stack, (void)context;
	return ((const struct site_record *)value)->blocks > 0;
}

static void thin_out(struct ledger *ledger)
{
	struct site_record *site;

	for (size_t cursor = 0; (site = table_next(&ledger->sites, &cursor, NULL));)
		add_to_site(ledger, site, 0);
	ledger->sample_bytes = MAX(FIRST_SAMPLE_BYTES, 2 * ledger->sample_bytes);
	table_filter(&ledger->blocks, keep_sampled_block, ledger);
}

static void make_room(struct ledger *ledger)
{
	if (ledger->blocks.count >= ledger->most_blocks)
		while (ledger->blocks.count > ledger->most_blocks / 4 * 3)
			thin_out(ledger);
	if (ledger->sites.count < ledger->sites.limit)
		return;
	for (;;) {
		table_filter(&ledger->sites, keep_occupied_site, NULL);
		if (ledger->sites.count <= ledger->sites.limit / 4 * 3)
			return;
		thin_out(ledger);
	}
}

static uint64_t *recycled_slot(struct ledger *ledger, uint64_t address)
{
	return &ledger->recycled[hash_word(address) % RECYCLED_ADDRESSES];
}

/* Takes the block out of the table, but leaves it in its site's total. */
static bool take_block(struct ledger *ledger, uint64_t address, struct block_record *taken)
{
	const struct block_record *block = table_find(&ledger->blocks, address);

	if (!block)
		return false;
	*taken = *block;
	table_remove(&ledger->blocks, address);
	return true;
}

static double weight_now(const struct ledger *ledger)
{
	return ledger->now < ledger->weighted_until ? ledger->weight : 1;
}

/* Sizes are rounded as glibc's headers tell them. A free of unknown size takes nothing off, so the
 * sum errs upwards. */
static void add_to_net(struct ledger *ledger, double sign, uint64_t size, bool told)
{
	double bytes =
		size > 0 ? weight_now(ledger) * (double)(MAX(32, (size + 23) & ~15ULL) - 8) : 0;
	int epoch = ledger_epoch(ledger, ledger->now);

	ledger->net_bytes[epoch] += sign * bytes;
	ledger->net_blocks[epoch] += sign * weight_now(ledger);
	ledger->told_bytes[epoch] += told * bytes;
}

static void note_old_frees(struct ledger *ledger, uint64_t size, double count)
{
	count *= weight_now(ledger);
	ledger->old_frees[ledger_epoch(ledger, ledger->now)] += count;
	if (size > 0)
		ledger->old_frees_by_size[size_class(size)] += count;
}

void ledger_release(struct ledger *ledger, uint64_t address, uint64_t size)
{
	struct block_record block;

	if (take_block(ledger, address, &block)) {
		bool stale = is_candidate(ledger, &block); /* the address may have changed hands */

		add_to_net(ledger, -1, stale ? size : block.size, stale);
		note_death(ledger, &block);
		if (ledger->now > 1 && block.born < ledger->now / 4) /* as good as older */
			*recycled_slot(ledger, address) = address;
	} else if (ledger->last_released != address) { /* a delete that calls free reports twice */
		add_to_net(ledger, -1, size, true);
		note_old_frees(ledger, size, 1);
		*recycled_slot(ledger, address) = address;
		ledger->sizes_are_told |= size > 0;
	}
	ledger->last_released = address;
}

static struct site_record *insert_block(struct ledger *ledger, uint64_t address,
					const struct block_record *record)
{
	struct site_record *site = table_insert(&ledger->sites, record->stack);
	struct block_record *block = site ? table_insert(&ledger->blocks, address) : NULL;

	if (!block) {
		ledger->overflows++;
		return NULL;
	}
	*block = *record;
	site->blocks++;
	add_to_site(ledger, site,
		    (double)block->size * ledger_sampling_weight(ledger, block->size));
	return site;
}

static void record_block(struct ledger *ledger, const struct allocation *allocation, uint32_t stack)
{
	bool resized = allocation->old_address != 0;
	bool recycled = *recycled_slot(ledger, allocation->address) == allocation->address;
	struct block_record block = {
		.size = allocation->size,
		.flags = (resized ? BLOCK_RESIZED : 0) | (recycled ? BLOCK_RECYCLED : 0),
		.stack = stack,
		.born = (float)fmax(0, allocation->time - ledger->origin),
		.weight = allocation->time - ledger->origin < ledger->weighted_until
				  ? (float)ledger->weight
				  : 1,
		.share = 1,
		.burst = ledger->burst,
	};
	int epoch = ledger_epoch(ledger, ledger->now);
	struct site_record *site;

	if (!happens(ledger, chance_of_keeping(ledger->sample_bytes, block.size))) {
		note_old_frees(ledger, block.size,
			       -1); /* its free will look like an older block's */
		ledger->overflows++;
		return;
	}
	site = insert_block(ledger, allocation->address, &block);
	if (!site)
		return;
	site->smallest = site->allocations++ > 0 ? MIN(site->smallest, block.size) : block.size;
	site->largest = MAX(site->largest, block.size);
	site->marks |= allocation->marks;
	if (resized)
		site->peaks[epoch] = fmaxf(site->peaks[epoch], (float)block.size);
}

void ledger_allocate(struct ledger *ledger, const struct allocation *allocation)
{
	const struct block_record *known = NULL;
	struct block_record old, replaced;
	uint32_t stack = allocation->stack;
	bool has_old = false;

	ledger_advance(ledger, allocation->time);
	make_room(ledger);
	if (allocation->old_address != 0)
		known = table_find(&ledger->blocks, allocation->old_address);
	/* A resize is reported when it returns. By then another thread may own its old address. */
	if (known && (allocation->old_address == allocation->address ||
		      known->born <= (float)(allocation->time - ledger->origin)))
		has_old = take_block(ledger, allocation->old_address, &old);
	else if (!known && allocation->old_address != 0)
		ledger_release(ledger, allocation->old_address, 0);
	/* A buffer that several call paths append to stays with one of them. */
	if (has_old && old.flags & BLOCK_RESIZED && allocation->size >= old.size)
		stack = old.stack;
	if (allocation->address != 0) {
		if (take_block(ledger, allocation->address, &replaced))
			note_death(ledger, &replaced);
		record_block(ledger, allocation, stack);
		add_to_net(ledger, 1, allocation->size, false);
		ledger->last_released = 0;
	}
	if (has_old && !is_candidate(ledger, &old))
		add_to_net(ledger, -1, old.size, false);
	if (has_old) /* last, so that a growing block leaves no dip in its site's floor */
		note_death(ledger, &old);
}

void ledger_trim(struct ledger *ledger, uint64_t address, uint64_t start, uint64_t end)
{
	struct block_record block, piece;

	if (!take_block(ledger, address, &block))
		return;
	piece = block;
	piece.looks = 0;
	if (start > address) {
		piece.size = start - address;
		insert_block(ledger, address, &piece);
	}
	if (end < address + block.size && !ledger_has(ledger, end)) {
		piece.size = address + block.size - end;
		insert_block(ledger, end, &piece);
	}
	if (start <= address && end >= address + block.size)
		note_death(ledger, &block);
	else
		leave_site(ledger, &block);
}

void ledger_move(struct ledger *ledger, uint64_t from, uint64_t size, uint64_t to, uint64_t unit)
{
	struct block_record block, replaced, *moved;

	if (from == to || size / unit > MOST_MOVED)
		return;
	for (uint64_t offset = 0; offset < size; offset += unit) {
		if (!take_block(ledger, from + offset, &block))
			continue;
		if (take_block(ledger, to + offset, &replaced))
			note_death(ledger, &replaced);
		moved = table_insert(&ledger->blocks, to + offset);
		if (moved)
			*moved = block;
		else
			leave_site(ledger, &block);
	}
}

static void apply_look(struct ledger *ledger, uint64_t address, struct block_record *block,
		       const struct look *look)
{
	double age = ledger->now - block->born;

	if (look->result == LOOK_GONE) {
		leave_site(ledger, block)->found_deaths++;
		table_remove(&ledger->blocks, address);
		return;
	}
	while (ldexp(FIRST_LOOK_AGE, block->looks++) <= age)
		;
	if (look->result == LOOK_UNKNOWN)
		return;
	if (block->flags & BLOCK_SEEN)
		block->flags |= look->contents == block->contents ? BLOCK_STILL : BLOCK_CHANGED;
	block->flags |= BLOCK_SEEN;
	block->contents = look->contents;
	block->share = (float)look->share;
	if (look->marks)
		((struct site_record *)table_find(&ledger->sites, block->stack))->marks |=
			look->marks;
}

static bool is_due(const struct ledger *ledger, const struct block_record *block)
{
	return block->looks == 0 ||
	       ledger->now - block->born >= ldexp(FIRST_LOOK_AGE, block->looks - 1);
}

void ledger_check(struct ledger *ledger, bool all, ledger_checker checker, void *context)
{
	struct block_record *block;
	uint64_t address;

	if (!ledger->frees_unseen && ledger->is_open && ledger->burst == 1)
		return;
	while ((block = table_next(&ledger->blocks, &ledger->check_cursor, &address))) {
		struct look look = { .share = 1 };
		bool due = is_due(ledger, block);
		unsigned looks = block->looks;

		if (!is_candidate(ledger, block) || !(all || due))
			continue;
		if (!checker(address, block->size, block->flags & BLOCK_SEEN, &look, context)) {
			ledger->check_cursor--;
			return;
		}
		apply_look(ledger, address, block, &look);
		if (look.result == LOOK_GONE)
			ledger->check_cursor--; /* another may have moved into its slot */
		else if (!due)
			block->looks = looks;
	}
	ledger->check_cursor = 0;
}

bool ledger_next(const struct ledger *ledger, size_t *cursor, struct outstanding *block)
{
	const struct block_record *record = table_next(&ledger->blocks, cursor, &block->address);

	if (!record)
		return false;
	block->size = record->size;
	block->stack = record->stack;
	block->latest = record->burst == ledger->burst;
	block->born = ledger->origin + record->born;
	block->age = fmax(0, ledger->now - record->born);
	block->weight = record->weight * ledger_sampling_weight(ledger, record->size);
	return true;
}
