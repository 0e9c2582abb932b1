/* Decides when a process's page tables are worth reading, and what two such looks show. Reading
 * them takes time in proportion to its size and holds its mmap lock, so cheap counters must call
 * for it first, and the gap grows while nothing new turns up. */
#include "survey/monitor/state.h"

#define LEAST_INHERITED (4 * MIB)
#define SECONDS_PER_SURVEY 0.005 /* the most that one process's looks take, on average */

enum { LOOKS_PER_SPAN = 12, LONGEST_GAP_SPANS = 2, MORE_THREADS = 16, MORE_DESCRIPTORS = 64 };

struct memory_detail look_detail(const struct look *look)
{
	const struct process_detail *detail = &look->detail;

	return (struct memory_detail){
		.time = look->time,
		.anonymous = look->detailed ? detail->anonymous : look->counters.anonymous,
		.shared = look->counters.shared,
		.swap = look->counters.swap,
		.lazy_free = detail->lazy_free,
		.private_dirty = detail->private_dirty,
		.proportional = detail->proportional,
		.faults = look->counters.minor_faults,
	};
}

static struct shift shift_of(const struct look *first, const struct look *last)
{
	struct memory_detail from = look_detail(first), to = look_detail(last);

	return shift_between(&from, &to);
}

struct shift looks_shift(const struct looks *looks)
{
	return shift_of(&looks->is.first, &looks->is.last);
}

/* Copying shows only as faults that add nothing to the size. */
static bool may_be_copying(const struct watched *process, const struct look *last)
{
	const struct process_counters *now = &process->is.counters;
	uint64_t faults = now->minor_faults - MIN(now->minor_faults, last->counters.minor_faults);
	double growth = (double)process_size(now) - (double)process_size(&last->counters);

	return (now->forked || process->has_forked_child) && now->anonymous >= LEAST_INHERITED &&
	       (double)faults * getpagesize() - MAX(growth, 0) > LEAST_SHIFT;
}

static bool has_risen(uint32_t now, uint32_t before, uint32_t least)
{
	return now >= before + MAX(least, before / 4);
}

static bool calls_for_look(const struct watched *process)
{
	const struct facts *is = &process->is;
	const struct looks *looks = process->looks;
	const struct look *last = looks ? &looks->is.last : NULL;
	struct look start = { .counters = { .threads = is->first_threads,
					    .descriptor_hint = is->first_descriptors,
					    .minor_faults = is->named_at_faults,
					    .anonymous = is->entry.bytes } };

	if (!last)
		last = &start;
	if (track_rises(&process->size) &&
	    (!looks || fabs((double)is->entry.bytes - (double)process_size(&last->counters)) >
			       is->counters.noise))
		return true;
	if (is->entry.kind == KIND_COPY_ON_WRITE &&
	    (is->entry.verdict == VERDICT_LEAK || is->entry.verdict == VERDICT_UNDECIDED))
		return true;
	return may_be_copying(process, last) ||
	       has_risen(is->counters.threads, last->counters.threads, MORE_THREADS) ||
	       has_risen(is->counters.descriptor_hint, last->counters.descriptor_hint,
			 MORE_DESCRIPTORS);
}

/* No process is called a leak without one look, and it takes a second to tell the kind. Other
 * processes may use the allowance up for good, so these two do not wait for it. */
static bool is_owed_look(const struct watched *process)
{
	const struct looks *looks = process->looks;

	return process->size.is.trend.verdict == VERDICT_LEAK &&
	       (!looks || fabs(looks_shift(looks).size) < process->is.counters.noise);
}

static void schedule(const struct monitor *monitor, struct looks *looks, bool copying, double cost)
{
	double least = monitor->min_span / LOOKS_PER_SPAN;

	/* Copying has no cheap counter, so its looks are its whole history. */
	if (copying)
		looks->is.gap =
			MAX(least, (monitor->now - looks->private_bytes.is.first_time) / 32);
	else
		looks->is.gap = MAX(least, 2 * looks->is.gap);
	looks->is.gap = MIN(looks->is.gap, LONGEST_GAP_SPANS * monitor->min_span);
	looks->is.next_at = monitor->now - monitor->interval / 2 +
			    MAX(looks->is.gap, monitor->interval * cost / SECONDS_PER_SURVEY);
}

static void remember(const struct monitor *monitor, struct look_facts *is, const struct look *look)
{
	struct shift shift = shift_of(&is->middle, look);

	if (look->time - is->middle.time >= monitor->min_span &&
	    fabs(shift.size) + shift.copied > 8 * look->counters.noise) {
		is->first = is->middle;
		is->middle = *look;
	}
	is->last = *look;
}

int look_if_due(struct monitor *monitor, struct watched *process)
{
	struct look look = { .time = monitor->now, .counters = process->is.counters };
	struct track_rules rules = { monitor->min_span, LEAST_SHIFT, process->is.room };
	struct looks *looks = process->looks;
	struct shift recent;
	double cost;
	int result;

	if (!is_listed(process) || (monitor->allowance <= 0 && !is_owed_look(process)) ||
	    (looks && monitor->now < looks->is.next_at) || !calls_for_look(process))
		return 0;
	cost = -monitor->senses->cpu_seconds();
	result = monitor->senses->read_detail(look.counters.pid, &look.detail);
	cost += monitor->senses->cpu_seconds();
	monitor->allowance -= cost;
	if (result == -ESRCH)
		return 0;
	look.detailed = result == 0;
	if (!looks) {
		looks = process->looks = calloc(1, sizeof(*looks));
		if (!looks)
			return -ENOMEM;
		looks->is.last.detailed = !look.detailed;
	}
	if (looks->is.last.detailed != look.detailed)
		looks->is.first = looks->is.middle = looks->is.last = look;
	recent = shift_of(&looks->is.last, &look);
	remember(monitor, &looks->is, &look);
	result = track_add(&looks->private_bytes, look.time,
			   (double)(look.detail.private_dirty + look.detail.swap), &rules);
	schedule(monitor, looks, recent.copied > MAX(recent.size, 0), cost);
	return result;
}
