/* The parts of reading a Go process. Go's structs are recognised by their contents, not by version.
 */
#pragma once

#include "binary/code.h"
#include "lang/go/population.h"
#include "lang/language.h"
#include "unwind/unwind.h"

struct go_build {
	struct label name;     /* "Go 1.19" */
	unsigned minor;	       /* 19; 0 if it is not known */
	char main_module[256]; /* "" if it was not built as one */
};

/* From the contents of .go.buildinfo. What cannot be read stays general. */
void go_build_parse(const uint8_t *bytes, size_t size, struct go_build *build);
/* The frame is the application's: not the standard library's, nor a dependency's. */
bool go_build_owns(const struct go_build *build, const struct frame *frame);
/* The same of a function or variable by its name alone, which is less often sure. */
bool go_build_declares(const struct go_build *build, const char *name);
void go_build_read(struct module *module, struct go_build *build);
/* Adds the writable variables that a function uses. Stripping removes the names of variables, but
 * never those of functions. */
void go_find_variables(const struct presence *go, const char *function, struct variables *found);

/* Go's heap profile, followed over time. */
#define GO_ARRIVAL_POINTS 512
#define GO_MOST_FRAMES 128

struct go_site {
	location_t locations[GO_MOST_FRAMES]; /* one for each frame, inlined or not */
	size_t depth;
	size_t caller; /* the application's innermost frame; only the frames that all share are kept
			*/
	bool truncated;
	struct go_tally {
		struct headcount collected; /* live, as of the last published collection */
		struct headcount arrived;   /* with all that was sampled since */
		double blocks, allocations, frees;
		uint64_t live_samples, freed_samples, smallest, largest;
	} now;
	double last_allocated_at;
	struct population collected, arrived;
};

struct go_heap {
	struct variables list_candidates, rate_candidates;
	const struct go_build *build; /* NULL keeps all stacks apart */
	uint64_t list, head;	      /* runtime.mbuckets, and its value as last followed */
	uint64_t rate;		      /* runtime.MemProfileRate */
	struct go_bucket *buckets;
	size_t bucket_count;
	struct table sites;    /* of struct go_site, by the application's call */
	struct go_site total;  /* of all buckets */
	uint64_t published[2]; /* the allocations and frees that collections have settled */
	struct sample arrivals[GO_ARRIVAL_POINTS]; /* how many samples had been taken, lately */
	size_t readings;
	double first_read_at, last_read_at;
	bool rate_known, incomplete, unrecognised;
};

/* How many of its return addresses it gave; 0 if no bucket of the profile is there. */
size_t go_bucket_stack(struct pages *pages, uint64_t bucket, uint64_t stack[GO_MOST_FRAMES]);
void go_heap_init(struct go_heap *heap);
void go_heap_clear(struct go_heap *heap);
void go_heap_read(struct go_heap *heap, const struct process *process, double seconds);
int go_heap_add_evidence(const struct go_heap *heap, const struct process *process,
			 struct trace_evidence *evidence);

/* Goroutines, counted by where they were started. */
struct goroutines {
	struct variables list_candidates;
	uint64_t main_function;
	uint64_t list;			/* runtime.allgs */
	size_t status_word, start_word; /* in a goroutine */
	struct table groups;
	struct population total;
	bool sampled;
};

void goroutines_init(struct goroutines *goroutines);
void goroutines_locate(struct goroutines *goroutines, const struct presence *go);
/* The runtime's list of them, as a slice's three words. False if it cannot be found. */
bool goroutines_list(struct goroutines *goroutines, struct pages *pages, uint64_t slice[3]);

struct goroutine {
	uint64_t stack_low, stack_high;
	uint64_t sp, pc; /* where it stopped; sp is 0 while it runs */
	uint64_t creator, start;
	bool is_waiting;
};

/* False if it has ended, or has not begun. */
bool goroutine_read(const struct goroutines *goroutines, struct pages *pages, uint64_t address,
		    struct goroutine *goroutine);
void goroutines_clear(struct goroutines *goroutines);
void goroutines_read(struct goroutines *goroutines, const struct process *process, double seconds);
int goroutines_add_evidence(const struct goroutines *goroutines, const struct process *process,
			    struct trace_evidence *evidence);
