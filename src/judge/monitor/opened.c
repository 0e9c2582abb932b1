#include "judge/monitor/opened.h"

#include "judge/thresholds.h"

#define SECONDS_PER_SURVEY 0.001 /* the most that counting one process takes, on average */

enum { COUNTS_PER_SPAN = 24, LOOKS_PER_SPAN = 2, MORE_DESCRIPTORS = 64, LARGE_TABLE = 512 };

void opened_free(struct opened *opened)
{
	if (opened)
		track_clear(&opened->counts);
	free(opened);
}

bool opened_is_due(const struct monitor *monitor, const struct watched *process)
{
	uint32_t hint = process->is.counters.descriptor_hint;

	if (process->opened)
		return monitor->now >= process->opened->count_at;
	return hint >= MIN(process->is.first_descriptors + MORE_DESCRIPTORS, LARGE_TABLE);
}

/* Others may use the allowance up for good, so one that seems to rise does not wait for it. */
bool opened_ask(struct monitor *monitor, const struct watched *process, struct question *question)
{
	const struct opened *opened = process->opened;
	uint32_t hint = opened ? opened->hint : process->is.first_descriptors;
	bool rises = process->is.counters.descriptor_hint > hint + DESCRIPTOR_NOISE ||
		     (opened && track_rises(&opened->counts));

	if (!is_listed(process) || (!rises && !allowance_permits(&monitor->looks, monitor->now)))
		return false;
	question->descriptors = (struct descriptor_question){ .time = monitor->now, .looks = true };
	if (opened) {
		question->descriptors.looks = rises && monitor->now >= opened->look_at;
		question->descriptors.look = opened->last;
		question->descriptors.marks = opened->marks;
	}
	return true;
}

void opened_hear(struct monitor *monitor, struct watched *process, const struct question *answer)
{
	const struct descriptor_question *seen = &answer->descriptors;
	double rest = monitor->interval * answer->cpu_seconds / SECONDS_PER_SURVEY;
	struct opened *opened = process->opened;
	struct trend_rules rules;

	allowance_charge(&monitor->looks, monitor->now, answer->cpu_seconds);
	if (!opened && !(opened = process->opened = calloc(1, sizeof(*opened))))
		return;
	opened->hint = process->is.counters.descriptor_hint;
	opened->count_at = monitor->now - monitor->interval / 2 +
			   MAX(monitor->min_span / COUNTS_PER_SPAN, seen->looks ? 0 : rest);
	if (answer->result < 0)
		return;
	if (seen->looks) {
		opened->look_at = monitor->now + MAX(monitor->min_span / LOOKS_PER_SPAN, rest);
		if (!descriptors_grow(&opened->ruling) || opened->first.time == 0)
			opened->first = opened->last.time > 0 ? opened->last : seen->look;
		opened->last = seen->look;
		opened->marks = seen->marks;
	}
	rules = descriptors_rules(monitor->min_span, &opened->last, seen->count);
	track_add(&opened->counts, monitor->now, seen->count, &rules);
}

static struct evidence evidence_of(const struct monitor *monitor, const struct opened *opened)
{
	return (struct evidence){ .min_span = monitor->min_span,
				  .to_wall = monitor->wall_offset,
				  .descriptors = { opened->counts.series, &opened->first,
						   &opened->last } };
}

void opened_judge(struct monitor *monitor)
{
	FOR_EACH (process, monitor->processes) {
		struct opened *opened = process->opened;
		struct evidence evidence;
		double *explained = process->above->group->tally.explained, rate;

		if (!opened || !opened->counts.series)
			continue;
		evidence = evidence_of(monitor, opened);
		descriptors_judge(&evidence, &opened->counts.is.trend, &opened->ruling);
		opened->told_by = 0;
		if (!is_listed(process))
			continue;
		/* Their count was begun late, and the group must not be blamed in the meantime. */
		rate = opened->ruling.bytes_per_second
			       ?: track_pace(&opened->counts) * descriptor_bytes(&opened->last);
		/* The kernel counts some of those objects as its own, and some as its cache. */
		explained[PART_KERNEL] += KERNEL_ESTIMATE_SLACK * rate;
		explained[PART_SLAB_CACHE] += rate;
	}
}

