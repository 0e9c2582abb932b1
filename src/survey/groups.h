/* The cgroups that a survey follows: those in scope, and those whose limits bind its members. */
#pragma once

#include "model/counters.h"
#include "proc/hierarchy.h"

struct groups {
	struct hierarchy hierarchy;
	struct table followed;
	struct group_counters *list;
	size_t count;
	char *scope_path; /* cgroups from here down are in scope; NULL if none is */
	bool whole_host;
	double noise;
	uint64_t round, oom_kills;
	uint64_t reserve; /* the kubelet's; 0 until its cgroup is seen */
};

int groups_init(struct groups *groups, bool whole_host, const char *directory);
void groups_clear(struct groups *groups);
/* Follows a cgroup and its ancestors, and returns the nearest key, or 0. */
uint64_t groups_follow(struct groups *groups, const char *path);
/* Keeps a cgroup that is out of scope, and its ancestors, for the next reading. False if it is
 * no longer followed. */
bool groups_keep(struct groups *groups, uint64_t key);
int groups_read(struct groups *groups);
