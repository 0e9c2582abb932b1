#include "judge/monitor/ending.h"

#include "judge/monitor/lives.h"

/* With no record of the victim: something was killed where this process ran, it was the largest
 * there, and it had little room left. */
static bool looks_killed(const struct monitor *monitor, const struct watched *process)
{
	const struct facts *is = &process->is;
	const struct watched *group = roster_group(monitor, is->counters.cgroup);
	double reach =
		MAX((double)is->entry.bytes, 2 * monitor->interval * track_pace(&process->size));
	struct watched *const *other;

	if (!(group->group->is.killed_at >= is->last_seen) || is->room > reach)
		return false;
	for (size_t cursor = 0; (other = table_next(&monitor->subjects, &cursor, NULL));)
		if (!(*other)->group && (*other)->is.counters.cgroup == is->counters.cgroup &&
		    (*other)->size.is.value > process->size.is.value)
			return false;
	return true;
}

/* It grew until it was killed, so there will be no more history to wait for. */
static void judge_killed(const struct monitor *monitor, struct watched *process)
{
	struct monitor_entry *entry = &process->is.entry;
	const struct trend *trend = &process->size.is.trend;

	entry->ever_grew = true;
	if (entry->verdict != VERDICT_UNDECIDED || !process->size.series ||
	    entry->kind == KIND_LAZY_FREE)
		return;
	track_judge(&process->size,
		    &(struct trend_rules){ monitor->min_span, process->is.counters.noise, 1 });
	if (trend->verdict != VERDICT_LEAK)
		return;
	watched_follow(process, &process->size);
	entry->changes |= CHANGE_VERDICT;
}

static void end_process(struct monitor *monitor, struct watched *process)
{
	struct facts *is = &process->is;

	if (process->departure == DEPARTURE_MOVED) {
		process->in_scope = false;
		return;
	}
	is->kill_inferred =
		process->departure == DEPARTURE_UNKNOWN && looks_killed(monitor, process);
	if (process->departure == DEPARTURE_OOM_KILLED || is->kill_inferred) {
		is->entry.ended = ENDING_OOM_KILL;
		judge_killed(monitor, process);
	}
	if (!process->in_scope || !lives_add(monitor, process))
		is->entry.workload = 0;
}

/* The rise in their history was this subject's, and would be blamed on them now that it is gone. */
static void clear_ancestors(const struct monitor *monitor, const struct watched *ended)
{
	enum part part = ended->group ? ended->group->is.blamed : PART_ANONYMOUS;
	uint64_t key = ended->group ? ended->group->counters.parent : ended->is.counters.cgroup;

	if (!ended->group && ended->is.entry.kind == KIND_SHARED_MEMORY)
		part = PART_SHARED;
	if (part == NO_PART || !is_growth(&ended->is.entry))
		return;
	if (monitor->tree)
		track_clear(&monitor->tree->group->parts[part]);
	for (;;) {
		struct watched *group = roster_find(monitor, key);

		if (!group)
			group = monitor->groups.items[0];
		track_clear(&group->group->parts[part]);
		track_clear(&group->size);
		if (group == monitor->groups.items[0])
			return;
		key = group->group->counters.parent;
	}
}

int endings_find(struct monitor *monitor)
{
	struct watched *const *slot;

	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));) {
		struct watched *watched = *slot, **by_pid;
		struct monitor_entry *entry = &watched->is.entry;

		if (watched->round == monitor->round)
			continue;
		if (roll_add(&monitor->ended, watched) < 0)
			return -ENOMEM;
		watched->above = watched->parent = NULL;
		watched->is.ended_unseen = watched->restored;
		entry->changes = CHANGE_ENDED;
		entry->ended = ENDING_EXIT;
		entry->suspect = entry->near_limit = false;
		entry->seconds_to_limit = NAN;
		if (watched->group)
			continue;
		by_pid = table_find(&monitor->by_pid, (uint64_t)entry->pid);
		if (by_pid && *by_pid == watched)
			table_remove(&monitor->by_pid, (uint64_t)entry->pid);
		roster_wonder(monitor, watched, 1 << ASK_DEPARTURE);
	}
	return 0;
}

void endings_settle(struct monitor *monitor)
{
	FOR_EACH (ended, monitor->ended) {
		if (!ended->group)
			end_process(monitor, ended);
		clear_ancestors(monitor, ended);
	}
}
