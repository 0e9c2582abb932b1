/* What the daemon says: a line in the log for each event, and reports on standard output. */
#include "daemon/manager.h"
#include "output/json.h"

#include <math.h>
#include <string.h>

#define LOGGED_SITES 3
#define LOGGED_FRAMES 16
#define REPORT_BACKLOG (64 * KIB)

char *announce_name(const struct subject *subject)
{
	const char *name = subject->name ? subject->name : subject->comm;
	AUTO(free) char *place = NULL;

	if (subject->pod)
		place = text_format(", pod %s/%s",
				    subject->pod_namespace ? subject->pod_namespace : "?",
				    subject->pod);
	else if (subject->unit)
		place = text_format(", unit %s", subject->unit);
	if (subject->type == SUBJECT_HOST)
		return strdup("the host");
	if (subject->type == SUBJECT_CGROUP && subject->container)
		return text_format("container %.100s%s", subject->container, place ? place : "");
	if (subject->type == SUBJECT_CGROUP)
		return text_format("cgroup %.200s%s", subject->cgroup ? subject->cgroup : "?",
				   place ? place : "");
	return text_format("%.100s (pid %d%s)", name ? name : "?", subject->pid,
			   place ? place : "");
}

char *announce_blame(const struct finding *finding)
{
	const struct site *site = finding->sites;
	const struct frame *frame;
	char line[256] = "";

	if (finding->site_count == 0 || site->role != ROLE_LEAK || site->frame_count == 0)
		return NULL;
	frame = site->frames;
	for (size_t i = site->frame_count; i-- > 0;)
		if (site->frames[i].own && site->frames[i].function)
			frame = &site->frames[i];
	if (frame->file)
		snprintf(line, sizeof(line), " (%s:%u)", basename(frame->file), frame->line);
	return text_format("; %s allocated in %.200s%s", format_rate(site->bytes_per_second).text,
			   frame->function ? frame->function
			   : frame->module ? frame->module
					   : "?",
			   line);
}

/* The journal cuts long lines, and more people can read it than the store. */
static void log_json(const char *event, const struct finding *finding)
{
	AUTO(json_decref) json_t *json = json_of_finding(finding);
	json_t *sites = json_object_get(json, "sites"), *site;
	AUTO(free) char *line = NULL;
	size_t index;

	while (json_array_remove(sites, LOGGED_SITES) == 0)
		continue;
	json_array_foreach (sites, index, site)
		while (json_array_remove(json_object_get(site, "frames"), LOGGED_FRAMES) == 0)
			json_object_set_new(site, "truncated", json_true());
	json_object_del(json, "history");
	json_object_del(json_object_get(json, "subject"), "command_line");
	json_object_set_new(json, "event", json_string(event));
	line = json ? json_dumps(json, JSON_FLAGS) : NULL;
	if (line)
		fprintf(stderr, "%s\n", line);
}

static const char *headline(const char *event, const struct finding *finding)
{
	static const char *const endings[] = {
		[ENDING_EXIT] = "ended",
		[ENDING_OOM_KILL] = "killed for lack of memory",
		[ENDING_HOST_REBOOT] = "was growing before the host restarted",
	};

	if (finding->subject.ended)
		return endings[finding->subject.ended];
	if (strcmp(event, "verdict") == 0)
		return verdict_name(finding->verdict);
	return strcmp(event, "pressure") == 0 ? "short of memory" : "near its limit";
}

void announce_finding(struct manager *manager, const char *event, const struct finding *finding)
{
	AUTO(free) char *name = announce_name(&finding->subject), *blame = announce_blame(finding);
	char growth[96] = "", limit[128] = "";

	if (manager->settings.json_log) {
		log_json(event, finding);
		return;
	}
	if (finding->verdict != VERDICT_PLATEAU && finding->verdict != VERDICT_STABLE &&
	    finding->growth_bytes_per_second > 0)
		snprintf(growth, sizeof(growth), ", growing %s (%s)",
			 format_rate(finding->growth_bytes_per_second).text,
			 kind_name(finding->kind));
	if (growth[0] && !finding->subject.ended && isfinite(finding->seconds_to_limit))
		snprintf(limit, sizeof(limit), "; a limit of %s is about %s away",
			 format_bytes((double)finding->limit_bytes).text,
			 format_duration(finding->seconds_to_limit).text);
	log_line("%s: %s: %s%s%s%s", headline(event, finding), name ? name : "?",
		 format_bytes((double)finding->bytes).text, growth, limit, blame ? blame : "");
}

void announce_summary(struct manager *manager, struct report *report)
{
	const char *obstacle = schedule_obstacle(manager);

	report->time = clock_wall_seconds();
	report->subjects = manager->records.count;
	report->lost_events = manager->lost_events + manager->schedule.lost_events;
	report->table_overflows = manager->table_overflows + manager->schedule.table_overflows;
	monitor_notes(manager->monitor, &report->notes);
	if (obstacle)
		texts_add(&report->notes, "Nothing is probed: %s.", obstacle);
	if (manager->keeper.trouble.text[0])
		texts_add(&report->notes, "Nothing is being saved: %s.",
			  manager->keeper.trouble.text);
	if (manager->survey_trouble.text[0])
		texts_add(&report->notes, "The last survey failed: %s.",
			  manager->survey_trouble.text);
}

int announce_gather(struct manager *manager, bool all_departed, struct report *report)
{
	const struct record *record;
	struct finding *finding;
	int result = 0;
	uint64_t key;

	announce_summary(manager, report);
	for (size_t cursor = 0;
	     result >= 0 && (record = table_next(&manager->records, &cursor, &key));) {
		if (!record->grew || record->survey != manager->surveys)
			continue;
		finding = report_add_finding(report);
		result = finding ? record_finding(manager, key, finding) : -ENOMEM;
	}
	for (size_t i = 0; result >= 0 && i < manager->departed_count; i++) {
		const struct departed *departed = &manager->departed[i];

		if (!departed->grew || (departed->printed && !all_departed))
			continue;
		finding = report_add_finding(report);
		result = finding ? departed_finding(manager, departed, finding) : -ENOMEM;
	}
	report_sort_findings(report);
	return result;
}

static int send_report(struct manager *manager, bool final)
{
	struct report report = { 0 };
	AUTO(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);
	int result = out ? announce_gather(manager, final, &report) : -ENOMEM;

	if (result >= 0)
		result = report_print(&report, manager->settings.format, out);
	if (out)
		fclose(out);
	report_clear(&report);
	if (result < 0)
		return result;
	return outlet_send(manager->reports, text, size, final ? SIZE_MAX : REPORT_BACKLOG);
}

void announce_report(struct manager *manager, bool final)
{
	int result = send_report(manager, final);

	if (result == -EAGAIN && manager->output_result != result)
		log_line("standard output is not being read; still watching, and skipping reports "
			 "until it is");
	else if (result < 0 && manager->output_result != result && !final)
		log_line("cannot write a report: %s; still watching", strerror(-result));
	manager->output_result = result;
	for (size_t i = 0; result >= 0 && i < manager->departed_count; i++)
		manager->departed[i].printed = true;
}
