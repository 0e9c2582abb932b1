/* What the survey's files share. */
#pragma once

#include "proc/hierarchy.h"
#include "proc/kernel_log.h"
#include "survey/survey.h"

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

/* iterator.c: every process, through BPF. */
struct iterator;

int iterator_new(bool follows_tree, struct iterator **iterator);
void iterator_free(struct iterator *iterator);
/* Appends to an array that ARRAY_APPEND grows. */
int iterator_read(struct iterator *iterator, struct sighting **sightings, size_t *count);
void iterator_follow(struct iterator *iterator, const struct sighting *sighting);
enum oom_evidence iterator_oom_evidence(const struct iterator *iterator,
					const struct process_counters *last);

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
