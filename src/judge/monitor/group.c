#include "judge/monitor/group.h"

#include "judge/monitor/culprit.h"
#include "judge/thresholds.h"

static const struct nature {
	enum kind kind;
	enum verdict verdict;
	double size_share; /* a change below this share of the group's size means nothing */
} natures[PART_COUNT] = {
	[PART_ANONYMOUS] = { KIND_UNKNOWN, VERDICT_LEAK, 1.0 / 256 },
	[PART_SHARED] = { KIND_SHARED_MEMORY, VERDICT_LEAK, 1.0 / 512 },
	[PART_SOCKETS] = { KIND_SOCKET_BUFFERS, VERDICT_LEAK, 1.0 / 512 },
	[PART_KERNEL] = { KIND_KERNEL_SLAB, VERDICT_LEAK, 1.0 / 512 },
	[PART_UNACCOUNTED] = { KIND_UNKNOWN, VERDICT_LEAK, 1.0 / 64 },
	[PART_SLAB_CACHE] = { KIND_KERNEL_SLAB, VERDICT_RECLAIMABLE, 1.0 / 128 },
	[PART_PAGE_CACHE] = { KIND_PAGE_CACHE, VERDICT_RECLAIMABLE, 1.0 / 64 },
};

static int record(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	const struct group_counters *counters = &group->counters;
	/* The host's counters are moved by so much that they are held to its whole memory. */
	double scale =
		(double)(watched->subject.type == SUBJECT_HOST ? counters->limit : counters->firm);
	struct trend_rules rules = { monitor->min_span, MAX(counters->noise, scale / 512) };
	/* What is in swap and is no process's has come from shared memory. */
	uint64_t anonymous_swap = MIN(counters->swap, group->tally.process_swap);
	uint64_t swapped[PART_COUNT] = {
		[PART_ANONYMOUS] = anonymous_swap, [PART_SHARED] = counters->swap - anonymous_swap
	};
	int result;

	watched->is.entry.bytes = counters->usage + counters->swap;
	result = track_add(&watched->size, monitor->now, (double)(counters->firm + counters->swap),
			   &rules);
	for (size_t part = 0; result == 0 && part < PART_COUNT; part++) {
		rules.besides = WHOLE_SHARE * (double)counters->firm;
		rules.noise_bytes = MAX(counters->noise, scale * natures[part].size_share);
		rules.room = natures[part].verdict == VERDICT_LEAK ? MAX(watched->is.room, 1) : 0;
		result = track_add(&group->parts[part], monitor->now,
				   (double)(counters->parts[part] + swapped[part]), &rules);
	}
	rules = (struct trend_rules){ monitor->min_span, 1 };
	return result < 0 ? result
			  : track_add(&group->population, monitor->now,
				      (double)group->tally.population, &rules);
}

static void count_in(struct tally *tally, const struct watched *member)
{
	const struct process_counters *process = &member->is.counters;

	tally->opens_ever_more |=
		process->descriptor_hint >= member->is.first_descriptors + MANY_DESCRIPTORS;
	tally->population++;
	tally->process_bytes += process->anonymous + process->swap;
	tally->process_swap += process->swap;
	tally->process_shared += process->shared;
}

int groups_record(struct monitor *monitor)
{
	struct group *tree = monitor->tree ? monitor->tree->group : NULL;
	int result = 0;

	if (tree)
		tree->tally = (struct tally){ 0 };
	FOR_EACH (process, monitor->processes) {
		for (struct watched *group = process->above; group; group = group->above)
			count_in(&group->group->tally, process);
		if (tree)
			count_in(&tree->tally, process);
	}
	FOR_EACH (group, monitor->groups)
		result = result ?: record(monitor, group);
	if (!tree || result < 0)
		return result;
	tree->counters.parts[PART_ANONYMOUS] = tree->tally.process_bytes;
	tree->counters.firm = tree->counters.usage = tree->tally.process_bytes;
	tree->counters.noise = monitor->groups.items[0]->group->counters.noise;
	return record(monitor, monitor->tree);
}

static double overhead_of_others(const struct group *group, enum part part)
{
	double overhead = 0;

	if (part != PART_KERNEL && part != PART_SLAB_CACHE && part != PART_UNACCOUNTED)
		return 0;
	for (enum part other = 0; other < PART_COUNT; other++)
		if (other != part)
			overhead += track_pace(&group->parts[other]) *
				    (other == PART_SOCKETS ? SOCKET_OVERHEAD : KERNEL_OVERHEAD);
	return overhead;
}

