/* The evidence of a survey: every counter in a scope at one moment, and the answers to what the
 * judge then asks. Counters are cheap to read and the rest is not, so the rest is read on request.
 */
#pragma once

#include "model/counters.h"
#include "model/finding.h"

struct observation {
	double time, wall_time; /* seconds since boot, and since the epoch */
	const struct process_counters *processes;
	size_t process_count;
	const struct group_counters *groups; /* the host first, and each after its parent */
	size_t group_count;
	uint64_t own_cgroup; /* the key of leakd's */
};

/* How a process came to be missing from a survey. */
enum departure {
	DEPARTURE_UNKNOWN,
	DEPARTURE_EXITED,
	DEPARTURE_KILLED, /* by SIGKILL, or it crashed */
	DEPARTURE_OOM_KILLED,
	DEPARTURE_MOVED, /* out of the scope */
};

/* From ASK_TITLE on, a read may wait for the process's mmap lock, or for a file system. */
enum question_type {
	ASK_NAMES,     /* of a cgroup; or of a process, but for what its arguments give */
	ASK_DEPARTURE, /* of a process that a survey no longer found */
	ASK_SLABS,
	ASK_TITLE,
	ASK_DETAIL,
	ASK_HOLDINGS,
	ASK_TMPFS,
	ASK_DESCRIPTORS,
};

/* What a process was started as. */
struct title {
	char *name, *command_line; /* as in a subject; NULL if it has no arguments any more */
	uint64_t launch;  /* a hash of its arguments and folder, less ports, dates and ids */
	uint64_t version; /* a hash that changes with its program's file; 0 if unknown */
	char *release;	  /* a subject's `version` */
};

/* Comes with the last look and its marks, which are replaced if another is wanted. */
struct descriptor_question {
	double time;
	bool looks;
	uint32_t count;
	struct descriptor_look look;
	struct descriptor_marks marks;
};

struct question {
	enum question_type type;
	uint64_t key;			 /* of the subject that it is asked for */
	struct process_counters process; /* that it is about, if any */
	const char *cgroup;		 /* or the path that ASK_NAMES is about */

	int result; /* 0 or a negative errno; -EAGAIN to be asked again after the next survey */
	double cpu_seconds;
	union {
		struct subject names;
		enum departure departure;
		struct {
			struct slab_cache *caches;
			size_t count;
		} slabs;
		struct title title;
		struct process_detail detail;
		struct holdings holdings;
		struct held_file tmpfs;
		struct descriptor_question descriptors;
	};
};

/* Frees what the answer owns. */
static inline void question_clear(struct question *question)
{
	if (question->type == ASK_NAMES) {
		subject_clear(&question->names);
	} else if (question->type == ASK_SLABS) {
		free(TAKE(question->slabs.caches));
	} else if (question->type == ASK_TITLE) {
		free(TAKE(question->title.name));
		free(TAKE(question->title.release));
		free(TAKE(question->title.command_line));
	}
}
