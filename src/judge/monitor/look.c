#include "judge/monitor/look.h"

#include "judge/thresholds.h"

#define LEAST_INHERITED (4 * MIB)
#define SECONDS_PER_SURVEY 0.005 /* the most that one process's looks take, on average */

enum { LOOKS_PER_SPAN = 12, LONGEST_GAP_SPANS = 2, MORE_THREADS = 16 };

static struct shift shift_of(const struct look *first, const struct look *last)
{
	struct memory_detail from = memory_detail_of(first->time, &first->counters, &first->detail);
	struct memory_detail to = memory_detail_of(last->time, &last->counters, &last->detail);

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

bool look_is_due(const struct monitor *monitor, const struct watched *process)
{
	const struct facts *is = &process->is;
	const struct looks *looks = process->looks;
	const struct look *last = looks ? &looks->is.last : NULL;
	struct look start = { .counters = { .threads = is->first_threads,
					    .minor_faults = is->resting_faults,
					    .anonymous = is->entry.bytes } };

	if (looks && monitor->now < looks->is.next_at)
		return false;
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
	       has_risen(is->counters.threads, last->counters.threads, MORE_THREADS);
}

/* No process is called a leak without one look, and it takes a second to tell the kind. Other
 * processes may use the allowance up for good, so these two do not wait for it. */
bool look_is_affordable(const struct monitor *monitor, const struct watched *process)
{
	const struct looks *looks = process->looks;

	return allowance_permits(&monitor->looks, monitor->now) ||
	       (process->size.is.trend.steady &&
		(!looks || fabs(looks_shift(looks).size) < process->is.counters.noise));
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

void look_hear(struct monitor *monitor, struct watched *process, const struct question *answer)
{
	struct look look = { monitor->now, process->is.counters, answer->detail,
			     answer->result == 0 };
	struct trend_rules rules = { monitor->min_span, LEAST_SHIFT, MAX(process->is.room, 1) };
	struct looks *looks = process->looks;
	struct shift recent;

	allowance_charge(&monitor->looks, monitor->now, answer->cpu_seconds);
	if (answer->result == -ESRCH || process->is.entry.ended ||
	    (!looks && !(looks = process->looks = calloc(1, sizeof(*looks)))))
		return;
	if (!look.detailed)
		look.detail = (struct process_detail){ .anonymous = look.counters.anonymous };
	if (looks->is.last.time == 0 || looks->is.last.detailed != look.detailed)
		looks->is.first = looks->is.middle = looks->is.last = look;
	recent = shift_of(&looks->is.last, &look);
	remember(monitor, &looks->is, &look);
	track_add(&looks->private_bytes, look.time,
		  (double)(look.detail.private_dirty + look.detail.swap), &rules);
	schedule(monitor, looks, recent.copied > MAX(recent.size, 0), answer->cpu_seconds);
}