/* The growth of a part that is the group's own, or 0 if most of it is something else's. */
static double own_growth(const struct group *group, enum part part)
{
	const struct track *track = &group->parts[part];
	double rate = track->is.trend.steady ? track->is.trend.bytes_per_second : track_pace(track);
	double own = rate - group->tally.explained[part];

	if (group->tally.gained[part] >
	    INNER_SHARE * MAX(series_gain_since(track->series, track->is.trend.started_at), 0))
		return 0;
	/* A count of processes that keeps rising is evidence of its own. */
	if (part == PART_ANONYMOUS && group->population.is.trend.steady)
		return own > rate / 4 ? own : 0;
	if (part == PART_ANONYMOUS && !track_rises(&group->population))
		own -= group->tally.drift;
	return own - overhead_of_others(group, part) > rate / 2 ? own : 0;
}

/* Version 1 does not say whether a cgroup's slab can be reclaimed, but the host's counters do.
 * Another cgroup's cache must not excuse what descriptors hold. */
static enum verdict verdict_of(const struct monitor *monitor, const struct group *group,
			       enum part part)
{
	const struct group *host = monitor->groups.items[0]->group;

	if (part == PART_KERNEL && group->counters.kernel_is_mixed &&
	    !group->tally.opens_ever_more &&
	    track_rate(&host->parts[PART_SLAB_CACHE]) > track_rate(&group->parts[PART_KERNEL]) / 2)
		return VERDICT_RECLAIMABLE;
	return natures[part].verdict;
}

static enum kind kind_of(const struct group *group, enum part part)
{
	return part == PART_ANONYMOUS && track_rises(&group->population) ? KIND_PROCESSES
									 : natures[part].kind;
}

/* Rates from different counters agree only roughly, above all just before a kill. So growth that
 * no process shows is believed only after a whole span in which none of them rose. */
static bool is_shadowed(const struct monitor *monitor, struct group *group)
{
	if (group->tally.explained[PART_ANONYMOUS] > 0)
		group->shadowed_until = monitor->now + monitor->min_span;
	if (track_rises(&group->population))
		return false;
	return monitor->now <= group->shadowed_until || group->parts[PART_ANONYMOUS].is.hasty;
}

/* A process's counters can show a leak some surveys after its group's do. So while the members map
 * enough shared memory to be its cause, they get time to be blamed for it first. */
static bool awaits_mapper(const struct monitor *monitor, struct group *group)
{
	const struct track_facts *shared = &group->parts[PART_SHARED].is;
	double recent = shared->trend.bytes_per_second * monitor->min_span;

	if (!shared->trend.steady)
		group->shared_climbs_since = 0;
	else if (group->shared_climbs_since == 0)
		group->shared_climbs_since = monitor->now;
	return group->is.blamed != PART_SHARED &&
	       (double)group->tally.process_shared > recent / 4 &&
	       monitor->now < group->shared_climbs_since + monitor->min_span && !shared->hasty;
}

/* A leak outranks growth that may become one, which outranks what can be reclaimed. So much moves a
 * group's counters that only a steady climb counts. */
static bool blame(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	struct facts *is = &watched->is;
	double rising = 0;
	int best = 0;

	for (enum part part = 0; part < PART_COUNT; part++) {
		const struct trend *trend = &group->parts[part].is.trend;
		bool firm = verdict_of(monitor, group, part) == VERDICT_LEAK;
		double own = own_growth(group, part);
		int rank = 1 + firm + (firm && trend->verdict == VERDICT_LEAK);

		if (part == PART_ANONYMOUS && is_shadowed(monitor, group))
			continue;
		rising += firm ? own : 0;
		if ((part == PART_SHARED && awaits_mapper(monitor, group)) || own == 0 ||
		    !trend->steady || rank < best ||
		    (rank == best && own < is->entry.bytes_per_second))
			continue;
		best = rank;
		is->entry.verdict = firm ? trend->verdict : VERDICT_RECLAIMABLE;
		is->entry.kind = kind_of(group, part);
		is->entry.bytes_per_second = own;
		group->is.blamed = part;
	}
	is->entry.growing = best > 0 && is->entry.verdict == VERDICT_UNDECIDED;
	is->rising = rising > 0 && is->entry.verdict != VERDICT_RECLAIMABLE;
	if (is->rising)
		is->entry.bytes_per_second = rising;
	return best > 0;
}

