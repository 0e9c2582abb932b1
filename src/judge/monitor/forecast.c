#include "judge/monitor/forecast.h"

#include "judge/ruling.h"
#include "judge/thresholds.h"

#include <string.h>

void forecast_room(struct watched *watched)
{
	const struct watched *above = watched->above;
	struct group *group = watched->group;

	group->swap_free = above ? above->group->swap_free : NO_LIMIT;
	group->limit = limit_of(&group->counters, &group->swap_free);
	watched->is.room = MIN(limit_room(&group->limit), above ? above->is.room : INFINITY);
	group->was_confined = group->confined;
	group->confined = above && watched->is.room < above->is.room;
}

static bool is_settled(const struct watched *watched)
{
	return watched->basis->is.trend.steady && is_growth(&watched->is.entry);
}

static struct watched *innermost_group(struct watched *watched)
{
	return watched->group ? watched : watched->above;
}

static void add_demand(struct watched *watched)
{
	const struct monitor_entry *entry = &watched->is.entry;

	for (struct watched *group = innermost_group(watched); group && watched->is.rising;
	     group = group->above) {
		group->group->tally.eager += entry->bytes_per_second;
		group->group->tally.steepest =
			MAX(group->group->tally.steepest, entry->bytes_per_second);
		if (is_settled(watched))
			group->group->tally.settled += entry->bytes_per_second;
	}
}

/* The group's own history also shows members that are out of scope. A leak's forecast leaves out
 * growth that is still unjudged, or every program that starts would bring it forward. */
static double demand_on(const struct watched *group, bool settled)
{
	if (!settled)
		return MAX(group->group->tally.eager, track_pace(&group->size));
	return MAX(group->group->tally.settled, group->group->tally.lasting);
}

/* A total moves with everything in it, so it is believed only after twice the usual history. */
static void find_lasting(const struct monitor *monitor, struct watched *group)
{
	const struct trend *trend = &group->size.is.trend;

	if (trend->steady && monitor->now - trend->started_at >= 2 * monitor->min_span)
		group->group->tally.lasting = trend->bytes_per_second;
}

/* Restarting one that adds little to the growth would not keep the limit away. Among many
 * workers that leak alike, each is as much the cause as any. */
static bool drives_growth(const struct facts *is)
{
	return is->entry.bytes_per_second > is->limit_growth / 10 ||
	       is->entry.bytes_per_second > is->limit_fastest / 2;
}

/* The limit that will be reached first; for one that does not rise, the one with the least room. */
static const struct watched *nearest_limit(struct watched *watched, double *seconds)
{
	const struct watched *nearest = NULL;
	double least = INFINITY;

	for (const struct watched *group = innermost_group(watched); group; group = group->above) {
		double distance = limit_seconds(
			&group->group->limit,
			watched->is.rising ? demand_on(group, is_settled(watched)) : 1);

		if (distance < least) {
			least = distance;
			nearest = group;
		}
	}
	*seconds = watched->is.rising && nearest ? least : NAN;
	return nearest;
}

static int set_limit(struct watched *watched, const struct watched *limit)
{
	const char *name = limit->subject.cgroup ? limit->subject.cgroup : "host";
	struct facts *is = &watched->is;
	char *held = watched->limit.name;

	watched->limit = limit->group->limit;
	if (!held || strcmp(held, name) != 0)
		free(TAKE_AND_SET(held, strdup(name)));
	watched->limit.name = held;
	is->limit_growth = demand_on(limit, is_settled(watched));
	is->limit_fastest =
		MAX(limit->group->tally.steepest, is->limit_growth - limit->group->tally.eager);
	if (is->rising)
		is->entry.changes |= limit->is.entry.changes & CHANGE_PRESSURE;
	return held ? 0 : -ENOMEM;
}

/* Waiting for min_span would leave no time to find the stacks of one that is near its limit, or
 * that has multiplied its size without a break. */
static bool is_suspect(const struct monitor *monitor, const struct watched *watched)
{
	const struct track_facts *size = &watched->size.is;
	const struct facts *is = &watched->is;

	if (watched->group || !is->rising || !track_rises(&watched->size) ||
	    is->entry.kind == KIND_PROCESSES || size->trend.precedent == PRECEDENT_WARMED)
		return false;
	return is_growth(&is->entry) ||
	       (is->entry.seconds_to_limit < 2 * monitor->min_span && drives_growth(is) &&
		is->surveys > 3) ||
	       (size->rises >= RUNAWAY_RISES &&
		size->value > MAX(SUDDEN_FACTOR * size->peak_before_surge,
				  size->peak_before_surge + RUNAWAY_BYTES));
}

static int forecast_one(const struct monitor *monitor, struct watched *watched)
{
	struct monitor_entry *entry = &watched->is.entry;
	const struct watched *limit = nearest_limit(watched, &entry->seconds_to_limit);
	int result = limit ? set_limit(watched, limit) : 0;

	entry->near_limit =
		entry->verdict == VERDICT_LEAK && drives_growth(&watched->is) &&
		entry->seconds_to_limit < NEAR_SECONDS * (watched->before.near_limit ? 2 : 1);
	entry->suspect = is_suspect(monitor, watched);
	entry->growing |= entry->suspect && entry->verdict == VERDICT_UNDECIDED;
	return result;
}

int forecast(struct monitor *monitor)
{
	int result = 0;

	FOR_EACH (group, monitor->groups) {
		find_lasting(monitor, group);
		add_demand(group);
	}
	FOR_EACH (process, monitor->processes)
		add_demand(process);
	FOR_EACH (group, monitor->groups)
		result = result ?: forecast_one(monitor, group);
	FOR_EACH (process, monitor->processes)
		result = result ?: forecast_one(monitor, process);
	return result;
}
