/* Writes out what the monitor knows of a subject as a finding. */
#include "judge/monitor/culprit.h"
#include "judge/monitor/lives.h"
#include "judge/monitor/managed.h"
#include "judge/monitor/opened.h"
#include "judge/ruling.h"
#include "judge/thresholds.h"

/* Collects the first failure, so that each line below can be one statement. */
struct writer {
	const struct monitor *monitor;
	const struct watched *watched;
	struct finding *finding;
	int result;
};

static void keep(struct writer *writer, int result)
{
	writer->result = MIN(writer->result, result);
}

#define NOTE(...) keep(writer, REMARK(&writer->finding->notes, __VA_ARGS__))
#define COUNTER(...) keep(writer, finding_add_counter(writer->finding, __VA_ARGS__))

static void count_track(struct writer *writer, const char *name, bool is_bytes,
			const struct track *track)
{
	COUNTER(name, is_bytes, track->is.value, track->is.trend.bytes_per_second);
}

/* Sizes that it has, and counts that have grown. */
static void count_looks(struct writer *writer, const struct look *first, const struct look *last)
{
	const struct facts *is = &writer->watched->is;
	/* An average that takes in a plateau's rise would pass for its pace now. */
	bool past = is->entry.verdict == VERDICT_PLATEAU;
#define LOOKED(field) (double)first->detail.field, (double)last->detail.field, last->time
#define LIVE(field) (double)first->counters.field, (double)is->counters.field, is->last_seen
	const struct {
		const char *name;
		double first, last, time;
		bool is_bytes, left_out;
	} rows[] = {
		{ "anonymous", LIVE(anonymous), true },
		{ "shared_memory", LIVE(shared), true },
		{ "swap", LIVE(swap), true },
		{ "lazy_free", LOOKED(lazy_free), true },
		{ "private", LOOKED(private_dirty), true, is->entry.kind != KIND_COPY_ON_WRITE },
		{ "threads", LIVE(threads) },
		{ "thread_stacks", LOOKED(stacks) },
		{ "descriptors", LOOKED(descriptors) },
		{ "mappings", LOOKED(mappings) },
	};

	for (size_t i = 0; i < COUNT(rows); i++)
		if (!rows[i].left_out && rows[i].time > first->time &&
		    rows[i].last > (rows[i].is_bytes ? 0 : rows[i].first + 1))
			COUNTER(rows[i].name, rows[i].is_bytes, rows[i].last,
				past ? NAN
				     : (rows[i].last - rows[i].first) /
						(rows[i].time - first->time));
}

static void describe_look(struct writer *writer, const struct look *last)
{
	const struct facts *is = &writer->watched->is;
	const struct process_detail *detail = &last->detail;

	if (is->maps_what_exists)
		NOTE("maps_what_exists");
	else if (is->entry.kind == KIND_SHARED_MEMORY && detail->shared_file[0])
		NOTE("largest_shared_mapping", detail->shared_file);
	if (is->entry.kind == KIND_COPY_ON_WRITE && detail->anonymous > detail->private_dirty)
		NOTE("still_shares", detail->anonymous - detail->private_dirty);
	if (!last->detailed && is->rising)
		keep(writer, REMARK(&writer->finding->blind_spots, "mappings_unreadable"));
}

static void describe_workers(struct writer *writer)
{
	size_t workers = 0, leaking = 0;
	double rate = 0;

	FOR_EACH (process, writer->monitor->processes) {
		const struct monitor_entry *entry = &process->is.entry;

		if (entry->service != writer->watched->is.entry.service || !is_listed(process))
			continue;
		workers++;
		leaking += entry->verdict == VERDICT_LEAK;
		rate += entry->verdict == VERDICT_LEAK ? entry->bytes_per_second : 0;
	}
	if (leaking > 1)
		NOTE("workers_leak", leaking, workers, rate);
	else if (workers > 1)
		NOTE("one_worker_leaks", workers);
}

static void describe_past(struct writer *writer, const struct trend *trend, const struct past *past)
{
	const struct facts *is = &writer->watched->is;
	/* One that has ended is the latest of its workload's lives itself. */
	const struct run *last = &past->runs[is->entry.ended && past->count > 1];
	bool new_version = last->version && is->version && last->version != is->version;

	if (trend->precedent == PRECEDENT_GREW)
		NOTE("earlier_lives_grew", trend->precedents, (bool)last->killed, last->seconds,
		     last->bytes);
	else if (trend->precedent == PRECEDENT_WARMED)
		NOTE("warms_up_as_before", trend->precedents);
	else if (trend->precedent == PRECEDENT_OUTGROWN)
		NOTE(new_version ? "new_version_grows" : "outgrew_earlier_lives",
		     trend->precedents);
}

