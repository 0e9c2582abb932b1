/* Writes out what the monitor knows of a subject as a finding. */
#include "survey/monitor/state.h"

#include <string.h>

enum { CHART_SAMPLES = 96 };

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

#define NOTE(writer, ...) keep(writer, texts_add(&(writer)->finding->notes, __VA_ARGS__))

static char *copy(struct writer *writer, const char *text)
{
	char *made = text ? strdup(text) : NULL;

	keep(writer, text && !made ? -ENOMEM : 0);
	return made;
}

static void add_counter(struct writer *writer, const char *name, bool is_bytes, double value,
			double rate)
{
	keep(writer, finding_add_counter(writer->finding, name, is_bytes, value, rate));
}

static const struct track *judged_track(const struct writer *writer)
{
	const struct watched *watched = writer->watched;
	enum kind kind = watched->is.entry.kind;

	if (watched->group && watched->group->is.blamed != NO_PART)
		return &watched->group->parts[watched->group->is.blamed];
	if (kind == KIND_COPY_ON_WRITE && watched->looks)
		return &watched->looks->private_bytes;
	if (kind == KIND_PROCESSES && writer->monitor->tree && !watched->is.entry.ended)
		return &writer->monitor->tree->group->parts[PART_ANONYMOUS];
	return &watched->size;
}

static void add_history(struct writer *writer)
{
	const struct series *series = judged_track(writer)->series;
	struct finding *finding = writer->finding;
	AUTO(free) struct sample *samples = NULL;
	size_t count = 0;

	if (!series)
		return;
	finding->span_seconds = series_last_time(series) - series_first_time(series);
	keep(writer, series_outline(series, CHART_SAMPLES, &samples, &count));
	for (size_t i = 0; i < count; i++) {
		struct sample *sample = ARRAY_APPEND(finding->history, finding->history_count);

		if (!sample) {
			keep(writer, -ENOMEM);
			return;
		}
		*sample = (struct sample){ samples[i].time + writer->monitor->wall_offset,
					   samples[i].bytes };
	}
}

/* Sizes that it has, and counts that have grown. */
static void add_looked_counters(struct writer *writer, const struct looks *looks)
{
	const struct look *first = &looks->is.first, *last = &looks->is.last;
	bool copying = writer->watched->is.entry.kind == KIND_COPY_ON_WRITE;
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
		{ "private", LOOKED(private_dirty), true, !copying },
		{ "threads", LIVE(threads) },
		{ "thread_stacks", LOOKED(stacks) },
		{ "descriptors", LOOKED(descriptors) },
		{ "mappings", LOOKED(mappings) },
	};
#undef LOOKED
#undef LIVE

	for (size_t i = 0; i < COUNT(rows); i++)
		if (!rows[i].left_out && rows[i].time > first->time &&
		    rows[i].last > (rows[i].is_bytes ? 0 : rows[i].first + 1))
			add_counter(writer, rows[i].name, rows[i].is_bytes, rows[i].last,
				    past ? NAN
					 : (rows[i].last - rows[i].first) /
						    (rows[i].time - first->time));
}

static void describe_kind(struct writer *writer, const struct look *last)
{
	const struct watched *process = writer->watched;
	enum kind kind = process->is.entry.kind;

	if (process->is.maps_what_exists)
		NOTE(writer, "Its size grows by shared memory that exists already, or that another "
			     "process is blamed for.");
	else if (kind == KIND_SHARED_MEMORY && last->detail.shared_file[0])
		NOTE(writer, "Its largest shared mapping is %s.", last->detail.shared_file);
	if (kind == KIND_COPY_ON_WRITE && last->detail.anonymous > last->detail.private_dirty)
		NOTE(writer, "It still shares %s with its parent or children; copying ends there.",
		     format_bytes((double)(last->detail.anonymous - last->detail.private_dirty))
			     .text);
	if (!last->detailed && process->is.rising)
		keep(writer,
		     texts_add(&writer->finding->blind_spots,
			       "Its mappings may not be read, so the kind of growth is "
			       "unknown and lazily freed pages count as used: run as root."));
}

static void describe_workers(struct writer *writer)
{
	const struct monitor_entry *entry = &writer->watched->is.entry;
	size_t workers = 0, leaking = 0;
	double rate = 0;

	FOR_EACH (process, writer->monitor->processes) {
		if (process->is.entry.service != entry->service || !is_listed(process))
			continue;
		workers++;
		if (process->is.entry.verdict == VERDICT_LEAK) {
			leaking++;
			rate += process->is.entry.bytes_per_second;
		}
	}
	if (leaking > 1)
		NOTE(writer, "%zu of the service's %zu processes leak, %s together.", leaking,
		     workers, format_rate(rate).text);
	else if (leaking == 1 && workers > 1)
		NOTE(writer, "It is the only one of the service's %zu processes that leaks.",
		     workers);
}

static void describe_process(struct writer *writer)
{
	const struct watched *process = writer->watched, *tree = writer->monitor->tree;
	const struct facts *is = &process->is;

	if (process->looks) {
		add_looked_counters(writer, process->looks);
		describe_kind(writer, &process->looks->is.last);
	}
	if (is->entry.kind == KIND_PROCESSES && tree && !is->entry.ended) {
		add_counter(writer, "processes", false, tree->group->population.is.value,
			    tree->group->population.is.trend.bytes_per_second);
		NOTE(writer,
		     "It has %s children. The growth is the sum of the tree's processes, "
		     "which counts shared pages once for each.",
		     format_count(process->children).text);
	}
	if (is->entry.verdict == VERDICT_LEAK && !is->entry.ended)
		describe_workers(writer);
	if (is->restarts > 0)
		NOTE(writer, "Its history takes in %u earlier %s; the last one %s.", is->restarts,
		     is->restarts == 1 ? "process" : "processes",
		     is->last_life_ended == ENDING_OOM_KILL ? "was killed for lack of memory"
							    : "exited");
	if (is->kill_inferred)
		NOTE(writer, "The OOM kill is inferred: one was counted just as this process, the "
			     "largest in its cgroup, went.");
}

