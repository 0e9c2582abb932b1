/* Follows the monitor's subjects from their first survey to their last, and puts their findings
 * together. A subject that never grows costs one small record. */
#include "daemon/manager.h"
#include "judge/accept.h"

#include <string.h>

#define DEPARTED_SECONDS 86400.0 /* then only the store remembers */
#define ALARM_REST 600.0

static void dossier_free(struct dossier *dossier)
{
	if (dossier)
		traced_clear(&dossier->evidence);
	free(dossier);
}

struct dossier *record_dossier(struct record *record)
{
	if (!record->dossier)
		record->dossier = calloc(1, sizeof(*record->dossier));
	return record->dossier;
}

struct departed *departed_find(struct manager *manager, uint64_t key)
{
	if (table_find(&manager->records, key))
		return NULL;
	for (size_t i = manager->departed_count; i-- > 0;)
		if (manager->departed[i].key == key)
			return &manager->departed[i];
	return NULL;
}

struct dossier *dossier_find(struct manager *manager, uint64_t key)
{
	const struct record *record = table_find(&manager->records, key);
	const struct departed *departed = record ? NULL : departed_find(manager, key);

	return record ? record->dossier : departed ? departed->dossier : NULL;
}

static int add_obstacle(const struct manager *manager, const struct dossier *dossier,
			struct finding *finding)
{
	const char *barred = consent_barred_name(&manager->consent, dossier->program);
	const char *obstacle = schedule_obstacle(manager);

	finding->subject.crash_signal = dossier->crash_signal;
	if (barred)
		return texts_add(&finding->blind_spots,
				 NOT_PROBED
				 "its program crashed while probed; 'leakd resume --allow "
				 "%s' allows it.",
				 barred);
	if (!obstacle && dossier->obstacle.text[0])
		obstacle = dossier->obstacle.text;
	if (!obstacle || finding->site_count > 0 || finding->verdict == VERDICT_STABLE ||
	    finding->verdict == VERDICT_PLATEAU)
		return 0;
	return texts_add(&finding->blind_spots, NOT_PROBED "%s.", obstacle);
}

/* Turns the survey's finding into the daemon's. */
static int complete(struct manager *manager, struct dossier *dossier, struct finding *finding)
{
	int result = dossier ? traced_merge(&dossier->evidence, finding) : 0;

	suppressions_apply(manager->settings.suppressions, finding);
	if (!dossier || result < 0)
		return result;
	dossier->suppressed = finding->suppressed;
	return add_obstacle(manager, dossier, finding);
}

int record_finding(struct manager *manager, uint64_t key, struct finding *finding)
{
	int result;

	finding_init(finding);
	result = monitor_finding(manager->monitor, key, finding);
	return result < 0 ? result : complete(manager, dossier_find(manager, key), finding);
}

int departed_finding(struct manager *manager, const struct departed *departed,
		     struct finding *finding)
{
	int result;

	finding_init(finding);
	result = finding_copy(&departed->surveyed, finding);
	return result < 0 ? result : complete(manager, departed->dossier, finding);
}

static void forget_oldest_departed(struct manager *manager)
{
	finding_clear(&manager->departed[0].surveyed);
	dossier_free(manager->departed[0].dossier);
	memmove(manager->departed, manager->departed + 1,
		--manager->departed_count * sizeof(manager->departed[0]));
}

static void depart(struct manager *manager, const struct monitor_entry *entry,
		   struct record *record)
{
	struct departed departed = { entry->key, .grew = record->grew };
	struct finding finding;

	finding_init(&departed.surveyed);
	if (monitor_finding(manager->monitor, entry->key, &departed.surveyed) < 0 ||
	    (!record->grew && !record->dossier)) {
		if (departed.surveyed.subject.ended)
			keeper_save_ending(manager, entry->key, &departed.surveyed);
		finding_clear(&departed.surveyed);
		return;
	}
	if (manager->departed_count == MOST_DEPARTED) {
		keeper_save_departed(manager, &manager->departed[0]);
		forget_oldest_departed(manager);
	}
	departed.dossier = TAKE(record->dossier);
	manager->departed[manager->departed_count++] = departed;
	if (!record->grew)
		return;
	if (departed_finding(manager, &departed, &finding) >= 0)
		announce_finding(manager, "ended", &finding);
	finding_clear(&finding);
}

