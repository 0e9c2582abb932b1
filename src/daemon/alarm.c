#include "daemon/alarm.h"

#include "daemon/launch.h"
#include "output/json.h"
#include "output/phrase.h"

#include <signal.h>
#include <string.h>

#define LONGEST_COMMAND 600.0

static void run_command(struct records *records, struct record *record,
			struct running_command *slot)
{
	char *words[] = { "sh", "-c", (char *)records->settings->near_limit_command, NULL };
	AUTO(json_decref) json_t *json = NULL;
	CLEARED(finding) struct finding finding;
	pid_t pid = -ENOMEM;

	if (record_finding(records, record, &finding) >= 0)
		json = json_of_finding(&finding);
	/* Standard output is for reports alone. */
	if (json)
		pid = launch_with_input("/bin/sh", words, json, STDERR_FILENO);
	if (pid < 0) {
		log_line("cannot run the near-limit command with /bin/sh: %s", strerror(-pid));
		return;
	}
	launch_set_oom_score(pid, 0); /* it does not share the daemon's protection */
	*slot = (struct running_command){ pid, survey_clock() };
	log_line("running the near-limit command for %s", phrase_subject(&finding.subject).text);
}

static struct running_command *slot_of(struct alarms *alarms, pid_t pid)
{
	for (size_t i = 0; i < MOST_COMMANDS; i++)
		if (alarms->commands[i].pid == pid)
			return &alarms->commands[i];
	return NULL;
}

void alarm_review(struct alarms *alarms, struct records *records)
{
	struct record *record;

	for (size_t i = 0; i < MOST_COMMANDS; i++)
		if (alarms->commands[i].pid != 0 &&
		    survey_clock() - alarms->commands[i].started_at > LONGEST_COMMAND)
			kill(-alarms->commands[i].pid, SIGKILL);
	for (size_t cursor = 0;
	     slot_of(alarms, 0) && (record = table_next(&records->table, &cursor, NULL));)
		if (TAKE_AND_SET(record->alarm_due, false) && records->settings->near_limit_command)
			run_command(records, record, slot_of(alarms, 0));
}

void alarm_reaped(struct alarms *alarms, pid_t pid, int status)
{
	struct running_command *slot = slot_of(alarms, pid);

	if (!slot)
		return;
	slot->pid = 0;
	if (status != 0)
		log_line("the near-limit command %s", launch_describe_status(status).text);
}
