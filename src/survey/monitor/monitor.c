/* The monitor's life, and the order of a round. */
#include "survey/monitor/state.h"

#include <string.h>
#include <time.h>

/* Looks at processes get this much CPU time a survey, and may save it up. */
#define ALLOWANCE_SECONDS 0.003
#define MOST_ALLOWANCE_SECONDS 0.25

enum { MOST_SUBJECTS = 200000, MOST_LINEAGES = 256 };

static int observe(struct survey *survey, struct observation *observation)
{
	int result = survey_processes(survey, &observation->processes, &observation->process_count);

	observation->time = survey_clock();
	observation->wall_time = clock_wall_seconds();
	if (result == 0)
		result = survey_groups(survey, &observation->groups, &observation->group_count);
	observation->own_cgroup = survey_own_cgroup(survey);
	return result;
}

static double cpu_seconds(void)
{
	return clock_seconds(CLOCK_THREAD_CPUTIME_ID);
}

static const struct senses system_senses = {
	.observe = observe,
	.name_process = survey_name_member,
	.name_cgroup = survey_name_cgroup,
	.oom_evidence = survey_oom_evidence,
	.read_process = survey_read_process,
	.read_detail = survey_read_detail,
	.read_holdings = survey_read_holdings,
	.fullest_tmpfs = survey_fullest_tmpfs,
	.read_slabs = survey_read_slabs,
	.cpu_seconds = cpu_seconds,
};

static void forget_round(struct monitor *monitor)
{
	free(TAKE(monitor->groups.items));
	free(TAKE(monitor->processes.items));
	monitor->groups.count = monitor->processes.count = monitor->entry_count = 0;
	endings_bury(monitor);
}

void monitor_free(struct monitor *monitor)
{
	struct watched **slot;

	if (!monitor)
		return;
	forget_round(monitor);
	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));)
		watched_free(*slot);
	table_clear(&monitor->subjects);
	table_clear(&monitor->by_pid);
	lineages_clear(monitor);
	watched_free(monitor->tree);
	survey_free(monitor->survey);
	texts_clear(&monitor->exclusions);
	free(monitor->entries);
	free(monitor);
}

int monitor_set_rules(struct monitor *monitor, const struct monitor_rules *rules)
{
	struct texts exclusions = { 0 };
	struct watched **slot;

	for (size_t i = 0; i < rules->exclusion_count; i++) {
		if (texts_add(&exclusions, "%s", rules->exclusions[i]) < 0) {
			texts_clear(&exclusions);
			return -ENOMEM;
		}
	}
	texts_clear(&monitor->exclusions);
	monitor->exclusions = exclusions;
	monitor->interval = rules->interval;
	monitor->min_span = rules->min_span;
	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));)
		watched_apply_exclusions(monitor, *slot);
	return 0;
}

int monitor_new_with(const struct senses *senses, const struct scope *scope, uint64_t boot,
		     const struct monitor_rules *rules, struct monitor **monitor)
{
	AUTO(monitor_free) struct monitor *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	*made = (struct monitor){ .senses = senses,
				  .self = getpid(),
				  .boot = boot,
				  .allowance = MOST_ALLOWANCE_SECONDS };
	table_init(&made->subjects, sizeof(struct watched *), MOST_SUBJECTS);
	table_init(&made->by_pid, sizeof(struct watched *), MOST_SUBJECTS);
	lineages_init(made, MOST_LINEAGES);
	if (scope->type == SCOPE_TREE)
		made->tree = watched_new(SUBJECT_SERIES, 0, 0);
	if ((scope->type == SCOPE_TREE && !made->tree) || monitor_set_rules(made, rules) < 0)
		return -ENOMEM;
	*monitor = TAKE(made);
	return 0;
}

/* PIDs and start times mean something only within one boot and one PID namespace. */
static uint64_t boot_identity(void)
{
	AUTO(free) char *id = NULL;
	char pid_space[64] = "";

	file_read(&id, KIB, "/proc/sys/kernel/random/boot_id");
	if (readlink("/proc/self/ns/pid", pid_space, sizeof(pid_space) - 1) < 0)
		pid_space[0] = '\0';
	return hash_bytes(hash_bytes(0, pid_space, strlen(pid_space)), id, id ? strlen(id) : 0);
}

int monitor_new(const struct scope *scope, const struct monitor_rules *rules,
		struct monitor **monitor, struct error *error)
{
	AUTO(survey_free) struct survey *survey = NULL;
	int result = survey_new(scope, &survey, error);

	if (result < 0)
		return result;
	if (monitor_new_with(&system_senses, scope, boot_identity(), rules, monitor) < 0)
		return error_set(error, -ENOMEM, "cannot start watching: out of memory");
	(*monitor)->survey = TAKE(survey);
	return 0;
}

