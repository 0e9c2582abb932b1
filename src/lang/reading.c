#include "lang/reading.h"

#include <string.h>
#include <time.h>

#define ALLOWED_DEBT 0.03 /* seconds, so that a short trace of a large target gets a few looks */
#define PAGE_BYTES 4096	  /* the smallest that any machine has */
#define KEPT_PAGES 64

bool pace_begin(struct pace *pace, double share, double seconds)
{
	pace->debt = MAX(0, pace->debt - share * (seconds - pace->checked_at));
	pace->checked_at = seconds;
	pace->started_cpu = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	return pace->debt < ALLOWED_DEBT;
}

void pace_end(struct pace *pace)
{
	pace->debt += clock_seconds(CLOCK_THREAD_CPUTIME_ID) - pace->started_cpu;
}

struct pages {
	struct memory *memory;
	bool ended;
	uint64_t numbers[KEPT_PAGES];
	int results[KEPT_PAGES];
	uint8_t bytes[KEPT_PAGES][PAGE_BYTES];
};

struct pages *pages_new(struct memory *memory)
{
	struct pages *pages = malloc(sizeof(*pages));

	if (pages) {
		pages->memory = memory;
		pages->ended = false;
		memset(pages->numbers, 0xff, sizeof(pages->numbers));
	}
	return pages;
}

int pages_read(struct pages *pages, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part, address += part) {
		uint64_t number = address / PAGE_BYTES;
		size_t slot = number % KEPT_PAGES;

		if (pages->ended)
			return -ESRCH;
		if (pages->numbers[slot] != number) {
			pages->numbers[slot] = number;
			pages->results[slot] = memory_read(pages->memory, number * PAGE_BYTES,
							   pages->bytes[slot], PAGE_BYTES);
			pages->ended = pages->results[slot] == -ESRCH;
		}
		if (pages->results[slot] < 0)
			return pages->results[slot];
		part = MIN(size - done, PAGE_BYTES - address % PAGE_BYTES);
		memcpy((char *)buffer + done, pages->bytes[slot] + address % PAGE_BYTES, part);
	}
	return 0;
}

uint64_t pages_read_word(struct pages *pages, uint64_t address)
{
	uint64_t word = 0;

	return pages_read(pages, address, &word, sizeof(word)) == 0 ? word : 0;
}

bool pages_process_ended(const struct pages *pages)
{
	return pages->ended;
}
