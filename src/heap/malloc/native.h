#pragma once

#include "heap/malloc/reader.h"

struct native_target {
	struct image *image;
	pid_t pid;
	struct reader *reader;
	/* The objects that are the finding's holders so far, in their order. */
	const uint64_t *containers;
	size_t container_count;
};

/* Sets the reachability of the sites that `blocks` refer to, and adds their roots as holders. */
int native_find(const struct native_target *target, const struct owner_block *blocks, size_t count,
		struct finding *finding);
