#include "judge/monitor/culprit.h"

#include <string.h>

/* CPU time that growing groups share equally, and so do those whose caches grow, so that caches
 * never hold up a leak. */
#define SECONDS_PER_SURVEY 0.002
#define MOST_SAVED_SECONDS 0.25

enum { MOST_ASKED = 24, MANY_HELD = 100 };

struct search {
	double due;
	struct allowance allowance;
	uint64_t members[MOST_ASKED + 1]; /* keys, by how many descriptors they have */
	size_t member_count, asked;
	/* What it has found. */
	pid_t leader;
	char name[96];
	uint64_t score;
	struct held_file file, tmpfs;
	struct slab_cache slab;
};

static const uint8_t questions[PART_COUNT] = {
	[PART_SHARED] = 1 << ASK_HOLDINGS | 1 << ASK_TMPFS,
	[PART_SOCKETS] = 1 << ASK_HOLDINGS,
	[PART_KERNEL] = 1 << ASK_HOLDINGS | 1 << ASK_SLABS,
	[PART_SLAB_CACHE] = 1 << ASK_SLABS,
	[PART_PAGE_CACHE] = 1 << ASK_HOLDINGS,
};

static bool holds(const struct monitor *monitor, const struct watched *group,
		  const struct watched *process)
{
	const struct watched *above = process->above;

	while (above && above != group)
		above = above->above;
	return is_listed(process) && (above || group == monitor->tree);
}

struct watched *culprit_spawner(const struct monitor *monitor, const struct watched *group)
{
	struct watched *spawner = NULL;

	FOR_EACH (process, monitor->processes)
		if (process->children > (spawner ? spawner->children : 1) &&
		    holds(monitor, group, process))
			spawner = process;
	return spawner;
}

static void begin(struct monitor *monitor, struct watched *group)
{
	struct search *search = group->group->search;
	uint32_t hints[MOST_ASKED + 1];

	*search = (struct search){ monitor->now + monitor->min_span / 2, search->allowance,
				   .leader = monitor->setting.self };
	FOR_EACH (process, monitor->processes) {
		size_t at = search->member_count;

		if (!holds(monitor, group, process))
			continue;
		for (; at > 0 && hints[at - 1] < process->is.counters.descriptor_hint; at--) {
			hints[at] = hints[at - 1];
			search->members[at] = search->members[at - 1];
		}
		hints[at] = process->is.counters.descriptor_hint;
		search->members[at] = process->is.entry.key;
		search->member_count = MIN(search->member_count + 1, MOST_ASKED);
	}
	roster_wonder(monitor, group, questions[group->group->is.blamed]);
}

/* The first search for a kind of growth is made whatever it costs. */
void culprits_seek(struct monitor *monitor)
{
	double sharers[2] = { 0 };

	FOR_EACH (group, monitor->groups)
		sharers[group->is.entry.verdict == VERDICT_RECLAIMABLE] +=
			is_listed(group) && is_growth(&group->is.entry);
	FOR_EACH (group, monitor->groups) {
		double among = sharers[group->is.entry.verdict == VERDICT_RECLAIMABLE];
		struct search *search = group->group->search;
		bool first = !search || group->is.entry.kind != group->before.kind;

		if (!is_listed(group) || !is_growth(&group->is.entry))
			continue;
		if (!search && !(search = group->group->search = calloc(1, sizeof(*search))))
			continue;
		if (first)
			search->allowance =
				allowance_full(monitor->now, 0, MOST_SAVED_SECONDS / among);
		search->allowance.share = SECONDS_PER_SURVEY / monitor->interval / among;
		if (first || (monitor->now >= search->due &&
			      allowance_permits(&search->allowance, monitor->now)))
			begin(monitor, group);
	}
}

bool culprit_ask(const struct monitor *monitor, struct watched *group, struct question *question)
{
	struct search *search = group->group->search;
	const struct watched *member = NULL;

	question->process.pid = search->leader;
	if (question->type != ASK_HOLDINGS)
		return true;
	while (!member && search->asked < search->member_count)
		member = roster_find(monitor, search->members[search->asked++]);
	if (!member)
		return false;
	question->process = member->is.counters;
	group->wants |= 1 << ASK_HOLDINGS;
	return true;
}

