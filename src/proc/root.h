/* Opening files whose paths a target controls. Only regular files are ever opened for reading. */
#pragma once

#include "base/base.h"

/* Each returns a descriptor. A handle (O_PATH) names a file without opening it. */
int root_open(pid_t thread); /* a handle on its root folder */
/* A handle on `path`, with symbolic links and ".." kept inside `root`. `flags` is 0 or
 * O_NOFOLLOW. A `root` that is an error is passed through. */
int root_find(int root, const char *path, int flags);
int root_open_handle(int handle); /* -EINVAL if it is not a regular file */
int root_open_file(int root, const char *path);

/* A path from /proc/THREAD/maps as the thread itself would say it, in a new string. */
char *root_inner_path(pid_t thread, const char *path);
