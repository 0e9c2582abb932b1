/* The subjects that a monitor follows, and the lists of them that each round makes. */
#pragma once

#include "base/allowance.h"
#include "judge/monitor/monitor.h"
#include "judge/monitor/watched.h"

enum { MOST_SUBJECTS = 200000 };

struct roll {
	struct watched **items;
	size_t count;
};

struct monitor {
	struct monitor_setting setting;
	double interval, min_span;
	struct texts exclusions;
	struct table subjects; /* by key */
	struct table by_pid;
	struct table lives;		      /* by workload */
	struct watched *tree;		      /* all of a tree's processes as a group; not listed */
	struct roll groups, processes, ended; /* this round's; groups in the observation's order */
	struct roll curious;		      /* those with questions */
	size_t asked;			      /* how many of them have no more */
	struct allowance looks;
	struct monitor_entry *entries;
	size_t entry_count;
	uint64_t round;
	double now, wall_offset;
	bool overflowed;
};

#define FOR_EACH(name, roll)                                                                       \
	for (struct watched **name##_at = (roll).items, *(name);                                   \
	     name##_at && name##_at < (roll).items + (roll).count && ((name) = *name##_at);        \
	     name##_at++)

static inline int roll_add(struct roll *roll, struct watched *watched)
{
	if (!ARRAY_APPEND(roll->items, roll->count))
		return -ENOMEM;
	roll->items[roll->count - 1] = watched;
	return 0;
}

static inline struct watched *roster_find(const struct monitor *monitor, uint64_t key)
{
	struct watched **slot = key ? table_find(&monitor->subjects, key) : NULL;

	return slot ? *slot : NULL;
}

/* Takes it, on success. */
static inline int roster_adopt(struct monitor *monitor, struct watched *watched)
{
	struct watched **slot = table_insert(&monitor->subjects, watched->is.entry.key);

	if (!slot)
		return monitor->subjects.count == MOST_SUBJECTS ? -E2BIG : -ENOMEM;
	*slot = watched;
	return 0;
}

/* The cgroup with that key if this round has it, and otherwise the host. */
static inline struct watched *roster_group(const struct monitor *monitor, uint64_t key)
{
	struct watched *group = roster_find(monitor, key);

	return group && group->group && group->round == monitor->round ? group
								       : monitor->groups.items[0];
}

/* Queues questions about a subject: a set of types. */
static inline void roster_wonder(struct monitor *monitor, struct watched *watched, unsigned types)
{
	if (types && (watched->wants || roll_add(&monitor->curious, watched) == 0))
		watched->wants |= types;
}
