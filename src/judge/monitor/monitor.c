/* The monitor's life, and the order of a round. */
#include "judge/monitor/culprit.h"
#include "judge/monitor/ending.h"
#include "judge/monitor/forecast.h"
#include "judge/monitor/group.h"
#include "judge/monitor/identity.h"
#include "judge/monitor/intake.h"
#include "judge/monitor/lives.h"
#include "judge/monitor/look.h"
#include "judge/monitor/managed.h"
#include "judge/monitor/opened.h"
#include "judge/monitor/process.h"

/* Looks at processes get this much CPU time a survey, and may save it up. */
#define LOOK_SECONDS 0.003
#define MOST_LOOK_SECONDS 0.25

static void forget_round(struct monitor *monitor)
{
	struct roll *rolls[] = { &monitor->groups, &monitor->processes, &monitor->curious,
				 &monitor->ended };

	FOR_EACH (watched, monitor->curious)
		watched->defers |= TAKE_AND_SET(watched->wants, 0);
	FOR_EACH (ended, monitor->ended) {
		table_remove(&monitor->subjects, ended->is.entry.key);
		watched_free(ended);
	}
	for (size_t i = 0; i < COUNT(rolls); i++)
		free(TAKE_AND_SET(*rolls[i], (struct roll){ 0 }).items);
	monitor->asked = monitor->entry_count = 0;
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
	table_clear(&monitor->lives);
	watched_free(monitor->tree);
	texts_clear(&monitor->exclusions);
	free(monitor->entries);
	free(monitor);
}

int monitor_set_rules(struct monitor *monitor, const struct monitor_rules *rules)
{
	CLEARED(texts) struct texts exclusions = { 0 };
	struct watched **slot;

	for (size_t i = 0; i < rules->exclusion_count; i++)
		if (texts_add(&exclusions, "%s", rules->exclusions[i]) < 0)
			return -ENOMEM;
	exclusions = TAKE_AND_SET(monitor->exclusions, exclusions);
	monitor->interval = rules->interval;
	monitor->min_span = rules->min_span;
	monitor->looks.share = LOOK_SECONDS / rules->interval;
	for (size_t cursor = 0; (slot = table_next(&monitor->subjects, &cursor, NULL));)
		identity_exclude(monitor, *slot);
	return 0;
}

int monitor_new(const struct monitor_setting *setting, const struct monitor_rules *rules,
		struct monitor **monitor)
{
	AUTO(monitor_free) struct monitor *made = calloc(1, sizeof(*made));

	if (!made)
		return -ENOMEM;
	made->setting = *setting;
	made->looks = allowance_full(0, 0, MOST_LOOK_SECONDS);
	table_init(&made->subjects, sizeof(struct watched *), MOST_SUBJECTS);
	table_init(&made->by_pid, sizeof(struct watched *), MOST_SUBJECTS);
	lives_init(made);
	if (setting->is_tree)
		made->tree = watched_new(SUBJECT_SERIES, 0, 0);
	if ((setting->is_tree && !made->tree) || monitor_set_rules(made, rules) < 0)
		return -ENOMEM;
	*monitor = TAKE(made);
	return 0;
}

int monitor_observe(struct monitor *monitor, const struct observation *observation)
{
	forget_round(monitor);
	monitor->round++;
	monitor->now = observation->time;
	monitor->wall_offset = observation->wall_time - observation->time;
	return intake(monitor, observation) ?: endings_find(monitor);
}

static bool is_worth_asking(struct monitor *monitor, struct watched *watched,
			    struct question *question)
{
	if (question->type >= ASK_TITLE && watched->awaits) {
		watched->defers |= 1 << question->type;
		return false;
	}
	if (question->type == ASK_DESCRIPTORS)
		return opened_ask(monitor, watched, question);
	if (question->type == ASK_DETAIL)
		return is_listed(watched) && look_is_affordable(monitor, watched);
	return !watched->group || question->type == ASK_NAMES ||
	       culprit_ask(monitor, watched, question);
}

