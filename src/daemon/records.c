#include "daemon/records.h"

#include "daemon/announce.h"
#include "judge/accept.h"
#include "survey/origin.h"

#define MOST_DEPARTED 64
#define DEPARTED_SECONDS 86400.0 /* then only the store remembers */
#define MOST_STEADY_TOLD 8	 /* in one survey, so that the log never floods */
#define ALARM_REST 600.0

struct dossier *record_dossier(struct record *record)
{
	if (!record->dossier)
		record->dossier = calloc(1, sizeof(*record->dossier));
	return record->dossier;
}

static void record_clear(struct record *record)
{
	if (record->dossier) {
		traced_clear(&record->dossier->evidence);
		remarks_clear(&record->dossier->obstacle);
	}
	if (record->last)
		finding_clear(record->last);
	free(record->dossier);
	free(record->last);
	*record = (struct record){ 0 };
}

bool records_may_probe(const struct records *records, struct remarks *why)
{
	const char *code = records->settings->mode == MODE_SURVEY ? "not_probed_in_survey_mode"
			   : records->cannot_probe.text[0]	  ? "not_probed_on_this_host"
			   : records->consent->paused		  ? "not_probed_while_paused"
			   : !records->consent->barred		  ? "not_probed_without_bars"
								  : NULL;

	if (code && why)
		REMARK(why, code, records->cannot_probe.text);
	return !code;
}

static int add_obstacles(const struct records *records, const struct dossier *dossier,
			 struct finding *finding)
{
	const char *barred =
		consent_barred_name(records->consent, dossier->program, dossier->name.text);

	finding->subject.crash_signal = dossier->crash_signal;
	if (barred)
		return REMARK(&finding->blind_spots, "not_probed_after_crash", barred);
	if (finding->site_count + finding->holder_count == 0 &&
	    finding->verdict != VERDICT_STABLE && finding->verdict != VERDICT_PLATEAU)
		records_may_probe(records, &finding->blind_spots);
	return remarks_add_all(&finding->blind_spots, &dossier->obstacle);
}

/* A stored finding has the survey's notes and the daemon's obstacles among the trace's remarks.
 * Those are made afresh. */
void record_restore(struct record *record, struct finding *stored)
{
	static const char *const obstacles[] = {
		"not_probed_in_survey_mode",
		"not_probed_on_this_host",
		"not_probed_while_paused",
		"not_probed_without_bars",
		"not_probed_after_crash",
		"not_probed_without_room",
		"investigation_failed",
		"heap_look_failed",
		"heap_not_read",
		"no_census",
		"heap_outgrown",
	};

	/* The monitor has the censuses that a heap's holders came from. */
	if (stored->site_count + (stored->heap.leads ? 0 : stored->holder_count) == 0 ||
	    !record_dossier(record))
		return;
	for (size_t i = 0; i < COUNT(obstacles); i++)
		remarks_remove(&stored->blind_spots, obstacles[i]);
	remarks_clear(&stored->notes);
	REMARK(&stored->notes, "traced_before_restart");
	traced_offer(&record->dossier->evidence, stored, 0, true, 0);
}

int record_finding(const struct records *records, struct record *record, struct finding *finding)
{
	struct dossier *dossier = record->dossier;
	int result;

	finding_init(finding);
	result = record->last ? finding_copy(record->last, finding)
			      : monitor_finding(records->monitor, record->entry.key, finding);
	if (result >= 0 && dossier)
		result = traced_merge(&dossier->evidence, finding);
	suppressions_apply(records->settings->suppressions, finding);
	finding->subject.host = finding->subject.host ?: origin_host();
	if (!records->settings->show_command_lines)
		free(TAKE(finding->subject.command_line));
	if (result < 0 || !dossier)
		return result;
	dossier->suppressed = finding->suppressed;
	return add_obstacles(records, dossier, finding);
}

/* Becoming stable is news only of a subject that was said to grow. Being undecided never is. A leak
 * is over once it has been away for as long as it takes to call one. */
static bool is_news(const struct records *records, const struct record *record)
{
	if (record->verdict == record->logged || record->verdict == VERDICT_UNDECIDED)
		return false;
	if (record->logged == VERDICT_LEAK)
		return records->surveyed_at - record->leaked_at >= records->settings->min_span;
	return record->verdict != VERDICT_STABLE || record->logged != VERDICT_UNDECIDED;
}

void record_review(struct records *records, struct record *record, unsigned changes)
{
	enum format format = records->settings->log_format;
	CLEARED(finding) struct finding finding;
	bool is_due;

	if (record_finding(records, record, &finding) < 0)
		return;
	record->changed |= finding.verdict != record->verdict;
	record->verdict = finding.verdict;
	if (finding.verdict == VERDICT_LEAK)
		record->leaked_at = records->surveyed_at;
	is_due = format == FORMAT_JSON &&
		 status_is_due(&record->status, &finding, records->surveyed_at,
			       records->settings->min_span);
	if (is_news(records, record)) {
		record->logged = finding.verdict;
		announce(OCCASION_VERDICT, &finding, format);
		is_due = false;
	}
	if (changes & CHANGE_NEAR_LIMIT && record->alarm_due)
		announce(OCCASION_NEAR_LIMIT, &finding, format);
	if (changes & CHANGE_PRESSURE)
		announce(OCCASION_PRESSURE, &finding, format);
	if (changes & CHANGE_ENDED &&
	    (record->logged >= VERDICT_PLATEAU || finding.subject.ended == ENDING_OOM_KILL))
		announce(OCCASION_ENDED, &finding, format);
	else if (is_due)
		announce(OCCASION_STATUS, &finding, format);
}