static bool is_in(const struct watched *process, const struct watched *group)
{
	while (process && process != group)
		process = process->above;
	return process;
}

static bool is_near_limit(const struct monitor *monitor, const struct descriptors *figures)
{
	return figures->limit > 0 &&
	       (figures->count >= NEAR_DESCRIPTOR_SHARE * figures->limit ||
		figures->seconds_to_limit < MIN(NEAR_SECONDS, monitor->min_span));
}

/* Data that is queued in descriptors shows only in a group's counters, so there the group is told.
 * It answers for one process, and only if that one's descriptors could hold most of its growth. */
static void answer_for_one(const struct monitor *monitor, const struct watched *group)
{
	double most = MOST_SHARE * group->is.entry.bytes_per_second;
	struct opened *holder = NULL;

	FOR_EACH (process, monitor->processes) {
		double rate = process->opened ? descriptors_most_rate(&process->opened->ruling,
								      group->group->is.blamed)
					      : 0;

		if (rate > most && is_listed(process) && is_in(process, group)) {
			most = rate;
			holder = process->opened;
		}
	}
	if (!holder || is_near_limit(monitor, &holder->ruling.figures))
		return;
	/* A group that only grows gets a while to be called a leak first. */
	if (group->is.entry.verdict == VERDICT_LEAK ||
	    monitor->now - holder->ruling.trend.started_at < LASTING_SPANS * monitor->min_span)
		holder->told_by = group->is.entry.key;
}

static void settle(struct watched *process)
{
	struct monitor_entry *entry = &process->is.entry;
	struct descriptor_ruling *ruling = &process->opened->ruling;
	const struct ruling memory = { { entry->verdict, entry->bytes_per_second,
					 .growing = entry->growing },
				       entry->kind,
				       entry->seconds_to_limit };

	if (process->opened->told_by || !descriptors_grow(ruling))
		return;
	descriptors_weigh(ruling, &memory, process->is.room);
	entry->descriptors_per_second = (float)ruling->figures.per_second;
	entry->seconds_to_limit = ruling->seconds_to_limit;
	entry->suspect = true;
	entry->near_limit |=
		ruling->figures.leaks &&
		(ruling->leads ? ruling->seconds_to_limit : ruling->figures.seconds_to_limit) <
			NEAR_SECONDS * (process->before.near_limit ? 2 : 1);
	if (!ruling->leads)
		return;
	entry->verdict = ruling->trend.verdict;
	entry->growing = !ruling->figures.leaks;
	entry->kind = KIND_DESCRIPTORS;
	entry->bytes_per_second = ruling->bytes_per_second;
}

void opened_settle(struct monitor *monitor)
{
	FOR_EACH (group, monitor->groups) {
		const struct monitor_entry *entry = &group->is.entry;

		if (is_listed(group) && (entry->verdict == VERDICT_LEAK || entry->growing) &&
		    (entry->kind == KIND_SOCKET_BUFFERS || entry->kind == KIND_KERNEL_SLAB))
			answer_for_one(monitor, group);
	}
	FOR_EACH (process, monitor->processes) {
		process->is.entry.descriptors_per_second = 0;
		if (process->opened)
			settle(process);
	}
}

int opened_describe(const struct monitor *monitor, const struct watched *watched,
		    struct finding *finding)
{
	const struct opened *opened = watched->opened;
	const struct roll members = watched->group ? monitor->processes : (struct roll){ 0 };
	struct descriptor_ruling ruling;
	struct evidence evidence;

	FOR_EACH (process, members)
		if (process->opened && process->opened->told_by == watched->is.entry.key)
			finding->descriptors = process->opened->ruling.figures;
	if (!opened || !opened->counts.series)
		return 0;
	if (opened->told_by)
		return REMARK(&finding->notes, "descriptors_are_the_groups");
	evidence = evidence_of(monitor, opened);
	ruling = opened->ruling;
	if (ruling.leads && finding->verdict != ruling.trend.verdict) { /* an OOM kill settled it */
		ruling.leads = false;
		finding->kind = KIND_UNKNOWN;
	}
	return descriptors_write(&ruling, &evidence, finding);
}