static void judge_group(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	struct facts *is = &watched->is;
	enum verdict last = VERDICT_STABLE;
	bool blamed;

	is->entry.verdict = VERDICT_UNDECIDED;
	is->entry.bytes_per_second = 0;
	blamed = blame(monitor, watched);
	if (group->is.blamed != NO_PART) {
		watched->basis = &group->parts[group->is.blamed];
		last = watched->basis->is.trend.verdict;
	}
	if (blamed) {
		group->reclaimable_until = is->entry.verdict == VERDICT_RECLAIMABLE
						   ? monitor->now + monitor->min_span
						   : 0;
	} else if (monitor->now < group->reclaimable_until && !is->rising) {
		/* A cache fills in fits, and each change of verdict is a line in someone's log. */
		is->entry.verdict = VERDICT_RECLAIMABLE;
		is->entry.bytes_per_second = MAX(0, track_rate(watched->basis));
	} else if (last == VERDICT_PLATEAU) {
		is->entry.verdict = last;
	} else if (last != VERDICT_UNDECIDED && !is->rising &&
		   monitor->now - is->first_seen >= monitor->min_span) {
		is->entry.verdict = VERDICT_STABLE;
	}
}

/* Two rates are fitted to different stretches, and disagree after a pause. Gains over one stretch
 * do not. A cgroup that came late in it, or has hardly moved, accounts for nothing. */
static double gain_during(const struct trend *leak, const struct group *group, enum part part)
{
	const struct track *track = &group->parts[part];
	double gain;

	if (!leak->steady || !track->series ||
	    track->is.first_time > leak->started_at + (track->is.time - leak->started_at) / 4)
		return 0;
	gain = series_gain_since(track->series, leak->started_at);
	return gain > 4 * (double)group->counters.noise ? gain : 0;
}

static void tell_parent(const struct watched *watched)
{
	const struct group *group = watched->group;
	struct tally *tally = &watched->above->group->tally;
	const struct watched *fastest = group->tally.fastest;

	for (enum part part = 0; part < PART_COUNT; part++) {
		/* A newcomer's start is no reason to excuse its parent, whose members multiply. */
		bool counts = part != PART_ANONYMOUS || track_rises(&group->parts[part]);
		double rate = MAX(counts ? track_rate(&group->parts[part]) : 0,
				  group->tally.explained[part]);

		tally->explained[part] += rate;
		tally->gained[part] +=
			gain_during(&watched->above->group->parts[part].is.trend, group, part);
		if (!counts)
			tally->drift += MAX(track_rate(&group->parts[part]), 0);
		if (part == PART_KERNEL && group->counters.kernel_is_mixed &&
		    !watched->above->group->counters.kernel_is_mixed)
			tally->explained[PART_SLAB_CACHE] += rate;
	}
	if (fastest && (!tally->fastest || fastest->is.entry.bytes_per_second >
						   tally->fastest->is.entry.bytes_per_second))
		tally->fastest = fastest;
}

/* A tree is no subject, so the parent that starts ever more processes answers for them. */
static void judge_tree(struct monitor *monitor)
{
	const struct facts *tree = &monitor->tree->is;
	struct watched *spawner;

	judge_group(monitor, monitor->tree);
	if (tree->entry.kind != KIND_PROCESSES ||
	    (!is_growth(&tree->entry) && tree->entry.verdict != VERDICT_PLATEAU))
		return;
	spawner = culprit_spawner(monitor, monitor->tree);
	if (!spawner || is_growth(&spawner->is.entry))
		return;
	spawner->is.entry.verdict = tree->entry.verdict;
	spawner->is.entry.kind = KIND_PROCESSES;
	spawner->is.entry.bytes_per_second = tree->entry.bytes_per_second;
	spawner->is.entry.growing = tree->entry.growing;
	spawner->basis = monitor->tree->basis;
	spawner->is.rising = tree->rising;
}

void groups_judge(struct monitor *monitor)
{
	for (size_t i = monitor->groups.count; i-- > 0;) {
		struct watched *group = monitor->groups.items[i];

		if (group->in_scope)
			judge_group(monitor, group);
		if (group->above)
			tell_parent(group);
	}
	if (monitor->tree)
		judge_tree(monitor);
}
