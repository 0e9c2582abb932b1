/* Paces a scan's reading of a target. It asks reader_step() before each small piece of work. */
#pragma once

#include "base/allowance.h"
#include "target/pages.h"

struct pacing {
	/* Called between slices of work, so that the caller can keep up with its events. False ends
	 * the scan with a partial answer. May be NULL. */
	bool (*pause)(void *context);
	void *context;
	double extra_seconds; /* of CPU time for each piece of work, beyond its own limit */
};

struct reader {
	struct pages *pages;
	struct pacing pacing;
	struct allowance allowance;
	uint64_t steps, checked_at; /* the second with those that reads count as */
	double pause_due, deadline; /* by the clock */
	double cpu_charged, cpu_left;
	bool is_over; /* the caller said so, or the target is gone */
	bool is_late;
};

/* The reader may be cleared even if this fails. */
int reader_init(pid_t pid, const struct pacing *pacing, struct reader *reader);
void reader_clear(struct reader *reader);

/* Starts a piece of work that may use this much CPU time, and four times as long by the clock. */
void reader_begin(struct reader *reader, double seconds);
/* Rests when a rest is due. False once the work is out of time, or the scan is over. */
bool reader_step(struct reader *reader);
void reader_wait(struct reader *reader, double seconds);

static inline bool reader_copy(struct reader *reader, uint64_t address, void *buffer, size_t size)
{
	return pages_read(reader->pages, address, buffer, size) == 0;
}

static inline uint64_t reader_word(struct reader *reader, uint64_t address)
{
	return pages_read_word(reader->pages, address);
}

/* Goes through the aligned words of a range, page by page. It starts as { start, end }. */
struct sweep {
	uint64_t address, end;
	const uint64_t *words; /* they lie at `address`, and last until the next read */
	size_t count;
};

/* Moves on to the next words that are resident. False at the end, or when out of time. */
bool reader_sweep(struct reader *reader, struct sweep *sweep);
