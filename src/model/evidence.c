#include "model/evidence.h"

/* The kubelet evicts by a working set that counts active page cache, and leaves swap out. */
struct limit limit_of(const struct group_counters *group, uint64_t *swap_free)
{
	uint64_t used = group->firm + group->swap, bytes = group->total_limit;
	struct limit kernel, kubelet;

	*swap_free = MIN(*swap_free, group->swap_limit - MIN(group->swap_limit, group->swap));
	if (group->limit != NO_LIMIT)
		bytes = MIN(bytes, group->limit + MIN(group->swap_limit, group->swap + *swap_free));
	kernel = (struct limit){ .bytes = bytes == NO_LIMIT ? 0 : MAX(bytes, 1), .used = used };
	if (!group->reserve || group->limit == NO_LIMIT || group->limit <= group->reserve)
		return kernel;
	kubelet = (struct limit){ NULL, group->limit - group->reserve, group->working_set, true };
	return limit_room(&kubelet) < limit_room(&kernel) ? kubelet : kernel;
}

double limit_room(const struct limit *limit)
{
	return limit->bytes ? (double)(limit->bytes - MIN(limit->used, limit->bytes)) : INFINITY;
}

struct memory_detail memory_detail_of(double time, const struct process_counters *counters,
				      const struct process_detail *detail)
{
	return (struct memory_detail){
		.time = time,
		.anonymous = detail->anonymous,
		.shared = counters->shared,
		.swap = counters->swap,
		.lazy_free = detail->lazy_free,
		.private_dirty = detail->private_dirty,
		.proportional = detail->proportional,
		.faults = counters->minor_faults,
	};
}
