#include "target/pages.h"

#define GROUP_BYTES (PAGES_IN_GROUP * PAGE_BYTES)
/* A page that is swapped out in this time would be read back, so it is kept short. */
#define RESIDENCY_LIFE (50 * MILLISECOND)
#define INDEX_PER_SLOT 32

/* What the pagemap said of one group: a bit for each page. */
struct residency {
	uint64_t group, read_at, present, swapped;
};

struct pages *pages_new(struct memory *memory, size_t size)
{
	size_t count = 1ULL << (63 - __builtin_clzll(MAX(size / PAGE_BYTES, PAGES_IN_GROUP)));
	size_t places = count * INDEX_PER_SLOT;
	size_t tables = sizeof(struct pages) + count * (sizeof(struct residency) + 8) +
			4 * (places + PAGES_IN_GROUP);
	struct pages *pages = malloc(tables + count * PAGE_BYTES);

	if (!pages)
		return NULL;
	memset(pages, 0, tables);
	pages->memory = memory;
	pages->count = count;
	pages->shift = (unsigned)__builtin_clzll(places) + 1;
	pages->numbers = (uint64_t *)(pages + 1);
	pages->residency = (struct residency *)(pages->numbers + count);
	pages->index = (uint32_t *)(pages->residency + count);
	pages->bytes = (uint8_t *)pages + tables;
	pages_forget(pages);
	return pages;
}

void pages_forget(struct pages *pages)
{
	memset(pages->numbers, 0xff, pages->count * sizeof(*pages->numbers));
	pages->next = 0;
	pages->forgotten_at = clock_now();
}

static struct residency *find_residency(struct pages *pages, uint64_t number)
{
	uint64_t group = number / PAGES_IN_GROUP, now = clock_now(), entries[PAGES_IN_GROUP];
	struct residency *known = &pages->residency[hash_word(group) & (pages->count - 1)];
	size_t per_entry = (size_t)getpagesize() / PAGE_BYTES;
	int result = -ESRCH;

	if (known->group == group && known->read_at > pages->forgotten_at &&
	    now - known->read_at < RESIDENCY_LIFE)
		return known;
	*known = (struct residency){ group, now };
	pages->reads++;
	if (!pages->ended)
		result = memory_read_pagemap(pages->memory, group * GROUP_BYTES, entries,
					     PAGES_IN_GROUP / per_entry);
	pages->ended = result == -ESRCH;
	for (size_t i = 0; result == 0 && i < PAGES_IN_GROUP; i++) {
		known->present |= (uint64_t) !!(entries[i / per_entry] & PAGE_PRESENT) << i;
		known->swapped |= (uint64_t) !!(entries[i / per_entry] & PAGE_SWAPPED) << i;
	}
	return known;
}

static bool is_cached(const struct pages *pages, uint64_t number)
{
	return pages->numbers[*pages_slot(pages, number)] == number;
}

/* As many pages as are cached just behind this one, going in `direction`. So each of several sweeps
 * that take turns doubles its reads, and a stray pointer costs one page. */
static size_t count_ahead(const struct pages *pages, uint64_t present, uint64_t number,
			  int64_t direction)
{
	size_t most = MIN(pages->count / 8, pages->count - pages->next), count = 1;

	for (; count < most; count++) {
		uint64_t ahead = number + direction * count, behind = number - direction * count;

		if (ahead / PAGES_IN_GROUP != number / PAGES_IN_GROUP ||
		    !(present >> ahead % PAGES_IN_GROUP & 1) || !is_cached(pages, behind) ||
		    !is_cached(pages, behind - direction) || is_cached(pages, ahead))
			break;
	}
	return count;
}

/* A copying collector often leaves objects in the reverse of the order that they are met in. */
// NOLINTNEXTLINE(misc-no-recursion)
static bool load(struct pages *pages, uint64_t number)
{
	struct residency *residency = find_residency(pages, number);
	size_t index = number % PAGES_IN_GROUP, slot = pages->next, count;
	uint64_t first = number;
	ssize_t got;

	pages->met_swap |= residency->swapped >> index & 1;
	if (!(residency->present >> index & 1))
		return false;
	count = count_ahead(pages, residency->present, number, 1);
	if (count == 1) {
		count = count_ahead(pages, residency->present, number, -1);
		first -= count - 1;
	}
	pages->reads++;
	got = memory_read_present(pages->memory, first * PAGE_BYTES,
				  pages->bytes + slot * PAGE_BYTES, count * PAGE_BYTES);
	for (size_t i = 0; i < count; i++) {
		pages->numbers[slot + i] =
			got >= (ssize_t)((i + 1) * PAGE_BYTES) ? first + i : UINT64_MAX;
		*pages_slot(pages, first + i) = (uint32_t)(slot + i);
	}
	pages->next = (slot + count) % pages->count;
	pages->ended |= got == -ESRCH;
	if (is_cached(pages, number))
		return true;
	/* The read ended at a page that has gone. If that was another, this one may still be there.
	 */
	first += (uint64_t)MAX(got, 0) / PAGE_BYTES;
	residency->present &= ~(1ULL << first % PAGES_IN_GROUP);
	return first < number && !pages->ended && load(pages, number);
}

static const uint8_t *find_bytes(struct pages *pages, uint64_t address)
{
	uint64_t number = address / PAGE_BYTES;

	if (!is_cached(pages, number) && !load(pages, number))
		return NULL;
	return pages->bytes + *pages_slot(pages, number) * PAGE_BYTES + address % PAGE_BYTES;
}

int pages_read(struct pages *pages, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part, address += part) {
		const uint8_t *bytes = find_bytes(pages, address);

		if (!bytes)
			return pages->ended ? -ESRCH : -EFAULT;
		part = MIN(size - done, PAGE_BYTES - address % PAGE_BYTES);
		memcpy((char *)buffer + done, bytes, part);
	}
	return 0;
}

const void *pages_borrow_missed(struct pages *pages, uint64_t address, size_t size)
{
	uint8_t *joined = pages->joined + address % sizeof(uint64_t);

	if (size <= PAGE_BYTES - address % PAGE_BYTES)
		return find_bytes(pages, address);
	return size <= PAGE_BYTES && pages_read(pages, address, joined, size) == 0 ? joined : NULL;
}

uint64_t pages_skip_absent(struct pages *pages, uint64_t address)
{
	uint64_t number = address / PAGE_BYTES;
	const struct residency *residency = find_residency(pages, number);

	for (size_t i = number % PAGES_IN_GROUP;
	     i < PAGES_IN_GROUP && !(residency->present >> i & 1); i++) {
		pages->met_swap |= residency->swapped >> i & 1;
		address = ++number * PAGE_BYTES;
	}
	return address;
}
