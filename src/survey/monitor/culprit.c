/* Looks for the process, file or cache behind a group's growth. What it finds is the largest
 * candidate, not proof, and its sentences say no more than that. */
#include "survey/monitor/state.h"

#include <string.h>

/* CPU time that the groups with one verdict share equally, so that caches never hold up a leak. */
#define SECONDS_PER_SURVEY 0.002
#define MOST_DEBT_SECONDS 0.25

enum { MOST_ASKED = 24 };

struct leader {
	const struct watched *process;
	struct holdings holdings;
	uint64_t score;
};

bool group_holds(const struct monitor *monitor, const struct watched *group,
		 const struct watched *process)
{
	for (const struct watched *above = process->above; above; above = above->above)
		if (above == group)
			return true;
	return group == monitor->tree;
}

struct watched *culprit_spawner(const struct monitor *monitor, const struct watched *group)
{
	struct watched *spawner = NULL;

	FOR_EACH (process, monitor->processes)
		if (process->children > (spawner ? spawner->children : 1) && is_listed(process) &&
		    group_holds(monitor, group, process))
			spawner = process;
	return spawner;
}

/* Members with the most descriptors, most first. */
static size_t pick_members(const struct monitor *monitor, const struct watched *group,
			   const struct watched *picked[MOST_ASKED + 1])
{
	size_t count = 0;

	FOR_EACH (process, monitor->processes) {
		uint32_t hint = process->is.counters.descriptor_hint;
		size_t at = count;

		if (!is_listed(process) || !group_holds(monitor, group, process))
			continue;
		for (; at > 0 && picked[at - 1]->is.counters.descriptor_hint < hint; at--)
			picked[at] = picked[at - 1];
		picked[at] = process;
		count = MIN(count + 1, MOST_ASKED);
	}
	return count;
}

static uint64_t score_of(enum part part, const struct holdings *holdings)
{
	const uint64_t scores[PART_COUNT] = {
		[PART_SHARED] = holdings->in_memory.bytes,
		[PART_SOCKETS] = holdings->sockets,
		[PART_KERNEL] = holdings->descriptors,
		[PART_UNACCOUNTED] = holdings->descriptors,
		[PART_PAGE_CACHE] = holdings->on_disk.bytes,
	};

	return scores[part];
}

static struct leader find_leader(const struct monitor *monitor, const struct watched *group,
				 enum part part)
{
	const struct watched *picked[MOST_ASKED + 1];
	size_t count = pick_members(monitor, group, picked);
	struct leader leader = { count > 0 ? picked[0] : NULL };

	for (size_t i = 0; i < count; i++) {
		struct holdings holdings;

		if (monitor->senses->read_holdings(picked[i]->is.counters.pid, &holdings) == 0 &&
		    score_of(part, &holdings) > leader.score)
			leader = (struct leader){ picked[i], holdings, score_of(part, &holdings) };
	}
	return leader;
}

static const char *name_of(const struct watched *process)
{
	return process->subject.name ? process->subject.name : process->is.counters.comm;
}

static char *tell_file(const char *where, const struct leader *leader, const struct held_file *file)
{
	return text_format("The largest open file %s is %s (%s), held by %s (pid %d).", where,
			   file->path, format_bytes((double)file->bytes).text,
			   name_of(leader->process), leader->process->is.counters.pid);
}

static char *behind_shared(const struct monitor *monitor, struct watched *group)
{
	struct leader leader = find_leader(monitor, group, PART_SHARED);
	struct held_file mount;

	if ((double)leader.score > group->group->parts[PART_SHARED].is.value / 10)
		return tell_file("in memory", &leader, &leader.holdings.in_memory);
	if (monitor->senses->fullest_tmpfs(
		    leader.process ? leader.process->is.counters.pid : monitor->self, &mount) < 0)
		return strdup("No open file or tmpfs accounts for it: 'ipcs -m' lists System V "
			      "segments.");
	return text_format("No open file accounts for it. The fullest tmpfs is %s, with %s.",
			   mount.path, format_bytes((double)mount.bytes).text);
}

static char *behind_page_cache(const struct monitor *monitor, struct watched *group)
{
	struct leader leader = find_leader(monitor, group, PART_PAGE_CACHE);

	if ((double)leader.score < group->group->parts[PART_PAGE_CACHE].is.value / 10)
		return NULL;
	return tell_file("on disk", &leader, &leader.holdings.on_disk);
}

