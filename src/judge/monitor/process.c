#include "judge/monitor/process.h"

#include "judge/monitor/look.h"
#include "judge/monitor/managed.h"
#include "judge/thresholds.h"

/* Whether a count rose, and by enough for each new one to bring no more than `most` bytes. */
static bool accounts_for(uint32_t first, uint32_t last, double bytes, double most)
{
	return last >= first + FEWEST_NEW && bytes <= (last - first) * most;
}

static enum kind kind_of_growth(const struct looks *looks, const struct shift *shift)
{
	const struct process_detail *first = &looks->is.first.detail,
				    *last = &looks->is.last.detail;

	if (shift_is_lazy(shift))
		return KIND_LAZY_FREE;
	if (shift->shared > shift->size / 2)
		return KIND_SHARED_MEMORY;
	if ((double)last->heap - (double)first->heap > shift->size / 2)
		return KIND_HEAP;
	if (accounts_for(first->stacks, last->stacks, shift->size, LARGEST_STACK) ||
	    accounts_for(looks->is.first.counters.threads, looks->is.last.counters.threads,
			 shift->size, LARGEST_STACK))
		return KIND_THREAD_STACKS;
	if (accounts_for(first->mappings, last->mappings, shift->size, LARGEST_MAPPING))
		return KIND_MAPPING;
	return KIND_UNKNOWN;
}

static bool is_copying(const struct watched *process, const struct shift *shift)
{
	const struct track *private_bytes = &process->looks->private_bytes;

	if (shift_is_copying(shift) && track_rises(private_bytes))
		return true;
	return process->before.kind == KIND_COPY_ON_WRITE && process->is.entry.ever_grew &&
	       !track_rises(&process->size);
}

static void weigh_looks(const struct monitor *monitor, struct watched *process)
{
	struct monitor_entry *entry = &process->is.entry;
	struct shift shift = looks_shift(process->looks);
	double noise = process->is.counters.noise;
	bool climbs = process->size.is.trend.steady;

	if (is_copying(process, &shift) &&
	    (!climbs || process->looks->private_bytes.is.trend.steady)) {
		watched_follow(process, &process->looks->private_bytes);
		entry->kind = KIND_COPY_ON_WRITE;
		if (process->parent && process->is.rising)
			process->parent->child_copying =
				MAX(process->parent->child_copying, entry->bytes_per_second);
		return;
	}
	if (!process->is.rising)
		return;
	if (shift.size < noise) {
		/* What it has given up lazily could be all of the growth so far. */
		if (climbs && (double)process->looks->is.last.detail.lazy_free >
				      MAX(noise, entry->bytes_per_second * monitor->min_span / 2))
			entry->verdict = VERDICT_UNDECIDED;
		return;
	}
	entry->kind = kind_of_growth(process->looks, &shift);
	if (entry->kind == KIND_LAZY_FREE) {
		process->is.rising = entry->growing = false;
		entry->verdict = climbs ? VERDICT_RECLAIMABLE : entry->verdict;
	} else if (shift.lazy > 0) {
		entry->bytes_per_second *= 1 - MIN(shift.lazy / shift.size, 0.8);
	}
}

static void acquit(struct watched *process)
{
	struct monitor_entry *entry = &process->is.entry;

	entry->verdict = is_growth(entry) ? VERDICT_STABLE : entry->verdict;
	entry->bytes_per_second = 0;
	process->is.rising = entry->growing = false;
}

/* Of the shared pages that it came to map, the share that is its own; 1 if that is not known. */
static double share_of_segment(const struct looks *looks)
{
	double mapped = looks && looks->is.last.detailed ? looks_shift(looks).shared : 0;

	if (!looks || mapped <= 0)
		return 1;
	return ((double)looks->is.last.detail.shared - (double)looks->is.first.detail.shared) /
	       mapped;
}

/* Each process that touches a shared segment grows by the same pages. So a process is blamed for
 * shared memory only as far as its cgroup's total grows, and the first to claim that has it. Where
 * others make that total swing, what counts is whether the pages are mapped by it alone. */
static void weigh_shared(const struct monitor *monitor, struct watched *process)
{
	const struct group *group = process->above->group;
	const struct track_facts *total = &group->parts[PART_SHARED].is;
	double rate = process->is.entry.bytes_per_second,
	       claimed = group->tally.explained[PART_SHARED];

	if (total->peak - total->value > rate * monitor->min_span / 2)
		process->is.maps_what_exists =
			share_of_segment(process->looks) < (claimed > 0 ? 0.75 : 0.3);
	else
		process->is.maps_what_exists =
			track_rate(&group->parts[PART_SHARED]) - claimed < rate / 4;
	if (process->is.maps_what_exists)
		acquit(process);
}

static void tell(struct tally *tally, const struct watched *process, bool sees_copies)
{
	const struct monitor_entry *entry = &process->is.entry;
	const struct watched *fastest = tally->fastest;
	/* Lazily freed pages stay in the group's count, so it is told the whole growth. */
	double pace = process->is.maps_what_exists ? 0 : track_pace(&process->size);

	/* A collector takes memory in steps, between which the size does not seem to rise. */
	if (managed_leads(process->managed))
		pace = MAX(pace, track_rate(&process->size));
	if (sees_copies && entry->kind == KIND_COPY_ON_WRITE && process->is.rising)
		pace = MAX(pace, entry->bytes_per_second);
	tally->explained[entry->kind == KIND_SHARED_MEMORY ? PART_SHARED : PART_ANONYMOUS] += pace;
	if (pace == 0)
		tally->drift += MAX(process->size.is.trend.bytes_per_second, 0);
	else if (is_listed(process) &&
		 (!fastest || entry->bytes_per_second > fastest->is.entry.bytes_per_second))
		tally->fastest = process;
}

/* This much shows without a look, and its cgroup must not be blamed for it in the meantime. */
static void notice_shared(struct facts *is)
{
	double shared = (double)is->counters.shared - (double)is->resting_shared;

	if (is->surveys == 1 || (!is->rising && is->entry.verdict != VERDICT_UNDECIDED)) {
		is->resting_bytes = is->entry.bytes;
		is->resting_shared = is->counters.shared;
	} else if (is->rising && is->entry.kind == KIND_UNKNOWN && shared > is->counters.noise &&
		   shared > ((double)is->entry.bytes - (double)is->resting_bytes) / 2) {
		is->entry.kind = KIND_SHARED_MEMORY;
	}
}

void processes_judge(struct monitor *monitor)
{
	FOR_EACH (process, monitor->processes) {
		struct facts *is = &process->is;

		watched_follow(process, &process->size);
		is->maps_what_exists = false;
		if (is->entry.kind == KIND_PROCESSES || is->entry.kind == KIND_COPY_ON_WRITE ||
		    is->entry.kind == KIND_DESCRIPTORS || managed_leads(process->managed))
			is->entry.kind = KIND_UNKNOWN;
		notice_shared(is);
		if (process->looks)
			weigh_looks(monitor, process);
	}
	FOR_EACH (process, monitor->processes) {
		const struct monitor_entry *entry = &process->is.entry;

		if (process->is.rising && entry->kind == KIND_SHARED_MEMORY)
			weigh_shared(monitor, process);
		/* A page that a child copies becomes the parent's own as well. */
		if (entry->kind == KIND_COPY_ON_WRITE &&
		    process->child_copying > entry->bytes_per_second / 2)
			acquit(process);
		tell(&process->above->group->tally, process, true);
		if (monitor->tree)
			tell(&monitor->tree->group->tally, process, false);
	}
}
