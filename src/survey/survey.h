/* Reads the memory counters of processes, cgroups and the host, at no cost to them. */
#pragma once

#include "model/finding.h"

enum scope_type { SCOPE_HOST, SCOPE_PROCESS, SCOPE_TREE, SCOPE_CGROUP };

struct scope {
	enum scope_type type;
	pid_t pid;	  /* for SCOPE_PROCESS and SCOPE_TREE */
	const char *path; /* for SCOPE_CGROUP */
};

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

/* One process, through /proc; its main thread may have exited. -ESRCH if it is gone or a zombie. */
int survey_read_process(pid_t pid, struct process_counters *counters);
/* How far the kernel's batched counters may be off for a process, on this machine. */
double survey_noise_bytes(const struct process_counters *counters);
/* Fills in a process's PIDs, start time and every name that can be found. */
int survey_name_process(pid_t pid, struct subject *subject);
/* Sets the finding's nearest limit and the time to it, from its subject's growth alone. */
void survey_forecast(struct finding *finding);

/* Seconds since boot, without time spent suspended. Setting the clock does not move it. */
double survey_clock(void);

/* What --name, --unit and --pod ask for. Each may be NULL, or a shell pattern. */
struct selector {
	const char *name; /* a comm, script or title; or a container's name */
	const char *unit; /* ".service" may be left off */
	const char *pod;  /* POD or NAMESPACE/POD */
};

/* Whether the subject fits everything that the selector asks for. */
bool survey_selects(const struct selector *selector, const struct subject *subject);
/* The scope that a selector means on this host: a unit's or a pod's cgroup, or the process with
 * that name, as a tree if others of the name descend from it. Refuses a selector that fits nothing,
 * or several unrelated things. scope->path is `*path`, which the caller frees. */
int survey_resolve(const struct selector *selector, struct scope *scope, char **path,
		   struct error *error);

struct survey;

/* Refuses a scope that does not exist. Uses a BPF task iterator if it can, and /proc otherwise. */
int survey_new(const struct scope *scope, struct survey **survey, struct error *error);
void survey_free(struct survey *survey);
DEFINE_CLEANUP(struct survey *, survey_free)
/* Every living user process in scope, except the caller. A descendant stays in a tree when its
 * parent dies. The array is the survey's, and lasts until the next call. */
int survey_processes(struct survey *survey, const struct process_counters **processes,
		     size_t *count);
/* Adds sentences on what this survey cannot see. */
int survey_notes(const struct survey *survey, struct texts *notes);

/* Whether the OOM killer ended a process that the latest survey no longer found. */
enum oom_evidence { OOM_UNKNOWN, OOM_SPARED, OOM_KILLED };
enum oom_evidence survey_oom_evidence(struct survey *survey, const struct process_counters *last);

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
	uint64_t usage; /* in memory */
	uint64_t firm;	/* the usage that only swapping or killing would free */
	uint64_t swap;
	uint64_t limit, swap_limit;
	uint64_t total_limit; /* of memory and swap together, as cgroup v1 has it */
	uint64_t throttle;    /* memory.high */
	uint64_t oom_kills;
	double pressure; /* the share of the last 10 s in which some task waited for memory */
	double noise;	 /* how far a part may be off */
};

/* After survey_processes(): the host, then each cgroup after its parent. These are the cgroups in
 * scope, and those that hold a process in scope or the caller. The array lasts until the next
 * call. */
int survey_groups(struct survey *survey, const struct group_counters **groups, size_t *count);
uint64_t survey_own_cgroup(const struct survey *survey); /* the key of the caller's */
/* The most that a group can hold in memory and swap, when `swap_free` more can be swapped out. */
uint64_t survey_capacity(const struct group_counters *group, uint64_t swap_free);
/* As survey_name_process(), without finding the cgroup hierarchy anew. */
int survey_name_member(const struct survey *survey, const struct process_counters *process,
		       struct subject *subject);
/* Fills in a cgroup's path, and the unit, container and pod that it stands for. */
int survey_name_cgroup(const char *path, struct subject *subject);

/* A closer look at a process than its counters give. It holds the process's mmap lock. */
struct process_detail {
	uint64_t anonymous, shared, swap;
	uint64_t lazy_free, private_dirty, proportional;
	uint64_t heap; /* the extent of the brk heap */
	uint32_t mappings, stacks, descriptors;
	char shared_file[96]; /* the largest shared mapping's name, or "" */
};

int survey_read_detail(pid_t pid, struct process_detail *detail);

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

int survey_read_holdings(pid_t pid, struct holdings *holdings);
/* The tmpfs with the most in it, among the mounts that a process sees. -ENOENT if all are empty. */
int survey_fullest_tmpfs(pid_t pid, struct held_file *mount);

struct slab_cache {
	uint64_t bytes;
	char name[32];
};

/* The host's slab caches, in a new array. It needs root, and walks the kernel's lists. */
int survey_read_slabs(struct slab_cache **caches, size_t *count);
