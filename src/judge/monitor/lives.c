#include "judge/monitor/lives.h"

#include <string.h>

#define FORMAT 1 /* raise it when struct past changes */

enum { MOST_WORKLOADS = 2000 };

struct lives {
	uint64_t format;
	double last_ended_at; /* in seconds since the epoch */
	struct past past;
};

void lives_init(struct monitor *monitor)
{
	table_init(&monitor->lives, sizeof(struct lives), MOST_WORKLOADS);
}

const struct past *lives_of(const struct monitor *monitor, uint64_t workload)
{
	const struct lives *lives = workload ? table_find(&monitor->lives, workload) : NULL;

	return lives ? &lives->past : NULL;
}

/* Where many grow towards one limit, each has its share of the room. */
struct trend_rules lives_rules(const struct monitor *monitor, const struct watched *process)
{
	const struct facts *is = &process->is;
	double share = is->rising && is->entry.bytes_per_second > is->limit_fastest / 2
			       ? fmin(is->entry.bytes_per_second / is->limit_growth, 1)
			       : 1;

	return (struct trend_rules){ monitor->min_span, is->counters.noise,
				     MAX(is->room * share, 1), .version = is->version,
				     .past = lives_of(monitor, is->entry.workload) };
}

/* A full table forgets the workload that ended longest ago. */
static struct lives *place_for(struct table *table, uint64_t workload)
{
	if (table->count == MOST_WORKLOADS && !table_find(table, workload)) {
		const struct lives *lives, *oldest = NULL;
		uint64_t key, oldest_key = 0;

		for (size_t cursor = 0; (lives = table_next(table, &cursor, &key));) {
			if (oldest && lives->last_ended_at >= oldest->last_ended_at)
				continue;
			oldest = lives;
			oldest_key = key;
		}
		table_remove(table, oldest_key);
	}
	return table_insert(table, workload);
}

bool lives_add(struct monitor *monitor, const struct watched *process)
{
	struct trend_rules rules = lives_rules(monitor, process);
	const struct facts *is = &process->is;
	struct lives *lives;
	struct run run;

	if (!is->entry.workload || !process->size.series || is->entry.kind == KIND_LAZY_FREE)
		return false;
	run = series_sum_up(process->size.series, &rules, &process->size.is.trend);
	run.version = is->version;
	run.killed = is->entry.ended == ENDING_OOM_KILL || process->departure == DEPARTURE_KILLED;
	/* Most processes are brief and dull, and are remembered only to break a run of others. */
	if (run.seconds < monitor->min_span && !rules.past &&
	    !(run.killed && run.outcome >= OUTCOME_CLIMBED))
		return false;
	lives = place_for(&monitor->lives, is->entry.workload);
	if (!lives)
		return false;
	memmove(lives->past.runs + 1, lives->past.runs, (MOST_RUNS - 1) * sizeof(run));
	lives->past.runs[0] = run;
	lives->past.count = MIN(lives->past.count + 1, MOST_RUNS);
	lives->last_ended_at = monitor->now + monitor->wall_offset;
	lives->format = FORMAT;
	return true;
}

int monitor_save_lives(const struct monitor *monitor, uint64_t workload, void **lives, size_t *size)
{
	const struct lives *known = workload ? table_find(&monitor->lives, workload) : NULL;

	if (!known)
		return -ENOENT;
	*lives = malloc(sizeof(*known));
	if (!*lives)
		return -ENOMEM;
	memcpy(*lives, known, *size = sizeof(*known));
	return 0;
}

int monitor_restore_lives(struct monitor *monitor, uint64_t workload, const void *lives,
			  size_t size)
{
	struct lives saved = { 0 }, *place;

	memcpy(&saved, lives, MIN(size, sizeof(saved)));
	if (!workload || size != sizeof(saved) || saved.format != FORMAT ||
	    saved.past.count > MOST_RUNS)
		return -EINVAL;
	place = place_for(&monitor->lives, workload);
	if (place)
		*place = saved;
	return place ? 0 : -ENOMEM;
}
