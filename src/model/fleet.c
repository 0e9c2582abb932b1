#include "model/fleet.h"

#include <math.h>
#include <string.h>

#define START_DRIFT 2 /* seconds: a start time is worked out from the boot's, which moves */

struct place {
	size_t number;		/* 1 + the index of the latest finding */
	struct finding *blamed; /* the latest earlier one that blames code for a leak; or NULL */
};

struct host {
	double heard_at;
	bool is_counted;
};

void fleet_init(struct fleet *fleet)
{
	*fleet = (struct fleet){ 0 };
	table_init(&fleet->places, sizeof(struct place), FLEET_MOST_SUBJECTS);
	table_init(&fleet->hosts, sizeof(struct host), FLEET_MOST_SUBJECTS);
}

void fleet_clear(struct fleet *fleet)
{
	struct place *place;

	for (size_t cursor = 0; (place = table_next(&fleet->places, &cursor, NULL));) {
		if (place->blamed)
			finding_clear(place->blamed);
		free(place->blamed);
	}
	causes_free(fleet->causes, fleet->cause_count);
	json_decref(fleet->last_report);
	report_clear(&fleet->report);
	table_clear(&fleet->places);
	table_clear(&fleet->hosts);
}

/* The same before and after a report is cleaned. */
static uint64_t host_key(const struct subject *subject)
{
	AUTO(free) char *name = text_clean(subject->host);

	return hash_bytes(0, name ?: "", strlen(name ?: "")) | 1;
}

static uint64_t subject_key(const struct subject *subject, uint64_t host, double time)
{
	const double numbers[] = { subject->type, subject->host_pid ?: subject->pid, time };
	const char *name = (subject->pid ? NULL : subject->cgroup ?: subject->name) ?: "";

	return hash_bytes(hash_bytes(host, numbers, sizeof(numbers)), name, strlen(name)) | 1;
}

/* A host or a cgroup comes back under its old name, and has no start time. So each life of one that
 * is over is known by its end. */
static double life_of(const struct subject *subject)
{
	return round(
		fmax(subject->ended && !subject->pid ? subject->ended_at : subject->started_at, 0));
}

static bool is_later(const struct finding *finding, const struct finding *than)
{
	if (!finding->subject.ended != !than->subject.ended)
		return finding->subject.ended;
	return !(finding->time < than->time);
}

static bool blames_code(const struct finding *finding)
{
	bool blames = finding->holder_count > 0 && finding->holders[0].bytes_per_second > 0;

	for (size_t i = 0; i < finding->site_count; i++)
		blames |= finding->sites[i].role == ROLE_LEAK;
	return blames && finding->verdict == VERDICT_LEAK;
}

static int keep_blame(struct place *place, struct finding *earlier)
{
	if (!blames_code(earlier) || (place->blamed && earlier->time < place->blamed->time))
		return 0;
	place->blamed = place->blamed ?: calloc(1, sizeof(*place->blamed));
	if (!place->blamed)
		return -ENOMEM;
	*place->blamed = TAKE_AND_SET(*earlier, *place->blamed);
	return 0;
}

int fleet_add(struct fleet *fleet, struct finding *finding)
{
	const struct subject *subject = &finding->subject;
	uint64_t key = host_key(subject);
	struct host *host = table_insert(&fleet->hosts, key);
	struct place *place = NULL;
	struct finding *known;

	if (!host)
		return fleet->hosts.count == FLEET_MOST_SUBJECTS ? -E2BIG : -ENOMEM;
	host->heard_at = fmax(host->heard_at, finding->time);
	fleet->report.time = fmax(fleet->report.time, finding->time);
	if (!selector_fits(&fleet->selector, subject))
		return 0;
	fleet->host_count += !TAKE_AND_SET(host->is_counted, true);
	for (int drift = -START_DRIFT; !place && drift <= START_DRIFT; drift++)
		place = table_find(&fleet->places,
				   subject_key(subject, key, life_of(subject) + drift));
	if (!place) {
		if (fleet->places.count == FLEET_MOST_SUBJECTS)
			return -E2BIG;
		place = table_insert(&fleet->places, subject_key(subject, key, life_of(subject)));
		if (!place || !report_add_finding(&fleet->report))
			return -ENOMEM;
		place->number = fleet->report.finding_count;
	}
	known = &fleet->report.findings[place->number - 1];
	if (is_later(finding, known))
		*known = TAKE_AND_SET(*finding, *known);
	return keep_blame(place, finding);
}

enum presence fleet_presence(const struct fleet *fleet, const struct finding *finding)
{
	const struct host *host = table_find(&fleet->hosts, host_key(&finding->subject));

	if (finding->subject.ended)
		return PRESENCE_ENDED;
	if (fleet->report.time - finding->time > FLEET_SILENT_SECONDS ||
	    (host && host->heard_at - finding->time > FLEET_UNREPEATED_SECONDS))
		return PRESENCE_SILENT;
	return PRESENCE_RUNNING;
}

/* A daemon that has lost its store no longer knows what it once traced. */
static void restore_blame(struct finding *to, struct finding *from)
{
	if (to->verdict != VERDICT_LEAK || blames_code(to))
		return;
	to->sites = TAKE_AND_SET(from->sites, to->sites);
	to->site_count = TAKE_AND_SET(from->site_count, to->site_count);
	to->holders = TAKE_AND_SET(from->holders, to->holders);
	to->holder_count = TAKE_AND_SET(from->holder_count, to->holder_count);
	to->heap = TAKE_AND_SET(from->heap, to->heap);
	to->explained = from->explained;
}

/* Clears what was heard of a host or cgroup during a life that has since ended. */
static void forget_living(struct fleet *fleet, const struct finding *ended)
{
	const struct subject *subject = &ended->subject;
	const struct place *place =
		table_find(&fleet->places, subject_key(subject, host_key(subject), 0));
	struct finding *living = place ? &fleet->report.findings[place->number - 1] : NULL;

	if (living && !living->subject.ended &&
	    !(living->time > fmax(subject->ended_at, ended->time)))
		finding_clear(living);
}

static void settle(struct fleet *fleet)
{
	struct report *report = &fleet->report;
	struct place *place;
	size_t kept = 0;

	for (size_t cursor = 0; (place = table_next(&fleet->places, &cursor, NULL));)
		if (place->blamed)
			restore_blame(&report->findings[place->number - 1], place->blamed);
	for (size_t i = 0; i < report->finding_count; i++)
		if (report->findings[i].subject.ended && !report->findings[i].subject.pid)
			forget_living(fleet, &report->findings[i]);
	for (size_t i = 0; i < report->finding_count; i++)
		if (report->findings[i].subject.host)
			report->findings[kept++] = report->findings[i];
	report->finding_count = kept;
}

int fleet_finish(struct fleet *fleet)
{
	AUTO(free) enum presence *presences = NULL;
	CLEARED(report) struct report raw = { 0 };

	settle(fleet);
	raw = TAKE_AND_SET(fleet->report, raw);
	presences = calloc(raw.finding_count + 1, sizeof(*presences));
	if (!presences || report_copy_clean(&raw, &fleet->report) < 0)
		return -ENOMEM;
	report_sort_findings(&fleet->report);
	for (size_t i = 0; i < fleet->report.finding_count; i++)
		presences[i] = fleet_presence(fleet, &fleet->report.findings[i]);
	return causes_find(&fleet->report, presences, &fleet->causes, &fleet->cause_count);
}
