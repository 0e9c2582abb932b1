/* Follows how much of a process's memory is in its managed heap, and how much is outside. */
#pragma once

#include "lang/reading.h"
#include "model/finding.h"

/* One entry of /proc/PID/smaps. */
struct region {
	uint64_t start, end;
	const char *path;
	bool not_inherited; /* MADV_DONTFORK */
};

typedef bool (*heap_test)(const struct region *region, const void *context);

struct heap_sizes {
	double inside, outside;
};

/* Sums resident and swapped bytes: all of the heap's, and the rest that belongs to no file. */
/* Zeros if there are too many entries to read. */
struct heap_sizes heap_measure(FILE *smaps, heap_test is_heap, const void *context);

/* Starts as zeros. */
struct heap_split {
	struct heap_sizes sizes;
	double first_at, span;
	/* For a line of least squares. A heap grows in steps, which must count as growth. */
	double count, time_sum, time_squares;
	struct heap_sizes size_sums, products;
	struct pace pace;
};

struct heap_words {
	const char *heap; /* "the JavaScript heap" */
	const char *inside_counter, *outside_counter;
	const char *inside_advice, *outside_advice; /* a sentence each */
};

void heap_split_sample(struct heap_split *split, pid_t pid, heap_test is_heap, const void *context,
		       double seconds);
int heap_split_conclude(const struct heap_split *split, const struct heap_words *words,
			struct finding *finding);
