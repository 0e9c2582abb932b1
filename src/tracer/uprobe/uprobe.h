/* Where uprobes go in a target's allocator, and how they get there. */
#pragma once

#include "point.h"
#include "tracer/uprobe/tracefs.h"
#include "unwind/unwind.h"

/* A program's own allocator: `allocate` takes a size and returns a block, `release` takes it. */
struct custom_allocator {
	char *allocate, *release;
	unsigned size_argument, block_argument; /* from 0 */
};

/* Reads "ALLOCATE[:N],FREE[:N]", where N counts arguments from 1. */
int custom_allocator_parse(const char *text, struct custom_allocator *custom, struct error *error);
void custom_allocator_clear(struct custom_allocator *custom);

struct uprobe {
	struct module *module;
	uint64_t file_offset;
	uint64_t address; /* in the target */
	struct point point;
	bool emulated; /* the kernel need not single-step it */
	/* An entry that gets a return probe. The other entries have POINT_RETURN probes. */
	bool return_probe;
	const char *function;
};

/* What the allocator's own bookkeeping says of a block that was seen allocated. */
enum heap_layout { HEAP_OPAQUE, HEAP_GLIBC };

struct plan_options {
	bool no_return_probes;
	const struct custom_allocator *customs;
	size_t custom_count;
	pid_t pid; /* the image's; without it, an interposed allocator is probed for nothing */
};

/* Every probe for one image. No two have the same address. */
struct plan {
	struct uprobe *uprobes;
	size_t count;
	enum heap_layout layout;
	struct texts allocators;
	struct remarks blind_spots;
};

/* Finds the allocators in use. Finding none is a blind spot, not an error. A dynamic image also
 * gets one POINT_LOADER probe. Plan again when code is added: a new library may bring an allocator,
 * or be the first to use one of its rarer functions. */
int plan_make(struct image *image, const struct plan_options *options, struct plan *plan);
void plan_clear(struct plan *plan);

enum uprobe_method { UPROBE_SESSION, UPROBE_MULTI, UPROBE_TRACEFS, UPROBE_PERF };

/* What this kernel and these privileges allow, each found by trying it. LEAKD_DISABLE, a list of
 * names such as "sessions,kprobes", turns features off to force their fallbacks. */
struct features {
	bool privileges, btf, target_files, ring_buffer, task_iterator;
	bool sessions, uprobe_multi, tracefs, perf_uprobes;
	bool return_probes; /* false where they would kill a target under seccomp */
	bool kprobes, tracepoints, perf_faults;
	bool kernel_reads;	      /* false under lockdown */
	struct tracefs tracefs_files; /* with `tracefs`; open for the life of the process */
};

/* Fails, with the cause and the remedy, if nothing can be traced; fills `features` either way.
 * -EINVAL if LEAKD_DISABLE is wrong. It also raises RLIMIT_MEMLOCK, and silences libbpf unless
 * LEAKD_DEBUG is set. */
int features_find(struct features *features, struct error *error);

struct feature_status {
	const char *name, *purpose;
	const char *remedy; /* NULL unless it is known to be missing */
	bool available, required;
	bool known; /* false if it takes privileges to tell */
};

/* Describes the features in turn, from index 0. False after the last. */
bool features_describe(const struct features *features, size_t index,
		       struct feature_status *status);
const char *uprobe_method_name(enum uprobe_method method);

#define ATTACH_TYPE_UPROBE_MULTI 48
#define ATTACH_TYPE_UPROBE_SESSION 57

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

/* Kills its owner, and so its probes, unless it is pushed back in time: even when the owner is
 * stopped, stuck or frozen. */
struct dead_man;

int dead_man_new(struct dead_man **dead_man);
void dead_man_free(struct dead_man *dead_man);
void dead_man_push(struct dead_man *dead_man, double seconds); /* 0 disarms it */