static void describe_process(struct writer *writer, const struct watched *process)
{
	const struct facts *is = &process->is;
	const struct past *past = lives_of(writer->monitor, is->entry.workload);

	if (process->looks) {
		count_looks(writer, &process->looks->is.first, &process->looks->is.last);
		describe_look(writer, &process->looks->is.last);
	}
	if (is->entry.kind == KIND_PROCESSES && writer->monitor->tree && !is->entry.ended) {
		count_track(writer, "processes", false, &writer->monitor->tree->group->population);
		NOTE("sum_of_tree", process->children);
	}
	if (is->entry.verdict == VERDICT_LEAK && !is->entry.ended)
		describe_workers(writer);
	if (past && !managed_leads(process->managed))
		describe_past(writer, &process->size.is.trend, past);
	if (is->kill_inferred)
		NOTE("kill_inferred");
}

static void describe_group(struct writer *writer, const struct group *group)
{
	static const char *const names[PART_COUNT] = {
		[PART_ANONYMOUS] = "anonymous",	    [PART_SHARED] = "shared_memory",
		[PART_SOCKETS] = "socket_buffers",  [PART_KERNEL] = "kernel",
		[PART_UNACCOUNTED] = "unaccounted", [PART_SLAB_CACHE] = "reclaimable_slab",
		[PART_PAGE_CACHE] = "page_cache",
	};
	const struct monitor_entry *entry = &writer->watched->is.entry;
	const struct watched *fastest = entry->ended ? NULL : group->tally.fastest;

	for (size_t part = 0; part < PART_COUNT; part++)
		if (group->parts[part].is.value > 0)
			count_track(writer, names[part], true, &group->parts[part]);
	if (group->counters.swap > 0)
		COUNTER("swap", true, (double)group->counters.swap, NAN);
	count_track(writer, "processes", false, &group->population);
	keep(writer, culprit_describe(writer->monitor, writer->watched, &writer->finding->notes));
	if (fastest && is_growth(&fastest->is.entry))
		NOTE("growth_is_a_members", watched_name(fastest), fastest->is.counters.pid);
	if (entry->kind == KIND_KERNEL_SLAB && entry->verdict == VERDICT_RECLAIMABLE)
		keep(writer, REMARK(&writer->finding->advice, "advice_dentry_cache"));
}

static void describe_pressure(struct writer *writer, const struct watched *watched)
{
	const char *name = watched->subject.cgroup ? watched->subject.cgroup : "host";
	const struct group *group = watched->group;
	double now = writer->monitor->now;

	if (group->is.pressed)
		NOTE("under_pressure", name, group->counters.pressure);
	else if (!isnan(group->is.pressed_at))
		NOTE("was_under_pressure", name, now - group->is.pressed_at);
	if (group->is.kills > 0)
		NOTE("oom_kills", name, group->is.kills, now - group->is.killed_at);
	if (group->counters.throttle > 0 &&
	    group->counters.throttle < (group->limit.bytes ? group->limit.bytes : NO_LIMIT))
		NOTE("throttled_from", group->counters.throttle, name);
}

int monitor_finding(const struct monitor *monitor, uint64_t key, struct finding *finding)
{
	const struct watched *watched = roster_find(monitor, key);
	struct writer *writer = &(struct writer){ monitor, watched, finding };
	const struct track_facts *basis;
	const struct facts *is;
	struct evidence evidence;
	struct ruling ruling;

	if (!watched)
		return -ENOENT;
	is = &watched->is;
	basis = &watched->basis->is;
	evidence = (struct evidence){ &watched->subject, .to_wall = monitor->wall_offset,
				      .sizes = watched->basis->series, .limit = watched->limit };
	ruling = (struct ruling){ basis->trend, is->entry.kind, is->entry.seconds_to_limit };
	if (watched->managed && watched->managed->bearing != HEAP_ASIDE)
		ruling.trend = watched->managed->trend;
	ruling.trend.verdict = is->entry.verdict;
	ruling.trend.growing = is->entry.growing;
	ruling.trend.bytes_per_second = is->entry.bytes_per_second;
	ruling.trend.seconds_needed -= is->last_seen - basis->judged_at;
	keep(writer, ruling_begin(&evidence, finding) ?: ruling_write(&ruling, &evidence, finding));
	finding->time = is->last_seen + monitor->wall_offset;
	finding->bytes = is->entry.bytes;
	finding->subject.ended = is->entry.ended;
	if (is->entry.ended)
		finding->subject.ended_at =
			is->ended_unseen ? finding->time : monitor->now + monitor->wall_offset;
	if (is->ended_unseen)
		NOTE("ended_unseen");
	if (watched->group)
		describe_group(writer, watched->group);
	else
		describe_process(writer, watched);
	if (watched->managed)
		keep(writer, managed_describe(monitor, watched, finding));
	if (watched->heap_is_unread)
		keep(writer, REMARK(&finding->blind_spots, "heap_not_read"));
	if (isfinite(ruling.seconds_to_limit) && !finding->heap.meets_limit &&
	    is->limit_growth > FASTER_FACTOR * is->entry.bytes_per_second)
		NOTE("limit_is_shared", is->limit_growth);
	keep(writer, opened_describe(monitor, watched, finding));
	if (basis->hasty && is->entry.verdict == VERDICT_LEAK)
		NOTE("judged_in_haste");
	if (watched->group || (watched->above && is->rising))
		describe_pressure(writer, watched->group ? watched : watched->above);
	return writer->result;
}
