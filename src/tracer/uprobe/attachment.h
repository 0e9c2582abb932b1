/* Puts planned uprobes in a target, and takes them out. */
#pragma once

#include "tracer/uprobe/features.h"
#include "tracer/uprobe/plan.h"

/* One BPF program serves entries and returns. It is loaded once for each way of attaching; a way
 * that the kernel lacks has -1. */
struct uprobe_programs {
	/* Only for entries with a return probe, and only beside multi_fd. A session asks for the
	 * return trap in every other process that traps at its address, without running its
	 * program. */
	int session_fd;
	int multi_fd;
	int perf_fd;
};

/* A set of probes on one process, which can be switched on and off many times. Nothing of it
 * traps once its owner is dead. */
struct attachment;

/* Chooses the best method that works for this target. Copies `uprobes`, whose modules must outlive
 * it, as must the programs. Starts switched off. */
int attachment_new(const struct features *features, const struct uprobe_programs *programs,
		   pid_t pid, const struct uprobe *uprobes, size_t count,
		   struct attachment **attachment, struct error *error);
void attachment_free(struct attachment *attachment);
DEFINE_CLEANUP(struct attachment *, attachment_free)
enum uprobe_method attachment_method(const struct attachment *attachment);
/* Returns once every probe fires, having first waited for the last stop to finish. -ESRCH if the
 * attachment is blind. */
int attachment_start(struct attachment *attachment, struct error *error);
/* Takes the traps out as quickly as the kernel allows, without waiting for it to finish. */
void attachment_stop(struct attachment *attachment);
/* The last stop has not finished: some traps may still be in, and a start would wait. */
bool attachment_is_stopping(const struct attachment *attachment);
/* A child forked while the probes are on inherits their traps, and pays for them unseen. A stop
 * takes them out of children too; this does so and leaves the target's in. It costs about as much
 * as a burst, and does not wait. -EBUSY while the last call is still at work. */
int attachment_shed_children(struct attachment *attachment);
/* The probes hung on a thread that has since exited: make a new attachment. */
bool attachment_is_blind(const struct attachment *attachment);

/* attachment_free() waits for the kernel, a tenth of a second or more. Attachments that are retired
 * here are stopped at once and freed in the background. Starts zeroed. */
#define MOST_RETIREES 64
struct retirees {
	struct attachment *items[MOST_RETIREES];
	size_t next;
};

/* Takes `attachment`, which may be NULL. Waits only if the oldest is still going when all are used.
 */
void retirees_add(struct retirees *retirees, struct attachment *attachment);
void retirees_clear(struct retirees *retirees); /* waits for them all */
