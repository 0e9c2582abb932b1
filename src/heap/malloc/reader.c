#include "heap/malloc/reader.h"

#include <time.h>

#define SHARE 0.5   /* of a core */
#define SLICE 0.004 /* seconds between pauses */
#define STEPS_PER_CHECK 256
#define STEPS_PER_READ 16ULL

int reader_init(pid_t pid, const struct pacing *pacing, struct reader *reader)
{
	AUTO(memory_close) struct memory *memory = NULL;
	int result = memory_open(pid, &memory);

	*reader = (struct reader){ result == 0 ? pages_new(memory, MIB) : NULL, *pacing,
				   allowance_full(clock_seconds(CLOCK_MONOTONIC), SHARE, SLICE) };
	if (!reader->pages)
		return result ?: -ENOMEM;
	memory = NULL;
	return 0;
}

void reader_clear(struct reader *reader)
{
	if (reader->pages)
		memory_close(reader->pages->memory);
	free(TAKE(reader->pages));
}

void reader_begin(struct reader *reader, double seconds)
{
	reader->cpu_left = seconds + reader->pacing.extra_seconds;
	reader->cpu_charged = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	reader->deadline = clock_seconds(CLOCK_MONOTONIC) + 4 * reader->cpu_left;
	reader->is_late = reader->pages->met_swap = false;
	pages_forget(reader->pages);
}

/* The caller's work during a pause is not charged to the scan. */
static void take_break(struct reader *reader, double now, double least_rest)
{
	double cost = clock_seconds(CLOCK_THREAD_CPUTIME_ID) - reader->cpu_charged;

	allowance_charge(&reader->allowance, now, cost);
	reader->cpu_left -= cost;
	reader->is_late = reader->cpu_left < 0 || now > reader->deadline;
	reader->is_over |= reader->pacing.pause && !reader->pacing.pause(reader->pacing.context);
	usleep((useconds_t)(1e6 *
			    MIN(SLICE, MAX(least_rest, allowance_wait(&reader->allowance, now)))));
	reader->cpu_charged = clock_seconds(CLOCK_THREAD_CPUTIME_ID);
	reader->pause_due = clock_seconds(CLOCK_MONOTONIC) + SLICE;
	pages_forget(reader->pages);
}

bool reader_step(struct reader *reader)
{
	uint64_t steps = ++reader->steps + STEPS_PER_READ * reader->pages->reads;

	reader->is_over |= reader->pages->ended;
	if (steps - reader->checked_at >= STEPS_PER_CHECK && !reader->is_over && !reader->is_late) {
		double now = clock_seconds(CLOCK_MONOTONIC);

		reader->checked_at = steps;
		if (now >= reader->pause_due)
			take_break(reader, now, 0);
	}
	return !reader->is_over && !reader->is_late;
}

void reader_wait(struct reader *reader, double seconds)
{
	double now = clock_seconds(CLOCK_MONOTONIC);

	for (double end = now + seconds; !reader->is_over && now < end;
	     now = clock_seconds(CLOCK_MONOTONIC))
		take_break(reader, now, SLICE);
}

bool reader_sweep(struct reader *reader, struct sweep *sweep)
{
	uint64_t address = (sweep->address + 7) / 8 * 8 + 8 * sweep->count,
		 end = sweep->end / 8 * 8;

	while (address < end && reader_step(reader)) {
		size_t size = MIN(PAGE_BYTES - address % PAGE_BYTES, end - address);

		*sweep = (struct sweep){ address, end, pages_borrow(reader->pages, address, size),
					 size / 8 };
		reader->steps += size / 256;
		if (sweep->words)
			return true;
		address = MAX(address + size, pages_skip_absent(reader->pages, address));
	}
	return false;
}