struct watched *monitor_find(const struct monitor *monitor, uint64_t key)
{
	struct watched **slot = table_find(&monitor->subjects, key);

	return slot ? *slot : NULL;
}

int monitor_adopt(struct monitor *monitor, struct watched *watched)
{
	struct watched **slot = table_insert(&monitor->subjects, watched->is.entry.key);

	if (!slot)
		return monitor->subjects.count == MOST_SUBJECTS ? -E2BIG : -ENOMEM;
	*slot = watched;
	return 0;
}

static void mark_changes(struct monitor *monitor, struct watched *watched)
{
	struct monitor_entry *entry = &watched->is.entry;
	bool grew = is_growth(entry->verdict) || entry->verdict == VERDICT_PLATEAU;

	if (entry->verdict != watched->before.verdict || entry->kind != watched->before.kind)
		entry->changes |= CHANGE_VERDICT;
	if (entry->near_limit && !watched->before.near_limit)
		entry->changes |= CHANGE_NEAR_LIMIT;
	entry->ever_grew |= grew;
	/* It is about to be reported, and may have changed its title since it was named. */
	if (grew && entry->changes & CHANGE_VERDICT && !watched->group)
		watched_name(monitor, watched);
}

static int by_urgency(const void *left, const void *right)
{
	const struct monitor_entry *a = left, *b = right;
	double a_seconds = isnan(a->seconds_to_limit) ? INFINITY : a->seconds_to_limit;
	double b_seconds = isnan(b->seconds_to_limit) ? INFINITY : b->seconds_to_limit;

	/* Those that share a limit share a forecast, and then the fastest matters most. */
	if (a_seconds != b_seconds)
		return a_seconds < b_seconds ? -1 : 1;
	return (a->bytes_per_second < b->bytes_per_second) -
	       (a->bytes_per_second > b->bytes_per_second);
}

static void list(struct monitor *monitor, const struct roll *roll, bool suspects)
{
	FOR_EACH (watched, *roll)
		if (is_listed(watched) && watched->is.entry.suspect == suspects)
			monitor->entries[monitor->entry_count++] = watched->is.entry;
}

static int list_entries(struct monitor *monitor)
{
	struct monitor_entry *entries =
		reallocarray(monitor->entries, monitor->subjects.count, sizeof(*entries));

	if (!entries)
		return -ENOMEM;
	monitor->entries = entries;
	FOR_EACH (group, monitor->groups)
		mark_changes(monitor, group);
	FOR_EACH (process, monitor->processes)
		mark_changes(monitor, process);
	list(monitor, &monitor->processes, true);
	qsort(entries, monitor->entry_count, sizeof(*entries), by_urgency);
	list(monitor, &monitor->processes, false);
	list(monitor, &monitor->groups, false);
	list(monitor, &monitor->ended, false);
	return 0;
}

static int run_round(struct monitor *monitor, const struct observation *observation)
{
	int result;

	monitor->round++;
	monitor->now = observation->time;
	monitor->wall_offset = observation->wall_time - observation->time;
	monitor->own_cgroup = observation->own_cgroup;
	monitor->allowance = MIN(monitor->allowance + ALLOWANCE_SECONDS, MOST_ALLOWANCE_SECONDS);
	result = intake(monitor, observation);
	if (result == 0)
		result = groups_record(monitor);
	if (result == 0)
		result = processes_judge(monitor);
	if (result < 0)
		return result;
	groups_judge(monitor);
	result = forecast(monitor);
	return result < 0 ? result : list_entries(monitor);
}

int monitor_survey(struct monitor *monitor, struct error *error)
{
	struct observation observation = { 0 };
	int result = monitor->senses->observe(monitor->survey, &observation);

	forget_round(monitor);
	if (result == 0)
		result = run_round(monitor, &observation);
	if (result < 0) {
		free(TAKE(monitor->groups.items));
		monitor->groups.count = 0;
		return error_set(error, result, "cannot take a survey: %s", strerror(-result));
	}
	return 0;
}

void monitor_entries(const struct monitor *monitor, const struct monitor_entry **entries,
		     size_t *count)
{
	*entries = monitor->entries;
	*count = monitor->entry_count;
}

int monitor_notes(const struct monitor *monitor, struct remarks *notes)
{
	if (monitor->overflowed &&
	    texts_add(notes, "Only %s subjects are followed: narrow the scope.",
		      format_count(MOST_SUBJECTS).text) < 0)
		return -ENOMEM;
	return monitor->survey ? survey_notes(monitor->survey, notes) : 0;
}
