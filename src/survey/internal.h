/* What the survey's files share. */
#pragma once

#include "survey/survey.h"

#include <dirent.h>

DEFINE_CLEANUP(DIR *, closedir)

#define SMALL_FILE (64 * KIB)
#define MOUNTS_LIMIT (16 * MIB)

/* process.c: one process, through /proc. */

/* A process as a pass found it. */
struct sighting {
	struct process_counters counters;
	uint64_t cgroup_token; /* changes when it moves to another cgroup; 0 if unknown */
	uint64_t started;      /* nanoseconds since boot; 0 if unknown */
	bool descendant;       /* the kernel saw it forked within the tree */
	bool member;
};

/* What decides how far the kernel's batched counters are off. */
struct batching {
	long cpus;
	bool by_thread;
};

struct batching batching_find(void);
double batching_noise(const struct batching *batching, uint32_t threads);
bool in_first_pid_namespace(void);
/* -ENOTSUP for a kernel thread. */
int process_parse_stat(const char *text, struct process_counters *counters);
int process_read_stat(pid_t pid, struct process_counters *counters);
/* Adds sizes and the other PIDs to what process_read_stat() gave. */
int process_read_sizes(struct process_counters *counters);

/* iterator.c: every process, through BPF. */
struct iterator;

int iterator_new(bool follows_tree, struct iterator **iterator);
void iterator_free(struct iterator *iterator);
/* Appends to an array that ARRAY_APPEND grows. */
int iterator_read(struct iterator *iterator, struct sighting **sightings, size_t *count);
void iterator_follow(struct iterator *iterator, const struct sighting *sighting);
enum oom_evidence iterator_oom_evidence(const struct iterator *iterator,
					const struct process_counters *last);

/* kernel_log.c: the OOM killer's victims, where there is no BPF. */
struct kernel_log {
	int fd;
	pid_t victims[2][256]; /* since this survey began, and in the one before */
	size_t victim_count;
};

void kernel_log_open(struct kernel_log *log);
void kernel_log_close(struct kernel_log *log);
void kernel_log_advance(struct kernel_log *log);   /* at the start of each survey */
pid_t kernel_log_parse_victim(const char *record); /* 0 if the record names none */
enum oom_evidence kernel_log_oom_evidence(struct kernel_log *log, pid_t pid);

/* mounts.c: /proc/PID/mountinfo. */
struct mount {
	dev_t device;
	char *root, *point, *type, *options;
};

/* Parses the next line in place and moves `cursor` past it. False at the end. */
bool mounts_next(char **cursor, struct mount *mount);

/* hierarchy.c: where the memory controller's cgroups are. A cgroup's path is absolute within the
 * hierarchy, as the host sees it, wherever that can be worked out. */
struct hierarchy {
	int version;	      /* 0 if none is mounted */
	char *mount;	      /* the directory */
	char *mount_root;     /* the path of the cgroup that is mounted there; "" for the root */
	char *namespace_root; /* the path that /proc shows as "/"; NULL for the root */
};

/* Prefers a mount that holds `directory`, which may be NULL; then the one that shows the most. */
int hierarchy_find(const char *directory, struct hierarchy *hierarchy);
void hierarchy_clear(struct hierarchy *hierarchy);
/* The rest of `path`, if it is `top` or below it; otherwise NULL. */
const char *path_below(const char *path, const char *top);
int hierarchy_read_cgroups(pid_t pid, char **proc_cgroup);
/* Each returns a new string, or NULL if there is none. Without a version 1 hierarchy for the
 * controller, parsing gives the path in version 2's. */
char *hierarchy_parse_path(const struct hierarchy *hierarchy, const char *proc_cgroup,
			   const char *controller);
char *hierarchy_path_of(const struct hierarchy *hierarchy, pid_t pid);
char *hierarchy_directory(const struct hierarchy *hierarchy, const char *path);
char *hierarchy_path_at(const struct hierarchy *hierarchy, const char *directory);
/* Visits a cgroup's directory and all below it, parents first, until `visit` returns non-zero. */
int hierarchy_walk(const char *directory, int (*visit)(const char *directory, void *context),
		   void *context);
/* Adds the PIDs in one cgroup to a set. */
int hierarchy_read_members(const char *directory, void *table);

/* counters.c: the host's and a cgroup's counters. */
void counters_parse_host(const char *meminfo, const char *sockstat, struct group_counters *host);
void counters_parse_cgroup(int version, const char *stat, struct group_counters *group);
int counters_read_host(struct group_counters *host);
uint64_t bytes_field(const char *text, const char *key); /* of a line in kB; 0 if it is missing */
/* `group` holds the last reading. Unless `thorough`, what seldom changes is not read again. */
int counters_read_cgroup(int version, const char *directory, bool thorough,
			 struct group_counters *group);

/* groups.c: the cgroups that a survey follows. */
struct groups {
	struct hierarchy hierarchy;
	struct table followed;
	struct group_counters *list;
	size_t count;
	char *scope_path; /* cgroups from here down are in scope; NULL if none is */
	bool whole_host;
	double noise;
	uint64_t round, oom_kills;
};

int groups_init(struct groups *groups, enum scope_type type, const char *directory);
void groups_clear(struct groups *groups);
/* Follows a cgroup and its ancestors, and returns the nearest key, or 0. */
uint64_t groups_follow(struct groups *groups, const char *path);
/* Keeps a cgroup that is out of scope, and its ancestors, for the next reading. False if it is
 * no longer followed. */
bool groups_keep(struct groups *groups, uint64_t key);
int groups_read(struct groups *groups);

/* title.c and container.c: names. */
char *title_from(const char *arguments, size_t size, const char *comm);
int container_parse_cgroup(const char *path, struct subject *subject);
/* Sets the pod and container if `name`, from /var/log/containers, is that of the subject's id. */
bool container_parse_log_name(const char *name, struct subject *subject);
bool container_parse_pod_uid(const char *path, struct label *uid);
bool container_parse_pod_folder(const char *name, const char *uid, struct subject *subject);
int name_process(const struct hierarchy *hierarchy, const struct process_counters *process,
		 struct subject *subject);
