#include "heap/malloc/reader.h"

#include <time.h>

#define SLICE (4 * MILLISECOND) /* of work, and then as long at rest */
#define STEPS_PER_CHECK 256
#define STEPS_PER_READ 16ULL

struct reader {
	struct memory *memory;
	struct pages *pages;
	owner_pause pause;
	void *context;
	uint64_t steps, checked_at;   /* in steps, with those that reads count as */
	uint64_t pause_due, deadline; /* by the clock */
	uint64_t rest_due,
		cpu_deadline; /* in CPU time, so that a busy host does not slow a scan twice */
	bool is_over, is_late;
};

int reader_new(pid_t pid, owner_pause pause, void *context, struct reader **reader)
{
	AUTO(reader_free) struct reader *made = calloc(1, sizeof(*made));
	int result = made ? memory_open(pid, &made->memory) : -ENOMEM;

	if (result < 0)
		return result;
	made->pause = pause;
	made->context = context;
	made->pages = pages_new(made->memory, MIB);
	if (!made->pages)
		return -ENOMEM;
	*reader = TAKE(made);
	return 0;
}

void reader_free(struct reader *reader)
{
	if (!reader)
		return;
	free(reader->pages);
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
	reader->is_late = reader->pages->met_swap = false;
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
	uint64_t steps = ++reader->steps + STEPS_PER_READ * reader->pages->reads;

	reader->is_over |= reader->pages->ended;
	if (steps - reader->checked_at >= STEPS_PER_CHECK && !reader->is_over && !reader->is_late) {
		reader->checked_at = steps;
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

bool reader_met_swap(const struct reader *reader)
{
	return reader->pages->met_swap;
}

void reader_forget(struct reader *reader)
{
	pages_forget(reader->pages);
}

bool reader_copy(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	return pages_read(reader->pages, address, buffer, size) == 0;
}

uint64_t reader_word(struct reader *reader, uint64_t address)
{
	return pages_read_word(reader->pages, address);
}

void reader_sweep(struct reader *reader, uint64_t start, uint64_t end, reader_visit visit,
		  void *context)
{
	uint64_t address = (start + 7) / 8 * 8;

	end -= end % 8;
	while (address < end && reader_step(reader)) {
		size_t size = MIN(PAGE_BYTES - address % PAGE_BYTES, end - address);
		const uint64_t *words = pages_borrow(reader->pages, address, size);

		if (words && !visit(words, size / 8, address, context))
			return;
		reader->steps += size / 256;
		address =
			MAX(address + size, words ? 0 : pages_skip_absent(reader->pages, address));
	}
}