/* Becoming stable is news only of a subject that was said to grow. Being undecided never is. */
static bool is_news(enum verdict verdict, enum verdict logged)
{
	return verdict != logged && verdict != VERDICT_UNDECIDED &&
	       (verdict != VERDICT_STABLE || logged != VERDICT_UNDECIDED);
}

static void announce_changes(struct manager *manager, const struct monitor_entry *entry,
			     struct record *record)
{
	struct finding finding;

	if (record_finding(manager, entry->key, &finding) >= 0) {
		if (is_news(finding.verdict, record->logged)) {
			record->logged = finding.verdict;
			announce_finding(manager, "verdict", &finding);
		}
		if (entry->changes & CHANGE_NEAR_LIMIT && record->alarm_due)
			announce_finding(manager, "near_limit", &finding);
		if (entry->changes & CHANGE_PRESSURE)
			announce_finding(manager, "pressure", &finding);
	}
	finding_clear(&finding);
}

static void update(struct manager *manager, const struct monitor_entry *entry,
		   struct record *record)
{
	const unsigned events = CHANGE_NEAR_LIMIT | CHANGE_PRESSURE;
	double now = manager->surveyed_at;

	record->grew |= entry->ever_grew || entry->near_limit || entry->ended == ENDING_OOM_KILL ||
			entry->changes & CHANGE_PRESSURE;
	if (entry->ended) {
		manager->status.oom_kills += entry->ended == ENDING_OOM_KILL;
		/* One that went before this run began is ended as the store last had it. */
		if (manager->surveys > 1)
			depart(manager, entry, record);
		return;
	}
	record->survey = manager->surveys;
	if (entry->suspect)
		record_dossier(record);
	if (entry->changes & (CHANGE_VERDICT | events)) {
		record->changed = true;
		record->changed_at = now;
	}
	if (entry->changes & CHANGE_NEAR_LIMIT &&
	    (record->alarmed_at == 0 || now - record->alarmed_at > ALARM_REST)) {
		record->alarm_due = true;
		record->alarmed_at = now;
	}
	if (record->grew && (entry->changes & events || is_news(entry->verdict, record->logged) ||
			     (record->dossier && record->dossier->suppressed)))
		announce_changes(manager, entry, record);
}

static bool is_current(uint64_t key, void *value, void *context)
{
	const struct manager *manager = context;
	struct record *record = value;

	(void)key;
	if (manager && record->survey == manager->surveys)
		return true;
	dossier_free(record->dossier);
	return false;
}

void records_update(struct manager *manager)
{
	pid_t own = manager->schedule.running ? investigation_pid(manager->schedule.running) : 0;
	const struct monitor_entry *entries;
	size_t count;

	monitor_entries(manager->monitor, &entries, &count);
	for (const struct monitor_entry *entry = entries; entry < entries + count; entry++) {
		struct record *record = table_insert(&manager->records, entry->key);

		if (!record)
			continue;
		record->own |= own != 0 && entry->pid == own && !entry->ended;
		if (!record->own)
			update(manager, entry, record);
		else if (!entry->ended)
			record->survey = manager->surveys;
	}
	table_filter(&manager->records, is_current, manager);
	while (manager->departed_count > 0 && manager->departed[0].batch != 0 &&
	       manager->departed[0].printed &&
	       clock_wall_seconds() - manager->departed[0].surveyed.time > DEPARTED_SECONDS)
		forget_oldest_departed(manager);
}

void records_clear(struct manager *manager)
{
	table_filter(&manager->records, is_current, NULL);
	table_clear(&manager->records);
	while (manager->departed_count > 0)
		forget_oldest_departed(manager);
}
