/* The unit, container and pod that a cgroup stands for, with no help from any runtime or API. */
#pragma once

#include "model/finding.h"

/* Fills in a cgroup's path and all of those. */
int survey_name_cgroup(const char *path, struct subject *subject);
/* Sets the unit or container that is the path's outermost owner. Whoever owns a cgroup may give any
 * name to those below it. */
int container_parse_cgroup(const char *path, struct subject *subject);
/* Sets the pod and container if `name`, from /var/log/containers, is that of the subject's id. */
bool container_parse_log_name(const char *name, struct subject *subject);
bool container_parse_pod_uid(const char *path, struct label *uid);
bool container_parse_pod_folder(const char *name, const char *uid, struct subject *subject);
