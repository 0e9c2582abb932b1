/* Gives one text to every parser of the survey. Targets choose their names, arguments and mounts.
 */
#pragma once

#include "proc/counters.h"
#include "proc/kernel_log.h"
#include "proc/mounts.h"
#include "proc/process.h"
#include "survey/container.h"
#include "survey/kubelet.h"
#include "survey/name.h"
#include "survey/survey.h"
#include "survey/title.h"

#include <string.h>

static inline void parse_as_everything(const char *bytes, size_t size)
{
	const struct hierarchy hierarchy = { 2, "/sys/fs/cgroup", "", "/a/b" };
	CLEARED(subject) struct subject subject = { 0 };
	AUTO(free) char *text = strndup(bytes, size);
	AUTO(free) char *title = title_from(bytes, size, "comm");
	struct group_counters group = { 0 };
	struct process_counters process;
	struct mount mount;
	struct label uid;

	if (!text || !title || strlen(title) > 80)
		abort();
	process_parse_stat(text, &process);
	kernel_log_parse_victim(text);
	kubelet_parse_reserve(text, GIB);
	name_hash_launch(0, bytes, size);
	counters_parse_host(text, text, &group);
	counters_parse_cgroup(1 + (int)(size % 2), text, &group);
	free(hierarchy_parse_path(&hierarchy, text, "memory"));
	container_parse_cgroup(text, &subject);
	if (!subject.container_id)
		subject.container_id = strdup("0123456789abcdef");
	container_parse_log_name(text, &subject);
	if (container_parse_pod_uid(text, &uid))
		container_parse_pod_folder(text, uid.text, &subject);
	for (char *cursor = text; mounts_next(&cursor, &mount);)
		if (strlen(mount.point) + strlen(mount.root) > size)
			abort();
}
