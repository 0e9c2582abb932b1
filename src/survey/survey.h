/* Reads the memory counters of processes, cgroups and the host, at no cost to them. */
#pragma once

#include "model/finding.h"
#include "proc/counters.h"
#include "proc/detail.h"
#include "proc/process.h"

enum scope_type { SCOPE_HOST, SCOPE_PROCESS, SCOPE_TREE, SCOPE_CGROUP };

struct scope {
	enum scope_type type;
	pid_t pid;	  /* for SCOPE_PROCESS and SCOPE_TREE */
	const char *path; /* for SCOPE_CGROUP */
};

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
int survey_notes(const struct survey *survey, struct remarks *notes);

/* Whether the OOM killer ended a process that the latest survey no longer found. */
enum oom_evidence survey_oom_evidence(struct survey *survey, const struct process_counters *last);

/* After survey_processes(): the host, then each cgroup after its parent. These are the cgroups in
 * scope, and those that hold a process in scope or the caller. The array lasts until the next
 * call. */
int survey_groups(struct survey *survey, const struct group_counters **groups, size_t *count);
uint64_t survey_own_cgroup(const struct survey *survey); /* the key of the caller's */
/* As survey_name_process(), without finding the cgroup hierarchy anew. */
int survey_name_member(const struct survey *survey, const struct process_counters *process,
		       struct subject *subject);
/* Fills in a cgroup's path, and the unit, container and pod that it stands for. */
int survey_name_cgroup(const char *path, struct subject *subject);

#define survey_read_process process_read
#define survey_capacity group_capacity
#define survey_read_detail detail_read
#define survey_read_holdings detail_read_holdings
#define survey_fullest_tmpfs detail_fullest_tmpfs
#define survey_read_slabs detail_read_slabs
