#include "judge/monitor/intake.h"

#include "judge/monitor/forecast.h"
#include "judge/monitor/lives.h"
#include "judge/monitor/look.h"
#include "judge/monitor/opened.h"
#include "judge/thresholds.h"

#include <string.h>

#define HOST_KEY 2 /* a cgroup's key is odd */

/* A title, or a pod's log, often comes a moment after the process. */
enum { YOUNG_SURVEYS = 3 };

static int enrol(struct monitor *monitor, enum subject_type type, uint64_t key, struct roll *roll,
		 struct watched **enrolled)
{
	struct watched *watched = roster_find(monitor, key);
	bool is_new = !watched;
	int result;

	if (is_new) {
		watched = watched_new(type, key, monitor->now);
		result = watched ? roster_adopt(monitor, watched) : -ENOMEM;
		if (result < 0) {
			watched_free(watched);
			return result;
		}
	}
	watched->before =
		(__typeof__(watched->before)){ watched->is.entry.verdict, watched->is.entry.kind,
					       watched->is.entry.growing,
					       watched->is.entry.near_limit };
	roster_wonder(monitor, watched, TAKE_AND_SET(watched->defers, 0));
	watched->is.entry.changes = is_new ? CHANGE_NEW : 0;
	watched->is.last_seen = monitor->now;
	watched->is.surveys++;
	watched->round = monitor->round;
	*enrolled = watched;
	return roll_add(roll, watched);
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
	if (counters->key && !watched->subject.cgroup &&
	    !(watched->subject.cgroup = strdup(counters->path)))
		return -ENOMEM;
	if (counters->key && (watched->is.surveys == 1 || watched->is.surveys == YOUNG_SURVEYS))
		roster_wonder(monitor, watched, 1 << ASK_NAMES);
	watched->restored = false;
	watched->in_scope = counters->in_scope;
	watched->above = counters->key ? roster_group(monitor, counters->parent) : NULL;
	watched->group->counters = *counters;
	watched->group->counters.path = NULL;
	watched->group->tally = (struct tally){ 0 };
	forecast_room(watched);
	return 0;
}

static void excuse_ancestors(struct monitor *monitor, const struct group *group)
{
	while (group->counters.key) {
		struct watched *above = roster_find(monitor, group->counters.parent);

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
	uint64_t key = (hash_bytes(monitor->setting.boot, identity, sizeof(identity)) & ~1ULL) | 4;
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
	if (is->surveys == 1 || strcmp(counters->comm, is->counters.comm) != 0 ||
	    counters->cgroup != is->counters.cgroup || counters->forked != is->counters.forked ||
	    watched->restored ||
	    (is->surveys <= YOUNG_SURVEYS && counters->minor_faults != is->resting_faults)) {
		roster_wonder(monitor, watched, 1 << ASK_NAMES | 1 << ASK_TITLE);
		is->resting_faults = counters->minor_faults;
	}
	is->counters = *counters;
	is->entry.pid = counters->pid;
	is->entry.start_ticks = counters->start_ticks;
	is->entry.bytes = process_size(counters);
	watched->restored = watched->has_forked_child = false;
	watched->children = 0;
	watched->child_copying = 0;
	/* The children that the caller starts are its investigations. */
	watched->found_at_start |= monitor->round == 1;
	watched->in_scope = counters->parent != monitor->setting.self || watched->found_at_start;
	watched->above = roster_group(monitor, counters->cgroup);
	is->room = watched->above->is.room;
	slot = table_insert(&monitor->by_pid, (uint64_t)counters->pid);
	if (!slot)
		return -ENOMEM;
	*slot = watched;
	return 0;
}

static void relate(struct monitor *monitor, struct watched *process)
{
	struct watched **parent =
		table_find(&monitor->by_pid, (uint64_t)process->is.counters.parent);

	process->parent = parent && (*parent)->round == monitor->round ? *parent : NULL;
	if (process->parent) {
		process->parent->children++;
		process->parent->has_forked_child |= process->is.counters.forked;
	}
}

static int record(struct monitor *monitor, struct watched *process)
{
	struct trend_rules rules = lives_rules(monitor, process);
	int result =
		track_add(&process->size, monitor->now, (double)process->is.entry.bytes, &rules);

	if (look_is_due(monitor, process))
		roster_wonder(monitor, process, 1 << ASK_DETAIL);
	if (opened_is_due(monitor, process))
		roster_wonder(monitor, process, 1 << ASK_DESCRIPTORS);
	return result;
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
		relate(monitor, process);
	FOR_EACH (process, monitor->processes)
		result = result ?: record(monitor, process);
	if (result == 0)
		note_kills(monitor);
	return result;
}