static void weigh_holdings(const struct monitor *monitor, const struct group *group,
			   const struct question *answer)
{
	const struct holdings *held = &answer->holdings;
	const struct held_file *file =
		group->is.blamed == PART_SHARED ? &held->in_memory : &held->on_disk;
	uint64_t score = group->is.blamed == PART_SOCKETS  ? held->sockets
			 : group->is.blamed == PART_KERNEL ? held->descriptors
							   : file->bytes;
	struct watched **holder = table_find(&monitor->by_pid, (uint64_t)answer->process.pid);
	struct search *search = group->search;

	if (!holder || (score <= search->score && search->name[0]))
		return;
	search->leader = answer->process.pid;
	search->score = score;
	search->file = *file;
	snprintf(search->name, sizeof(search->name), "%s", watched_name(*holder));
}

static void weigh_slabs(struct group *group, struct question *answer, double most)
{
	const struct slab_cache *end = answer->slabs.caches + answer->slabs.count;

	for (const struct slab_cache *cache = answer->slabs.caches; cache < end; cache++) {
		for (size_t i = 0; i < group->slab_count; i++) {
			double rise = (double)cache->bytes - (double)group->slabs[i].bytes;

			if (rise > most && strcmp(cache->name, group->slabs[i].name) == 0) {
				most = rise;
				group->search->slab = *cache;
			}
		}
	}
	group->slabs = TAKE_AND_SET(answer->slabs.caches, group->slabs);
	group->slab_count = answer->slabs.count;
}

void culprit_hear(const struct monitor *monitor, struct watched *group, struct question *answer)
{
	allowance_charge(&group->group->search->allowance, monitor->now, answer->cpu_seconds);
	if (answer->result < 0)
		return;
	if (answer->type == ASK_HOLDINGS)
		weigh_holdings(monitor, group->group, answer);
	else if (answer->type == ASK_TMPFS)
		group->group->search->tmpfs = answer->tmpfs;
	else
		weigh_slabs(group->group, answer,
			    group->is.entry.bytes_per_second * monitor->min_span / 16);
}

int culprit_describe(const struct monitor *monitor, const struct watched *group,
		     struct remarks *notes)
{
	const struct search *found = group->group->search;
	enum part part = group->group->is.blamed;
	const struct watched *spawner;

	if (!found)
		return 0;
	if (found->slab.bytes && REMARK(notes, "fastest_slab", found->slab.name, found->slab.bytes))
		return -ENOMEM;
	if ((part == PART_SHARED || part == PART_PAGE_CACHE) &&
	    (double)found->score > group->group->parts[part].is.value / 10)
		return REMARK(notes, "largest_file", part == PART_SHARED, found->file.path,
			      found->file.bytes, found->name, found->leader);
	if (part == PART_SHARED && found->tmpfs.bytes)
		return REMARK(notes, "fullest_tmpfs", found->tmpfs.path, found->tmpfs.bytes);
	if (part == PART_SHARED || part == PART_UNACCOUNTED)
		return REMARK(notes, part == PART_SHARED ? "no_file_accounts" : "unnamed_pages");
	if ((part == PART_SOCKETS && found->score > 0) ||
	    (part == PART_KERNEL && found->score >= MANY_HELD &&
	     group->is.entry.verdict != VERDICT_RECLAIMABLE))
		return REMARK(notes, "holds_most", found->name, found->leader, part == PART_SOCKETS,
			      found->score);
	if (part == PART_ANONYMOUS && group->is.entry.kind != KIND_PROCESSES)
		return REMARK(notes, "grows_in_no_process");
	spawner = part == PART_ANONYMOUS ? culprit_spawner(monitor, group) : NULL;
	return spawner ? REMARK(notes, "most_children", watched_name(spawner),
				spawner->is.counters.pid, spawner->children)
		       : 0;
}
