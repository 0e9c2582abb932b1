/* How long until a limit is reached, who is most urgent, and whether there is room to spare. */
#include "survey/monitor/state.h"

#include <string.h>

#define NEAR_SECONDS 600.0
#define HOST_RESERVE (32.0 * MIB)
#define THRASHING 0.4

static double used_by(const struct group *group)
{
	return (double)(group->counters.firm + group->counters.swap);
}

static double room_in(const struct group *group)
{
	return group->capacity == NO_LIMIT ? INFINITY
					   : MAX((double)group->capacity - used_by(group), 0);
}

void forecast_room(struct watched *watched)
{
	struct group *group = watched->group;
	const struct group_counters *counters = &group->counters;

	group->swap_free = counters->swap_limit - MIN(counters->swap_limit, counters->swap);
	if (watched->above)
		group->swap_free = MIN(group->swap_free, watched->above->group->swap_free);
	group->capacity = survey_capacity(counters, group->swap_free);
	watched->is.room = MIN(room_in(group), watched->above ? watched->above->is.room : INFINITY);
	group->was_confined = group->confined;
	group->confined = watched->above && watched->is.room < watched->above->is.room;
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
		if (entry->verdict == VERDICT_LEAK)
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

	if (trend->verdict == VERDICT_LEAK &&
	    monitor->now - trend->started_at >= 2 * monitor->min_span)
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
		double distance = room_in(group->group);

		if (watched->is.rising)
			distance /= demand_on(group, watched->is.entry.verdict == VERDICT_LEAK);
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

	is->limit_bytes = limit->group->capacity;
	is->limit_used_bytes = (uint64_t)used_by(limit->group);
	is->limit_growth = demand_on(limit, is->entry.verdict == VERDICT_LEAK);
	is->limit_fastest =
		MAX(limit->group->tally.steepest, is->limit_growth - limit->group->tally.eager);
	if (is->rising)
		is->entry.changes |= limit->is.entry.changes & CHANGE_PRESSURE;
	if (watched->limit_name && strcmp(watched->limit_name, name) == 0)
		return 0;
	free(watched->limit_name);
	watched->limit_name = strdup(name);
	return watched->limit_name ? 0 : -ENOMEM;
}

static bool is_suspect(const struct monitor *monitor, const struct watched *watched)
{
	const struct facts *is = &watched->is;

	if (watched->group || !is->rising || !track_rises(&watched->size) ||
	    is->entry.kind == KIND_PROCESSES)
		return false;
	/* Waiting for the verdict would leave no time to find the stacks. */
	return is->entry.verdict == VERDICT_LEAK ||
	       (is->entry.seconds_to_limit < 2 * monitor->min_span && drives_growth(is) &&
		is->surveys > 3);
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
		if (result == 0)
			result = forecast_one(monitor, group);
	FOR_EACH (process, monitor->processes)
		if (result == 0)
			result = forecast_one(monitor, process);
	return result;
}

bool monitor_has_room(const struct monitor *monitor, uint64_t bytes, struct error *reason)
{
	const struct watched *own = monitor_find(monitor, monitor->own_cgroup);

	if (monitor->groups.count == 0) {
		error_set(reason, -EAGAIN, "no survey has shown how much memory is free");
		return false;
	}
	for (own = own ? own : monitor->groups.items[0]; own; own = own->above) {
		const struct group_counters *counters = &own->group->counters;
		const char *name = own->above ? "leakd's cgroup" : "the host";
		double spare = (double)counters->limit - (double)counters->firm -
			       (own->above ? 0 : MAX(HOST_RESERVE, (double)counters->limit / 100));

		if (spare < (double)bytes) {
			error_set(reason, -ENOMEM,
				  "%s can spare %s, and an investigation may take %s", name,
				  format_bytes(MAX(spare, 0)).text,
				  format_bytes((double)bytes).text);
			return false;
		}
		if (!own->above && counters->pressure >= THRASHING &&
		    spare < (double)counters->limit / 10) {
			error_set(reason, -ENOMEM,
				  "the host spends %.0f%% of its time short of memory",
				  100 * counters->pressure);
			return false;
		}
	}
	return true;
}
