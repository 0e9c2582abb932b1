/* /proc/PID/mountinfo. */
#pragma once

#include "base/base.h"

struct mount {
	dev_t device;
	char *root, *point, *type, *options;
};

/* The text in a new string, or NULL. 0 means the caller. */
char *mounts_read(pid_t pid);
/* Parses the next line in place and moves `cursor` past it. False at the end. */
bool mounts_next(char **cursor, struct mount *mount);

#define MOST_TMPFS 64

/* The first tmpfs mounts that a process sees. */
struct tmpfs_devices {
	dev_t items[MOST_TMPFS];
	size_t count;
};

void mounts_find_tmpfs(pid_t pid, struct tmpfs_devices *devices);
bool mounts_is_tmpfs(const struct tmpfs_devices *devices, dev_t device);
