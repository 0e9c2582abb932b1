/* Where a subject runs and which release of it that is, so that its finding can leave the host. */
#pragma once

#include "binary/view.h"
#include "model/finding.h"

/* Each returns a new string, or NULL where it is not known. */
char *origin_host(void); /* $LEAKD_HOST, which a pod sets to its node; or else the host's name */
char *origin_image(const char *container_id);
/* The package version in the notes of a process's executable, or else its build id. It may wait for
 * the file system. */
char *origin_version(pid_t pid);
char *origin_parse_version(struct span start); /* the same, from the start of an ELF file */
