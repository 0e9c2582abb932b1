/* The nearest limit of one traced process. The monitor makes its own forecasts, from the growth of
 * all that share a limit. */
#include "survey/internal.h"

#include <math.h>
#include <string.h>

static void set_nearest(const struct groups *groups, struct finding *finding)
{
	uint64_t swap_free = groups->list[0].swap_limit - groups->list[0].swap;
	uint64_t least_room = NO_LIMIT;

	for (const struct group_counters *group = groups->list;
	     group < groups->list + groups->count; group++) {
		uint64_t used = group->firm + group->swap, capacity, room;

		swap_free = MIN(swap_free, group->swap_limit - MIN(group->swap_limit, group->swap));
		capacity = survey_capacity(group, swap_free);
		room = capacity - MIN(capacity, used);
		if (capacity == NO_LIMIT || room > least_room)
			continue;
		least_room = room;
		free(finding->limit_name);
		finding->limit_name = strdup(group->path ? group->path : "host");
		finding->limit_bytes = capacity;
		finding->limit_used_bytes = used;
	}
	finding->seconds_to_limit = NAN;
	if (finding->growth_bytes_per_second > 0 &&
	    (finding->verdict == VERDICT_LEAK || finding->verdict == VERDICT_UNDECIDED))
		finding->seconds_to_limit = (double)least_room / finding->growth_bytes_per_second;
}

void survey_forecast(struct finding *finding)
{
	struct groups groups;

	if (groups_init(&groups, SCOPE_PROCESS, NULL) == 0) {
		AUTO(free) char *path = hierarchy_path_of(&groups.hierarchy, finding->subject.pid);
		const char *cgroup = path ? path : finding->subject.cgroup;

		if (cgroup)
			groups_keep(&groups, groups_follow(&groups, cgroup));
		if (groups_read(&groups) == 0)
			set_nearest(&groups, finding);
	}
	groups_clear(&groups);
}
