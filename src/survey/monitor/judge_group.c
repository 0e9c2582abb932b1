/* Judges cgroups and the host. A group is blamed only for growth that nothing in it accounts for.
 */
#include "survey/monitor/state.h"

#define MANY_DESCRIPTORS 128
#define INNER_SHARE 0.8 /* of a group's gain; past this, its growth is that of cgroups in it */
/* Page tables, inodes and buffer heads grow along with the memory that they describe. */
#define KERNEL_OVERHEAD 0.05
#define SOCKET_OVERHEAD 0.5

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

double part_rate(const struct group *group, enum part part)
{
	const struct track *track = &group->parts[part];

	return MAX(track_pace(track), track->is.trend.bytes_per_second);
}

static int record(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	const struct group_counters *counters = &group->counters;
	/* The host's counters are moved by so much that they are held to its whole memory. */
	double scale =
		(double)(watched->subject.type == SUBJECT_HOST ? counters->limit : counters->firm);
	struct track_rules rules = { monitor->min_span, MAX(counters->noise, scale / 512),
				     INFINITY };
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
		rules.noise = MAX(counters->noise, scale * natures[part].size_share);
		rules.room = natures[part].verdict == VERDICT_LEAK ? watched->is.room : INFINITY;
		result = track_add(&group->parts[part], monitor->now,
				   (double)(counters->parts[part] + swapped[part]), &rules);
	}
	rules = (struct track_rules){ monitor->min_span, 1, INFINITY };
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
		if (result == 0)
			result = record(monitor, group);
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
	double rate = track->is.trend.verdict == VERDICT_LEAK ? track->is.trend.bytes_per_second
							      : track_pace(track);
	double own = rate - group->tally.explained[part];

	if (group->tally.gained[part] >
	    INNER_SHARE * MAX(series_gain_since(track->series, track->is.trend.started_at), 0))
		return 0;
	/* A count of processes that keeps rising is evidence of its own. */
	if (part == PART_ANONYMOUS && group->population.is.trend.verdict == VERDICT_LEAK)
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
	    part_rate(host, PART_SLAB_CACHE) > part_rate(group, PART_KERNEL) / 2)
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

	if (shared->trend.verdict != VERDICT_LEAK)
		group->shared_leaks_since = 0;
	else if (group->shared_leaks_since == 0)
		group->shared_leaks_since = monitor->now;
	return group->is.blamed != PART_SHARED &&
	       (double)group->tally.process_shared > recent / 4 &&
	       monitor->now < group->shared_leaks_since + monitor->min_span && !shared->hasty;
}

/* A leak outranks growth that may become one, which outranks what can be reclaimed. */
static void blame(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	struct facts *is = &watched->is;
	double rising = 0;

	for (enum part part = 0; part < PART_COUNT; part++) {
		enum verdict verdict = verdict_of(monitor, group, part);
		double own = own_growth(group, part);

		if (part == PART_ANONYMOUS && is_shadowed(monitor, group))
			continue;
		if (own > 0 && verdict == VERDICT_LEAK)
			rising += own;
		if (part == PART_SHARED && awaits_mapper(monitor, group))
			continue;
		if (own == 0 || group->parts[part].is.trend.verdict != VERDICT_LEAK ||
		    verdict < is->entry.verdict ||
		    (verdict == is->entry.verdict && own < is->entry.bytes_per_second))
			continue;
		is->entry.verdict = verdict;
		is->entry.kind = kind_of(group, part);
		is->entry.bytes_per_second = own;
		group->is.blamed = part;
	}
	is->rising = rising > 0 && is->entry.verdict != VERDICT_RECLAIMABLE;
	if (is->rising)
		is->entry.bytes_per_second = rising;
}

static void judge(const struct monitor *monitor, struct watched *watched)
{
	struct group *group = watched->group;
	struct facts *is = &watched->is;
	double age = monitor->now - is->first_seen;
	const struct trend *last;

	is->entry.verdict = VERDICT_UNDECIDED;
	is->entry.bytes_per_second = 0;
	is->levelled_off_at = is->seconds_needed = NAN;
	blame(monitor, watched);
	if (is_growth(is->entry.verdict)) {
		group->reclaimable_until = is->entry.verdict == VERDICT_RECLAIMABLE
						   ? monitor->now + monitor->min_span
						   : 0;
		return;
	}
	/* A cache fills in fits, and each change of verdict is a line in someone's log. */
	if (monitor->now < group->reclaimable_until && !is->rising) {
		is->entry.verdict = VERDICT_RECLAIMABLE;
		is->entry.bytes_per_second = MAX(0, part_rate(group, group->is.blamed));
		return;
	}
	last = group->is.blamed == NO_PART ? NULL : &group->parts[group->is.blamed].is.trend;
	if (last && last->verdict == VERDICT_PLATEAU) {
		is->entry.verdict = VERDICT_PLATEAU;
		is->levelled_off_at = last->levelled_off_at;
	} else if (last && last->verdict == VERDICT_UNDECIDED) {
		is->seconds_needed = last->seconds_needed;
	} else if (age < monitor->min_span || is->rising) {
		is->seconds_needed = MAX(monitor->min_span - age, monitor->min_span / 4);
	} else {
		is->entry.verdict = VERDICT_STABLE;
	}
}

/* Two rates are fitted to different stretches, and disagree after a pause. Gains over one stretch
 * do not. A cgroup that came late in it, or has hardly moved, accounts for nothing. */
static double gain_during(const struct trend *leak, const struct group *group, enum part part)
{
	const struct track *track = &group->parts[part];
	double gain;

	if (leak->verdict != VERDICT_LEAK || !track->series ||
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
		double rate =
			MAX(counts ? part_rate(group, part) : 0, group->tally.explained[part]);

		tally->explained[part] += rate;
		tally->gained[part] +=
			gain_during(&watched->above->group->parts[part].is.trend, group, part);
		if (!counts)
			tally->drift += MAX(part_rate(group, part), 0);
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

	judge(monitor, monitor->tree);
	if (tree->entry.kind != KIND_PROCESSES ||
	    (tree->entry.verdict != VERDICT_LEAK && tree->entry.verdict != VERDICT_PLATEAU))
		return;
	spawner = culprit_spawner(monitor, monitor->tree);
	if (!spawner || is_growth(spawner->is.entry.verdict))
		return;
	spawner->is.entry.verdict = tree->entry.verdict;
	spawner->is.entry.kind = KIND_PROCESSES;
	spawner->is.entry.bytes_per_second = tree->entry.bytes_per_second;
	spawner->is.levelled_off_at = tree->levelled_off_at;
	spawner->is.rising = tree->rising;
}

void groups_judge(struct monitor *monitor)
{
	for (size_t i = monitor->groups.count; i-- > 0;) {
		struct watched *group = monitor->groups.items[i];

		if (group->in_scope)
			judge(monitor, group);
		if (group->above)
			tell_parent(group);
	}
	culprits_find(monitor, VERDICT_LEAK);
	culprits_find(monitor, VERDICT_RECLAIMABLE);
	if (monitor->tree)
		judge_tree(monitor);
}
