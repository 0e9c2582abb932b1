/* Matches an observation's groups and processes to the subjects already known. */
#include "survey/monitor/state.h"

#include <string.h>

#define PRESSURE_BEGINS 0.10
#define PRESSURE_ENDS 0.02
#define HOST_KEY 2 /* a cgroup's key is odd */

/* A title, or a pod's log, often comes a moment after the process. */
enum { YOUNG_SURVEYS = 3 };

static int enrol(struct monitor *monitor, enum subject_type type, uint64_t key, struct roll *roll,
		 struct watched **enrolled)
{
	struct watched *watched = monitor_find(monitor, key);
	bool is_new = !watched;
	int result;

	if (is_new) {
		watched = watched_new(type, key, monitor->now);
		result = watched ? monitor_adopt(monitor, watched) : -ENOMEM;
		if (result < 0) {
			watched_free(watched);
			return result;
		}
	}
	if (!ARRAY_APPEND(roll->items, roll->count))
		return -ENOMEM;
	roll->items[roll->count - 1] = watched;
	watched->before = watched->is.entry;
	watched->is.entry.changes = is_new ? CHANGE_NEW : 0;
	watched->is.last_seen = monitor->now;
	watched->is.surveys++;
	watched->round = monitor->round;
	*enrolled = watched;
	return 0;
}

static struct watched *group_with_key(const struct monitor *monitor, uint64_t key)
{
	struct watched *group = key ? monitor_find(monitor, key) : NULL;

	return group && group->group && group->round == monitor->round ? group
								       : monitor->groups.items[0];
}

static void note_pressure(const struct monitor *monitor, struct watched *watched,
			  const struct group_counters *counters)
{
	struct group_facts *is = &watched->group->is;
	uint64_t kills_before = watched->group->counters.oom_kills;
	bool pressed = counters->pressure >= (is->pressed ? PRESSURE_ENDS : PRESSURE_BEGINS);

	if (watched->is.surveys > 1 && !watched->restored && counters->oom_kills > kills_before) {
		is->kills += counters->oom_kills - kills_before;
		is->killed_at = monitor->now;
	}
	if (pressed && !is->pressed)
		watched->is.entry.changes |= CHANGE_PRESSURE;
	if (pressed)
		is->pressed_at = monitor->now;
	is->pressed = pressed;
}

static int take_group(struct monitor *monitor, const struct group_counters *counters)
{
	struct watched *watched;
	int result = enrol(monitor, counters->key ? SUBJECT_CGROUP : SUBJECT_HOST,
			   counters->key ? counters->key : HOST_KEY, &monitor->groups, &watched);

	if (result < 0)
		return result;
	note_pressure(monitor, watched, counters);
	watched->restored = false;
	watched->in_scope = counters->in_scope;
	watched->above = counters->key ? group_with_key(monitor, counters->parent) : NULL;
	watched->group->counters = *counters;
	watched->group->tally = (struct tally){ 0 };
	forecast_room(watched);
	if (watched->wants_name || watched->is.surveys == YOUNG_SURVEYS)
		result = watched_name(monitor, watched);
	watched->group->counters.path = watched->subject.cgroup;
	return result;
}

static void excuse_ancestors(struct monitor *monitor, const struct group *group)
{
	while (group->counters.key) {
		struct watched *above = group->counters.parent
						? monitor_find(monitor, group->counters.parent)
						: NULL;

		above = above && above->group ? above : monitor->groups.items[0];
		above->group->tally.kill_is_inner = true;
		group = above->group;
	}
}

/* The kernel counts a kill in every group around the victim, but a container that reaches its own
 * limit does not make the host short of memory. Its cgroup may be gone already. */
static void note_kills(struct monitor *monitor)
{
	struct watched *const *slot;

	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));) {
		const struct group *group = (*slot)->group;

		if (group && ((*slot)->round == monitor->round
				      ? group->was_confined && group->is.killed_at == monitor->now
				      : group->confined))
			excuse_ancestors(monitor, group);
	}
	FOR_EACH (watched, monitor->groups)
		if (watched->group->is.killed_at == monitor->now &&
		    !watched->group->tally.kill_is_inner)
			watched->is.entry.changes |= CHANGE_PRESSURE;
}

static int take_process(struct monitor *monitor, const struct process_counters *counters)
{
	const uint64_t identity[] = { (uint64_t)counters->pid, counters->start_ticks };
	uint64_t key = (hash_bytes(monitor->boot, identity, sizeof(identity)) & ~1ULL) | 4;
	struct watched *watched, **slot;
	struct facts *is;
	int result = enrol(monitor, SUBJECT_PROCESS, key, &monitor->processes, &watched);

	if (result < 0)
		return result;
	is = &watched->is;
	if (is->surveys == 1) {
		is->first_threads = counters->threads;
		is->first_descriptors = counters->descriptor_hint;
	}
	if (strcmp(counters->comm, is->counters.comm) != 0 ||
	    counters->cgroup != is->counters.cgroup || counters->forked != is->counters.forked ||
	    (is->surveys <= YOUNG_SURVEYS && counters->minor_faults != is->named_at_faults))
		watched->wants_name = true;
	is->counters = *counters;
	is->entry.pid = counters->pid;
	is->entry.start_ticks = counters->start_ticks;
	is->entry.bytes = process_size(counters);
	watched->restored = watched->has_forked_child = false;
	watched->children = 0;
	watched->child_copying = 0;
	/* The children that the caller starts are its investigations. */
	watched->found_at_start |= monitor->round == 1;
	watched->in_scope = counters->parent != monitor->self || watched->found_at_start;
	watched->above = group_with_key(monitor, counters->cgroup);
	is->room = watched->above->is.room;
	slot = table_insert(&monitor->by_pid, (uint64_t)counters->pid);
	if (!slot)
		return -ENOMEM;
	*slot = watched;
	return 0;
}

static int relate_and_name(struct monitor *monitor, struct watched *process)
{
	struct watched **parent =
		table_find(&monitor->by_pid, (uint64_t)process->is.counters.parent);
	int result;

	process->parent = parent && (*parent)->round == monitor->round ? *parent : NULL;
	if (process->parent) {
		process->parent->children++;
		process->parent->has_forked_child |= process->is.counters.forked;
	}
	if (!process->wants_name)
		return 0;
	result = watched_name(monitor, process);
	return result == -ENOMEM ? result : 0;
}

static int tolerate_overflow(struct monitor *monitor, int result)
{
	monitor->overflowed |= result == -E2BIG;
	return result == -E2BIG ? 0 : result;
}

int intake(struct monitor *monitor, const struct observation *observation)
{
	int result = take_group(monitor, &observation->groups[0]);

	monitor->overflowed = false;
	for (size_t i = 1; result == 0 && i < observation->group_count; i++)
		result = tolerate_overflow(monitor, take_group(monitor, &observation->groups[i]));
	for (size_t i = 0; result == 0 && i < observation->process_count; i++)
		result = tolerate_overflow(monitor,
					   take_process(monitor, &observation->processes[i]));
	FOR_EACH (process, monitor->processes)
		if (result == 0)
			result = relate_and_name(monitor, process);
	if (result < 0)
		return result;
	note_kills(monitor);
	result = endings_settle(monitor);
	FOR_EACH (process, monitor->processes)
		if (process->is.surveys <= YOUNG_SURVEYS && process->is.restarts == 0)
			lineage_inherit(monitor, process);
	return result;
}