void records_say_last_word(struct records *records)
{
	struct record *record;

	for (size_t cursor = 0; records->settings->log_format == FORMAT_JSON &&
				(record = table_next(&records->table, &cursor, NULL));) {
		if (record->grew && record->status.gist && !record->last) {
			record->status.told_at = record->status.due_at = -INFINITY;
			record_review(records, record, 0);
		}
	}
}

/* That a release does not leak is evidence too: it is what shows a fix. */
static bool steady_is_due(const struct records *records, const struct record *record)
{
	return records->settings->log_format == FORMAT_JSON && record->entry.pid &&
	       !record->entry.ended && record->entry.verdict == VERDICT_STABLE &&
	       records->surveyed_at >= record->status.due_at &&
	       records->steady_told < MOST_STEADY_TOLD;
}

static int depart(struct records *records, struct record *record)
{
	record->last = malloc(sizeof(*record->last));
	if (!record->last)
		return -ENOMEM;
	finding_init(record->last);
	record->departure = records->departures += record->grew;
	record->batch = 0;
	return monitor_finding(records->monitor, record->entry.key, record->last);
}

static void update(struct records *records, const struct monitor_entry *entry,
		   struct record *record)
{
	double now = records->surveyed_at;

	record->grew |= entry->ever_grew || entry->suspect || entry->near_limit ||
			entry->ended == ENDING_OOM_KILL || entry->changes & CHANGE_PRESSURE;
	records->oom_kills += entry->ended == ENDING_OOM_KILL;
	/* One that went before this run began is ended as the store last had it. */
	if (entry->ended && (records->surveys == 1 || depart(records, record) < 0)) {
		record_clear(record);
		return;
	}
	if (entry->suspect)
		record_dossier(record);
	if (entry->changes & (CHANGE_VERDICT | CHANGE_NEAR_LIMIT | CHANGE_PRESSURE)) {
		record->changed = true;
		record->changed_at = now;
	}
	record->alarm_due &= entry->near_limit && !entry->ended;
	if (entry->changes & CHANGE_NEAR_LIMIT &&
	    (record->alarmed_at == 0 || now - record->alarmed_at > ALARM_REST)) {
		record->alarm_due = true;
		record->alarmed_at = now;
	}
	if (record->grew)
		record_review(records, record, entry->changes);
	else
		record->verdict = entry->verdict;
	if (!record->grew && steady_is_due(records, record)) {
		records->steady_told++;
		record_review(records, record, 0);
	}
	records->living += !entry->ended;
	records->undecided += !entry->ended && record->verdict == VERDICT_UNDECIDED;
}

/* A cgroup that is made again has its old key, so its earlier self moves to another slot. */
static struct record *record_for(struct records *records, uint64_t key)
{
	struct record *record = table_insert(&records->table, key), *slot;
	struct record earlier;

	if (!record || !record->last)
		return record;
	earlier = TAKE_AND_SET(*record, (struct record){ 0 });
	slot = table_insert(&records->table, hash_word(key + records->surveys) | 1);
	if (slot)
		*slot = earlier;
	else
		record_clear(&earlier);
	return table_find(&records->table, key);
}

/* One that grew and has ended stays a while: its investigation may still have a last word. */
static bool stays(uint64_t key, void *value, void *context)
{
	const struct records *records = context;
	struct record *record = value;

	(void)key;
	if (record->survey == records->surveys ||
	    (record->last && record->grew &&
	     records->departures - record->departure < MOST_DEPARTED &&
	     (record->batch == 0 || !record->printed ||
	      clock_wall_seconds() - record->last->time < DEPARTED_SECONDS)))
		return true;
	record_clear(record);
	return false;
}

int records_survey(struct records *records, struct error *error)
{
	int result = surveyor_run(records->surveyor, error);
	const struct monitor_entry *entries;
	size_t count;

	if (result < 0)
		return result;
	records->surveys++;
	records->surveyed_at = survey_clock();
	records->living = records->undecided = records->steady_told = 0;
	monitor_entries(records->monitor, &entries, &count);
	for (const struct monitor_entry *entry = entries; entry < entries + count; entry++) {
		struct record *record = record_for(records, entry->key);

		if (!record)
			continue;
		record->survey = records->surveys;
		record->entry = *entry;
		update(records, entry, record);
	}
	table_filter(&records->table, stays, records);
	return 0;
}

void records_summarise(const struct records *records, struct report *report)
{
	*report = (struct report){ .time = clock_wall_seconds(),
				   .subjects = records->living,
				   .undecided = records->undecided,
				   .lost_events = records->lost_events,
				   .table_overflows = records->table_overflows,
				   .incomplete = records->troubles.count > 0 };
	surveyor_notes(records->surveyor, &report->notes);
	records_may_probe(records, &report->notes);
	if (records->unread_heaps > 0)
		REMARK(&report->notes, "heaps_not_read", records->unread_heaps, MOST_QUIET_HEAPS);
	remarks_add_all(&report->notes, &records->troubles);
}

int records_gather(struct records *records, bool again, struct report *report)
{
	struct finding *finding;
	struct record *record;
	int result = 0;

	records_summarise(records, report);
	for (size_t cursor = 0;
	     result >= 0 && (record = table_next(&records->table, &cursor, NULL));) {
		if (!record->grew || record->survey == 0 || (record->printed && !again))
			continue;
		finding = report_add_finding(report);
		result = finding ? record_finding(records, record, finding) : -ENOMEM;
	}
	report_sort_findings(report);
	return result;
}

void records_clear(struct records *records)
{
	struct record *record;

	for (size_t cursor = 0; (record = table_next(&records->table, &cursor, NULL));)
		record_clear(record);
	table_clear(&records->table);
	remarks_clear(&records->troubles);
	surveyor_free(records->surveyor);
}
