/* Where a subject runs and which release of it that is, so that its finding can leave the host. */
#pragma once

#include "model/finding.h"

/* Each returns a new string, or NULL where it is not known. */
char *origin_host(void); /* $LEAKD_HOST, which a pod sets to its node; or else the host's name */
char *origin_image(const char *container_id);
/* The package's or Go module's version that a process's executable states, or else its build id. It
 * may wait for the file system. */
char *origin_version(pid_t pid);
char *origin_read_version(int fd); /* the same, of a file */
