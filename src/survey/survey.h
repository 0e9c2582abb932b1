/* Reads the memory counters of processes, cgroups and the host, at no cost to them. */
#pragma once

#include "model/evidence.h"
#include "model/observation.h"
#include "model/selector.h"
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
/* The limit with the least room, of those around a process; it is in `cgroup` if it has gone. The
 * caller frees its name. */
int survey_read_limit(pid_t pid, const char *cgroup, struct limit *limit);
/* Waits for the process's mmap lock, and holds it. The time is survey_clock()'s. */
int survey_read_memory_detail(pid_t pid, struct memory_detail *detail);

/* Seconds since boot, without time spent suspended. Setting the clock does not move it. */
double survey_clock(void);

/* The scope that a selector means on this host: a unit's or a pod's cgroup, or the process with
 * that name, as a tree if others of the name descend from it. Refuses a selector that fits nothing,
 * or several unrelated things. scope->path is `*path`, which the caller frees. */
int survey_resolve(const struct selector *selector, struct scope *scope, char **path,
		   struct error *error);

struct hierarchy;
struct survey;

/* Refuses a scope that does not exist. Uses a BPF task iterator if it can, and /proc otherwise. */
int survey_new(const struct scope *scope, struct survey **survey, struct error *error);
void survey_free(struct survey *survey);
DEFINE_CLEANUP(struct survey *, survey_free)
/* Every living user process in scope, except the caller. A descendant stays in a tree when its
 * parent dies. The array is the survey's, and lasts until the next call. */
int survey_processes(struct survey *survey, const struct process_counters **processes,
		     size_t *count);
/* Those processes, the cgroups in scope, and the cgroups that hold one of them or the caller. Its
 * arrays last until the next call. It is empty on failure. */
int survey_observe(struct survey *survey, struct observation *observation);
/* How a process ended that the latest survey no longer found. */
enum departure survey_departure(struct survey *survey, const struct process_counters *last);
const struct hierarchy *survey_hierarchy(const struct survey *survey);
/* Adds what this survey cannot see. */
int survey_notes(const struct survey *survey, struct remarks *notes);
