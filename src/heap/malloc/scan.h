/* One conservative scan: what, if anything, leads to each of a sample of blocks. */
#pragma once

#include "heap/malloc/reader.h"
#include "target/image.h"

#define MOST_POLLED_SITES 256
#define LARGEST_TRIED 8
#define OWNER_NO_SITE SIZE_MAX

struct scan_target {
	struct image *image;
	pid_t pid;
	struct reader *reader;
	const struct holder *containers; /* of a managed heap, to start from beside the globals */
	size_t container_count;
	const struct module *runtime; /* whose own variables are no holders; or NULL */
};

/* An outstanding heap block. */
struct owner_block {
	uint64_t address, size;
	size_t site; /* an index into the evidence's sites, or OWNER_NO_SITE */
	double age_seconds;
};

/* In the order in which they are tried. */
enum root_kind {
	ROOT_NONE,
	ROOT_CONTAINER,	     /* the value is an index into the target's containers */
	ROOT_GLOBAL,	     /* an address */
	ROOT_THREAD_STORAGE, /* a thread */
	ROOT_STACK,	     /* a thread */
	ROOT_UNKNOWN_MEMORY,
	ROOT_UNROOTED_BLOCK, /* a block that only a register could hold; its address */
	ROOT_FREED,	     /* the sampled block is gone */
};

struct root {
	uint64_t kind : 4;
	uint64_t guessed : 1; /* the path crosses memory whose blocks are not known */
	uint64_t value : 59;
};

struct sampled {
	uint64_t address;
	size_t site;
	struct root root;
};

struct pool_range {
	uint64_t start, end;
};

/* What more can be known of a process that is stopped, and was watched from its start. */
struct standstill {
	uint64_t *registers; /* of all its threads */
	size_t register_count;
	struct pool_range *pools; /* an allocator's, in which only known blocks are live; sorted */
	size_t pool_count;
};

struct scan {
	const struct scan_target *target;
	const struct owner_block *blocks; /* sorted by address */
	size_t block_count;
	uint64_t unrooted[MOST_POLLED_SITES +
			  LARGEST_TRIED]; /* blocks to start from when all else is done */
	size_t unrooted_count;
	struct standstill still;
};

enum scan_end { SCAN_COMPLETE, SCAN_MET_SWAP, SCAN_CUT_SHORT };

/* Sets the root of each sample; they are sorted by address. ROOT_NONE shows that nothing leads to
 * a block only if the scan was complete. Returns an enum scan_end, or a negative errno. */
int scan_run(const struct scan *scan, struct sampled *samples, size_t count);