bool monitor_ask(struct monitor *monitor, struct question *question)
{
	while (monitor->asked < monitor->curious.count) {
		struct watched *watched = monitor->curious.items[monitor->asked];

		if (!watched->wants) {
			monitor->asked++;
			continue;
		}
		*question = (struct question){ __builtin_ctz(watched->wants), watched->is.entry.key,
					       watched->is.counters, watched->subject.cgroup };
		watched->wants &= watched->wants - 1;
		if (is_worth_asking(monitor, watched, question)) {
			watched->awaits |= 1 << question->type;
			return true;
		}
	}
	return false;
}

void monitor_hear(struct monitor *monitor, struct question *question)
{
	struct watched *watched = roster_find(monitor, question->key);
	unsigned type = 1 << question->type;

	if (watched && watched->awaits & type) {
		watched->awaits &= ~type;
		if (question->result == -EAGAIN)
			watched->defers |= type;
		else if (question->type == ASK_NAMES || question->type == ASK_TITLE)
			identity_hear(monitor, watched, question);
		else if (question->type == ASK_DEPARTURE)
			watched->departure = question->departure;
		else if (question->type == ASK_DETAIL)
			look_hear(monitor, watched, question);
		else if (question->type == ASK_DESCRIPTORS)
			opened_hear(monitor, watched, question);
		else
			culprit_hear(monitor, watched, question);
	}
	question_clear(question);
}

static void mark_changes(struct monitor *monitor, struct watched *watched)
{
	struct monitor_entry *entry = &watched->is.entry;
	bool grew = is_growth(entry) || entry->verdict == VERDICT_PLATEAU;

	if (entry->verdict != watched->before.verdict || entry->kind != watched->before.kind ||
	    entry->growing != watched->before.growing)
		entry->changes |= CHANGE_VERDICT;
	if (entry->near_limit && !watched->before.near_limit)
		entry->changes |= CHANGE_NEAR_LIMIT;
	entry->ever_grew |= grew;
	/* It is about to be reported, and may have changed its title since it was named. */
	if (grew && entry->changes & CHANGE_VERDICT && !watched->group)
		roster_wonder(monitor, watched, 1 << ASK_NAMES | 1 << ASK_TITLE);
}

/* Those that share a limit share a forecast, and then the fastest matters most. */
static int by_urgency(const void *left, const void *right)
{
	const struct monitor_entry *a = left, *b = right;

	return keys_compare((double[]){ -a->seconds_to_limit, a->bytes_per_second },
			    (double[]){ -b->seconds_to_limit, b->bytes_per_second }, 2);
}

static void list(struct monitor *monitor, const struct roll *roll, bool suspects)
{
	FOR_EACH (watched, *roll)
		if (is_listed(watched) && watched->is.entry.suspect == suspects)
			monitor->entries[monitor->entry_count++] = watched->is.entry;
}

int monitor_judge(struct monitor *monitor)
{
	struct monitor_entry *entries =
		reallocarray(monitor->entries, monitor->subjects.count, sizeof(*entries));
	int result;

	if (!entries)
		return -ENOMEM;
	monitor->entries = entries;
	endings_settle(monitor);
	result = groups_record(monitor);
	if (result < 0)
		return result;
	processes_judge(monitor);
	opened_judge(monitor);
	groups_judge(monitor);
	result = forecast(monitor) ?: managed_judge(monitor);
	opened_settle(monitor);
	culprits_seek(monitor);
	FOR_EACH (group, monitor->groups)
		mark_changes(monitor, group);
	FOR_EACH (process, monitor->processes)
		mark_changes(monitor, process);
	list(monitor, &monitor->processes, true);
	qsort(entries, monitor->entry_count, sizeof(*entries), by_urgency);
	list(monitor, &monitor->processes, false);
	list(monitor, &monitor->groups, false);
	list(monitor, &monitor->ended, false);
	return result;
}

void monitor_entries(const struct monitor *monitor, const struct monitor_entry **entries,
		     size_t *count)
{
	*entries = monitor->entries;
	*count = monitor->entry_count;
}

int monitor_notes(const struct monitor *monitor, struct remarks *notes)
{
	return monitor->overflowed ? REMARK(notes, "too_many_subjects", MOST_SUBJECTS) : 0;
}
