/* What the kernel counts for processes, cgroups and the host. */
#pragma once

#include "base/base.h"

/* A process is its PID plus its start time. Sizes are bytes. */
struct process_counters {
	pid_t pid, parent;    /* in leakd's PID namespace */
	pid_t host_pid;	      /* in the first PID namespace; 0 if unknown */
	uint64_t start_ticks; /* as field 22 of /proc/PID/stat */
	uint64_t anonymous, file, shared, swap;
	uint64_t minor_faults;
	uint32_t threads;
	char comm[16];
	bool forked;		  /* it has not called exec since its fork */
	pid_t inner_pid;	  /* in its own PID namespace */
	pid_t host_thread;	  /* the thread that was read, in the first namespace; or 0 */
	uint32_t descriptor_hint; /* rises when it has more descriptors open than ever */
	/* Set by survey_processes() alone. */
	uint64_t cgroup; /* the key of its memory cgroup; 0 at the root, or out of sight */
	double noise;	 /* as from survey_noise_bytes() */
};

/* The size that verdicts are about. */
static inline uint64_t process_size(const struct process_counters *counters)
{
	return counters->anonymous + counters->shared + counters->swap;
}

/* Whether the OOM killer ended a process. */
enum oom_evidence { OOM_UNKNOWN, OOM_SPARED, OOM_KILLED };

/* What a cgroup or the host is charged for. No byte is in two parts. */
enum part {
	PART_ANONYMOUS,
	PART_SHARED,	  /* tmpfs, memfd and System V segments */
	PART_SOCKETS,	  /* queued data */
	PART_KERNEL,	  /* slab that cannot be reclaimed, stacks and page tables */
	PART_UNACCOUNTED, /* the host's pages that no counter names: drivers' and pipes' */
	PART_SLAB_CACHE,  /* slab that can be reclaimed: dentries and inodes */
	PART_PAGE_CACHE,
	PART_COUNT,
};

#define NO_LIMIT UINT64_MAX

/* The host, or a cgroup with all that is below it. Sizes are bytes. */
struct group_counters {
	uint64_t key, parent; /* a hash of the path; 0 is the host */
	const char *path;     /* within the hierarchy, such as /system.slice/cron.service */
	bool in_scope;	      /* if not, it is here because members count against its limit */
	bool kernel_is_mixed; /* cgroup v1: PART_KERNEL includes slab that can be reclaimed */
	uint64_t parts[PART_COUNT];
	uint64_t usage;	      /* in memory */
	uint64_t firm;	      /* the usage that only swapping or killing would free */
	uint64_t working_set; /* the usage less inactive page cache, as the kubelet counts it */
	uint64_t reserve; /* of the limit, which the kubelet keeps free by evicting pods; or 0 */
	uint64_t swap;
	uint64_t limit, swap_limit;
	uint64_t total_limit; /* of memory and swap together, as cgroup v1 has it */
	uint64_t throttle;    /* memory.high */
	uint64_t oom_kills;
	double pressure; /* the share of the last 10 s in which some task waited for memory */
	double noise;	 /* how far a part may be off */
};

/* A closer look at a process than its counters give. It holds the process's mmap lock. */
struct process_detail {
	uint64_t anonymous, shared, swap;
	uint64_t lazy_free, private_dirty, proportional;
	uint64_t heap; /* the extent of the brk heap */
	uint32_t mappings, stacks, descriptors;
	char shared_file[96]; /* the largest shared mapping's name, or "" */
};

/* What a process holds open, as far as its first few thousand descriptors show. */
struct held_file {
	uint64_t bytes;
	char path[160];
};

struct holdings {
	uint32_t descriptors, sockets;
	struct held_file in_memory; /* the largest on tmpfs, or memfd */
	struct held_file on_disk;   /* the largest */
};

struct slab_cache {
	uint64_t bytes;
	char name[32];
};
