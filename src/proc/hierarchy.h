/* Where the memory controller's cgroups are. A cgroup's path is absolute within the hierarchy, as
 * the host sees it, wherever that can be worked out. */
#pragma once

#include "base/base.h"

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