static char *holder_of_most(const struct monitor *monitor, struct watched *group, enum part part,
			    const char *things, uint64_t least)
{
	struct leader leader = find_leader(monitor, group, part);

	if (leader.score < least)
		return NULL;
	return text_format("%s (pid %d) holds the most %s: %s.", name_of(leader.process),
			   leader.process->is.counters.pid, things,
			   format_count(leader.score).text);
}

static char *behind_sockets(const struct monitor *monitor, struct watched *group)
{
	return holder_of_most(monitor, group, PART_SOCKETS, "sockets", 1);
}

static char *fastest_slab(const struct monitor *monitor, struct group *group, double least)
{
	AUTO(free) struct slab_cache *before = TAKE(group->slabs);
	size_t before_count = TAKE_AND_SET(group->slab_count, 0);
	const struct slab_cache *fastest = NULL;
	double most = least;

	if (monitor->senses->read_slabs(&group->slabs, &group->slab_count) < 0)
		return NULL;
	for (size_t i = 0; i < group->slab_count; i++) {
		for (size_t j = 0; j < before_count; j++) {
			double rise = (double)group->slabs[i].bytes - (double)before[j].bytes;

			if (rise > most && strcmp(group->slabs[i].name, before[j].name) == 0) {
				most = rise;
				fastest = &group->slabs[i];
			}
		}
	}
	return fastest ? text_format("The host's fastest growing slab cache is %s, now %s.",
				     fastest->name, format_bytes((double)fastest->bytes).text)
		       : NULL;
}

static char *behind_kernel(const struct monitor *monitor, struct watched *group)
{
	const struct monitor_entry *entry = &group->is.entry;
	AUTO(free)
	char *cache = fastest_slab(monitor, group->group,
				   entry->bytes_per_second * monitor->min_span / 16);
	AUTO(free) char *holder = NULL;

	if (entry->verdict == VERDICT_LEAK)
		holder = holder_of_most(monitor, group, PART_KERNEL, "descriptors", 100);
	if (cache && holder)
		return text_format("%s %s", cache, holder);
	return cache ? TAKE(cache) : TAKE(holder);
}

static char *behind_anonymous(const struct monitor *monitor, struct watched *group)
{
	const struct watched *spawner = culprit_spawner(monitor, group);

	if (group->is.entry.kind != KIND_PROCESSES)
		return strdup("Anonymous memory grows, but in no one process that leakd can see: "
			      "they may be short-lived, or each grow too little.");
	if (!spawner)
		return NULL;
	return text_format("%s (pid %d) has the most children: %s.", name_of(spawner),
			   spawner->is.counters.pid, format_count(spawner->children).text);
}

static char *behind_unaccounted(const struct monitor *monitor, struct watched *group)
{
	(void)monitor, (void)group;
	return strdup("Pages that no counter names are being taken, as by a driver, pipes or "
		      "vmalloc: 'leakd trace --kernel' shows the code.");
}

static void find(const struct monitor *monitor, struct watched *watched)
{
	static char *(*const finders[PART_COUNT])(const struct monitor *, struct watched *) = {
		[PART_ANONYMOUS] = behind_anonymous,	 [PART_SHARED] = behind_shared,
		[PART_SOCKETS] = behind_sockets,	 [PART_KERNEL] = behind_kernel,
		[PART_UNACCOUNTED] = behind_unaccounted, [PART_SLAB_CACHE] = behind_kernel,
		[PART_PAGE_CACHE] = behind_page_cache,
	};
	struct group *group = watched->group;

	group->culprit_debt -= monitor->senses->cpu_seconds();
	free(group->culprit);
	group->culprit = finders[group->is.blamed](monitor, watched);
	group->culprit_debt += monitor->senses->cpu_seconds();
	group->culprit_due = monitor->now + monitor->min_span / 2;
}

/* The first search for a kind of growth is made whatever it costs. */
static void find_if_due(const struct monitor *monitor, struct watched *watched, double share)
{
	struct group *group = watched->group;

	group->culprit_debt = MAX(0, group->culprit_debt - share * SECONDS_PER_SURVEY);
	if (group->culprit_due == 0 || watched->is.entry.kind != watched->before.kind ||
	    (monitor->now >= group->culprit_due && group->culprit_debt < share * MOST_DEBT_SECONDS))
		find(monitor, watched);
}

void culprits_find(const struct monitor *monitor, enum verdict verdict)
{
	double sharers = 0;

	FOR_EACH (group, monitor->groups)
		sharers += is_listed(group) && group->is.entry.verdict == verdict;
	FOR_EACH (group, monitor->groups)
		if (is_listed(group) && group->is.entry.verdict == verdict)
			find_if_due(monitor, group, 1 / sharers);
}
