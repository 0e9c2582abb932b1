/* A batch is the probes that the kernel switches with one fd. How many that is depends on the way
 * of attaching. */
#pragma once

#include "tracer/uprobe/attachment.h"
#include "tracer/uprobe/warmer.h"

struct batch {
	struct probe_place *places;
	size_t count;
	bool returns; /* its probes are return probes, or sessions, which see the entry too */
	struct tracefs_event event;
	int fd;			     /* while it is on */
	const struct warmer *warmer; /* which its closer touches */
	struct helper closer;
};

/* Returns come first, so that no call is seen to start whose end would be missed. */
struct batches {
	enum uprobe_method method;
	struct uprobe_programs programs;
	struct tracefs tracefs;
	int perf_type;
	struct batch *items;
	size_t count;
};

int batches_make(struct batches *batches, enum uprobe_method method, struct tracefs tracefs,
		 const struct uprobe_programs *programs, const struct uprobe *uprobes,
		 size_t count);
void batches_clear(struct batches *batches);
/* Puts one batch's traps in a thread's address space, until the fd that it returns is closed. */
int batches_open(const struct batches *batches, size_t index, pid_t thread);
