/* Paced, cached reading of a target. A scan asks reader_step() before each small piece of work. */
#pragma once

#include "heap/malloc/owner.h"
#include "target/pages.h"

struct reader;

int reader_new(pid_t pid, owner_pause pause, void *context, struct reader **reader);
void reader_free(struct reader *reader);
DEFINE_CLEANUP(struct reader *, reader_free)
struct memory *reader_memory(const struct reader *reader);

/* Starts a piece of work that may use this much CPU time, and four times as long by the clock. */
void reader_begin(struct reader *reader, double seconds);
/* Rests when a rest is due. False once the work is out of time, or the scan is over. */
bool reader_step(struct reader *reader);
void reader_wait(struct reader *reader, double seconds);
bool reader_met_swap(const struct reader *reader); /* since reader_begin() */
void reader_forget(struct reader *reader);	   /* later reads see memory as it is then */

bool reader_copy(struct reader *reader, uint64_t address, void *buffer, size_t size);
uint64_t reader_word(struct reader *reader, uint64_t address); /* 0 if it cannot be read */

/* `words` lie at `address`, and last until the next read. False ends the sweep. */
typedef bool (*reader_visit)(const uint64_t *words, size_t count, uint64_t address, void *context);
/* Visits the aligned words of a range, page by page, passing over pages that are not resident. */
void reader_sweep(struct reader *reader, uint64_t start, uint64_t end, reader_visit visit,
		  void *context);
