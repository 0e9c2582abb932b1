/* Readings of one process, for a trace, which takes no survey. */
#include "survey/batching.h"
#include "survey/groups.h"
#include "survey/name.h"
#include "survey/survey.h"

#include <string.h>

double survey_noise_bytes(const struct process_counters *counters)
{
	struct batching batching = batching_find();

	return batching_noise(&batching, counters->threads);
}

int survey_name_process(pid_t pid, struct subject *subject)
{
	CLEARED(hierarchy) struct hierarchy hierarchy = { 0 };

	return hierarchy_find(NULL, &hierarchy) ?: name_fully(&hierarchy, pid, subject);
}

int survey_read_limit(pid_t pid, const char *cgroup, struct limit *limit)
{
	CLEARED(groups) struct groups groups;
	int result = groups_init(&groups, false, NULL);
	AUTO(free) char *path = hierarchy_path_of(&groups.hierarchy, pid);
	const char *name = "host";
	uint64_t swap_free = NO_LIMIT;

	*limit = (struct limit){ 0 };
	if (path || cgroup)
		groups_keep(&groups, groups_follow(&groups, path ?: cgroup));
	result = result ?: groups_read(&groups);
	for (size_t i = 0; result == 0 && i < groups.count; i++) {
		struct limit next = limit_of(&groups.list[i], &swap_free);

		if (!next.bytes || limit_room(&next) > limit_room(limit))
			continue;
		*limit = next;
		name = i > 0 ? groups.list[i].path : name;
	}
	return result < 0 || (limit->name = strdup(name)) ? result : -ENOMEM;
}

int survey_read_memory_detail(pid_t pid, struct memory_detail *detail)
{
	struct process_counters counters;
	struct process_detail seen;
	int result = process_read(pid, &counters) ?: detail_read(pid, &seen);

	if (result == 0)
		*detail = memory_detail_of(survey_clock(), &counters, &seen);
	return result;
}
