/* Finds why leaked memory is still there, by reading a running target. Scans are paced, bounded in
 * time and memory, and touch no page that is not resident. */
#pragma once

#include "target/image.h"

/* An outstanding heap block. */
struct owner_block {
	uint64_t address, size;
	size_t site; /* an index into the finding's sites, or OWNER_NO_SITE if it is not in question
		      */
	double age_seconds;
};

#define OWNER_NO_SITE SIZE_MAX

/* Called between slices of work, so that the caller can keep up with its events. False ends the
 * scan with a partial answer. */
typedef bool (*owner_pause)(void *context);

struct owners;

/* `image` must outlive it. Takes the first look at an interpreter's containers. */
int owners_new(struct image *image, pid_t pid, owner_pause pause, void *context,
	       struct owners **owners);
void owners_free(struct owners *owners);
DEFINE_CLEANUP(struct owners *, owners_free)

/* Sets the reachability and root of the sites that `blocks` refer to, and adds the finding's
 * holders and blind spots. `blocks` is what the ledger knows, which is seldom the whole heap. */
int owners_find(struct owners *owners, const struct owner_block *blocks, size_t count,
		struct finding *finding);
