/* What happens when a subject has gone: how it ended, and who carries its history on. */
#include "survey/monitor/state.h"

#define LINEAGE_SECONDS (24 * 3600.0)

/* The history of a process that grew, kept for the one that takes its place. */
struct lineage {
	struct series *series;
	double ended_at;
	uint32_t restarts;
	enum ending ended;
};

static bool is_recent(uint64_t key, void *value, void *now)
{
	struct lineage *lineage = value;

	(void)key;
	if (now && *(double *)now - lineage->ended_at < LINEAGE_SECONDS)
		return true;
	series_free(lineage->series);
	return false;
}

void lineages_init(struct monitor *monitor, size_t most)
{
	table_init(&monitor->lineages, sizeof(struct lineage), most);
}

void lineages_clear(struct monitor *monitor)
{
	table_filter(&monitor->lineages, is_recent, NULL);
	table_clear(&monitor->lineages);
}

static void bequeath(struct monitor *monitor, const struct watched *process)
{
	AUTO(series_free) struct series *copy = NULL;
	AUTO(free) void *bytes = NULL;
	struct lineage *lineage;
	size_t size;

	table_filter(&monitor->lineages, is_recent, &monitor->now);
	if (!process->size.series || series_save(process->size.series, &bytes, &size) < 0 ||
	    series_load(bytes, size, &copy) < 0)
		return;
	lineage = table_insert(&monitor->lineages, process->is.lineage);
	if (!lineage)
		return;
	series_free(lineage->series);
	*lineage = (struct lineage){ TAKE(copy), monitor->now, process->is.restarts + 1,
				     process->is.entry.ended };
}

void lineage_inherit(struct monitor *monitor, struct watched *process)
{
	struct lineage *lineage = table_find(&monitor->lineages, process->is.lineage);

	if (!lineage)
		return;
	track_clear(&process->size);
	process->size.series = lineage->series;
	series_restart(process->size.series);
	process->is.restarts = lineage->restarts;
	process->is.last_life_ended = lineage->ended;
	table_remove(&monitor->lineages, process->is.lineage);
}

/* With no record of the victim: something was killed where this process ran, it was the largest
 * there, and it had little room left. */
static bool looks_killed(const struct monitor *monitor, const struct watched *process)
{
	const struct facts *is = &process->is;
	const struct watched *group = monitor_find(monitor, is->counters.cgroup);
	double reach =
		MAX((double)is->entry.bytes, 2 * monitor->interval * track_pace(&process->size));
	struct watched *const *other;

	if (!group || group->round != monitor->round)
		group = monitor->groups.items[0];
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
		    &(struct track_rules){ monitor->min_span, process->is.counters.noise, 0 });
	if (trend->verdict != VERDICT_LEAK)
		return;
	entry->verdict = VERDICT_LEAK;
	entry->bytes_per_second = trend->bytes_per_second;
	entry->changes |= CHANGE_VERDICT;
}

static bool has_left_scope(const struct monitor *monitor, const struct process_counters *last)
{
	struct process_counters now;

	return monitor->senses->read_process(last->pid, &now) == 0 &&
	       now.start_ticks == last->start_ticks;
}

static void end_process(struct monitor *monitor, struct watched *process)
{
	struct facts *is = &process->is;
	enum oom_evidence evidence = monitor->senses->oom_evidence(monitor->survey, &is->counters);
	struct watched **slot = table_find(&monitor->by_pid, (uint64_t)is->counters.pid);

	if (slot && *slot == process)
		table_remove(&monitor->by_pid, (uint64_t)is->counters.pid);
	if (evidence != OOM_KILLED && has_left_scope(monitor, &is->counters)) {
		process->in_scope = false;
		return;
	}
	is->kill_inferred = evidence == OOM_UNKNOWN && looks_killed(monitor, process);
	if (evidence == OOM_KILLED || is->kill_inferred) {
		is->entry.ended = ENDING_OOM_KILL;
		judge_killed(monitor, process);
	}
	if (is->entry.verdict == VERDICT_LEAK || is->entry.ended == ENDING_OOM_KILL ||
	    is->restarts > 0)
		bequeath(monitor, process);
}

/* The rise in their history was this subject's, and would be blamed on them now that it is gone. */
static void clear_ancestors(const struct monitor *monitor, const struct watched *ended)
{
	enum part part = ended->group ? ended->group->is.blamed : PART_ANONYMOUS;
	uint64_t key = ended->group ? ended->group->counters.parent : ended->is.counters.cgroup;

	if (!ended->group && ended->is.entry.kind == KIND_SHARED_MEMORY)
		part = PART_SHARED;
	if (part == NO_PART || !is_growth(ended->is.entry.verdict))
		return;
	if (monitor->tree)
		track_clear(&monitor->tree->group->parts[part]);
	for (;;) {
		struct watched *group = key ? monitor_find(monitor, key) : NULL;

		if (!group)
			group = monitor->groups.items[0];
		track_clear(&group->group->parts[part]);
		track_clear(&group->size);
		if (group == monitor->groups.items[0])
			return;
		key = group->group->counters.parent;
	}
}

int endings_settle(struct monitor *monitor)
{
	struct watched *const *slot;

	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));) {
		struct watched *watched = *slot;
		struct monitor_entry *entry = &watched->is.entry;

		if (watched->round == monitor->round)
			continue;
		if (!ARRAY_APPEND(monitor->ended.items, monitor->ended.count))
			return -ENOMEM;
		monitor->ended.items[monitor->ended.count - 1] = watched;
		watched->above = watched->parent = NULL;
		watched->is.ended_unseen = watched->restored;
		entry->changes = CHANGE_ENDED;
		entry->ended = ENDING_EXIT;
		entry->suspect = entry->near_limit = false;
		entry->seconds_to_limit = NAN;
		if (!watched->group)
			end_process(monitor, watched);
	}
	FOR_EACH (ended, monitor->ended)
		clear_ancestors(monitor, ended);
	return 0;
}

void endings_bury(struct monitor *monitor)
{
	FOR_EACH (ended, monitor->ended) {
		table_remove(&monitor->subjects, ended->is.entry.key);
		watched_free(ended);
	}
	free(TAKE(monitor->ended.items));
	monitor->ended.count = 0;
}
