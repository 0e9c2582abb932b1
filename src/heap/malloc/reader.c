#include "heap/malloc/reader.h"

#include <string.h>
#include <time.h>

#define CACHED_PAGES 256
#define SLICE (4 * MILLISECOND) /* of work, and then as long at rest */
#define STEPS_PER_CHECK 256
#define STEPS_PER_READ 16
#define PAGEMAP_BATCH 512

struct page {
	uint64_t address, epoch;
	bool is_present;
	uint64_t words[READER_PAGE / 8];
};

struct reader {
	struct memory *memory;
	owner_pause pause;
	void *context;
	uint64_t epoch, steps, page_size;
	uint64_t pause_due, deadline; /* by the clock */
	uint64_t rest_due,
		cpu_deadline; /* in CPU time, so that a busy host does not slow a scan twice */
	bool is_over, is_late, met_swap;
	struct page pages[CACHED_PAGES];
};

int reader_new(pid_t pid, owner_pause pause, void *context, struct reader **reader)
{
	AUTO(reader_free) struct reader *made = calloc(1, sizeof(*made));
	int result = made ? memory_open(pid, &made->memory) : -ENOMEM;

	if (result < 0)
		return result;
	made->pause = pause;
	made->context = context;
	made->page_size = (uint64_t)getpagesize();
	made->epoch = 1;
	*reader = TAKE(made);
	return 0;
}

void reader_free(struct reader *reader)
{
	if (reader)
		memory_close(reader->memory);
	free(reader);
}

struct memory *reader_memory(const struct reader *reader)
{
	return reader->memory;
}

static uint64_t cpu_time(void)
{
	return (uint64_t)(clock_seconds(CLOCK_THREAD_CPUTIME_ID) * SECOND);
}

void reader_begin(struct reader *reader, double seconds)
{
	reader->cpu_deadline = cpu_time() + (uint64_t)(seconds * SECOND);
	reader->deadline = clock_now() + (uint64_t)(4 * seconds * SECOND);
	reader->is_late = reader->met_swap = false;
	reader_forget(reader);
}

static void take_break(struct reader *reader, bool rests)
{
	uint64_t before = cpu_time();

	reader->is_over |= reader->pause && !reader->pause(reader->context);
	reader->cpu_deadline += cpu_time() - before; /* the caller's work is not the scan's */
	if (rests) {
		nanosleep(&(struct timespec){ .tv_nsec = SLICE }, NULL);
		reader->rest_due = cpu_time() + SLICE;
	}
	reader->pause_due = clock_now() + SLICE;
	reader_forget(reader);
}

bool reader_step(struct reader *reader)
{
	if (++reader->steps >= STEPS_PER_CHECK && !reader->is_over && !reader->is_late) {
		reader->steps = 0;
		if (clock_now() >= reader->pause_due) {
			take_break(reader, cpu_time() >= reader->rest_due);
			reader->is_late =
				cpu_time() > reader->cpu_deadline || clock_now() > reader->deadline;
		}
	}
	return !reader->is_over && !reader->is_late;
}

void reader_wait(struct reader *reader, double seconds)
{
	uint64_t end = clock_now() + (uint64_t)(seconds * SECOND);

	while (!reader->is_over && clock_now() < end)
		take_break(reader, true);
}

bool reader_is_over(const struct reader *reader)
{
	return reader->is_over;
}

bool reader_met_swap(const struct reader *reader)
{
	return reader->met_swap;
}

void reader_forget(struct reader *reader)
{
	reader->epoch++;
}

static const uint64_t *read_page(struct reader *reader, uint64_t address)
{
	uint64_t start = address - address % READER_PAGE, entry;
	struct page *page = &reader->pages[start / READER_PAGE % CACHED_PAGES];

	if (page->address != start || page->epoch != reader->epoch) {
		int result = memory_read(reader->memory, start, page->words, READER_PAGE);

		page->address = start;
		page->epoch = reader->epoch;
		page->is_present = result == 0;
		reader->steps += STEPS_PER_READ;
		reader->is_over |= result == -ESRCH || result == -EPERM;
		if (result == -EFAULT && memory_read_pagemap(reader->memory, start, &entry, 1) == 0)
			reader->met_swap |= !!(entry & PAGE_SWAPPED);
	}
	return page->is_present ? page->words : NULL;
}

bool reader_copy(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	for (size_t done = 0, part; done < size; done += part, address += part) {
		const uint64_t *page = address >= READER_PAGE ? read_page(reader, address) : NULL;

		if (!page)
			return false;
		part = MIN(size - done, READER_PAGE - address % READER_PAGE);
		memcpy((char *)buffer + done, (const char *)page + address % READER_PAGE, part);
	}
	return true;
}

uint64_t reader_word(struct reader *reader, uint64_t address)
{
	uint64_t word;

	return reader_copy(reader, address, &word, sizeof(word)) ? word : 0;
}

/* The first resident page after the one that holds `address`, or some way towards it. */
static uint64_t skip_absent(struct reader *reader, uint64_t address, uint64_t end)
{
	uint64_t entries[PAGEMAP_BATCH], size = reader->page_size,
					 next = (address / size + 1) * size;
	size_t count = next < end ? MIN(PAGEMAP_BATCH, (end - next + size - 1) / size) : 0, i = 0;

	reader->steps += STEPS_PER_READ;
	if (!count || memory_read_pagemap(reader->memory, next, entries, count) < 0)
		return end;
	for (; i < count && !(entries[i] & PAGE_PRESENT); i++)
		reader->met_swap |= !!(entries[i] & PAGE_SWAPPED);
	return next + i * size;
}

void reader_sweep(struct reader *reader, uint64_t start, uint64_t end, reader_visit visit,
		  void *context)
{
	uint64_t address = (start + 7) / 8 * 8;

	end -= end % 8;
	while (address < end && reader_step(reader)) {
		const uint64_t *page = read_page(reader, address);
		size_t first = address % READER_PAGE / 8;
		size_t count = MIN(READER_PAGE / 8 - first, (end - address) / 8);

		if (page && !visit(page + first, count, address, context))
			return;
		address = page ? address + 8 * count : skip_absent(reader, address, end);
	}
}