static void describe_group(struct writer *writer)
{
	static const char *const names[PART_COUNT] = {
		[PART_ANONYMOUS] = "anonymous",	    [PART_SHARED] = "shared_memory",
		[PART_SOCKETS] = "socket_buffers",  [PART_KERNEL] = "kernel",
		[PART_UNACCOUNTED] = "unaccounted", [PART_SLAB_CACHE] = "reclaimable_slab",
		[PART_PAGE_CACHE] = "page_cache",
	};
	const struct group *group = writer->watched->group;
	const struct monitor_entry *entry = &writer->watched->is.entry;
	const struct watched *fastest = entry->ended ? NULL : group->tally.fastest;

	for (size_t part = 0; part < PART_COUNT; part++)
		if (group->parts[part].is.value > 0)
			add_counter(writer, names[part], true, group->parts[part].is.value,
				    group->parts[part].is.trend.bytes_per_second);
	if (group->counters.swap > 0)
		add_counter(writer, "swap", true, (double)group->counters.swap, NAN);
	add_counter(writer, "processes", false, group->population.is.value,
		    group->population.is.trend.bytes_per_second);
	if (group->culprit && entry->ever_grew)
		NOTE(writer, "%s", group->culprit);
	if (fastest && is_growth(fastest->is.entry.verdict))
		NOTE(writer, "The growth of %s (pid %d) is reported for that process, not here.",
		     fastest->subject.name ? fastest->subject.name : fastest->is.counters.comm,
		     fastest->is.counters.pid);
	if (entry->kind == KIND_KERNEL_SLAB && entry->verdict == VERDICT_RECLAIMABLE) {
		keep(writer, REMARK(&writer->finding->advice, "advice_dentry_cache"));
	}
}

static void describe_pressure(struct writer *writer, const struct watched *watched)
{
	const char *name = watched->subject.cgroup ? watched->subject.cgroup : "the host";
	const struct group *group = watched->group;
	double now = writer->monitor->now;

	if (group->is.pressed)
		NOTE(writer, "Tasks in %s spend %.0f%% of their time waiting for memory.", name,
		     100 * group->counters.pressure);
	else if (!isnan(group->is.pressed_at))
		NOTE(writer, "Tasks in %s were last kept waiting for memory %s ago.", name,
		     format_duration(now - group->is.pressed_at).text);
	if (group->is.kills > 0)
		NOTE(writer, "OOM kills in %s while watched: %s, the last %s ago.", name,
		     format_count(group->is.kills).text,
		     format_duration(now - group->is.killed_at).text);
	if (group->counters.throttle < group->capacity && group->counters.throttle > 0)
		NOTE(writer, "From %s on, memory.high slows %s down.",
		     format_bytes((double)group->counters.throttle).text, name);
}

static void describe_limit(struct writer *writer)
{
	const struct watched *watched = writer->watched;
	const struct facts *is = &watched->is;
	struct finding *finding = writer->finding;

	finding->limit_name = copy(writer, watched->limit_name);
	finding->limit_bytes = is->limit_bytes;
	finding->limit_used_bytes = is->limit_used_bytes;
	finding->seconds_to_limit = is->entry.seconds_to_limit;
	if (isfinite(finding->seconds_to_limit) &&
	    is->limit_growth > 1.25 * is->entry.bytes_per_second)
		NOTE(writer,
		     "The forecast counts all that shares the limit, which grows %s together.",
		     format_rate(is->limit_growth).text);
	if (judged_track(writer)->is.hasty && is->entry.verdict == VERDICT_LEAK)
		NOTE(writer,
		     "Judged on less history than usual, because of how near its limit came.");
	if (watched->group)
		describe_pressure(writer, watched);
	else if (watched->above && is->rising)
		describe_pressure(writer, watched->above);
}

int monitor_finding(const struct monitor *monitor, uint64_t key, struct finding *finding)
{
	const struct watched *watched = monitor_find(monitor, key);
	struct writer writer = { monitor, watched, finding };
	const struct facts *is;

	if (!watched)
		return -ENOENT;
	is = &watched->is;
	keep(&writer, subject_copy(&watched->subject, &finding->subject));
	finding->time = is->last_seen + monitor->wall_offset;
	finding->subject.ended = is->entry.ended;
	if (is->entry.ended)
		finding->subject.ended_at =
			is->ended_unseen ? finding->time : monitor->now + monitor->wall_offset;
	if (is->ended_unseen)
		NOTE(&writer, "It ended while leakd was not running, so how is not known.");
	finding->verdict = is->entry.verdict;
	finding->kind = is->entry.kind;
	finding->bytes = is->entry.bytes;
	finding->growth_bytes_per_second = is->entry.bytes_per_second;
	finding->seconds_needed = is->entry.verdict == VERDICT_UNDECIDED ? is->seconds_needed : NAN;
	finding->levelled_off_at = is->levelled_off_at + monitor->wall_offset;
	add_history(&writer);
	(watched->group ? describe_group : describe_process)(&writer);
	describe_limit(&writer);
	return writer.result;
}
